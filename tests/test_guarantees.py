import pytest

from margrave import structures

from guarantees import PAGE, ROWS, TABLE, line


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row[0]}-{row[1]}")
def test_the_manual_promises_what_each_oracle_gives(row):
    assert line(*row) in PAGE.read_text(encoding="utf-8"), "if the change is meant, run python tests/guarantees.py"


def test_the_table_has_every_structure_and_no_other_rows():
    assert all(any(f"`{name}`" in row[0] for row in ROWS) for name in structures.__all__)
    assert len(TABLE.search(PAGE.read_text(encoding="utf-8"))[0].splitlines()) == len(ROWS) + 2
