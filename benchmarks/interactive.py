"""What a user waits for on the bundled export of 10,000 requests."""

from itertools import islice, product

import pandas as pd

import wlmkit as wlm

from .explorer import slider_times
from .measure import timed
from .samples import synapse_sample


def main():
    trace, pool = synapse_sample()
    wlm.replay(trace, pool)
    print("slider, ms:", {name: round(value, 1) for name, value in slider_times(trace, pool).items()})
    seconds, advice = timed(
        lambda: wlm.advise(trace, pool, [wlm.Goal(user="dashboards", seconds=5)], progress=False)
    )
    print(f"advise: {seconds:.1f} s, meets its goal: {advice.meets_goals}")

    cap = "ALTER WORKLOAD GROUP {} WITH (CAP_PERCENTAGE_RESOURCE = {});".format
    caps = islice(product(range(25, 101, 3), range(20, 60)), 1000)
    what_ifs = [pool.apply(cap("loads", loads) + cap("adhoc", adhoc)) for loads, adhoc in caps]

    def one_core():
        study = wlm.Study(trace, pool)
        return pd.concat(dict(enumerate(wlm.summary(study.replay(w)) for w in what_ifs)), names=["what_if"])

    for name in ("first call, starting a worker", *["later call"] * 4):
        serial, expected = timed(one_core)  # in turn, to share noise
        seconds, table = timed(lambda: wlm.sweep(trace, pool, what_ifs))
        pd.testing.assert_frame_equal(table, expected, check_exact=True)
        print(f"sweep of 1,000, {name}: {seconds:.2f} s, {serial / seconds:.2f}x one core's {serial:.2f} s")
