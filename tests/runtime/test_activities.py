import queue

from margrave.formats.text import open_text
from margrave.runtime import activities
from margrave.runtime.activities import activity, reporting


def test_a_long_read_says_how_far_it_has_come(tmp_path, monkeypatch):
    monkeypatch.setattr(activities, "FIRST_REPORT_SECONDS", 0.001)
    (path := tmp_path / "long.txt").write_text("a b\n" * 100_000)
    text, said = open_text(str(path)), queue.Queue()
    assert next(number for number, _ in text.lines if number == 50_000)
    with reporting(said.put):
        line = said.get(timeout=60)
    assert line.startswith(f"Reading {path}: 50,000 lines, 5")
    assert len(list(text.lines)) == 50_000


def test_only_the_latest_activity_is_reported_and_only_by_the_outermost_context(monkeypatch):
    monkeypatch.setattr(activities, "FIRST_REPORT_SECONDS", 0.001)
    outer, inner = queue.Queue(), queue.Queue()
    with activity(lambda: "first"), activity(lambda: "second"), reporting(outer.put), reporting(inner.put):
        assert [outer.get(timeout=60).split()[0] for _ in range(3)] == ["second"] * 3
    assert inner.empty()
