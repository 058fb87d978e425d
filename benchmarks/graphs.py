"""Snakes and the Weizmann horses, with and without edges."""

from pathlib import Path

from harness import DOCS, Result, measure, print_table, tuned_fit

PICTURE = DOCS / "masks.png"
SNAKES, HORSES = "snakes", "weizmann-horses"
CS = {SNAKES: [0.1, 1, 10], HORSES: [0.001, 0.003, 0.01]}


def report(data: Path, runs: int) -> None:
    columns = {
        "Data": "{name}",
        "Edges": "{edges}",
        "Inference": "{inference}",
        "C": "{C:g}",
        "Seconds": "{seconds:.1f}",
        "Gap": "{gap:.1%}",
        "Ends": "{end}",
        "Peak MB": "{MB:.0f}",
        "Accuracy": "{accuracy:.1%}",
    }
    jobs = [(SNAKES, "none"), (SNAKES, "plain"), (SNAKES, "with features"), (HORSES, "none"), (HORSES, "with features")]
    rows = [measure(1, _fit, data / name, edges) for name, edges in jobs]
    print_table("Images, with C chosen on the last quarter of the training images", columns, rows)
    _draw({"no edges": rows[-2]["masks"], "graph cuts": rows[-1]["masks"]})


def _fit(folder: Path, edges: str) -> Result:
    from margrave import StructuredSVM
    from margrave.features.pixels import Colours, Pixels
    from margrave.formats.npz import read_archive
    from margrave.structures import Graph

    train, test = (read_archive(str(folder / f"{part}.npz"), ["image", "labels"]) for part in ("train", "test"))
    (X, X_test), (Y, Y_test) = ((train.each(kind), test.each(kind)) for kind in ("image", "labels"))
    if edges != "with features":
        pixels = Pixels.fitted(Colours.of(X))
        X, X_test = (
            [(x.nodes, x.edges if edges == "plain" else []) for x in map(pixels.network, each)] for each in (X, X_test)
        )
    cut = 3 * len(X) // 4
    svm = StructuredSVM(Graph(), random_state=0)
    result = tuned_fit(svm, CS[folder.name], X, Y, (range(cut), range(cut, len(X))))
    masks = [_reshaped(found, true) for found, true in zip(svm.predict(X_test[:8]), Y_test, strict=False)]
    described = {"name": folder.name, "edges": edges, "inference": svm.problem_.inference_, "masks": masks}
    return result | described | svm.evaluate(X_test, Y_test)


def _reshaped(found: object, true: object) -> object:
    import numpy as np

    return np.reshape(found, np.shape(true))


def _draw(masks: dict[str, list]) -> None:
    """Only predictions are drawn, since the photographs and their true masks may not be passed on."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 2.1), layout="constrained")
    for row, (name, images) in zip(figure.subplots(2, 8), masks.items(), strict=True):
        row[0].set_ylabel(name)
        for axes, image in zip(row, images, strict=True):
            axes.imshow(image, cmap="Greys")
            axes.set(xticks=[], yticks=[])
    figure.savefig(PICTURE, dpi=90)
