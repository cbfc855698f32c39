"""The bundled synthetic export."""

from pathlib import Path

import wlmkit as wlm
from wlmkit import synapse

FOLDER = Path(__file__).parents[2] / "data" / "synapse"


def pool():
    return synapse.Pool("DW1000c").apply(wlm.read_script(FOLDER / "wlm.sql"))
