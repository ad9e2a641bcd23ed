"""The model that listens for a catalog, which is loaded only if there is something to listen to."""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from divcap.captioner import Captioner

_BUILT_IN_MODEL = Path(__file__).parents[1] / "builtin"


class CatalogModel:
    """A model and its options. Loading it takes longer than the rest of an update that finds nothing new.

    Args:
        load: Gives the captioner.
        is_built_in: Whether that is the built-in model, which can be identified without loading it.
        options: Those of `Captioner.describe_files`.
    """

    def __init__(
        self, load: Callable[[], "Captioner"], is_built_in: bool, options: Mapping[str, Any]
    ) -> None:
        self._load = load
        self._is_built_in = is_built_in
        self.options = {name: value for name, value in sorted(options.items()) if value is not None}

    @cached_property
    def captioner(self) -> "Captioner":
        return self._load()

    @property
    def input_kind(self) -> str:
        return "audio" if self._is_built_in else self.captioner.input_kind

    @cached_property
    def settings(self) -> str:
        """The options and a hash of the model, as JSON. A sound heard with others is heard again."""
        digest = hashlib.sha256()
        if self._is_built_in:
            for path in sorted(_BUILT_IN_MODEL.iterdir()):
                if path.suffix in (".json", ".safetensors"):
                    digest.update(path.read_bytes())
        else:
            digest.update(self.captioner.identity().encode(errors="replace"))
        return json.dumps({"model": digest.hexdigest()[:16], **self.options})
