from . import exports as exports
from .database import Database as Database
from .vendor import SIGNATURE as SIGNATURE
from .vendor import blank as blank
