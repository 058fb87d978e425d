"""Folds RNA without pseudoknots, by Zuker's dynamic program with learned scores in place of energies.

An input is a string of bases, and an output a dot-bracket string. The loss is 1 for a false pair, 2 for a missed one.
Each pair closes a loop, which is what has a score: a hairpin, a stack, a bulge, an internal loop or a multiloop.
"""

import gzip

import numba
import numpy as np

from margrave import InputError, Parts, PartsProblem

BASES, LEAST_HAIRPIN, LONG = "ACGUN", 3, 20  # A bulge or an internal loop has at most LONG unpaired bases.
CAN_PAIR = np.array([[a + b in ("AU", "UA", "CG", "GC", "GU", "UG") for b in BASES] for a in BASES])
LOOPS, (HAIRPIN, BULGE, INTERNAL, BRANCH) = ["hairpin", "bulge", "internal", "branch"], range(4)
OTHERS, (MULTI, INNER, UNPAIRED, OUTER) = ["multiloop", "its branch", "its base", "outer branch"], range(4)
TABLES = {
    "stack": ([*BASES],) * 4,  # A pair, and the pair inside it.
    "mismatch": (LOOPS, *([*BASES],) * 4),  # A pair at the end of a helix, and the two bases that follow it.
    "hairpin": LONG + 1,  # The number of unpaired bases.
    "internal": (LONG + 1, LONG + 1),  # The numbers on the shorter and on the longer side.
    "other": OTHERS,
}


class Folding(PartsProblem):
    nearest_feasible = True  # Some true hairpins are too short for the decoder, and some loops too long.

    def parts(self, x):
        pairs = Parts(np.zeros((len(x), len(x), 0)), miss_cost=2)  # A pair has a cost, and no feature of its own.
        return {"pair": pairs} | {name: Parts(labels=axes, cost=0) for name, axes in TABLES.items()}

    def to_parts(self, x, y):
        s, loops = codes(x), loops_of(y, len(x))
        branches = loops.pop(None)
        parts = {name: [] for name in TABLES} | {"pair": list(loops), "other": [OUTER] * len(branches)}
        for (i, j), inside in loops.items():
            closing, unpaired = (s[i], s[j], s[i + 1], s[j - 1]), j - i - 1 - sum(b - a + 1 for a, b in inside)
            if not inside:
                parts["hairpin"].append(min(unpaired, LONG))
                parts["mismatch"].append((HAIRPIN, *closing))
            elif len(inside) > 1:
                parts["other"] += [MULTI] + [INNER] * len(inside) + [UNPAIRED] * unpaired
                parts["mismatch"].append((BRANCH, *closing))
                branches += inside
            elif unpaired:
                a, b = inside[0]
                short, long = sorted([min(a - i - 1, LONG), min(j - b - 1, LONG)])
                kind = INTERNAL if short else BULGE
                parts["internal"].append((short, long))
                parts["mismatch"] += [(kind, *closing), (kind, s[b], s[a], s[b + 1], s[a - 1])]
            else:
                parts["stack"].append(closing)
        parts["mismatch"] += [(BRANCH, s[b], s[a], s[b + 1], s[a - 1]) for a, b in branches]
        return parts

    def from_parts(self, x, parts):
        marks = np.full(len(x), ".")
        marks[parts["pair"][0]], marks[parts["pair"][1]] = "(", ")"
        return "".join(marks)

    def decode(self, x, scores):
        return self.to_parts(x, "".join(fold(np.array(codes(x)), **scores)))


def codes(x):
    """Number the bases. An N is added, which is also the neighbour before the first base, at the index -1."""
    return [BASES.find(base) % len(BASES) for base in x.upper().replace("T", "U") + "N"]


