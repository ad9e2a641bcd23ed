"""Reading a Hugging Face model from the hub or a folder, without running any code that it names."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError, name_some

_NOT_ARCHITECTURE = ("id2label", "label2id", "architectures", "dtype", "torch_dtype", "return_dict")


def import_hf(package: str = "transformers") -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise DivcapError(
            f"Hugging Face models need {package}: install divcap with its `hf` extra, as in "
            f"pip install '.[hf]' ({error})"
        ) from error


def is_hub_name(name: str) -> bool:
    """Whether it has the form `owner/name`. If a folder is called `owner`, it is taken for a mistyped local
    path, which must not be sent to the hub."""
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)) and not Path(name).parent.exists()


def architecture_options(config_class: Any, config: Mapping[str, Any]) -> dict[str, Any]:
    """Only the architecture's own settings, with defaults spelled out: others can name paths and code."""
    defaults = config_class().to_dict()
    own = [key for key in defaults if not key.startswith("_") and key not in _NOT_ARCHITECTURE]
    options = {key: config.get(key, defaults[key]) for key in own}
    options["model_type"] = defaults["model_type"]
    return options


@contextmanager
def reading_model(name: str, kind: str, needed: Sequence[Sequence[str]]) -> Iterator[tuple[str, str | None]]:
    """Yield what to give `from_pretrained`, and the model's name on the hub, which is None for a folder.

    Any failure in the block becomes one message about `name`.

    Args:
        kind: What a message calls the model, such as "audio".
        needed: Groups of file names. A folder must have one file of each group.
    """
    logging = import_hf().logging
    folder = Path(name).expanduser()
    local = folder.is_dir()
    if local:
        for files in needed:
            if not any((folder / file).is_file() for file in files):
                raise DivcapError(f"{name}: not a Hugging Face {kind} model's folder: it has no {files[0]}")
    elif not is_hub_name(name):
        raise DivcapError(f"{name}: no such model folder. A model on the hub is named owner/name")
    # Otherwise transformers asks a hub service to convert a repository that has no safetensors.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "true")
    verbosity = logging.get_verbosity()
    had_bars = logging.is_progress_bar_enabled()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()  # Its redraws would fill a log.
    logging.set_verbosity_error()  # Hides its report on the weights that divcap does not use.
    try:
        yield (str(folder), None) if local else (name, name)
    except DivcapError as error:
        raise DivcapError(f"{name}: {error}") from error
    except Exception as error:  # The hub client's and transformers' errors share no base class.
        on_one_line = " ".join(str(error).split())
        cause = on_one_line[:300] if on_one_line else type(error).__name__
        place = "cannot be read" if local else "no such folder, and the Hugging Face hub did not give it"
        raise DivcapError(f"{name}: {place} ({cause})") from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def load_pretrained(model_class: Any, source: str, config: Any, used: str = "", **options: Any) -> Any:
    """Load a model in float32, and refuse it if its files lack a weight whose name starts with `used`.

    transformers would leave such a weight at its random initial value.
    """
    model, findings = model_class.from_pretrained(
        source,
        config=config,
        dtype="float32",
        weights_only=True,
        ignore_mismatched_sizes=True,  # Reported below, with the names.
        output_loading_info=True,
        **options,
    )
    mismatched = [mismatch[0] for mismatch in findings["mismatched_keys"]]
    untrained = sorted(key for key in [*findings["missing_keys"], *mismatched] if key.startswith(used))
    if untrained:
        raise DivcapError(
            f"weights that its config calls for are absent or of another shape: {name_some(untrained, 3)}"
        )
    return model
