"""The arguments that the commands about experiments share."""

import argparse
import os
from pathlib import Path

OVERRIDES_HELP = (
    "Any setting can follow as --key=value. --trainer.devices=2 and --data.batch_size=16 reach every "
    "stage, --gan.model.learning_rate=5e-4 reaches one, and --sigma, --lambda, --seed and --diversity "
    "are short forms."
)


def experiment_parser(
    command: str, description: str, *, out_help: str = "the run folder (default: runs/EXPERIMENT)"
) -> argparse.ArgumentParser:
    """The environment gives the defaults, so that one sweep definition serves any experiment."""
    parser = argparse.ArgumentParser(
        prog=f"divcap {command}", description=description, epilog=OVERRIDES_HELP, allow_abbrev=False
    )
    parser.add_argument(
        "experiment",
        nargs="?",
        default=_from_environment("DIVCAP_EXPERIMENT", "clotho"),
        metavar="EXPERIMENT",
        help="clotho (the default), paper, general, tags, tags_full, demo, table, finetune, or a YAML file",
    )
    parser.add_argument(
        "--out", type=Path, default=_from_environment("DIVCAP_OUT"), metavar="DIR", help=out_help
    )
    parser.add_argument(
        "--data-root",
        default=_from_environment("DIVCAP_DATA_ROOT"),
        metavar="DIR",
        help="where the data is (default: data)",
    )
    return parser


def parse_with_overrides(
    parser: argparse.ArgumentParser, arguments: list[str]
) -> tuple[argparse.Namespace, list[str]]:
    """The parser's own options, and the rest as `--key=value`.

    A setting is joined with its value first, or argparse would take the 2 of `--sigma 2` for the experiment.
    """
    own = []
    overrides = []
    rest = list(arguments)
    while rest:
        argument = rest.pop(0)
        is_setting = argument.startswith("--") and not _is_option_of(parser, argument)
        value_follows = "=" not in argument and bool(rest) and not rest[0].startswith("--")
        if not is_setting:
            own.append(argument)
        elif value_follows:
            overrides.append(f"{argument}={rest.pop(0)}")
        else:
            overrides.append(argument)
    return parser.parse_args(own), overrides


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=count, default=1, metavar="N", help="how many to run at a time")


def count(text: str) -> int:
    """For argparse, which names this function when it refuses a value."""
    if int(text) < 1:
        raise ValueError
    return int(text)


def _is_option_of(parser: argparse.ArgumentParser, argument: str) -> bool:
    return argument.partition("=")[0] in parser._option_string_actions


def _from_environment(variable: str, default: str | None = None) -> str | None:
    """An empty variable counts as unset."""
    return os.environ[variable] if os.environ.get(variable) else default
