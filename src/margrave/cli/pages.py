"""A page of HTML that shows texts with their spans. It has no script, and fetches nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from html import escape
from typing import Any, NamedTuple

from margrave.cli.messages import printable
from margrave.storage.atomic import write_atomically

MAX_PAGE = 2**24
"""The characters after which a page takes no more texts. A browser is slow beyond that."""

_STYLE = """
body { font: 16px/2.1 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em; color: #1b1b1b; }
h1 { font-size: 1.3em; overflow-wrap: anywhere; }
pre { line-height: 1.4; overflow-x: auto; }
section { border-top: 1px solid #ddd; padding: 0.5em 0; }
section p { margin: 0; white-space: pre-wrap; overflow-wrap: anywhere; }
small { color: #666; }
mark { background: none; color: inherit; padding: 0.15em 0; }
b { font-size: 0.7em; padding: 0.15em 0.4em; border-radius: 0.4em; unicode-bidi: isolate; white-space: nowrap; }
.found, b { background: hsl(var(--hue) 75% 85%); }
b { border: 1px solid hsl(var(--hue) 50% 45%); }
mark.false { text-decoration: line-through #c00 1px; }
mark.missed { border-bottom: 3px dashed #c00; }
b.false, b.missed { color: #a00; border-color: #c00; }
b.missed { background: none; border-style: dashed; }
input:checked ~ .right { display: none; }
"""
_LEGEND = (
    '<p style="--hue:210"><mark class="found">A right span</mark>, <mark class="found false">a false one</mark> and '
    '<mark class="missed">one that was missed</mark>.</p>'
    '<input type="checkbox" id="only"> <label for="only">Show only the texts with mistakes</label>'
)


class Section(NamedTuple):
    """A text for a page, and each of its spans as (start, end, label, how it is marked)."""

    place: str
    text: str
    spans: list[tuple[int, int, str, str]]


class Sections(NamedTuple):
    """Some of a page's texts."""

    each: list[Section]


def sections(places: Iterable[str], X: Iterable[Any], Y: list[Any] | None, predictions: list[Any]) -> Sections:
    """Return texts or lists of tokens with their predicted spans, and with the mistakes if the true spans are given."""
    shown = []
    for place, x, y, predicted in zip(places, X, predictions if Y is None else Y, predictions, strict=True):
        true, found = set(y), set(predicted)
        spans: list[Any] = [(*span, "" if span in true else "false") for span in predicted]
        spans += [(*span, "missed") for span in y if span not in found]
        if not isinstance(x, str):
            starts = [0]
            for token in x:
                starts.append(starts[-1] + len(token) + 1)
            x, spans = " ".join(x), [(starts[start], max(starts[end] - 1, 0), *rest) for start, end, *rest in spans]
        shown.append(Section(place, x, [(start, end, str(label), how) for start, end, label, how in spans]))
    return Sections(shown)


class Page:
    """A page that takes texts until it is full. Each label gets a colour when it first appears."""

    def __init__(self, title: str, has_truth: bool) -> None:
        self._title, self._has_truth = title, has_truth
        self._sections, self._size, self._left_out = list[str](), 0, 0
        self._hues: dict[str, int] = defaultdict(lambda: (210 + 137 * len(self._hues)) % 360)

    def add(self, more: Sections) -> None:
        """Add some texts."""
        for section in more.each:
            if self._size < MAX_PAGE:
                self._sections.append(self._html(section))
                self._size += len(self._sections[-1])
            else:
                self._left_out += 1

    def write(self, path: str, summary: Iterable[str] = ()) -> None:
        """Write the page, with any lines of a summary at its top."""
        lines = [
            '<!doctype html><html><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
            """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
            f"<title>{_text(self._title)}</title><style>{_STYLE}</style><h1>{_text(self._title)}</h1>",
            "<pre>" + "\n".join(map(_text, summary)) + "</pre>",
            *[_LEGEND] * self._has_truth,
            *self._sections,
            *[f"<p>The page is full, so {self._left_out:,} more texts are not shown.</p>"] * bool(self._left_out),
            "</html>\n",
        ]
        write_atomically(path, "\n".join(lines).encode(errors="backslashreplace"))

    def _html(self, section: Section) -> str:
        """Return a text in pieces, cut wherever a span starts or ends, since true spans may overlap any others."""
        place, text, spans = section
        opening, closing = defaultdict(list), defaultdict(list)
        for start, end, label, how in spans:
            opening[start].append((label, how))
            closing[end].append((label, how))
        pieces, done, covering, hue = [], 0, Counter[str](), 0
        for at in sorted({*opening, *closing, len(text)}):
            kinds = ["found"] * bool(covering[""] + covering["false"]) + [
                how for how in ("false", "missed") if covering[how]
            ]
            piece, done = _text(text[done:at]), at
            pieces.append(f'<mark class="{" ".join(kinds)}" style="--hue:{hue}">{piece}</mark>' if kinds else piece)
            for label, how in closing[at]:
                covering[how] -= 1
                pieces.append(
                    f'<b class="{how}" style="--hue:{self._hues[label]}">{_text(f"{how} {label}".strip())}</b>'
                )
            for label, how in opening[at]:
                covering[how] += 1
                hue = hue if how == "missed" else self._hues[label]
        kind = "wrong" if any(how for *_, how in spans) else "right"
        return f'<section class="{kind}"><small>{_text(place)}</small><p dir="auto">{"".join(pieces)}</p></section>'


def _text(text: str) -> str:
    return escape(printable(text.replace("\r\n", "\n")))
