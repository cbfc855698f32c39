"""Workloads with one planted cause each."""

from pathlib import Path

import numpy as np
import pytest
from scenes import as_exported, group, pool, stream, together

import wlmkit as wlm
from wlmkit import doris, exasol, synapse, workloads


def classifier(name, to, member, more=""):
    return (
        f"CREATE WORKLOAD CLASSIFIER {name} WITH (WORKLOAD_GROUP = '{to}', MEMBERNAME = '{member}' {more});"
    )


def cluster(**groups):
    script = ""
    for name, properties in groups.items():
        listed = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
        script += f"""CREATE WORKLOAD GROUP {name} FOR main PROPERTIES ({listed});
            GRANT USAGE_PRIV ON WORKLOAD GROUP {name} TO {name};
            SET PROPERTY FOR '{name}' 'default_workload_group' = '{name}';"""
    return doris.Cluster("main").apply(script)


def noisy_neighbour(seed):
    trace = together(stream("bi", 1500, 3, seed), stream("etl", 24, 300, seed, 1000, 2000))
    return trace, pool(group("bi", 3), group("etl", 25))


def noisy_user_without_groups(seed):
    return together(stream("bi", 1500, 3, seed), stream("etl", 40, 300, seed, 1000, 1500)), pool(
        level="DW200c"
    )


def idle_reservation(seed):
    trace = together(stream("bi", 2500, 10, seed), stream("etl", 3, 5, seed))
    return trace, pool(group("bi", 10), group("etl", 20, minimum=60))


def group_at_its_cap(seed):
    return together(stream("bi", 1200, 10, seed), stream("etl", 20, 60, seed)), pool(
        group("bi", 5, cap=10), group("etl", 20)
    )


def query_limit(seed):
    return stream("bi", 6000, 38, seed), pool(group("bi", 2), level="DW1500c")


def starved_large(seed):
    return together(stream("bi", 7000, 12, seed), stream("etl", 5, 20, seed, 0, 3000)), pool(
        group("bi", 5), group("etl", 90)
    )


def starved_unimportant(seed):
    trace = together(stream("bi", 7000, 3.6, seed, 0, 3700), stream("etl", 400, 10, seed, 0, 1500))
    return trace, pool(
        group("bi", 12.5, more=", IMPORTANCE = HIGH"), group("etl", 12.5, more=", IMPORTANCE = LOW")
    )


def runaways(seed):
    trace = together(stream("bi", 1500, 4, seed), stream("bi", 4, 4000, seed, 1000, 1200))
    return trace, pool(group("bi", 25))


def cacheable(seed):
    return stream("bi", 600, 20, seed, statements=10), pool(group("bi", 3))


def vanished_reservation(seed):
    trace = together(stream("bi", 600, 3, seed), stream("etl", 24, 300, seed, 1000, 2000))
    return trace, pool(group("bi", 5, minimum=10), group("etl", 25), level="DW200c")


def shadowed_classifier(seed):
    fast = group("fast", 3).split(";")[0] + ";"
    return stream("bi", 1200, 10, seed), pool(
        group("bi", 5, cap=10), fast, classifier("urgent", "fast", "bi")
    )


def locks(seed):
    system = pool(group("bi", 3))
    run = wlm.replay(stream("bi", 600, 3, seed), system)
    late = np.where(run["submit"].between(2000, 2600), 2600 - run["submit"], 0) * 0.9
    return run.assign(**{name: run[name] + late for name in ("start", "end", "wait", "latency")}), system


def doris_without_a_queue(seed):
    return stream("bi", 2000, 6, seed, statements=20), cluster(bi={"max_concurrency": 3})


def doris_cpu_cap(seed):
    return stream("bi", 400, 4, seed, cpu=0.5), cluster(bi={"max_cpu_percent": 20})


