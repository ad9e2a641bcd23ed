"""Each stage's step at the paper's size, and from those the time of the whole `paper` experiment."""

import math
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from torch.utils.flop_counter import FlopCounterMode

from benchmarks.stages import stage_on, timed_fit, write_data_set
from benchmarks.timing import matmul_rate
from benchmarks.workload import LABEL_SMOOTHING, Workload
from divcap.models.caption_model import CaptionModel
from divcap.models.flaw_critic import shipped_critic
from divcap.models.storage import save_model
from divcap.text.vocabulary import Vocabulary

_PAPER_EPOCHS = {"mle": 25, "discriminator": 5, "semantic": 25, "gan": 30}
_PAPER_PAIRS = 5 * 4884
"""An epoch has five captions for each clip of Clotho's development and validation splits."""


def _mle_flops(workload: Workload) -> float:
    generator = deepcopy(workload.model.generator)
    batch = workload.batch(workload.size.batch)
    with FlopCounterMode(display=False) as counter:
        noise, _ = workload.draws(len(batch.frames))
        memory = generator.join(batch.frames, batch.padding, noise)
        loss, _ = generator.cross_entropy(batch.captions[:, :1], memory, LABEL_SMOOTHING)
        loss.backward()
    return counter.get_total_flops()


def _model_on_frames(workload: Workload) -> CaptionModel:
    """The fitted model, reading precomputed frames."""
    fitted = workload.model
    encoder: Any = {"name": "precomputed", "width": fitted.encoder.width}
    # The flaw critic skips captions of made-up words, and would then take no time. So these are real.
    words = [*shipped_critic().vocabulary.words, *fitted.vocabulary.words][: len(fitted.vocabulary.words)]
    model = CaptionModel(Vocabulary(words), fitted.frequencies, **fitted.architecture | {"encoder": encoder})
    model.generator.load_state_dict(fitted.generator.state_dict())
    return model


def measure_steps(workload: Workload, precision: str = "32-true") -> dict[str, dict[str, Any]]:
    model = _model_on_frames(workload)
    size = workload.size
    settings = [
        f"--trainer.max_steps={size.stage_steps}",
        f"--trainer.accelerator={workload.device.type}",
        f"--trainer.precision={precision}",
    ]
    results: dict[str, dict[str, Any]] = {}
    with TemporaryDirectory() as name:
        folder = Path(name)
        frames = workload.batch(size.stage_clips).frames.cpu().numpy()
        captions = replace(workload, model=model).texts(workload.references[: size.stage_clips])
        write_data_set(folder, captions, lambda clip: frames[clip])
        save_model(model, folder / "fitted")
        for stage, epochs in _PAPER_EPOCHS.items():
            clock = timed_fit(stage_on(folder, stage, *settings, f"--model.init_from={folder / 'fitted'}"))
            hours = clock.step_seconds * epochs * math.ceil(_PAPER_PAIRS / size.batch) / 3600
            results[stage] = {"step_s": clock.step_seconds, "projected_paper_hours": hours}
            if stage in ("mle", "gan"):
                results[stage]["shares"] = dict(clock.shares)
        modes = stage_on(folder, "gan", *settings, "--recipe=modes", trial=True)
        steps = modes.config["trainer"]["max_epochs"] * len(frames) / modes.data.batch_size
        clock = timed_fit(modes)
        results["modes"] = {
            "step_s": clock.step_seconds,
            "preparation_per_step_s": clock.preparation_seconds / steps,
            "shares": dict(clock.shares),
        }
    flops = _mle_flops(workload)
    results["mle"] |= {
        "flops": flops,
        "matmul_share": flops / results["mle"]["step_s"] / matmul_rate(workload.device),
    }
    return results


def describe_steps(results: dict[str, dict[str, Any]]) -> str:
    lines = ["Steps as Lightning runs them, and the `paper` schedule projected from them:"]
    for stage, result in results.items():
        shares = ", ".join(f"{part} {share:.0%}" for part, share in result.get("shares", {}).items())
        hours = f"{result['projected_paper_hours']:7.2f} h" if stage in _PAPER_EPOCHS else ""
        lines.append(f"{stage:14}{1000 * result['step_s']:9.1f} ms{hours:9}  {shares}".rstrip())
    mle = results["mle"]
    preparation = 1000 * results["modes"]["preparation_per_step_s"]
    lines.append(f"Drawing the consensus samples adds {preparation:.1f} ms to each step of RECIPE=modes.")
    lines.append(
        f"The MLE step does {mle['flops'] / 1e9:.1f} GFLOP "
        f"at {mle['matmul_share']:.0%} of the matrix-multiply rate."
    )
    return "\n".join(lines)
