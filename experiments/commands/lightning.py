"""`divcap fit | validate | test | predict`: LightningCLI for one stage."""

import json
from pathlib import Path

from experiments.config.files import CONF, STAGES, read_yaml
from experiments.config.overrides import none_as_null
from experiments.config.stored import read_stage_config
from experiments.running.stage_cli import StageCLI

_CONFIG_FLAGS = ("--config", "-c")


def main(arguments: list[str]) -> int:
    expanded = []
    previous = ""
    for argument in arguments:
        if not argument.startswith("-"):
            expanded.append(_expanded(previous, argument))
        elif "=" in argument:
            flag, _, value = argument.partition("=")
            expanded.append(f"{flag}={_expanded(flag, value)}")
        else:
            expanded.append(argument)
        previous = argument
    StageCLI(expanded)
    return 0


def _expanded(flag: str, value: str) -> str:
    return _config(value) if flag in _CONFIG_FLAGS and value else none_as_null(value)


def _config(name: str) -> str:
    """`gan` or `gan.yaml` means the shipped file. An earlier release's is passed on in today's form."""
    path = Path(name)
    if not path.is_file():
        stage = name.removeprefix("conf/").removesuffix(".yaml")
        return str(CONF / f"{stage}.yaml") if stage in STAGES else name
    upgraded = read_stage_config(path)
    return name if upgraded == read_yaml(path) else json.dumps(upgraded)