def cpu_neighbour(seed):
    trace = together(stream("bi", 600, 2, seed, cpu=0.9), stream("etl", 8, 700, seed, 0, 300, cpu=1.0))
    return trace, cluster(bi={"min_cpu_percent": 10}, etl={"min_cpu_percent": 80})


def crowded_high_group(seed):
    trace = together(stream("top", 12, 200, seed, 0, 20), stream("other", 1, 700, seed, 0, 1))
    return trace, exasol.Database().apply("ALTER USER top SET CONSUMER_GROUP = HIGH")


PLANTED = {
    noisy_neighbour: ("noisy neighbour", "etl"),
    noisy_user_without_groups: ("noisy neighbour", "user etl"),
    idle_reservation: ("idle reservation", "etl"),
    group_at_its_cap: ("group at its cap", "bi"),
    query_limit: ("query limit", "bi"),
    starved_large: ("starved large request", "etl"),
    starved_unimportant: ("starved unimportant request", "etl"),
    runaways: ("runaway queries", "bi"),
    cacheable: ("cacheable repeats", "cache"),
    vanished_reservation: ("vanishing reservation", "bi"),
    shadowed_classifier: ("shadowed classifier", "urgent"),
    locks: ("unexplained waits", "bi"),
    doris_without_a_queue: ("no queue", "bi"),
    doris_cpu_cap: ("group at its cap", "bi"),
    cpu_neighbour: ("noisy neighbour", "etl"),
    crowded_high_group: ("crowded group", "HIGH"),
}


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("scene", PLANTED, ids=lambda scene: scene.__name__)
def test_the_top_finding_names_the_planted_cause(scene, seed):
    trace, system = scene(seed)
    if "start" not in trace:
        trace = wlm.replay(trace, system)
    top, (kind, name) = wlm.diagnose(trace, system)[0], PLANTED[scene]
    assert top.kind == kind and name in top.title + top.evidence and top.seconds_lost > 0


@pytest.mark.parametrize(
    "scene", [noisy_neighbour, noisy_user_without_groups, idle_reservation, group_at_its_cap]
)
def test_the_fix_works_on_the_workload_itself(scene):
    trace, system = scene(0)
    recording = as_exported(wlm.replay(trace, system))
    fixed = wlm.replay(trace, system.apply(wlm.diagnose(recording, system)[0].fix))
    assert fixed["wait"][trace["user"] == "bi"].sum() < 0.2 * recording["wait"][trace["user"] == "bi"].sum()
    assert set(fixed["outcome"]) == {"completed"}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "system",
    [
        pool(),
        pool(group("bi", 3), group("etl", 20, cap=60)),
        cluster(bi={"max_cpu_percent": 80}),
        exasol.Database(),
    ],
    ids=["synapse", "groups", "doris", "exasol"],
)
def test_a_healthy_workload_gets_no_alarm(system, seed):
    trace = together(stream("bi", 1000, 2, seed, cpu=0.1), stream("etl", 12, 200, seed, cpu=0.2))
    diagnosis = wlm.diagnose(wlm.replay(trace, system), system)
    assert diagnosis == [] and "Nothing stands out" in repr(diagnosis)


def test_a_fix_is_judged_on_the_whole_of_a_long_trace():
    """The worst stretch of these six weeks alone would call for the largest level there is."""
    script = wlm.read_script(Path(__file__).parents[2] / "data" / "synapse" / "wlm.sql")
    system = synapse.Pool("DW500c").apply(script)
    burst = workloads.loads(days=1, at=9, streams=40, seconds=300, seed=4)
    trace = workloads.mix(workloads.warehouse(days=42, cpu=True, seed=1), burst)
    (finding,) = (found for found in wlm.diagnose(trace, system) if found.group == "loads")
    next_level = system.scaled("DW1000c")
    now, then = (
        wlm.summary(wlm.replay(trace, system, one))["wait_mean"]["loads"] for one in (None, next_level)
    )
    assert then < 0.7 * now
    assert system.apply(finding.fix) == next_level
