"""scene and yeast, with each kind of interaction."""

from itertools import product
from pathlib import Path

from harness import Result, measure, print_table, tuned_fit

CS = [0.1, 0.3, 1, 3, 10]
PARAMETERS = [{"interactions": "none"}, {"interactions": "tree"}, {}, {"loss_type": "f1"}]


def report(data: Path, runs: int) -> None:
    columns = {
        "Data": "{name}",
        "Structure": "`{structure}`",
        "C": "{C:g}",
        "Seconds": "{seconds:.1f}",
        "Ends": "{end}",
        "Peak MB": "{MB:.0f}",
        "Exact match": "{exact_match:.3f}",
        "Hamming loss": "{hamming:.3f}",
        "Mean F1": "{mean_f1:.3f}",
    }
    rows = (measure(1, _fit, data / name, parameters) for name, parameters in product(["scene", "yeast"], PARAMETERS))
    print_table("Label sets, with C chosen by the loss in three folds of the training data", columns, rows)


def _fit(folder: Path, parameters: dict[str, str]) -> Result:
    from sklearn.datasets import load_svmlight_files

    from margrave import StructuredSVM
    from margrave.structures import Multilabel

    files = [folder / f"{folder.name}-{part}.svm.gz" for part in ("train", "test")]
    X, Y, X_test, Y_test = load_svmlight_files(files, multilabel=True, zero_based=False)
    svm = StructuredSVM(Multilabel(**parameters), random_state=0)
    return (
        tuned_fit(svm, CS, X, Y, 3)
        | {"name": folder.name, "structure": repr(svm.problem)}
        | svm.evaluate(X_test, Y_test)
    )
