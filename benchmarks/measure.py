"""Clocks and gauges."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, wait
from time import perf_counter

import pyarrow as pa


def timed(job):
    gc.collect()
    began = perf_counter()
    result = job()
    return perf_counter() - began, result


def best_of(repeats, job):
    return min(timed(job)[0] for _ in range(repeats))


def best_in_turn(rounds, jobs):
    """Each job's least seconds. Taking turns shares the machine's noise among them."""
    times = [{name: timed(job)[0] for name, job in jobs.items()} for _ in range(rounds)]
    return {name: min(each[name] for each in times) for name in jobs}


def highest(gauge, job):
    """The gauge's highest reading while the job runs."""
    with ThreadPoolExecutor(1) as pool:
        running, peak = pool.submit(job), gauge()
        while wait([running], 0.002).not_done:
            peak = max(peak, gauge())
    running.result()
    return peak


def peak_bytes(job):
    """What Python, NumPy and Arrow allocate beyond what was there before."""
    gc.collect()
    before = pa.total_allocated_bytes()
    tracemalloc.start()
    sampled = highest(lambda: tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes() - before, job)
    peak = max(sampled, tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    return peak
