"""What `wlmkit.vendors` asks of the package."""

from typing import Any

from .cluster import Cluster

SIGNATURE = r"\bPROPERTIES\s*\(|SET\s+PROPERTY|WORKLOAD\s+POLICY|USAGE_PRIV"


def blank(level: str | None = None, **hardware: Any) -> Cluster:
    """A cluster before any statement. Doris has no service levels, so `level` names the cluster."""
    return Cluster(hardware.pop("name", level), **hardware)
