"""Draw the README's picture of speed, from the first table of docs/benchmarks.md. Run it when that table changes."""

import re

from matplotlib.figure import Figure

from harness import DOCS


def headline() -> list[tuple[str, float]]:
    """Return the name of each row of the table, with how many times as fast as the peer margrave is."""
    table = re.findall(r"(?:^\|.*\n)+", (DOCS / "benchmarks.md").read_text(encoding="utf-8"), re.MULTILINE)[0]
    rows = [re.sub(r"\]\(.*?\)|[\[`*]", "", line).strip("| ").split(" | ") for line in table.splitlines()]
    return [(f"{row[0]}, beside {row[1]}", float(row[rows[0].index("Times as fast")])) for row in rows[2:]]


def draw() -> None:
    names, ratios = zip(*headline(), strict=True)
    figure = Figure(figsize=(9, 0.9 + 0.27 * len(names)), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Times as fast as the peer")
    colours = ["#2a6fb0" if ratio >= 1 else "#d9822b" for ratio in ratios]
    axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color=colours)
    for row, ratio in enumerate(ratios):
        axes.annotate(f"{ratio:g}×", (max(ratio, 1), row), (3, 0), textcoords="offset points", va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xticks([0.1, 1, 10, 100], ["0.1", "1", "10", "100"])
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "speed.png", dpi=100)


if __name__ == "__main__":
    draw()
