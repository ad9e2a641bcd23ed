"""`divcap doctor`: what is installed, what is missing, and how to mend it. It never uses the network."""

import argparse
import json
import os
import platform
import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib import import_module, metadata
from pathlib import Path
from typing import Literal

from callbacks.wandb_login import choose_mode, is_logged_in
from datamodules.download.catalog import SPLITS, WEIGHTS
from datamodules.download.layout import clotho_audio, clotho_table, tags_table, weights_folder
from divcap import __version__
from divcap.errors import DivcapError
from divcap.files.downloading import verify

_REQUIRED = (
    *("torch", "torchaudio", "lightning", "torchmetrics", "jsonargparse", "omegaconf", "wandb"),
    *("pycocoevalcap", "librosa", "soundfile", "av", "numpy"),
)
_EXTRAS = {"transformers": "hf", "peft": "hf", "starlette": "serve", "uvicorn": "serve"}
# These hold compiled code, which can be installed and still not load.
_IMPORTED = ("torch", "torchaudio", "soundfile", "av")


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "missing", "broken"]
    """Only some commands need what is `missing`. What is `broken` must be mended."""
    detail: str
    remedy: str = ""


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="divcap doctor",
        description="Report versions, devices, data, weights, Java and the W&B login, without using the "
        "network. The exit status is 1 if something is broken, and 0 if it is only missing.",
    )
    add = parser.add_argument
    add("--data-root", type=Path, default=Path("data"), metavar="DIR", help="(default: data)")
    add("--json", action="store_true", help="print the findings as JSON")
    options = parser.parse_args(arguments)
    findings = [*_packages(), *_devices(), *_data(options.data_root), *_tools(), _wandb()]
    if options.json:
        print(json.dumps([asdict(finding) for finding in findings], indent=2))
    else:
        for finding in findings:
            print(f"{finding.status:8} {finding.name:20} {finding.detail}")
            if finding.remedy:
                print(f"{'':29} -> {finding.remedy}")
    return int(any(finding.status == "broken" for finding in findings))


def _packages() -> Iterator[Finding]:
    yield Finding("divcap", "ok", __version__)
    yield Finding("python", "ok", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    for name in (*_REQUIRED, *_EXTRAS):
        try:
            version = metadata.version(name)
            if name in _IMPORTED:
                import_module(name)
        except metadata.PackageNotFoundError:
            if name in _EXTRAS:
                yield Finding(name, "missing", "optional", f"pip install 'divcap[{_EXTRAS[name]}]'")
            else:
                yield Finding(name, "broken", "not installed", f"pip install {name}")
        except (ImportError, OSError, RuntimeError) as error:
            together = "torch torchaudio" if name.startswith("torch") else name
            remedy = f"pip install --force-reinstall {together}"
            yield Finding(name, "broken", f"does not load: {error}", remedy)
        else:
            yield Finding(name, "ok", version)


def _devices() -> Iterator[Finding]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    yield Finding("cpu", "ok", f"{cores} cores")
    try:
        import torch
    except (ImportError, OSError, RuntimeError):
        return  # Reported with the packages.
    if torch.cuda.is_available():
        for index in range(torch.cuda.device_count()):
            card = torch.cuda.get_device_properties(index)
            yield Finding(f"cuda:{index}", "ok", f"{card.name}, {card.total_memory / 2**30:.0f} GiB")
    elif torch.backends.mps.is_available():
        yield Finding("mps", "ok", "Apple GPU")
    else:
        part = f"a driver for CUDA {torch.version.cuda}" if torch.version.cuda else "a CUDA build of torch"
        yield Finding("gpu", "missing", "everything runs on the CPU", f"with an NVIDIA card, install {part}")


def _data(root: Path) -> Iterator[Finding]:
    fetch = f"divcap data --data-root {shlex.quote(str(root))}"
    for split in SPLITS:
        yield _clotho(root, split, fetch)
    tables = [tags_table(root, split) for split in SPLITS]
    if all(table.is_file() for table in tables):
        yield Finding("clotho tags", "ok", str(tables[0].parent))
    else:
        yield Finding("clotho tags", "missing", f"not all in {tables[0].parent}", f"{fetch} --tags")
    for name, source in WEIGHTS.items():
        path, label = weights_folder(root, name) / source.name, f"{name} weights"
        remedy = f"{fetch} --weights {name} --weights-only"
        if not path.is_file():
            yield Finding(label, "missing", f"no {path}", remedy)
            continue
        try:
            verify(path, checksum=source.checksum, size=source.exact_size)
            yield Finding(label, "ok", str(path))
        except DivcapError as error:
            yield Finding(label, "broken", str(error), remedy)


def _clotho(root: Path, split: str, fetch: str) -> Finding:
    label, folder, remedy = f"clotho {split}", clotho_audio(root, split), f"{fetch} --splits {split}"
    table = clotho_table(root, split)
    if not table.is_file():
        return Finding(label, "missing", f"no {table}", remedy)
    try:
        from datamodules.locating import read_located

        files = list(read_located(table, [folder]).values())
    except DivcapError as error:
        return Finding(label, "broken", str(error), f"mend it, or delete it and run {remedy}")
    except (ImportError, OSError) as error:
        return Finding(label, "broken", f"cannot be checked: {error}")
    detail = f"audio for {len(files) - files.count(None):,} of {len(files):,} clips"
    remedy = f"move {folder} away and run {remedy}" if folder.is_dir() else remedy
    return Finding(label, "ok", detail) if all(files) else Finding(label, "missing", detail, remedy)


def _tools() -> Iterator[Finding]:
    from divcap.metrics.external.full import FULL_METRICS, unavailable_metrics
    from divcap.metrics.external.java import find_java

    try:
        java = find_java(8)
        yield Finding("java", "ok", f"{java.version} at {java.program}")
    except DivcapError as error:
        yield _lacking("java", f"METEOR {error}")
    unavailable = unavailable_metrics()
    for metric in FULL_METRICS:
        cause = unavailable.get(metric)
        yield _lacking(metric, cause) if cause else Finding(metric, "ok", "ready")


def _lacking(name: str, message: str) -> Finding:
    cause, _, remedy = message.partition("; ")
    return Finding(name, "missing", cause, remedy or "see above")


def _wandb() -> Finding:
    try:
        logged_in, mode = is_logged_in(), choose_mode()
    except Exception as error:  # W&B's failures share no base class.
        cause = str(error).strip().partition("\n")[0]
        return Finding("wandb login", "broken", f"cannot be read: {cause}", "wandb login --relogin")
    if logged_in:
        return Finding("wandb login", "ok", f"a key is set; logging is {mode}")
    return Finding("wandb login", "missing", f"no key is set; logging is {mode}", "wandb login")
