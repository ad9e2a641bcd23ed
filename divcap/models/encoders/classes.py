"""The AudioSet classes that a tagger hears, as frames. It trains on labels or sound, and listens to sound."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.listening.hearing import Hearing, Origin
from divcap.listening.imitation import Imitation, with_companions
from divcap.listening.listener import Listener
from divcap.listening.phrases import naming_stems
from divcap.models.interfaces import Cue, Encoder, Heard, TrainingData
from divcap.registry import ENCODERS, TAGGERS, register_encoder

_FAINTEST = 0.04
"""Of the best score. Fainter classes are not read."""
_NEARLY, _MOST_CUES = 0.4, 3


@register_encoder("classes")
class ClassEncoder(Encoder):
    """One frame for each of the `slots` best classes: its embedding, its score, and whether it comes early or
    late. A prepared clip is the rows of a `Hearing`. `cue_stems` has the stems that name each class."""

    def __init__(
        self,
        *,
        classes: Sequence[str],
        cue_stems: Mapping[str, str],
        tagger: Mapping[str, Any] | None = None,
        width: int = 128,
        slots: int = 16,
    ) -> None:
        super().__init__()
        self.classes, self.width, self.slots = list(classes), width, min(slots, len(classes))
        self.cue_stems = [frozenset(cue_stems.get(name, "").split()) for name in classes]
        self.listener = Listener(classes, tagger or {"name": "yamnet"}, self.slots)
        self.sample_rate = self.listener.sample_rate
        self.embedding = nn.Parameter(0.3 * torch.randn(len(classes), width))
        self.phase_embedding = nn.Parameter(0.3 * torch.randn(3, width))
        self.strength = nn.Linear(3, width)
        self.imitation = Imitation(classes)

    @classmethod
    def download(cls, data: TrainingData, **options: Any) -> None:
        if (options.get("tagger") or {}).get("name", "yamnet") == "yamnet":
            data.pretrained_weights("yamnet")

    @classmethod
    def initial(cls, data: TrainingData, **options: Any) -> tuple[dict[str, Any], dict[str, Tensor]]:
        options = {"tagger": {"name": "yamnet"}, **options}
        tagger = TAGGERS.build(options["tagger"])
        options = {"cue_stems": naming_stems(tagger.classes), **options, "classes": list(tagger.classes)}
        encoder = ENCODERS.build({"name": "classes", **options})
        labelled = (source for source in data.training_sources() if isinstance(source, tuple))
        counts = Counter(label for source in labelled for label in set(source))
        vectors = tagger.class_vectors()
        tallies = torch.tensor([float(counts[name]) for name in encoder.classes])
        encoder.imitation.fit(encoder.listener.ids, data.class_parents(), tallies, vectors)
        if vectors is not None:  # Classes that sound alike start alike, which helps the rare ones.
            components = torch.linalg.svd(F.normalize(vectors, dim=1), full_matrices=False)
            start = F.normalize((components.U * components.S)[:, : encoder.width], dim=1)
            encoder.embedding.data[: len(start), : start.shape[1]] = 0.4 * encoder.width**0.5 * start
        return options, encoder.state_dict()

    def prepare(self, source: Tensor | Sequence[str]) -> Tensor:
        if not isinstance(source, Tensor):
            return self.listener.read(source).rows()
        return with_companions(self.listener.listen(source, self.embedding.device), self.listener.ids).rows()

    def heard(self, prepared: Tensor) -> list[Heard]:
        classes, scores, _, origin = Hearing.from_rows(prepared)
        count = 1 if origin == Origin.LEVELS else int((scores >= _FAINTEST * scores[0]).sum())
        best = zip(classes[:count].tolist(), scores.tolist(), strict=False)
        return [{"label": self.classes[place], "score": round(score, 3)} for place, score in best]

    def _as_tagged(self, inputs: Tensor, *, noisy: bool = False) -> Tensor:
        """Labels become the rows that a tagger might give, and a sound's rows stay."""
        rows = F.pad(inputs, (0, 0, 0, max(0, self.slots - inputs.shape[1])))[:, : self.slots]
        hearing = Hearing.from_rows(inputs)
        labelled = (hearing.origin == Origin.LABELS) | (hearing.origin == Origin.CLEAR_LABELS)
        if not labelled.any():
            return rows
        return torch.where(labelled[..., None], self.imitation(hearing, self.slots, noisy=noisy).rows(), rows)

    def cues(self, inputs: Tensor) -> list[list[Cue]]:
        classes, scores, *_ = Hearing.from_rows(self._as_tagged(inputs))
        return list(map(self._cues_of, classes.tolist(), scores.tolist()))

    def _cues_of(self, classes: list[int], strongest_first: list[float]) -> list[Cue]:
        """The clearest sounds, each once, and by the most exact class that is heard nearly as well."""
        scores = {place: score for place, score in zip(classes, strongest_first, strict=True) if score > 0}
        ancestors = dict(zip(scores, self.imitation.ancestors[list(scores)].tolist(), strict=True))
        vague = {
            above
            for place, score in scores.items()
            for above in ancestors[place]
            if above != place and score >= _NEARLY * scores.get(above, 0)
        }
        named = [place for place in scores if place not in vague and self.cue_stems[place]]
        cues: list[Cue] = []
        for place in named:
            stems, best = self.cue_stems[place], scores[named[0]]
            if scores[place] >= _NEARLY * best and not any(stems & cue.stems for cue in cues):
                cues.append(Cue(stems, scores[place] / best))
        return cues[:_MOST_CUES]

    def augment(self, inputs: Tensor) -> Tensor:
        return self._as_tagged(inputs, noisy=True)

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        classes, scores, phases, _ = Hearing.from_rows(self._as_tagged(inputs))
        shares = (scores + 1e-9) / (scores[:, :1] + 1e-9)
        strengths = torch.stack(
            [2 * shares - 1, shares.clamp(min=_FAINTEST).log() / 2 + 1, 4 * scores.sqrt() - 2], dim=-1
        )
        frames = F.embedding(classes, self.embedding) + F.embedding(phases, self.phase_embedding)
        return frames + self.strength(strengths), shares < _FAINTEST
