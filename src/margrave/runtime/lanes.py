"""Vector instructions on eight numbers at a time, for compiled code. `instructions` defines and describes each.

Loops over labels are too short for the compiler's own vectoriser, which also will not keep their sums in
registers. A `Lanes` value is one of LLVM's vectors, which it splits to suit whatever registers the processor
has. Each lane is rounded as a plain number would be, so results do not depend on the processor.
"""

from margrave.runtime.compiling import instruction

LANES = 8

load, store, spread, lane = map(instruction, ("load", "store", "spread", "lane"))
larger, smaller, first_above, prefetch = map(instruction, ("larger", "smaller", "first_above", "prefetch"))
