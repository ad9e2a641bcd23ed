"""Parts by name. Configs and stored models hold names, never import paths."""

import inspect
import os
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, TypeVar

from divcap.errors import DivcapError
from divcap.fingerprints import source_digest

Part = TypeVar("Part", bound=Callable[..., Any])


class Registry:
    """The parts of one kind. A built-in one is registered when one of `built_in_modules` is imported."""

    def __init__(self, kind: str, built_in_modules: tuple[str, ...]) -> None:
        self.kind = kind
        self._built_in_modules = built_in_modules
        self._parts: dict[str, Any] = {}

    def register(self, name: str) -> Callable[[Part], Part]:
        """A decorator that makes a class or a function available as `name`."""

        def add(part: Part) -> Part:
            known = self._parts.get(name, part)
            # The same definition may run again, as a notebook's cell does, and then replaces itself.
            if (known.__module__, known.__qualname__) != (part.__module__, part.__qualname__):
                raise DivcapError(f"the {self.kind} name {name!r} is taken by {known.__qualname__}")
            self._parts[name] = part
            return part

        return add

    def remove(self, name: str) -> None:
        """Free a name, so that another part can take it."""
        self._parts.pop(name, None)

    def find(self, name: object) -> Any:
        for module in self._built_in_modules:
            import_module(module)
            if str(name) in self._built_in_names():  # The rest may need slow imports.
                break
        if str(name) not in self._parts:
            load_plugins()
        if str(name) not in self._parts:
            raise DivcapError(
                f"no {self.kind} is named {name!r} (known: {', '.join(sorted(self._parts))}). "
                "If a plugin defines it, install the plugin or name its module in DIVCAP_PLUGINS"
            )
        return self._parts[str(name)]

    def _built_in_names(self) -> set[str]:
        return {name for name, part in self._parts.items() if part.__module__ in self._built_in_modules}

    def fingerprint(self, name: object) -> dict[str, str]:
        """A hash of a plugin's code, to store with its results. Empty for a part of divcap's own."""
        digest = source_digest(self.find(name))
        return {f"{self.kind} {name}": digest} if digest else {}

    def build(self, spec: Mapping[str, Any], *arguments: Any) -> Any:
        """Make the part that `spec["name"]` names. The other keys are its options."""
        options = dict(spec)
        name = options.pop("name", None)
        part = self.find(name)
        try:
            inspect.signature(part).bind(*arguments, **options)  # Its message is plainer than a call's.
            return part(*arguments, **options)
        except (TypeError, ValueError) as error:
            raise DivcapError(f"the {self.kind} {name!r}: {error}") from error


@cache
def load_plugins() -> None:
    """Import what the user installed or named. Nothing that a stored file says reaches this."""
    installed = [point.module for point in entry_points(group="divcap.plugins")]
    named = os.environ.get("DIVCAP_PLUGINS", "").replace(",", " ").split()
    for module in installed + named:
        try:
            import_module(module)
        except ImportError as error:
            raise DivcapError(f"the plugin {module!r} cannot be imported: {error}") from error


_BUILT_IN_ENCODERS = ("classes", "taught", "yamnet", "panns", "tags", "precomputed", "huggingface.encoder")
_BUILT_IN_DECODERS = ("transformer", "gru", "huggingface.decoder")
TAGGERS = Registry("tagger", ("divcap.listening.taggers",))
ENCODERS = Registry("encoder", tuple(f"divcap.models.encoders.{name}" for name in _BUILT_IN_ENCODERS))
DECODERS = Registry("decoder", tuple(f"divcap.models.decoders.{name}" for name in _BUILT_IN_DECODERS))
REWARDS = Registry(
    "reward", tuple(f"divcap.rewards.{name}" for name in ("language", "pretrained", "critics"))
)
METRICS = Registry("metric", ())

register_tagger = TAGGERS.register
register_encoder = ENCODERS.register
register_decoder = DECODERS.register
register_reward = REWARDS.register
register_metric = METRICS.register
