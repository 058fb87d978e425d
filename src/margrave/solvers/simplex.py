"""The small quadratic programme at the heart of every solver."""

import numpy as np

from margrave.runtime.arrays import Floats
from margrave.runtime.compiling import compiled


@compiled
def shift_mass(gram: Floats, values: Floats, alphas: Floats, steps: Floats, moves: int, enough: float) -> None:
    """Raise the dual by moving mass between pairs of cuts, keeping alphas ≥ 0 and their sum fixed.

    values[j] is the dual's slope along alphas[j], and gram its curvature, flattened from (cuts, cuts).
    Both values and alphas are updated, and `steps` is set to the change in alphas. The search stops after
    `moves` moves, or when no two slopes that a move could level differ by more than `enough`. Pairs are chosen by
    their second-order gain (Fan, Chen and Lin, JMLR 6, 2005).
    """
    count = len(alphas)
    steps[:count] = 0.0
    for _ in range(moves):
        up = 0
        for cut in range(1, count):
            if values[cut] > values[up]:
                up = cut
        up_row = gram[up * count : (up + 1) * count]

        down, step, best_gain = -1, 0.0, 0.0
        for cut in range(count):
            slope = values[up] - values[cut]
            if alphas[cut] > 0.0 and slope > enough:
                curvature = up_row[up] + gram[cut * count + cut] - 2.0 * up_row[cut]
                move = min(alphas[cut], slope / curvature if curvature > 0.0 else np.inf)
                gain = move * (slope - 0.5 * curvature * move)
                if gain > best_gain:
                    down, step, best_gain = cut, move, gain
        if down < 0:
            return

        alphas[up] += step
        alphas[down] -= step
        steps[up] += step
        steps[down] -= step
        down_row = gram[down * count : (down + 1) * count]
        for cut in range(count):
            values[cut] -= step * (up_row[cut] - down_row[cut])
