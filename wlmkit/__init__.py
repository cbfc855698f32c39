"""Replay, diagnose and tune data-warehouse workload management."""

import lazy_loader

# Each name in __init__.pyi loads its module on first use, so an import needs no matplotlib or ipywidgets.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