def loops_of(y, length):
    """Return the pairs directly inside each pair, and under None the outermost pairs."""
    loops, opened = {}, [(None, [])]
    for j, mark in enumerate(y):
        if mark == "(":
            opened.append((j, []))
        elif mark == ")" and len(opened) > 1:
            i, loops[i, j] = opened.pop()
            opened[-1][1].append((i, j))
    if not len(y) == length == 2 * len(loops) + y.count("."):
        raise InputError(f"the structure is {y!r:.60}; expected a dot or a matched bracket for each of {length} bases")
    return loops | dict(opened)


@numba.njit
def fold(s, pair, stack, mismatch, hairpin, internal, other):
    """Return the marks of the best structure. `back` keeps the two cells that each cell is best made of."""
    # In a cell (table, i, j), the bases i to j are paired, hold some or several branches, or start the molecule.
    n, paired, some, several, start, nothing = len(s) - 1, 0, 1, 2, 3, (3, 0, -1)
    best, back = np.full((4, n + 1, n + 1), -np.inf), np.empty((4, n + 1, n + 1, 6), np.int64)
    best[nothing] = 0.0

    def offer(cell, score, first, second):
        total = score + best[first] + best[second]
        if total > best[cell]:
            best[cell], back[cell] = total, first + second

    for j in range(n):
        offer((start, 0, j), 0.0, (start, 0, j - 1), nothing)
        for i in range(j - LEAST_HAIRPIN - 1, -1, -1):
            if CAN_PAIR[s[i], s[j]]:
                cell, closing = (paired, i, j), (s[i], s[j], s[i + 1], s[j - 1])
                ends = pair[i, j] + mismatch[:, s[i], s[j], s[i + 1], s[j - 1]]
                offer(cell, ends[HAIRPIN] + hairpin[min(j - i - 1, LONG)], nothing, nothing)
                offer(cell, ends[BRANCH] + other[MULTI], (several, i + 1, j - 1), nothing)
                offer(cell, pair[i, j] + stack[closing], (paired, i + 1, j - 1), nothing)
                for a in range(i + 1, min(i + LONG + 2, j)):
                    for b in range(max(a + LEAST_HAIRPIN + 1, j - LONG - 2 + a - i), j - (a == i + 1)):
                        if CAN_PAIR[s[a], s[b]]:
                            short, long = min(a - i, j - b) - 1, max(a - i, j - b) - 1
                            kind = INTERNAL if short else BULGE
                            loop = ends[kind] + internal[short, long] + mismatch[kind, s[b], s[a], s[b + 1], s[a - 1]]
                            offer(cell, loop, (paired, a, b), nothing)
                outside = mismatch[BRANCH, s[j], s[i], s[j + 1], s[i - 1]]
                offer((some, i, j), outside + other[INNER], cell, nothing)
                offer((start, 0, j), outside + other[OUTER], (start, 0, i - 1), cell)
            for split in range(i + LEAST_HAIRPIN + 1, j - LEAST_HAIRPIN - 1):
                offer((several, i, j), 0.0, (some, i, split), (some, split + 1, j))
            offer((some, i, j), 0.0, (several, i, j), nothing)
            offer((some, i, j), other[UNPAIRED], (some, i + 1, j), nothing)
            offer((some, i, j), other[UNPAIRED], (some, i, j - 1), nothing)

    marks, cells = ["."] * n, [(start, 0, n - 1)]
    while cells:
        table, i, j = cells.pop()
        if table == paired:
            marks[i], marks[j] = "(", ")"
        if j >= 0:
            t, a, b, u, c, d = back[table, i, j]
            cells += [(t, a, b), (u, c, d)]
    return marks


def read(path):
    """Read records of a >name, the bases and, where it is known, the structure. An energy may follow that."""
    X, Y = [], []
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(map(str.strip, file), 1):
            if line.startswith(">"):
                X.append("")
                Y.append("")
            elif X and line.isalpha() and not Y[-1]:
                X[-1] += line
            elif X and line.startswith((".", "(", ")")):
                Y[-1] += line.split()[0]
            elif line:
                raise InputError(f"{path}, line {number}: expected a >name, then bases, then dots and round brackets")
    return X, Y
