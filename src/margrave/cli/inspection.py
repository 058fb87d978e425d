"""The command `inspect`, which describes a model file."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from margrave.cli import plots
from margrave.cli.messages import one_line
from margrave.cli.outputs import check_output, write_lines
from margrave.cli.reports import report_fields
from margrave.cli.tasks import task_for
from margrave.cli.tasks.base import Source
from margrave.errors import InputError
from margrave.parts.listed import FEATURES
from margrave.runtime.arrays import Floats, Ints
from margrave.runtime.lazy_scipy import sparse
from margrave.storage.model_file import Outline, read_outline
from margrave.weights.layout import Table, feature_name

_FOR, _AGAINST = "for", "against"
_MOST_IN_A_GRID = 30


def inspect(
    model: str,
    top: int,
    as_json: bool,
    plot_convergence: str | None,
    plot_transitions: str | None,
    export_matrix: str | None,
) -> None:
    """Print a description of a model, and write any pictures or substitution matrix that are asked for."""
    if plot_convergence:
        plots.check_picture(plot_convergence, model, plot_transitions)
    if plot_transitions:
        plots.check_picture(plot_transitions, model)
    if export_matrix:
        check_output(export_matrix, model, plot_convergence, plot_transitions)
    outline = read_outline(model)
    if export_matrix:
        if outline.model is None:
            raise InputError(f"{model} is for a problem of your own, and has no substitution matrix")
        write_lines([task_for(outline.model.structure.problem).matrix(outline.model)], export_matrix)
    if plot_transitions:
        if "transitions" not in outline.tables:
            raise InputError(f"{model} has no transitions to draw")
        plots.transitions(outline.tables["transitions"], plot_transitions)
    if plot_convergence:
        plots.convergence(outline.report, outline.settings["tol"], plot_convergence)
    found = _description(outline, top)
    write_lines([[json.dumps(found, default=_plain)] if as_json else list(map(one_line, _lines(found, outline, top)))])


def _description(outline: Outline, top: int) -> dict[str, Any]:
    found = {"task": outline.task, "weights": outline.size, "settings": outline.settings}
    found |= {"report": outline.report.as_dict()}
    tables, source = dict(outline.tables), outline.model.source if outline.model else {}
    if outline.model:
        problem = outline.model.structure.problem
        parameters = problem.get_params().items()
        listed = {name: list(value.items()) if isinstance(value, dict) else value for name, value in parameters}
        found |= {"parameters": listed, "source": source}
        if outline.model.calibration:
            found["calibrated"] = True
        if hasattr(problem, "inference_"):
            found["inference"] = problem.inference_
        if getattr(problem, "column_types_", None):
            found["column_types"] = problem.column_types_
    if "features" in tables:
        found |= _top_features(tables.pop("features"), source, top)
    if "transitions" in tables:
        found["transitions"] = tables.pop("transitions").values
    if kinds := [name.removesuffix(FEATURES) for name in tables if name.endswith(FEATURES)]:
        found["parts"] = {kind: _top_features(tables.pop(kind + FEATURES), source, top, True) for kind in kinds}
    if tables:
        found["tables"] = {
            name: Table(list(rows), list(columns), values.toarray() if sparse.issparse(values) else values)._asdict()
            for name, (rows, columns, values) in tables.items()
        }
    return found


def _top_features(table: Table, source: Source, top: int, is_kind: bool = False) -> dict[str, Any]:
    """Return the labels of a table's columns and, for each, the features with the highest positive weights."""
    rows, labels, weights = table
    weights, best = sparse.csc_array(weights), []
    if len(labels) == 1 and is_kind:  # A part with no label is either in the output or not.
        labels, weights = [_FOR, _AGAINST], sparse.hstack([weights, -weights], "csc")
    for start, end in pairwise(weights.indptr):
        own, column = weights.indices[start:end].tolist(), weights.data[start:end]
        best.append(
            [[feature_name(rows[own[at]], source), column[at]] for at in _largest(column, top) if column[at] > 0]
        )
    return {"labels": list(labels), "top_features": best}


