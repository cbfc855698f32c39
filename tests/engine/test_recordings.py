"""Whatever the rules did to a trace, its run is a recording that replays as itself."""

from dataclasses import replace

import numpy as np
import pandas as pd
from hypothesis import given
from test_against_reference import Routed, admission_routes, frame_of, make_requests, seeds, sharing_routes

import wlmkit as wlm
from wlmkit.systems.plan import Gate, Quota, Route


def assert_replays_as_itself(trace, routes):
    """The what-if differs in nothing that matters, but has to recover the work and simulate it afresh."""
    system = Routed(1, routes=routes)
    run = wlm.replay(trace, system)
    baseline, unchanged = (wlm.replay(run, system, what_if) for what_if in (None, replace(system, slots=2)))
    for again in (baseline, unchanged):
        assert again["outcome"].tolist() == run["outcome"].tolist()
        np.testing.assert_allclose(again[["start", "end"]], run[["start", "end"]], atol=1e-5)
    assert baseline["unexplained"].max() < 1e-5


@given(admission_routes(), seeds)
def test_with_queues_timeouts_and_cancellations(routes, seed):
    trace = frame_of(make_requests(seed, sharing=True)).drop(columns="session_id").assign(cpu=0.0)
    assert_replays_as_itself(trace, routes)


@given(sharing_routes(), seeds)
def test_with_sharing_spills_and_kills(routes, seed):
    assert_replays_as_itself(frame_of(make_requests(seed, sharing=True)).drop(columns="session_id"), routes)


def test_the_more_important_of_two_that_start_together_gets_the_spare_memory():
    """At 5 it takes 15 of 20 and leaves 5, so the last request cannot have its 7 before 10."""
    gate = Gate("pool", 20)
    routes = tuple(
        Route(str(kind), quota=Quota(kind, gate, cap=20, size=size, max_size=most), rank=rank)
        for kind, (size, most, rank) in enumerate([(20, 20, 0), (5, 8, 0), (5, 15, 1), (7, 7, 0)])
    )
    trace = pd.DataFrame({"submit": [0, 1, 2, 7], "duration": [5, 1, 5, 1], "kind": range(4)})
    assert wlm.replay(trace, Routed(1, routes=routes))["start"].tolist() == [0, 5, 5, 10]
    assert_replays_as_itself(trace, routes)
