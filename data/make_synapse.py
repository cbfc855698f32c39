"""Writes the synthetic Synapse export beside the wlm.sql that it ran under.

Run it from anywhere: python data/make_synapse.py
"""

from pathlib import Path

import numpy as np
import pandas as pd

import wlmkit as wlm
from wlmkit import synapse, workloads
from wlmkit.synapse import exports

FOLDER = Path(__file__).parent / "synapse"
THURSDAY = "2026-02-26"
REQUESTS = 10_000
SEED = 7


def workload():
    """Thursday to Tuesday. Weekends are quiet, and Monday's load has the weekend's data to catch up on."""
    rng, common = np.random.default_rng(SEED), {"start": THURSDAY, "seed": SEED}
    people = workloads.mix(
        workloads.dashboards(6, per_hour=21, seconds=1.1, cpu=0.09, **common),
        workloads.adhoc(6, per_hour=42, seconds=7, spread=1.3, statements=200, cpu=0.15, **common),
    )
    # Dropping by the minute keeps a page's queries together.
    minute = pd.factorize(people["submit"].dt.floor("min"))[0]
    people = people[(people["submit"].dt.day_of_week < 5) | (rng.random(len(people))[minute] < 0.15)]
    nights = []
    for day in pd.date_range(THURSDAY, periods=6):
        seconds = {0: 1700, 5: 0, 6: 0}.get(day.day_of_week, 830) * rng.uniform(0.97, 1.03)
        if seconds:
            night = workloads.loads(
                at=4.5, streams=4, steps=12, seconds=seconds, cpu=0.2, start=day, seed=SEED
            )
            if day.day_of_week == 0:
                night["sql"] = night["sql"].cat.rename_categories(lambda sql: f"{sql} AND days_back <= 3")
            nights.append(night)
    trace = workloads.mix(people, *nights).iloc[:REQUESTS]
    assert len(trace) == REQUESTS
    mistyped = trace["user"].str.startswith("analyst") & (rng.random(REQUESTS) < 0.004)
    return trace.assign(
        delay=rng.lognormal(np.log(0.03), 0.4, REQUESTS).round(3),
        outcome=np.where(mistyped, "failed", "completed"),
        duration=trace["duration"].mask(mistyped, 0.2),
    )


def pool():
    return synapse.Pool("DW1000c").apply(wlm.read_script(FOLDER / "wlm.sql"))


if __name__ == "__main__":
    print(*exports.write(wlm.replay(workload(), pool()), FOLDER), sep="\n")
