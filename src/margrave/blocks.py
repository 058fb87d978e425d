"""The blocks of w as a table for compiled code. Each block is a matrix, and their rows are numbered in one run."""

import numpy as np

from margrave.runtime.arrays import Ints, run_starts
from margrave.runtime.compiling import compiled, signed

START, END, COLUMNS, FIRST_ROW = range(4)
"""The columns of the table: where a block lies in w, its width, and the number of rows before it."""

NOT_SPELLED = 2**32 - 1
"""What stands for the place of a row whose weights are not stored side by side."""


def make_blocks(shapes: list[tuple[int, int]]) -> Ints:
    """Return the table of blocks of these shapes, none of them empty, which lie one after another."""
    rows, columns = np.array(shapes, np.int64).T
    return np.column_stack([run_starts(rows * columns), np.cumsum(rows * columns), columns, run_starts(rows)])


def heights(blocks: Ints) -> Ints:
    """Return the number of rows of each block."""
    return (blocks[:, END] - blocks[:, START]) // blocks[:, COLUMNS]


@compiled
def _block_of(blocks: Ints, index: int) -> int:
    block = 0
    while index >= blocks[block, END]:
        block += 1
    return block


@compiled
def width_at(blocks: Ints, index: int) -> int:
    """Return the number of columns of the block that a weight is in."""
    return blocks[_block_of(blocks, index), COLUMNS]


@compiled
def cell_of(blocks: Ints, index: int) -> tuple[int, int]:
    """Return the row and the column of a weight."""
    block = _block_of(blocks, index)
    within, columns = index - blocks[block, START], blocks[block, COLUMNS]
    row = signed(within / columns)  # Whole numbers of this size divide exactly as real ones, in a third of the time.
    return blocks[block, FIRST_ROW] + row, within - row * columns
