"""Pretrained models in the Hugging Face cache. Only `install` goes to the network."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError
from divcap.metrics.external.java import INSTALL

TOKENIZER_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")


def require_transformers() -> None:
    if find_spec("transformers") is None or find_spec("huggingface_hub") is None:
        raise DivcapError(f"needs transformers; run `pip install '.[hf]'` in divcap's folder, then {INSTALL}")


def _hub_cache() -> str | None:
    """The hub's client reads this variable only once, as it is imported."""
    folder = os.environ.get("HF_HUB_CACHE")
    return str(Path(folder).expanduser()) if folder else None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


@contextmanager
def exact_inference() -> Iterator[None]:
    """A caller's mixed precision must not change a reported score."""
    import torch

    with torch.inference_mode(), torch.autocast("cpu", enabled=False):
        yield


@dataclass(frozen=True)
class HubModel:
    name: str
    files: tuple[str, ...] = (*TOKENIZER_FILES, "model.safetensors")

    def find(self) -> Path:
        require_transformers()
        from huggingface_hub import try_to_load_from_cache

        found = [try_to_load_from_cache(self.name, file, cache_dir=_hub_cache()) for file in self.files]
        if not all(isinstance(file, str) for file in found):
            raise DivcapError(f"needs the model {self.name}; {INSTALL}")
        return Path(str(found[0])).parent

    def load(self, loader: str, **options: Any) -> Any:
        """`loader` is one of transformers' Auto classes."""
        folder = self.find()
        import transformers
        from safetensors import SafetensorError

        logging = transformers.utils.logging
        had_bars = logging.is_progress_bar_enabled()
        try:
            logging.disable_progress_bar()  # It would be drawn into logs and pipes too.
            return getattr(transformers, loader).from_pretrained(folder, **options)
        except (OSError, ValueError, SafetensorError) as error:
            raise DivcapError(
                f"{folder}: cannot be loaded ({_first_line(error)}); delete {folder.parents[1]} and {INSTALL}"
            ) from error
        finally:
            if had_bars:
                logging.enable_progress_bar()

    def network(self, loader: str = "AutoModel") -> Any:
        return self.load(loader, use_safetensors=True, dtype="float32").eval()

    def install(self) -> None:
        require_transformers()
        from huggingface_hub import snapshot_download

        try:
            snapshot_download(self.name, cache_dir=_hub_cache(), allow_patterns=list(self.files))
        # The hub's errors come from whichever HTTP library its version uses.
        except Exception as error:
            raise DivcapError(f"cannot download {self.name}: {_first_line(error)}") from error
