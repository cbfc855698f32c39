"""Every public function that takes a trace, the explorer and the command line, at several sizes."""

import contextlib
import io
import os
import re
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import pandas as pd

import wlmkit as wlm
from wlmkit import changes, cli, metrics, plots, synapse, widgets, workloads

from . import cases, samples
from .measure import peak_bytes, timed

MOST_RUNS, QUICK_SECONDS = 5, 20.0  # anything quicker is timed again
MOST_TIME, MOST_MEMORY = 2.0, 1.2  # growth, relative to that of the requests
DDL = samples.DATA / "synapse"


def drawn(plot, *arguments):
    figure = plot(*arguments).figure
    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        assert not cli.main([str(argument) for argument in arguments])


def generating(requests):
    yield "workloads.warehouse", partial(workloads.warehouse, requests=requests, cpu=True)
    yield "workloads.steady", partial(workloads.steady, requests)
    alone = workloads.warehouse(requests=requests, cpu=True)
    yield "changes.multiply", partial(changes.multiply, alone, 2, user="dashboards")
    yield "changes.move", partial(changes.move, alone, "01:00", user="etl")
    yield "changes.limit_parallel", partial(changes.limit_parallel, alone, 2, user="dashboards")
    yield "changes.only_changed", partial(changes.only_changed, alone, "sales", user="dashboards")
    yield "changes.drop", partial(changes.drop, alone, user="etl")
    table = alone[["request_id", "session_id", "user"]]
    yield "synapse.distribute", partial(synapse.distribute, table, "hash", "session_id")
    yield "synapse.rank_keys", partial(synapse.rank_keys, table)


def measuring(trace, pool):
    run = wlm.replay(trace, pool)
    for figures in (
        wlm.summary,
        wlm.timeline,
        wlm.jobs,
        metrics.outcomes,
        metrics.blockers,
        metrics.worst_period,
    ):
        yield figures.__name__, partial(figures, run)
    yield "compare", partial(wlm.compare, recorded=trace, replayed=run)
    last_billed = min(run["end"].max(), run["submit"].min() + pd.DateOffset(years=11))
    yield "synapse.bill", partial(synapse.bill, run, pool, end=last_billed)
    yield "synapse.portal_metrics", partial(synapse.portal_metrics, run, pool)
    for plot in (plots.gantt, plots.allocation, plots.waits, plots.over_time):
        yield f"plots.{plot.__name__}", partial(drawn, plot, run)


def exploring(trace, pool, change):
    yield "widgets.tune", lambda: widgets.tune(pool, "cap", trace=trace).close()
    yield "explore", lambda: wlm.explore(trace, pool).close()
    explorer, systems = wlm.explore(trace, pool), (change, change.scaled("DW1500c"))
    yield "explore: two changes, to their ranges", lambda: [setattr(explorer, "system", s) for s in systems]
    explorer.close()


def on_synapse(requests, folder):
    sample, pool = samples.synapse_sample()
    change = pool.apply(wlm.read_script(DDL / "change.sql"))
    files = samples.export("synapse", samples.repeated(sample, requests), folder)
    yield "read", partial(wlm.read, *files)
    options = ("--config", DDL / "wlm.sql", "--level", "DW1000c", "--what-if", DDL / "change.sql")
    yield "wlmkit report", partial(command, "report", *files, *options)
    trace = wlm.read(*files)
    yield "exports.write", partial(synapse.exports.write, trace, folder)
    yield "classify", partial(pool.classify, trace)
    yield "check", partial(pool.check, trace)
    yield "synapse.verify_groups", partial(synapse.verify_groups, trace, pool)
    yield "synapse.convert_classes", partial(synapse.convert_classes, pool, trace)
    yield "replay, recording", partial(wlm.replay, trace, pool)
    yield "replay, what-if", partial(wlm.replay, trace, pool, change)
    daily = wlm.Schedule(pool, {"09:00": pool.scaled("DW1500c"), "22:00": None, "01:00": pool})
    yield "replay, schedule", partial(wlm.replay, trace, pool, daily)
    for question in (wlm.fidelity, wlm.calibrate, wlm.diagnose, synapse.cache_report):
        yield question.__name__, partial(question, trace, pool)
    yield "predict", partial(wlm.predict, trace, pool, change)
    sizes = map(pool.scaled, ("DW500c", "DW1500c", "DW2000c"))
    yield "sweep of 4", partial(wlm.sweep, trace, pool, [change, *sizes])
    yield "advise", partial(wlm.advise, trace, pool, wlm.Goal(user="dashboards", seconds=5), progress=False)
    yield "report", partial(wlm.report, trace, pool, folder / "report.html", what_if=change)
    yield from measuring(trace, pool)
    yield from exploring(trace, pool, change)


def on_others(requests, folder):
    for vendor in ("doris", "exasol"):
        sample, system = samples.SAMPLES[vendor]()
        files = samples.export(vendor, samples.repeated(sample, requests), folder)
        yield f"{vendor}: read", partial(wlm.read, *files)
        trace = wlm.read(*files)
        weight = next(setting for setting in system.settings() if setting.lever == "weight")
        change = system.apply(weight.sql(weight.choices[1]))
        yield f"{vendor}: replay, what-if", partial(wlm.replay, trace, system, change)


def jobs(requests, folder):
    yield from generating(requests)
    yield from on_synapse(requests, folder)
    yield from on_others(requests, folder)
    for name, unusual, system in cases.unusual(requests):
        yield f"replay: {name}", partial(wlm.replay, unusual, system)


def user_seconds(job):
    before = os.times().user
    job()
    return os.times().user - before


def measured(job):
    """Peak memory, and the least wall and user-CPU seconds."""
    megabytes, times = peak_bytes(job) / 1e6, []  # this run also warms up
    while len(times) < MOST_RUNS and sum(wall for wall, _ in times) < QUICK_SECONDS:
        times.append(timed(partial(user_seconds, job)))
    wall, user = map(min, zip(*times, strict=True))
    return {"wall": wall, "user": user, "MB": megabytes}


def main(sizes, only):
    plt.switch_backend("agg")
    rows = {}
    for requests in sizes:
        with TemporaryDirectory() as folder:
            for name, job in jobs(requests, Path(folder)):
                if re.search(only, name):
                    row = rows[requests, name] = measured(job)
                    figures = "{wall:9.3f} s {user:8.2f} s user {MB:7.0f} MB".format(**row)
                    print(f"{requests:>11,} {name:38}{figures}", flush=True)
                del job  # and the frames that it holds
    if len(sizes) > 1:
        table, times = pd.DataFrame.from_dict(rows, "index"), sizes[-1] / sizes[-2]
        growth = table.loc[sizes[-1]] / table.loc[sizes[-2]]
        growth["over"] = (growth["wall"] > MOST_TIME * times) | (growth["MB"] > MOST_MEMORY * times)
        print(f"\nFrom {sizes[-2]:,} to {sizes[-1]:,} requests:\n{growth.round(1).to_string()}")
