"""Makes the framework's generic package names mean ours, whatever the user's folder holds."""

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

import divcap

_PACKAGES = ("datamodules", "lightning_modules", "callbacks", "experiments")


def bind_framework() -> None:
    """Call before importing any of them. Their `__init__` files import nothing, so this is instant."""
    beside_divcap = str(Path(divcap.__file__).parent.parent)
    for name in _PACKAGES:
        spec = PathFinder.find_spec(name, [beside_divcap])
        if name not in sys.modules and spec is not None and spec.loader is not None:
            sys.modules[name] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
