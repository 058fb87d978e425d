"""The oracles of several shards as one."""

import numpy as np

from margrave.cuts import Cuts, Oracle, join_cuts
from margrave.errors import in_shard
from margrave.rows import moved_references, stack_rows
from margrave.runtime.arrays import Ints, run_starts
from margrave.sparse_weights import Weights


class JoinedOracle(Oracle):
    """An oracle that numbers the examples and rows of each shard after those of the one before. All have one `size`."""

    def __init__(self, shards: list[tuple[str, Oracle]]) -> None:
        self._shards, oracles = shards, [oracle for _, oracle in shards]
        counts = np.array([oracle.examples for oracle in oracles])
        self._first_examples = run_starts(counts)
        self._first_rows = run_starts(np.array([len(oracle.rows.starts) - 1 for oracle in oracles]))
        self.examples, self.size = int(counts.sum()), oracles[0].size
        self.rows = stack_rows([oracle.rows for oracle in oracles])
        self.sparsity = oracles[0].sparsity
        self.heuristic = any(oracle.heuristic for oracle in oracles) and not any(map(_is_faulty, oracles))
        self.unbounded_time = any(oracle.unbounded_time for oracle in oracles)
        self.rests_on_code = any(oracle.rests_on_code for oracle in oracles)
        self.parallel = oracles[0].parallel if len({oracle.parallel for oracle in oracles}) == 1 else None
        if all(oracle.efforts is not None for oracle in oracles):
            self.efforts = np.concatenate([oracle.efforts for oracle in oracles])
        self._gather_reasons()

    def cuts(self, batch: Ints, w: Weights) -> Cuts:
        owners = np.searchsorted(self._first_examples, batch, "right") - 1
        cuts = join_cuts([self._cuts_of(owner, batch[owners == owner], w) for owner in np.unique(owners).tolist()])
        self._gather_reasons()
        if len(self._shards) == 1:
            return cuts
        return _selected(cuts, np.argsort(np.argsort(owners.repeat(self.cuts_each), kind="stable")))

    def allow_more_rows(self) -> None:
        if len(self._shards) == 1:  # The rows of several shards are a copy.
            self._shards[0][1].allow_more_rows()
            self.rows = self._shards[0][1].rows

    def allow_more_cuts(self) -> None:
        for _, oracle in self._shards:
            oracle.allow_more_cuts()
            self.cuts_each = oracle.cuts_each

    def remake_rows(self, references: Ints) -> bool:
        return len(self._shards) > 1 or self._shards[0][1].remake_rows(references)

    def allow(self, seconds: float) -> None:
        for _, oracle in self._shards:
            oracle.allow(seconds)

    def identity(self) -> tuple[object, ...]:
        return tuple(item for _, oracle in self._shards for item in oracle.identity())

    def place(self, example: int) -> str:
        owner = int(np.searchsorted(self._first_examples, example, "right")) - 1
        name, oracle = self._shards[owner]
        return oracle.place(example - int(self._first_examples[owner])) + f" of {name}" * bool(name)

    def _cuts_of(self, owner: int, batch: Ints, w: Weights) -> Cuts:
        name, oracle = self._shards[owner]
        with in_shard(name):
            cuts = oracle.cuts(batch - self._first_examples[owner], w)
        return cuts._replace(
            references=moved_references(cuts.references[: cuts.starts[-1]], int(self._first_rows[owner]))
        )

    def _gather_reasons(self) -> None:
        self.remark = max((oracle.remark for _, oracle in self._shards), key=len)
        for name, oracle in self._shards:
            if oracle.why_uncertified and not self.why_uncertified and oracle.heuristic == self.heuristic:
                self.why_uncertified = f"in {name}, " * bool(name and not oracle.heuristic) + oracle.why_uncertified


def joined(shards: list[tuple[str, Oracle]]) -> Oracle:
    """Return one oracle for the examples of some named shards."""
    return shards[0][1] if len(shards) == 1 and not shards[0][0] else JoinedOracle(shards)


def _is_faulty(oracle: Oracle) -> bool:
    return oracle.why_uncertified is not None and not oracle.heuristic


def _selected(cuts: Cuts, order: Ints) -> Cuts:
    return Cuts(*cuts.terms().select(order), cuts.offsets[order], cuts.values[order], cuts.bounds[order])
