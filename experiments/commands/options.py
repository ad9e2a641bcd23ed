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
    add = parser.add_argument
    add(
        "experiment",
        nargs="?",
        default=os.environ.get("DIVCAP_EXPERIMENT") or "clotho",
        metavar="EXPERIMENT",
        help="clotho (the default), paper, general, tags, demo, table, finetune, or a YAML file",
    )
    add("--out", type=Path, default=os.environ.get("DIVCAP_OUT") or None, metavar="DIR", help=out_help)
    add(
        "--data-root",
        default=os.environ.get("DIVCAP_DATA_ROOT") or None,
        metavar="DIR",
        help="where the data is (default: data)",
    )
    return parser


def parse_with_overrides(
    parser: argparse.ArgumentParser, arguments: list[str]
) -> tuple[argparse.Namespace, list[str]]:
    """The parser's own options, and the rest as `--key=value`. Joining comes first, or argparse would
    take the value of `--sigma 2` for the experiment."""
    own, overrides, rest = [], [], list(arguments)
    while rest:
        argument = rest.pop(0)
        if not argument.startswith("--") or argument.partition("=")[0] in parser._option_string_actions:
            own.append(argument)
        elif "=" in argument or not rest or rest[0].startswith("--"):
            overrides.append(argument)
        else:
            overrides.append(f"{argument}={rest.pop(0)}")
    return parser.parse_args(own), overrides


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    def count(text: str) -> int:
        if int(text) < 1:
            raise ValueError
        return int(text)

    parser.add_argument("--jobs", type=count, default=1, metavar="N", help="how many to run at a time")
