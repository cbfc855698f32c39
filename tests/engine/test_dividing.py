"""The division of a machine equals the reference's, from whatever level it starts."""

import numpy as np
import pytest
from numba import njit
from reference import fair_shares

from wlmkit.engine.dividing import divide
from wlmkit.systems.allocation import share_table
from wlmkit.systems.plan import Share


@njit
def given(table, level):
    divide(table, 0, len(table), level)
    return table["given"]


@pytest.mark.parametrize("level", [0.0, 1e-9, 0.01, 1.0, 1e9])
def test_floors_caps_and_weights(level):
    random = np.random.default_rng(1)
    for _ in range(400):
        count = random.integers(1, 16)
        # Round figures, so that shares meet their bounds at exactly the same level.
        floors = (
            random.multinomial(20, random.dirichlet(np.ones(count + 1)))[:count] / 20 * random.integers(2)
        )
        caps = np.maximum(floors, random.choice([0.1, 0.25, 0.5, 1, 1], count))
        demands = random.choice([0, 0.05, 0.25, 0.5, 1, 3], count)
        weights = random.choice([0.001, 1, 1, 2, 1000], count)
        table = share_table(
            [Share(n, "", *terms) for n, terms in enumerate(zip(weights, floors, caps, strict=True))]
        )
        table["demand"], table["running"] = demands, demands > 0
        expected = fair_shares(list(zip(weights, floors, np.minimum(caps, demands), strict=True)))
        np.testing.assert_allclose(given(table, level), expected, atol=1e-9)
