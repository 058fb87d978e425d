"""Teaching a tagger of Spanish entities the type MISC, which its old data lacks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from serving import as_spans, split

from harness import Result, print_table

NEW = 300
PRIOR_CS = [0.003, 0.01, 0.03, 0.1]


def report(data: Path, runs: int) -> None:
    columns = {
        "New sentences": "{chosen}",
        "Trained on": "{method}",
        "F1, old types": "{old:.1%}",
        "F1, MISC": "{new:.1%}",
    }
    print_table("A new type of entity", columns, (row for holding in (True, False) for row in _rows(data, holding)))


def _rows(data: Path, each_holds_one: bool) -> Iterator[Result]:
    from margrave import StructuredSVM
    from margrave.structures import Chain

    def tagger(C: float = 0.1, **params: Any) -> Any:
        return StructuredSVM(Chain(template="default"), C=C, random_state=0, **params)

    (X, Y), held_out, test = (split(data, part) for part in ("train", "testa", "testb"))
    new = [index for index, y in enumerate(Y) if "B-MISC" in y or not each_holds_one][-NEW:]
    old = sorted(set(range(len(Y))).difference(new))
    new_X, new_Y = [X[index] for index in new], [Y[index] for index in new]
    old_X, old_Y = [X[index] for index in old], [["O" if "MISC" in tag else tag for tag in Y[index]] for index in old]
    earlier, both = tagger().fit(old_X, old_Y), (old_X + new_X, old_Y + new_Y)
    adapted = [tagger(C, prior=earlier).fit(new_X, new_Y) for C in PRIOR_CS]
    chosen = max(adapted, key=lambda svm: svm.evaluate(*held_out)["f1"])
    models = {
        "The old data": earlier,
        "The new data": tagger().fit(new_X, new_Y),
        "Both, as they are": tagger().fit(*both),
        "Both, with `unannotated`": tagger().fit(*both, unannotated=[["MISC"]] * len(old) + [[]] * NEW),
    }
    models |= {f"The new data with `prior`, C = {svm.C}" + " (chosen)" * (svm is chosen): svm for svm in adapted}
    for method, svm in models.items():
        yield _scores(svm, *test) | {"method": method, "chosen": "with MISC" if each_holds_one else "any"}


def _scores(svm: Any, X: Any, Y: Any) -> Result:
    def f1(is_new: bool) -> float:
        true, found = (
            {(at, *span) for at, y in enumerate(as_spans(each)) for span in y if (span[2] == "MISC") == is_new}
            for each in (Y, svm.predict(X))
        )
        return 2 * len(true & found) / (len(true) + len(found))

    return {"old": f1(False), "new": f1(True)}
