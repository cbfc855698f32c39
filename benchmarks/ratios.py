"""`wlm.replay`, frame in to frame out, beside other simulators on the same million requests."""

import numpy as np

import wlmkit as wlm
from wlmkit import doris, exasol

from . import cases, peers
from .measure import best_in_turn, best_of, peak_bytes, timed

REQUESTS, CIW_REQUESTS, ROUNDS = 1_000_000, 50_000, 7


def arrays(trace):
    since_first = trace["submit"] - trace["submit"].min()
    return since_first.dt.total_seconds().to_numpy(), trace["duration"].to_numpy()


def agree(what, ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, err_msg=what)
    print(f"{what} agrees: {ours:.6f} s and {theirs:.6f} s")


def main():
    trace, pool = cases.one_group(REQUESTS)
    sharing = trace.assign(cpu=1 / 18)
    cimba = peers.cimba_queue(*arrays(trace))
    mean_wait = wlm.replay(trace, pool)["wait"].mean()
    agree("Cimba's mean wait", mean_wait, cimba())
    simpy_seconds, simpy_wait = timed(lambda: peers.simpy_queue(*arrays(trace)))
    agree("SimPy's mean wait", mean_wait, simpy_wait)

    eight, eight_pool = cases.eight_groups(REQUESTS)
    subjects = {
        "Synapse, one group of 20 slots": (trace, pool),
        "Synapse, 8 groups, classifiers, importance": (eight, eight_pool),
        "Synapse, one group, sharing": (sharing, pool),
        "Synapse, 8 groups, sharing": (eight.assign(cpu=1 / 18), eight_pool),
        "Doris, sharing": (sharing, doris.Cluster("main")),
        "Exasol, sharing": (sharing, exasol.Database()),
    }
    jobs = {"Cimba": cimba} | {name: lambda pair=pair: wlm.replay(*pair) for name, pair in subjects.items()}
    best = best_in_turn(ROUNDS, jobs) | {"SimPy": simpy_seconds}
    for name, seconds in best.items():
        memory = f"{peak_bytes(jobs[name]) / REQUESTS:4.0f} B/request" if name in subjects else ""
        print(f"{name:45}{REQUESTS / seconds / 1e6:6.2f} M/s {best['Cimba'] / seconds:6.2f}x Cimba {memory}")

    short, node = sharing.iloc[:CIW_REQUESTS], wlm.Queues(10**6)
    ciw_seconds, ciw_latency = timed(lambda: peers.ciw_sharing(*arrays(short), 18))
    agree("Ciw's mean latency", wlm.replay(short, node)["latency"].mean(), ciw_latency)
    print(f"processor sharing: {ciw_seconds / best_of(5, lambda: wlm.replay(short, node)):.0f}x Ciw")

    for distinct in (10_000, REQUESTS):
        statements, pool = cases.with_statements(REQUESTS, distinct)
        times = {}
        for name, system in (("off", pool), ("on", cases.cache_on(pool))):
            study = wlm.Study(statements, system)
            first = timed(study.replay)[0]
            times[name] = best_of(3, study.replay)
        print(
            f"cache with {distinct:,} statements: {times['on'] / times['off']:.2f}x the time without it; "
            f"analysis {first - times['on']:.2f} s"
        )
