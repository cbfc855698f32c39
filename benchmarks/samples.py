"""The bundled synthetic exports, repeated to any length, so that every size has the same troubles."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import wlmkit as wlm
from wlmkit import doris, exasol, synapse

DATA = Path(__file__).parents[1] / "data"
CORES = 48


def synapse_sample():
    folder = DATA / "synapse"
    pool = synapse.Pool("DW1000c").apply(wlm.read_script(folder / "wlm.sql"))
    return wlm.read(folder / "requests.csv", folder / "sessions.csv"), pool


def doris_sample():
    cluster = doris.Cluster(backends=3, cores=CORES // 3, memory_gb=64)
    return wlm.read(DATA / "doris" / "audit_log.csv"), cluster.apply(
        wlm.read_script(DATA / "doris" / "wlm.sql")
    )


def exasol_sample():
    folder = DATA / "exasol"
    tables = (folder / f"{name}.csv" for name in ("consumer_groups", "users", "roles", "role_privs"))
    return wlm.read(folder / "audit_sql.csv", folder / "audit_sessions.csv"), exasol.Database.from_tables(
        *tables
    )


SAMPLES = {"synapse": synapse_sample, "doris": doris_sample, "exasol": exasol_sample}


def repeated(trace, requests):
    """Copy after copy, a whole number of days apart, each with sessions of its own."""
    copy, row = np.divmod(np.arange(requests), len(trace))
    period = (trace["end"].max() - trace["submit"].min()).ceil("D")
    long = trace.drop(columns="request_id").iloc[row].reset_index(drop=True)
    long["session_id"] = copy * len(trace) + pd.factorize(trace["session_id"])[0][row]
    for moment in ("submit", "start", "end"):
        long[moment] += pd.to_timedelta(copy * period.days, "D")
    return long


def export(vendor, recording, folder):
    """The paths of the files, with the requests first."""
    hardware = {"cores": CORES} if vendor == "doris" else {}
    paths = getattr(wlm, vendor).exports.write(recording, folder, **hardware)
    for path in paths:
        with path.open("ab") as file:
            os.fsync(file.fileno())  # or the system writes it out while something is being timed
    return paths
