"""Trying a problem's decoder against its own answers, and against `to_parts` and `from_parts`."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from margrave.cuts import DECODER_ROUNDING
from margrave.errors import InputError
from margrave.parts.search import NO_WEIGHTS, ListedSearch
from margrave.parts.table import FALSE, FREE, TRUE, Scored
from margrave.plain.mutation import describe_contents, first_change
from margrave.problem import candidates, defines
from margrave.runtime.arrays import Floats, Ints

_DIAGNOSING_SCALES = [0.0, 0.3, 1.0, 3.0] * 2
_NEAREST = "set nearest_feasible to train on the nearest output that is feasible"


def checked_output(search: ListedSearch, example: int, parts: Ints, has_cost: NDArray[np.bool]) -> Any:
    """Return the output that is made of some parts from the decoder, once `to_parts` has given the same parts back."""
    source, numbering = search.decoder_name, search.numberings[example]
    with search.inputs.blaming(example):
        try:
            y = search.output_of(example, parts)
            again, hidden = search.parts_of(example, y)
        except InputError:
            raise
        except Exception as error:
            error.add_note(f"The parts were {numbering.indices(parts)!r:.200}, from {source}.")
            raise
        if len(hidden):
            parts, again = (np.setdiff1d(each[has_cost[each]], hidden) for each in (parts, again))
        if not np.array_equal(np.sort(parts), again):
            raise InputError(
                f"{source} gave parts that are no output: from_parts makes {y!r:.60} of them, but compared with the "
                f"parts that to_parts gives for that, the answer {_difference(search, example, parts, again)}"
            )
    return y


def check_every_example(search: ListedSearch) -> None:
    """Refuse a decoder that cannot give some true output, or that gives a non-output at random weights."""
    random = np.random.default_rng(0)
    for batch, scored in search.scored_groups(np.arange(len(search.inputs)), search.trial_weights.draw(random)):
        wanted = (scored.status == TRUE) - 1.0 * (scored.status == FALSE)
        asked = search.decode(batch, scored._replace(scores=wanted)).parts
        free = search.decode(batch, scored._replace(scores=_trial_scores(scored, 1.0, random))).parts
        for index, example in enumerate(batch.tolist()):
            has_cost = scored.status[scored.own(index)] != FREE
            found = asked.indices_of(index)
            true = search.true_parts(example)
            checked_output(search, example, free.indices_of(index), has_cost)
            found = found[has_cost[found]] if search.truths.incomplete[example] else found
            if not (search.heuristic or np.array_equal(found, true)):
                checked_output(search, example, asked.indices_of(index), has_cost)
                raise InputError(_why_unreachable(search, example, found, has_cost))


def refuse_infeasible_truth(search: ListedSearch) -> None:
    """Refuse the first true output that the search knows to be infeasible."""
    for example, scored in search.each_scored(NO_WEIGHTS):
        if reason := search.why_infeasible(example, scored):
            raise InputError(f"{search.inputs.place(example)}: {reason}; correct it, or {_NEAREST}")


def audit(search: ListedSearch, examples: Ints, scales: list[float], seed: int) -> str | None:
    """Decode some examples at random scores, once for each scale, and describe an answer that another one beats."""
    random = np.random.default_rng(seed)
    directions = [search.trial_weights.draw(random) for _ in range(2)]
    for example in examples.tolist():
        scored = [next(search.scored_groups(np.array([example]), w))[1] for w in directions]
        trials = [_trial_scores(scored[turn % 2], scale, random) for turn, scale in enumerate(scales)]
        x, has_cost = search.inputs.items[example], scored[0].status != FREE
        before = describe_contents("x", x)
        answers = [search.decode_one(example, scores).copy() for scores in trials]
        outputs = [checked_output(search, example, parts, has_cost) for parts in answers]
        if place := first_change(before, describe_contents("x", x)):
            raise InputError(f"{search.inputs.place(example)}: the problem changed {place:.80}; modify a copy instead")
        if fault := _beaten(search, example, trials, answers, outputs):
            return fault
    return None


def _trial_scores(scored: Scored, scale: float, random: "np.random.Generator") -> Floats:
    """Return scores like those of training: those of weights, brought to a scale, plus noise on parts with a cost."""
    # A common offset favours outputs with many parts in one trial, and with few in another.
    noise = (random.uniform(-1.0, 1.0, len(scored.scores)) + random.normal()) * (scored.status != FREE)
    return scale * scored.scores / (np.abs(scored.scores).max(initial=0.0) or 1.0) + noise


def _beaten(
    search: ListedSearch, example: int, trials: list[Floats], answers: list[Ints], outputs: list[Any]
) -> str | None:
    pool, names, problem = list(answers), [f"{y!r:.60}" for y in outputs], search.problem
    if not search.truths.incomplete[example]:
        pool.append(search.true_parts(example))
        names.append("the true output")
        with search.inputs.blaming(example):
            for y in candidates(problem, search.inputs.items[example]) if defines(problem, "outputs") else ():
                pool.append(search.parts_of(example, y)[0])
                names.append(f"{y!r:.60}")
    totals = np.array([[scores[parts].sum() for parts in pool] for scores in trials])
    rounding = DECODER_ROUNDING * np.array([max(np.abs(scores[parts]).sum() for parts in pool) for scores in trials])
    shortfalls = totals.max(axis=1) - totals.diagonal()
    if np.all(shortfalls <= rounding):
        return None
    if all(np.array_equal(parts, answers[0]) for parts in answers):
        cause = "ignores its scores"
    elif np.all(totals.diagonal() - totals.min(axis=1) <= rounding):
        cause = "has the wrong sign: it minimises the score"
    elif search.heuristic:
        return None
    else:
        cause = "is beaten by a known output"
    worst = int((shortfalls - rounding).argmax())
    return (
        f"{search.decoder_name} {cause}: it must maximise the sum of the scores, but on "
        f"{search.inputs.place(example)} it gave {names[worst]}"
        f", and {names[totals[worst].argmax()]} is better by {shortfalls[worst]:.3g}"
    )


def _why_unreachable(search: ListedSearch, example: int, found: Ints, has_cost: NDArray[np.bool]) -> str:
    fault, true = audit(search, np.array([example]), _DIAGNOSING_SCALES, 0), search.true_parts(example)
    start = f"{search.inputs.place(example)}: {search.decoder_name} cannot produce the true output"
    difference = f"with scores that favour it, the answer {_difference(search, example, found, true)}"
    if fault and "is beaten" not in fault:
        return f"{start}, or {fault}"
    if np.array_equal(found[has_cost[found]], true[has_cost[true]]):
        return f"{start}: {difference}; the parts with a cost must settle the others, unless hidden_parts names those"
    return f"{start}: {difference}; correct the output, let the decoder give it, or {_NEAREST}"


def _difference(search: ListedSearch, example: int, given: Ints, expected: Ints) -> str:
    """Return in words how some parts differ from the expected ones."""
    has, needs, name = Counter(given.tolist()), Counter(expected.tolist()), search.numberings[example].name
    clauses = [
        f"{verb} {', '.join(map(name, sorted(parts)[:3]))}{', …' * (len(parts) > 3)}"
        for verb, parts in (("lacks", needs - has), ("has the extra", has - needs))
        if parts
    ]
    return " and ".join(clauses)
