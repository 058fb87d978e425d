"""The kernels that work on eight labels at a time, at widths on both sides of each multiple of eight."""

import platform
import re

import numpy as np
import pytest
from numba.core.caching import NullCache
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from margrave.decoders.viterbi import _step_back, best_path, make_transitions, path_score
from margrave.features.matrices import lay_out
from margrave.runtime.compiling import compiled, uncompiled
from margrave.scoring import score_row, score_rows

each_width = pytest.mark.parametrize("width", [1, 7, 8, 9, 16, 23, 32, 33, 39, 40, 70])


@each_width
@pytest.mark.parametrize("values", ["any", "all the same"])
def test_scores_match_a_matrix_product(width, values):
    random = np.random.default_rng(width)
    matrix = sparse.random_array((6, 5), density=0.5, format="csr", random_state=random)
    matrix.data[:] = matrix.data if values == "any" else 2.5
    w = random.normal(size=(5, width))
    assert_allclose(score_rows(lay_out(matrix, width, []), np.arange(6), w.ravel(), width), matrix @ w, atol=1e-12)


@each_width
def test_viterbi_matches_enumeration(width):
    random = np.random.default_rng(width)
    scores, steps = random.normal(size=(3, width)), random.normal(size=(width, width))
    steps[1:][random.random((width - 1, width)) < 0.3] = -np.inf
    totals = (scores[0, :, None] + steps + scores[1])[:, :, None] + steps + scores[2]
    path, transitions = np.empty(3, np.int64), make_transitions(steps)
    assert best_path(scores, transitions, np.empty((3, width)), path) == pytest.approx(totals.max())
    assert_array_equal(path, np.unravel_index(totals.argmax(), totals.shape))
    assert path_score(scores, transitions, path) == pytest.approx(totals.max())


def assembly(function, *arguments):
    """Numba does not show the code of a function from its cache."""
    fresh = compiled(uncompiled(function)).dispatcher
    fresh._cache = NullCache()
    fresh(*arguments)
    return fresh.inspect_asm(fresh.signatures[0])


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="the instructions named are those of x86")
def test_the_scoring_and_max_plus_loops_use_vector_instructions():
    rows, (a, b, c) = lay_out(sparse.csr_array([[1.0, 2.0]]), 8, []), np.zeros((3, 8))
    assert {"mul", "add"} <= set(re.findall(r"(mul|add)pd\b", assembly(score_row, rows, 0, np.zeros(16), a)))
    assert {"max", "add"} <= set(re.findall(r"(max|add)pd\b", assembly(_step_back, a, b, np.zeros((8, 8)), c)))
