"""What each fast path is worth alone, on the work where it matters most: `python -m benchmarks.fast_paths`.
A fast path is worth keeping only if it saves at least a tenth of some command's work."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import nn

from benchmarks.contests import encoder
from benchmarks.timing import alternate
from benchmarks.workload import LABEL_SMOOTHING, Workload, fitted_workload
from divcap.decoding.clips import ClipFrames
from divcap.decoding.methods import generate
from divcap.kernels import wide
from divcap.metrics import score_clips
from divcap.models.decoding_options import Decoding, Select
from divcap.models.interfaces import Decoder
from divcap.rewards.language import CiderReward

Work = Callable[[], object]
# For each fast path: the plain code to put in its place, by import path, and the work to time.
_PLAIN_WAYS: dict[str, tuple[dict[str, Any], str]] = {
    "winograd": ({"divcap.kernels.winograd.pays_off": lambda *_: False}, "encoding"),
    "dropout": ({"divcap.kernels.dropout.Dropout.forward": nn.Dropout.forward}, "MLE step"),
    "wide": (
        {
            "divcap.decoding.beam.top_words": lambda values, count: values.topk(count),
            "divcap.decoding.rollout.likeliest_words": lambda values: values.argmax(dim=1),
            "divcap.decoding.rollout.sample_words": wide.sample_words_plainly,
            "divcap.decoding.selection.sample_words": lambda weights, uniforms, rows: (
                wide.sample_words_plainly(weights[rows], uniforms)
            ),
        },
        "selection",
    ),
    "candidate tree": (
        {"divcap.models.decoders.transformer.TransformerDecoder.fork": Decoder.fork},
        "selection",
    ),
}


@contextmanager
def _plainly(replacements: dict[str, Any]) -> Iterator[None]:
    with ExitStack() as patches:
        for target, plain in replacements.items():
            patches.enter_context(patch(target, plain))
        yield


def _works(workload: Workload) -> dict[str, Work]:
    model = workload.model
    generator = model.generator
    batch = workload.batch(workload.size.batch)
    noise, _ = workload.draws(len(batch.frames))

    def mle_step() -> None:
        memory = generator.train().join(batch.frames, batch.padding, noise)
        loss, _ = generator.cross_entropy(batch.captions[:, :1], memory, LABEL_SMOOTHING)
        loss.backward()
        generator.eval()

    def decode(clips: int, options: Decoding) -> Work:
        frames = batch.frames[:clips]
        padding = batch.padding[:clips]
        digests = [str(number) for number in range(clips)]  # They only seed each clip's draws.
        return lambda: generate(model, ClipFrames(frames, padding, digests), options, seed=0)

    return {
        "encoding": encoder(workload).divcap,
        "MLE step": mle_step,
        "selection": decode(8, Select(candidates=64, min_p=0.02)),
    }


def _cider_engines(workload: Workload) -> dict[str, float]:
    """A batch's CIDEr-D from prepared token ids, beside what the scoring engine would have to do for it."""
    batch = workload.batch(workload.size.batch)
    reward = CiderReward(workload.reward_context())
    references = workload.texts(np.asarray(workload.references))
    firsts = [captions[:1] for captions in references]

    def reward_a_batch() -> None:
        reward(batch, batch.captions[:, :2])  # A step rewards two captions a clip: a sample and a baseline.

    def score_the_corpus() -> None:
        score_clips(firsts, references)  # The engine takes n-gram frequencies from the clips that it scores.

    return alternate(reward_a_batch, score_the_corpus, repeats=3)


def _show(name: str, work: str, result: dict[str, float]) -> None:
    times = f"{1000 * result['divcap_s']:8.1f} ms, plain {1000 * result['baseline_s']:8.1f} ms"
    print(f"{name:25}{work:18}{times}, saves {1 - 1 / result['ratio']:4.0%}", flush=True)


def main() -> None:
    workload = fitted_workload()
    works = _works(workload)
    for name, (replacements, work_name) in _PLAIN_WAYS.items():
        fast = works[work_name]
        plain = _plainly(replacements)(fast)  # As a decorator, it swaps the code for each call.
        _show(name, work_name, alternate(fast, plain, repeats=5))
    _show("CIDEr-D on token ids", "a batch's reward", _cider_engines(workload))


if __name__ == "__main__":
    torch.manual_seed(0)
    main()
