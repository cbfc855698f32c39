from . import exports as exports
from .cluster import Cluster as Cluster
from .vendor import SIGNATURE as SIGNATURE
from .vendor import blank as blank
