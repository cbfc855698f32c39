"""How fast exports are read, beside bare pandas; and what the largest takes from file to summary."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from tempfile import TemporaryDirectory

import pandas as pd
import psutil

import wlmkit as wlm

from . import samples
from .measure import best_in_turn, highest, timed

REQUESTS, LARGEST, ROUNDS = 1_000_000, 10_000_000, 15
DATES = {
    "synapse": ["submit_time", "start_time", "end_compile_time", "end_time"],
    "doris": ["time"],
    "exasol": ["START_TIME", "STOP_TIME"],
}


def with_pandas(vendor, requests, *others):
    """The same files, neither cleaned nor joined."""
    return pd.read_csv(requests, parse_dates=DATES[vendor]), [pd.read_csv(path) for path in others]


def beside_pandas(vendor, distinct):
    recording = samples.repeated(samples.SAMPLES[vendor]()[0], REQUESTS)
    if distinct:
        recording["sql"] = recording["sql"].astype(str) + " -- " + recording.index.astype(str)
    with TemporaryDirectory() as folder:
        paths = samples.export(vendor, recording, folder)
        jobs = {"wlm.read": partial(wlm.read, *paths), "pandas": partial(with_pandas, vendor, *paths)}
        size = sum(path.stat().st_size for path in paths)
        return {"sessions": recording["session_id"].nunique(), "MB": size // 10**6} | best_in_turn(
            ROUNDS, jobs
        )


def file_to_summary(paths):
    """Seconds, and the peak of resident memory."""
    process = psutil.Process()
    return timed(lambda: highest(lambda: process.memory_info().rss, lambda: wlm.summary(wlm.read(*paths))))


def main():
    cases = [(vendor, sql) for vendor in samples.SAMPLES for sql in ("repeated SQL", "all-distinct SQL")]
    table = pd.DataFrame([beside_pandas(v, sql != "repeated SQL") for v, sql in cases], pd.Index(cases))
    print(table.assign(ratio=table["wlm.read"] / table["pandas"]).round(2), flush=True)
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh,
    ):
        paths = samples.export("synapse", samples.repeated(samples.synapse_sample()[0], LARGEST), folder)
        seconds, peak = fresh.submit(file_to_summary, paths).result()
        size = sum(path.stat().st_size for path in paths)
    print(f"{LARGEST:,} requests ({size / 1e9:.1f} GB) to summary: {seconds:.0f} s, {peak / 1e9:.1f} GB")
