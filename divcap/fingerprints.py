"""A hash of a plugin's code, so that an edited plugin never passes for the one that made a result."""

import hashlib
import inspect
import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_OURS = ("divcap", "lightning_modules", "datamodules", "callbacks", "experiments")


def _file_of(module: ModuleType | None) -> Path | None:
    name = getattr(module, "__file__", None)
    if isinstance(name, str) and Path(name).is_file():
        return Path(name).resolve()
    return None


def _is_ours(module: ModuleType | None) -> bool:
    path = _file_of(module)
    home = Path(__file__).resolve().parents[1]
    return path is not None and any(path.is_relative_to(home / package) for package in _OURS)


def _is_library(path: Path) -> bool:
    """Whether the file is part of Python, or of an installed package."""
    folders = [Path(sysconfig.get_path(key)).resolve() for key in ("stdlib", "purelib", "platlib")]
    return any(path.is_relative_to(folder) for folder in folders)


@cache
def _content(module: ModuleType, path: Path) -> bytes:
    """Read once, because an edit after that is not in the code that runs."""
    return path.read_bytes()


def _collect_sources(module: ModuleType, package: str, found: dict[str, bytes]) -> None:
    """Add the module's source to `found`, and that of each module that it imports anything from.

    Installed libraries are left out, but for `package`, which is the plugin's own.
    """
    path = _file_of(module)
    if path is None or module.__name__ in found or _is_ours(module):
        return
    if _package_of(module.__name__) != package and _is_library(path):
        return
    found[module.__name__] = _content(module, path)
    for value in list(vars(module).values()):
        if inspect.ismodule(value):
            _collect_sources(value, package, found)
        elif (inspect.isclass(value) or inspect.isfunction(value)) and value.__module__ in sys.modules:
            _collect_sources(sys.modules[value.__module__], package, found)


def _package_of(module_name: str) -> str:
    return module_name.partition(".")[0]


def _compiled(code: CodeType) -> bytes:
    """What a function does, without its file or line numbers. Its inner functions are among its constants."""
    constants = [_compiled(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return code.co_code + repr((code.co_names, constants)).encode()


def _compiled_functions(part: Any) -> dict[str, bytes]:
    """By name: the part itself if it is a function, and its methods if it is a class."""
    members = {"": part, **vars(part)}
    return {name: _compiled(each.__code__) for name, each in members.items() if inspect.isfunction(each)}


def source_digest(part: Any) -> str | None:
    """None for divcap's own parts. A notebook has no file, so its part is known by its compiled code."""
    module = sys.modules.get(part.__module__)
    if _is_ours(module):
        return None
    found: dict[str, bytes] = {}
    if module is not None:
        _collect_sources(module, _package_of(part.__module__), found)
    if not found:
        found = _compiled_functions(part)
    code = b"".join(found[name] for name in sorted(found))
    return f"source {hashlib.sha256(code).hexdigest()[:12]}"
