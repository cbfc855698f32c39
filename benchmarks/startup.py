"""A new process, with the compiled engine cached and without."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from .measure import best_in_turn, timed

FIRST_REPLAY = """
import pandas as pd, wlmkit as wlm
from wlmkit import synapse
wlm.replay(pd.DataFrame({"submit": [0.0, 1.0], "duration": [5.0, 5.0]}), synapse.Pool("DW100c"))
"""


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, check=True, capture_output=True, text=True)


def main():
    with TemporaryDirectory() as cache:
        cold, process = timed(lambda: python(FIRST_REPLAY, NUMBA_CACHE_DIR=cache))
        jobs = {
            "warm": lambda: python(FIRST_REPLAY, NUMBA_CACHE_DIR=cache),
            "bare": lambda: python("import pandas, numba"),
        }
        warm, bare = best_in_turn(7, jobs).values()
    print(f"first ever run: {cold:.1f} s, saying {process.stderr.strip()!r}")
    print(f"import and first replay: {warm:.2f} s, {warm / bare:.2f}x `import pandas, numba`")
