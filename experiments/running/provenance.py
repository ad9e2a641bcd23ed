"""Writes a run's `config.yaml`: every stage's config, the libraries' versions and divcap's commit."""

import platform
import subprocess
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import divcap
from divcap.files.atomic import write_text
from divcap.files.formats import RUN_VERSION
from experiments.config.files import Config, as_yaml
from experiments.config.stored import read_stage_config

_LIBRARIES = ("torch", "torchaudio", "lightning", "numpy")


def write_run_config(folder: Path, experiment: str, recipe: str | None, configs: dict[str, Config]) -> None:
    versions = {"divcap": divcap.__version__, "python": platform.python_version()}
    versions |= {library: version(library) for library in _LIBRARIES}
    content = {
        "format_version": RUN_VERSION,
        "experiment": experiment,
        "recipe": recipe,
        "versions": versions,
        "commit": _commit(),
        "stages": {name: _as_it_ran(name, config) for name, config in configs.items()},
    }
    write_text(folder / "config.yaml", as_yaml(content))


def _as_it_ran(stage: str, config: Config) -> Config:
    """A stage that has run keeps the config that it ran with."""
    folder = Path(config["trainer"]["default_root_dir"])
    if stage in ("test", "mle_test"):
        folder /= "test"
    return read_stage_config(folder / "config.yaml") if (folder / "config.yaml").is_file() else config


def _commit() -> str | None:
    """The git commit of divcap's source. None unless divcap runs from a clone."""
    checkout = Path(divcap.__file__).parent.parent
    if not (checkout / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    with suppress(OSError, subprocess.CalledProcessError):
        return subprocess.check_output(command, cwd=checkout, text=True, stderr=subprocess.DEVNULL).strip()
    return None
