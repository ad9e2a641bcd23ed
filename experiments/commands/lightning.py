"""`divcap fit | validate | test | predict`: LightningCLI for one stage."""

import json
from pathlib import Path


def main(arguments: list[str]) -> int:
    from experiments.config.files import CONF, STAGES, read_yaml
    from experiments.config.overrides import none_as_null
    from experiments.config.settings import read_stage_config
    from experiments.running.stage_cli import StageCLI

    def config(name: str) -> str:
        """`gan` or `gan.yaml` means the shipped file. An earlier release's is passed on in today's form."""
        if not (path := Path(name)).is_file():
            stage = name.removeprefix("conf/").removesuffix(".yaml")
            return str(CONF / f"{stage}.yaml") if stage in STAGES else name
        return name if (upgraded := read_stage_config(path)) == read_yaml(path) else json.dumps(upgraded)

    expanded: list[str] = []
    for argument in arguments:
        key, equals, text = argument.partition("=") if argument.startswith("-") else ("", "", argument)
        is_config = (key or "".join(expanded[-1:])) in ("--config", "-c") and text
        expanded.append(key + equals + (config(text) if is_config else none_as_null(text)))
    StageCLI(expanded)
    return 0
