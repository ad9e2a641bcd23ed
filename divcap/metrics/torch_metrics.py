"""torchmetrics wrappers. They keep the captions: corpus scores cannot be averaged over batches or ranks."""

import json
from collections.abc import Iterable
from typing import Any, ClassVar

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from divcap.errors import DivcapError
from divcap.metrics.corpus import Captions
from divcap.metrics.diversity import caption_list
from divcap.metrics.scores import METRICS, NEED_REFERENCES, score_captions


class CaptionScores(Metric):
    """Every key of `score_captions`, as float64 tensors on the CPU.

    `novel_share` is among them if `training_captions` is given.
    """

    is_differentiable = False
    full_state_update = False
    only: ClassVar[tuple[str, ...]] = METRICS
    text: list[Tensor]

    def __init__(self, *, training_captions: Iterable[str] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if training_captions is not None and "novel_share" not in self.only:
            raise DivcapError(f"{type(self).__name__} does not use training captions")
        self.training_captions = None if training_captions is None else caption_list(training_captions)
        self.add_state("text", default=[], dist_reduce_fx="cat")

    def update(self, predictions: Captions, references: Captions | None = None) -> None:
        """One inner sequence for each clip. The diversity metrics need no references."""
        if references is None:
            if NEED_REFERENCES.intersection(self.only):
                raise DivcapError(f"{type(self).__name__} needs references")
            references = [[] for _ in predictions]
        if len(predictions) != len(references):
            raise DivcapError(
                f"{len(predictions)} clips have predictions, but {len(references)} have references"
            )
        line = json.dumps([list(predictions), list(references)]) + "\n"
        # Ranks exchange only tensors, and a rank with no batches sends an empty one of the metric's dtype.
        # So the text is kept as ASCII codes of that dtype, which even bfloat16 holds exactly.
        codes = torch.frombuffer(bytearray(line, "ascii"), dtype=torch.uint8)
        self.text.append(codes.to(self.device, self.dtype))

    def compute(self) -> dict[str, Tensor]:
        text = b""
        if len(self.text) > 0:
            text = dim_zero_cat(self.text).to("cpu", torch.uint8).numpy().tobytes()
        predictions = []
        references = []
        for line in text.splitlines():
            batch_predictions, batch_references = json.loads(line)
            predictions += batch_predictions
            references += batch_references
        scores = score_captions(
            predictions, references, only=self.only, training_captions=self.training_captions
        )
        return {key: torch.tensor(value, dtype=torch.float64) for key, value in scores.items()}


class Bleu(CaptionScores):
    """`bleu_1` to `bleu_4` of each clip's first caption."""

    higher_is_better = True
    only = ("bleu",)


class RougeL(CaptionScores):
    """`rouge_l` of each clip's first caption."""

    higher_is_better = True
    only = ("rouge_l",)


class CiderD(CaptionScores):
    """`cider_d`, and with several captions a clip, `cider_d_mean` and `cider_d_best`."""

    higher_is_better = True
    only = ("cider_d",)


class Coverage(CaptionScores):
    """`coverage`."""

    higher_is_better = True
    only = ("coverage",)


class RetrievalAt10(CaptionScores):
    """`retrieval_at_10`."""

    higher_is_better = True
    only = ("retrieval_at_10",)


class MutualBleu(CaptionScores):
    """`mbleu_1` to `mbleu_4`; nothing with one caption a clip."""

    higher_is_better = False
    only = ("mbleu",)


class DistinctNgrams(CaptionScores):
    """`div_1` and `div_2`; nothing with one caption a clip."""

    higher_is_better = True
    only = ("div",)


class SelfBleu(CaptionScores):
    """`self_bleu`, and with several captions a clip, `self_bleu_all`; nothing for a single clip."""

    higher_is_better = False
    only = ("self_bleu",)


class NovelShare(CaptionScores):
    """`novel_share`: the share of captions that are not among `training_captions`."""

    higher_is_better = True
    only = ("novel_share",)

    def __init__(self, training_captions: Iterable[str], **kwargs: Any) -> None:
        super().__init__(training_captions=training_captions, **kwargs)


class VocabularySize(CaptionScores):
    """`vocab_size`."""

    higher_is_better = True
    only = ("vocab_size",)
