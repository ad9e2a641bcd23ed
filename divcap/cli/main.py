"""`divcap COMMAND`: finds the command's module and turns errors into one message."""

import argparse
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from divcap import __version__
from divcap.cli.framework import bind_framework, shadowing_advice
from divcap.errors import DivcapError
from divcap.messages import warn

# A shell gives these to a program that SIGINT or SIGPIPE ended.
_INTERRUPTED_STATUS = 130
_BROKEN_PIPE_STATUS = 141

# Each command's module and summary. The module has `main(arguments: list[str]) -> int`.
COMMANDS = {
    "caption": ("divcap.cli.caption", "caption sound files or folders"),
    "search": ("divcap.cli.search", "find sounds in a catalog, by words or by example"),
    "score": ("divcap.cli.score", "score predictions against human captions"),
    "run": ("experiments.commands.run", "train an experiment's unfinished stages, then test it"),
    "evaluate": ("experiments.commands.evaluate", "test trained runs and print one table"),
    "sweep": ("experiments.commands.sweep", "run a W&B sweep definition locally"),
    "study": ("experiments.commands.study", "train the rows of the paper's tables, and write them up"),
    "fit": ("experiments.commands.lightning", "train one stage (LightningCLI)"),
    "validate": ("experiments.commands.lightning", "validate one stage (LightningCLI)"),
    "test": ("experiments.commands.lightning", "test one stage (LightningCLI)"),
    "predict": ("experiments.commands.lightning", "write one stage's predictions (LightningCLI)"),
    "data": ("experiments.commands.data", "download Clotho and the pretrained weights"),
    "check": ("experiments.commands.check", "report on a data set before training"),
    "report": ("experiments.commands.report", "write an HTML page about runs and predictions"),
    "serve": ("divcap.cli.serve", "try a model, or search a catalog, in the browser"),
    "doctor": ("experiments.commands.doctor", "report what is installed and what is missing"),
    "install-metrics": ("divcap.cli.install_metrics", "fetch what `score --full` needs"),
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="divcap",
        description="Train and run audio captioners whose captions are accurate and varied.",
        epilog="`divcap COMMAND --help` describes a command.",
    )
    parser.add_argument("--version", action="version", version=f"divcap {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _prepare_streams() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        sys.stdout.reconfigure(errors="backslashreplace")  # Windows' code pages have no σ.
    if not sys.stderr.isatty():  # Hugging Face's libraries would redraw their bars into the log.
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def _run(arguments: list[str]) -> int:
    command = _parser().parse_args(arguments[:1]).command
    module_name, _ = COMMANDS[command]
    if not module_name.startswith("divcap."):
        bind_framework()
    module = import_module(module_name)
    if module_name.endswith(".lightning"):  # LightningCLI reads its own subcommand.
        return module.main(arguments)
    return module.main(arguments[1:])


def _is_out_of_memory(error: Exception) -> bool:
    """torch reports it as a RuntimeError."""
    return isinstance(error, MemoryError) or bool(
        re.search("out of memory|can't allocate memory", str(error))
    )


def main(arguments: Sequence[str] | None = None) -> int:
    _prepare_streams()
    try:
        return _run(list(sys.argv[1:] if arguments is None else arguments))
    except DivcapError as error:
        warn(f"{error}{shadowing_advice(str(error))}")
        return error.exit_status
    except (MemoryError, RuntimeError) as error:
        if not _is_out_of_memory(error):
            raise
        warn("out of memory. Use shorter clips, or a smaller data.batch_size")
        return 1
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain when it flushes the output at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE_STATUS
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        warn(f"{place}{error.strerror or error}")
        return 1
    except KeyboardInterrupt:
        warn("interrupted")
        return _INTERRUPTED_STATUS
