"""Azure Synapse dedicated SQL pools."""

import lazy_loader

# Each name in __init__.pyi loads its module on first use, so a system alone needs no reader or replay.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