def _largest(values: Floats, count: int) -> Ints:
    chosen = np.argpartition(-values, min(count, len(values) - 1))[:count]
    return chosen[np.lexsort((chosen, -values[chosen]))]


def _lines(found: dict[str, Any], outline: Outline, top: int) -> Iterator[str]:
    parameters = {name: value for name, value in found.get("parameters", {}).items() if name != "labels"}
    if not parameters.get("kernel"):
        parameters |= dict.fromkeys(("degree", "gamma", "components"))
    if template := parameters.get("template"):
        parameters["template"] = f"{len(template.splitlines())} lines; --json prints them"
    if lists := parameters.get("word_lists"):
        parameters["word_lists"] = ", ".join(f"{name} ({len(phrases):,})" for name, phrases in lists)
    parameters.pop("column_types", None)
    source = {name: value for name, value in found.get("source", {}).items() if name not in ("table", "style")}
    source |= (
        {"label_column": ", ".join(found["source"]["table"]["labels"])} if "table" in found.get("source", {}) else {}
    )
    labels = found.get("labels", [])
    listed = (", " if any(" " in str(label) for label in labels) else " ").join(map(str, labels))
    model = {"task": found["task"], "weights": f"{found['weights']:,}", "labels": listed or None}
    sections = {
        "Model": model | parameters | {name: found.get(name) for name in ("inference", "calibrated")},
        "Training file": source,
        "Columns": found.get("column_types", {}),
        "Settings": found["settings"],
        outline.report.message: report_fields(outline.report),
    }
    for title, fields in sections.items():
        shown = {
            name if title == "Columns" else name.replace("_", " "): value
            for name, value in fields.items()
            if value is not None
        }
        rows = (f"  {name:15} {_plain(value)!s:.300}" for name, value in shown.items())
        yield from [title, *rows, ""] if shown else []
    for kind, part in {"": found, **found.get("parts", {})}.items():
        for label, features in zip(part.get("labels", []), part.get("top_features", []), strict=True):
            title, sign = f"Top features for {kind} {label}" if kind else f"Top features for {label}", 1
            if kind and len(outline.tables[kind + FEATURES].columns) == 1:
                title, sign = f"Top features {label} {kind}", -1 if label == _AGAINST else 1
            yield from [title, *(f"  {sign * weight:8.3f}  {name}" for name, weight in features), ""]
    if "transitions" in found:
        weights = found["transitions"].ravel()
        for title, sign in (("Highest transitions", 1), ("Lowest transitions", -1)):
            pairs = [(at, *divmod(at, len(labels))) for at in _largest(sign * weights, top) if sign * weights[at] > 0]
            yield from [title, *(f"  {weights[at]:8.3f}  {labels[a]} -> {labels[b]}" for at, a, b in pairs), ""]
    for name, table in found.get("tables", {}).items():
        yield from _table_lines(name, Table(**table), top)


def _table_lines(name: str, table: Table, top: int) -> Iterator[str]:
    """Yield the lines that show a table: all of a small one, or the highest and lowest weights of a large one."""
    rows, columns, values = table
    if max(values.shape) <= _MOST_IN_A_GRID and len(columns) > 1:
        side, width = max(len(str(row)) for row in rows), max(6, *(len(str(column)) for column in columns))
        yield from [name.capitalize(), f"  {'':{side}}" + "".join(f" {column!s:>{width}}" for column in columns)]
        for row, weights in zip(rows, values, strict=True):
            yield f"  {row!s:{side}}" + "".join(f" {weight:{width}.2f}" for weight in weights)
        yield ""
        return
    for title, sign in (("Highest", 1), ("Lowest", -1)):
        places = (divmod(at, len(columns)) for at in _largest(sign * values.ravel(), top))
        cells = (f"  {values[a, b]:8.3f}  {rows[a]}" + f" {columns[b]}" * (len(columns) > 1) for a, b in places)
        yield from [f"{title} {name}", *cells, ""]


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else str(value)
