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
from datamodules.download.catalog import CLOTHO_CAPTIONS, SPLITS, WEIGHTS
from datamodules.download.layout import clotho_audio, clotho_table, tags_table, weights_folder
from divcap import __version__
from divcap.errors import DivcapError
from divcap.files.downloading import verify

_REQUIRED = (
    "torch",
    "torchaudio",
    "lightning",
    "torchmetrics",
    "jsonargparse",
    "omegaconf",
    "wandb",
    "pycocoevalcap",
    "librosa",
    "soundfile",
    "av",
    "numpy",
)
_EXTRAS = {"transformers": "hf", "peft": "hf", "starlette": "serve", "uvicorn": "serve"}
# These hold compiled code, which can be installed and still not load.
_IMPORTED = ("torch", "torchaudio", "soundfile", "av")
_TORCH_INDEXES = "https://download.pytorch.org/whl"
_CUDA_12_BUILD = "cu126"
_OLDEST_CARD_FOR_CUDA_13 = (7, 5)
"""Turing. PyTorch's build for CUDA 12.6 also has kernels for Maxwell, Pascal and Volta."""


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
    return 1 if any(finding.status == "broken" for finding in findings) else 0


def _packages() -> Iterator[Finding]:
    yield Finding("divcap", "ok", __version__)
    yield Finding("python", "ok", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    for name in (*_REQUIRED, *_EXTRAS):
        yield _package(name)


def _package(name: str) -> Finding:
    try:
        version = metadata.version(name)
        if name in _IMPORTED:
            import_module(name)
    except metadata.PackageNotFoundError:
        if name in _EXTRAS:
            return Finding(name, "missing", "optional", f"make install EXTRAS={_EXTRAS[name]}")
        return Finding(name, "broken", "not installed", _install_again(name))
    except (ImportError, OSError, RuntimeError) as error:
        return Finding(name, "broken", f"does not load: {error}", _install_again(name))
    return Finding(name, "ok", version)


def _install_again(name: str) -> str:
    """A command that mends one package and leaves the others as they are."""
    try:
        torch_release, _, build = metadata.version("torch").partition("+")
    except metadata.PackageNotFoundError:
        torch_release, build = None, ""
    # The default torchaudio does not load beside another build of torch, so it must come from torch's index.
    index = f" --index-url {_TORCH_INDEXES}/{build}" if build else ""
    if name == "torchaudio":
        return f"pip install --force-reinstall --no-deps torchaudio{index}"
    if name == "torch" and torch_release:
        return f"pip install --force-reinstall torch=={torch_release}{index}"
    if name == "torch":
        return "pip install torch torchaudio"
    return f"pip uninstall -y {name}; pip install {name}"


def _change_build(build: str) -> str:
    command = f"pip install --force-reinstall torch torchaudio --index-url {_TORCH_INDEXES}/{build}"
    return f"`make install TORCH={build}`, or `{command}`"


def _devices() -> Iterator[Finding]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    yield Finding("cpu", "ok", f"{cores} cores")
    try:
        import torch
    except (ImportError, OSError, RuntimeError):
        return  # Reported with the packages.
    if torch.cuda.is_available():
        for index in range(torch.cuda.device_count()):
            yield _nvidia_card(index)
    elif torch.backends.mps.is_available():
        fault = _kernel_fault("mps")
        if fault:
            yield Finding("mps", "broken", fault, "update macOS, or train with --trainer.accelerator=cpu")
        else:
            yield Finding("mps", "ok", "Apple GPU")
    else:
        yield Finding("gpu", "missing", "everything runs on the CPU", _way_to_a_gpu(torch.version.cuda))


def _way_to_a_gpu(cuda_release: str | None) -> str:
    if cuda_release is None:
        return f"this torch has no CUDA. With an NVIDIA card, run {_change_build('cu130')}"
    remedy = f"with an NVIDIA card, install a driver for CUDA {cuda_release}"
    if cuda_release.startswith("12."):
        return remedy
    return f"{remedy}. To keep a driver for CUDA 12, run {_change_build(_CUDA_12_BUILD)}"


def _nvidia_card(index: int) -> Finding:
    """torch lists a card even if it has no kernels for it, so only running some shows that it works."""
    import torch

    device = f"cuda:{index}"
    try:
        card = torch.cuda.get_device_properties(index)
    except RuntimeError as error:
        return Finding(
            device, "broken", f"cannot be opened: {_first_line(error)}", "see what nvidia-smi says"
        )
    detail = f"{card.name}, {card.total_memory / 2**30:.0f} GiB"
    fault = _kernel_fault(device)
    if fault is None:
        return Finding(device, "ok", detail)
    has_cuda_12 = (torch.version.cuda or "").startswith("12.6")
    if "out of memory" in fault or "busy" in fault:
        remedy = "another program is using the card; nvidia-smi names it"
    elif (card.major, card.minor) < _OLDEST_CARD_FOR_CUDA_13 and not has_cuda_12:
        remedy = f"this torch is built for newer cards. Run {_change_build(_CUDA_12_BUILD)}"
    elif card.major >= 10 and has_cuda_12:  # Blackwell and later.
        remedy = f"this torch is built for older cards. Run {_change_build('cu130')}"
    else:
        remedy = "update the NVIDIA driver. Until then, CUDA_VISIBLE_DEVICES= keeps divcap on the CPU"
    return Finding(device, "broken", f"{detail}: {fault}", remedy)


def _kernel_fault(device: str) -> str | None:
    """Run one of torch's own kernels, a matrix product and a convolution. Each uses another library."""
    import torch

    try:
        ones = torch.ones(1, 1, 8, 8, device=device)
        torch.nn.functional.conv2d(ones @ ones, ones).cpu()  # Copying waits, so a fault shows here.
    except RuntimeError as error:
        return f"cannot run a kernel: {_first_line(error)}"
    return None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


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
        path = weights_folder(root, name) / source.name
        label = f"{name} weights"
        remedy = f"{fetch} --weights {name} --weights-only"
        if not path.is_file():
            yield Finding(label, "missing", f"no {path}", remedy)
            continue
        try:
            verify(path, checksum=source.checksum, size=source.exact_size)
            yield Finding(label, "ok", str(path))
        except DivcapError as error:
            yield Finding(label, "broken", str(error), f"delete it and run {remedy}")


def _clotho(root: Path, split: str, fetch: str) -> Finding:
    label = f"clotho {split}"
    remedy = f"{fetch} --splits {split}"
    folder = clotho_audio(root, split)
    table = clotho_table(root, split)
    if not table.is_file():
        return Finding(label, "missing", f"no {table}", remedy)
    try:
        from datamodules.locating import read_located

        verify(table, checksum=CLOTHO_CAPTIONS[split].checksum, size=CLOTHO_CAPTIONS[split].exact_size)
        files = list(read_located(table, [folder]).values())
    except DivcapError as error:
        return Finding(label, "broken", str(error), f"delete it and run {remedy}")
    except (ImportError, OSError) as error:
        return Finding(label, "broken", f"cannot be checked: {error}")
    detail = f"audio for {len(files) - files.count(None):,} of {len(files):,} clips"
    if all(files):
        return Finding(label, "ok", detail)
    if folder.is_dir():
        remedy = f"move {folder} away and run {remedy}"
    return Finding(label, "missing", detail, remedy)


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
        logged_in = is_logged_in()
        mode = choose_mode()
    except Exception as error:  # W&B's failures share no base class.
        return Finding(
            "wandb login", "broken", f"cannot be read: {_first_line(error)}", "wandb login --relogin"
        )
    if logged_in:
        return Finding("wandb login", "ok", f"a key is set; logging is {mode}")
    return Finding("wandb login", "missing", f"no key is set; logging is {mode}", "wandb login")
