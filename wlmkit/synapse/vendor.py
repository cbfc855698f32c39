"""What `wlmkit.vendors` asks of the package."""

from typing import Any

from ..errors import ConfigError
from .pool import Pool

SIGNATURE = (
    r"PERCENTAGE_RESOURCE|RESOURCE_GRANT_PERCENT|WORKLOAD\s+CLASSIFIER|sp_(add|drop)rolemember"
    r"|SERVICE_OBJECTIVE|RESULT_SET_CACHING|WORKLOAD\s+GROUP\s+\S+\s+WITH"
)


def blank(level: str | None = None, **hardware: Any) -> Pool:
    """A pool before any statement."""
    if level is None:
        raise ConfigError("a Synapse pool needs its service level, such as DW1000c")
    return Pool(level, **hardware)
