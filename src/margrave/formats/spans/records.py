"""One text with its spans as a JSON object, in the many ways that tools spell it."""

from typing import Any, NamedTuple

from margrave.errors import InputError
from margrave.formats.spans.base import Entry, Mark, Tally

LABEL_STUDIO = "predictions"
_KEYS = ("spans", "entities", "label", "labels", "annotations")
_MEANINGS = {
    **dict.fromkeys(("start", "start_offset", "start_char", "begin"), "start"),
    **dict.fromkeys(("end", "end_offset", "end_char"), "end"),
    **dict.fromkeys(("label", "type", "tag"), "label"),
    **dict.fromkeys(("text", "name"), "quote"),
    **{name: name for name in ("span", "labels", "id")},
}
_NO_KEY = f"texts have none of the keys {', '.join(_KEYS)}, and are taken to have no span"


class Style(NamedTuple):
    """How a tool writes spans."""

    key: str = "spans"
    fields: list[str] | None = None
    """The keys of a span; none if a span is a list [start, end, label]; None if no span has shown them."""

    control: str = "label"
    target: str = "text"
    field: str = "text"
    """What a project in Label Studio calls its labels and its text, and where a task's data has that text."""


def is_style(saved: Any) -> bool:
    """Return whether something from a model file is the dict of a `Style`."""
    key, fields, *names = Style(**saved)
    return all(type(name) is str for name in [key, *names]) and all(name.lower() in _MEANINGS for name in fields or [])


def read_record(record: Any, place: str, usual: Style, tally: Tally) -> tuple[Entry, Style | None]:
    """Return the entry of an object, and its style if it has a place for spans."""
    if not isinstance(record, dict):
        raise InputError(f'found {record!r:.60}; expected an object such as {{"text": "...", "spans": [...]}}')
    if isinstance(record.get("data"), dict):
        return _read_task(record, place, usual, tally)
    names = {name.lower(): name for name in record}
    text = record.get(names.get("text") or "data")
    if not isinstance(text, str):
        raise InputError(f'the object has no string under "text"; its keys are {list(record)!r:.200}')
    keys = _keys_of_spans(record)
    if len(filled := [key for key in keys if record[key]]) > 1:
        raise InputError(f"both {filled[0]!r} and {filled[1]!r} may hold the spans; keep one")
    answer = str(record.get("answer", "accept")).lower()
    left_out = "" if answer == "accept" else "texts whose answer is not accept are left out"
    if not keys:
        tally.add(_NO_KEY, place, "answer" not in record)  # Prodigy leaves out an empty list.
        return Entry(place, text, [], record, left_out), None
    key = (filled or keys)[0]
    if isinstance(spans := record[key], dict):
        raise InputError(f"{key!r} holds {spans!r:.60}; expected a list of spans")
    fields = [name for name in spans[0] if name.lower() in _MEANINGS] if spans and isinstance(spans[0], dict) else []
    accepted = [span for span in spans if not isinstance(span, dict) or span.get("answer", "accept") == "accept"]
    tally.add("spans whose own answer is not accept are left out", place, len(spans) - len(accepted))
    marks = [mark for span in accepted for mark in _marks(span)]
    return Entry(place, text, marks, record, left_out), Style(key, fields if spans else None)


def with_spans(entry: Entry, marks: list[Mark], style: Style) -> dict[str, Any]:
    """Return an entry's object with other spans, and without anything that passed judgement on the old ones."""
    record = entry.record
    if style.key == LABEL_STUDIO:
        results = [
            {"id": str(number), "from_name": style.control, "to_name": style.target, "type": "labels"}
            | {"value": _span(mark._replace(label=str(mark.label)), ["start", "end", "text", "labels"], number)}
            for number, mark in enumerate(marks, 1)
        ]
        task = {name: record[name] for name in ("id", "data", "meta") if name in record}
        return (task if "data" in task else {"data": record | {style.field: entry.text}}) | {
            "predictions": [{"result": results}]
        }
    usual = [] if style.key.lower() in ("label", "labels") else ["start", "end", "label"]
    spans = [
        _span(mark, usual if style.fields is None else style.fields, number) for number, mark in enumerate(marks, 1)
    ]
    stale = {*_keys_of_spans(record), "probabilities"} - {style.key}
    if style.key == "spans" and "tokens" in record and not _number_tokens(record["tokens"], marks, spans):
        stale.add("tokens")  # Prodigy then makes tokens of its own.
    kept = {name: value for name, value in record.items() if name not in {*stale, "answer", "_task_hash", "relations"}}
    return kept | {style.key: spans} | {name: [] for name in record.keys() & {"relations"}}


