"""Makes the training framework's packages mean divcap's own, whatever the user's folder holds.

They have generic names, such as `callbacks`, and Python would import a user's `callbacks.py` in their place.
"""

import os
import re
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

import divcap

_PACKAGES = ("datamodules", "lightning_modules", "callbacks", "experiments")
_HOME = Path(divcap.__file__).parent.parent
"""The folder that holds divcap, and those packages beside it."""


def bind_framework() -> None:
    """Call before importing any of them. Their `__init__` files import nothing, so this is instant."""
    for name in _PACKAGES:
        if name in sys.modules:
            continue
        spec = PathFinder.find_spec(name, [str(_HOME)])
        if spec is not None and spec.loader is not None:
            sys.modules[name] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])


def shadowing_advice(message: str) -> str:
    """A line to add to an error that may come from asking for the user's file, and getting divcap's package
    of the same name. Empty for any other error."""
    mentions = f"{message} {os.environ.get('DIVCAP_PLUGINS', '')}"
    for name in _PACKAGES:
        # As the first part of an import path, and not inside a longer name, a file's path or a config key.
        if re.search(rf"(?<![\w.]){name}(?![\w/:])", mentions):
            hidden = _users_module(name)
            if hidden is not None:
                return f"\n{hidden} is hidden by divcap's own `{name}`: rename it, say to my_{name}"
    return ""


def _users_module(name: str) -> Path | None:
    for entry in (".", *sys.path):
        folder = Path(entry).resolve()
        if folder == _HOME.resolve():
            continue
        for path in (folder / f"{name}.py", folder / name / "__init__.py"):
            if path.is_file():
                return path
    return None