def _keys_of_spans(record: dict[str, Any]) -> list[str]:
    """Return the keys that may hold an object's spans. In Label Studio's JSON-MIN, a project chooses the key."""
    lists = {name: value for name, value in record.items() if isinstance(value, list | dict)}
    keys = [name for key in _KEYS for name in lists if name.lower() == key]
    firsts = {name: value[0] for name, value in lists.items() if value and isinstance(value, list)}
    keys += (
        name
        for name, first in firsts.items()
        if name not in keys and isinstance(first, dict) and {"start", "labels"} <= set(first)
    )
    # Strings there are the labels of the whole text, unless nothing else could be the spans.
    return [key for key in keys if not isinstance(firsts.get(key), str)] or keys


def _marks(span: Any) -> list[Mark]:
    given = dict(zip(("start", "end", "label"), span, strict=True)) if isinstance(span, list) and len(span) == 3 else {}
    if isinstance(span, dict):
        given = {_MEANINGS.get(name.lower(), ""): value for name, value in span.items()}
        if "label" in span:  # It has the last word over a "type" beside it.
            given["label"] = span["label"]
    edges = given.get("span") if "start" not in given else [given["start"], given.get("end")]
    labels, quote = given.get("labels", [given.get("label")]), given.get("quote")
    if not (isinstance(edges, list) and len(edges) == 2 and all(map(_is_whole, edges))):
        raise InputError(f"found {span!r:.80}; expected a span with whole numbers for its start and end, and a label")
    if not (isinstance(labels, list) and labels and all(type(label) in (str, int) and label != "" for label in labels)):
        raise InputError(f"the span {span!r:.80} has no label that is a string or a whole number")
    return [Mark(int(edges[0]), int(edges[1]), label, quote if isinstance(quote, str) else None) for label in labels]


def _is_whole(edge: Any) -> bool:
    if isinstance(edge, str):
        return edge.isdecimal() and len(edge) < 20
    return type(edge) is int or (type(edge) is float and edge.is_integer())


def _span(mark: Mark, fields: list[str], number: int) -> Any:
    meanings = mark._asdict() | {"span": list(mark[:2]), "labels": [mark.label], "id": number}
    return {name: meanings[_MEANINGS[name.lower()]] for name in fields} if fields else list(mark[:3])


def _number_tokens(tokens: Any, marks: list[Mark], spans: list[Any]) -> bool:
    """Give spans the numbers of their first and last tokens, as Prodigy has them, if they all fit its tokens."""
    try:
        firsts, lasts = ({token[edge]: number for number, token in enumerate(tokens)} for edge in ("start", "end"))
        spans[:] = [
            span | {"token_start": firsts[mark.start], "token_end": lasts[mark.end]}
            for span, mark in zip(spans, marks, strict=True)
        ]
    except (KeyError, TypeError):
        return False
    return True


def _read_task(task: dict[str, Any], place: str, usual: Style, tally: Tally) -> tuple[Entry, Style]:
    """Read a task of Label Studio. An export has annotations, and a file for import only predictions."""
    key = next((key for key in ("annotations", "completions") if key in task), LABEL_STUDIO)
    standing = [each for each in _objects(task, key) if not each.get("was_cancelled")]
    tally.add(
        "tasks have predictions and no annotations, so those are read", place, key == LABEL_STUDIO and bool(standing)
    )
    tally.add(
        "tasks have several annotations, of which the ground truth or else the last is read", place, standing[1:] != []
    )
    chosen: dict[str, Any] = max(reversed(standing), key=lambda each: each.get("ground_truth") is True, default={})
    results = [each for each in _objects(chosen, "result") if str(each.get("type")).endswith("labels")]
    marks = [mark for each in results for mark in _marks(each.get("value"))]
    strings = {name: value for name, value in task["data"].items() if isinstance(value, str)}
    targets = {str(each.get("to_name")) for each in results}
    quoted = [name for name, text in strings.items() if marks and all((mark.quote or "") in text for mark in marks)]
    if not strings or len(targets) > 1:
        raise InputError(f'the task must have one text in its "data", but has {list(strings)!r:.200}')
    names = [name for name in (*targets, usual.field) if name in (quoted or strings)] or quoted
    tally.add(
        "tasks have several strings, of which the longest is taken as the text", place, not names and len(strings) > 1
    )
    field = names[0] if names else max(strings, key=lambda name: len(strings[name]))
    style = Style(LABEL_STUDIO)
    if results:
        style = Style(LABEL_STUDIO, [], str(results[0].get("from_name")), targets.pop(), field)
    left_out = "" if standing else "tasks that were skipped or never annotated are left out"
    return Entry(place, strings[field], marks, task, left_out), style


def _objects(holder: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = holder.get(key) or []
    if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        raise InputError(f"{key!r} holds {items!r:.60}; expected a list of objects, as Label Studio's JSON export has")
    return items
