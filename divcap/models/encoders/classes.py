"""The AudioSet classes that a tagger hears, as frames. It trains on labels or sound, and listens to sound."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.errors import DivcapError, name_some
from divcap.models.encoders import hearing
from divcap.models.encoders.imitation import Imitation
from divcap.models.encoders.taggers import Tagger
from divcap.models.interfaces import Cue, Encoder, Heard, TrainingData
from divcap.registry import ENCODERS, TAGGERS, register_encoder
from divcap.text.phrases import naming_stems

FIRST, LATER = "first: ", "later: "
"""Before a label, these say when it is heard."""
CLEAR = "(clear)"
"""Among a clip's labels, this keeps it from being trained on as a faint recording."""
SILENCE, CLICK = "Silence", "Clicking"
_A_CLICK = {CLICK: 0.7, "Clickety-clack": 0.2, "Inside, small room": 0.06, "Sound effect": 0.04}
"""A tagger never gives one class alone, so the generator has not learned to read that."""
_PHASES = {"": hearing.THROUGHOUT, FIRST: hearing.EARLY, LATER: hearing.LATE}
_FAINTEST = 0.04
"""Of the best score. Fainter classes are not read."""
_UNSURE = 0.15
_NEARLY, _MOST_CUES = 0.4, 3
_LOADING = threading.Lock()


@register_encoder("classes")
class ClassEncoder(Encoder):
    """One frame for each of the `slots` best classes: its embedding, its score, and whether it comes early or
    late. A prepared clip has a row of (class, score, phase) for each class, and a label's
    score is negative."""

    also_reads = ("labels",)

    def __init__(
        self,
        *,
        classes: Sequence[str],
        tagger: Mapping[str, Any] | None = None,
        width: int = 128,
        slots: int = 16,
    ) -> None:
        super().__init__()
        self.classes, self.width, self.slots = list(classes), width, min(slots, len(classes))
        self.ids = {name: place for place, name in enumerate(classes)}
        self._tagger_options = dict(tagger or {"name": "yamnet"})
        self.sample_rate = TAGGERS.find(self._tagger_options.get("name")).sample_rate
        self._loaded: list[tuple[Tagger, Tensor, Tensor]] = []  # Not a submodule: it is never stored.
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
        encoder = ENCODERS.build({"name": "classes", **options, "classes": tagger.classes})
        labelled = (source for source in data.training_sources() if isinstance(source, tuple))
        counts = Counter(_split(label)[1] for source in labelled for label in set(source))
        vectors = tagger.class_vectors()
        tallies = torch.tensor([float(counts[name]) for name in encoder.classes])
        encoder.imitation.fit(encoder.ids, data.class_parents(), tallies, vectors)
        if vectors is not None:  # Classes that sound alike start alike, which helps the rare ones.
            components = torch.linalg.svd(F.normalize(vectors, dim=1), full_matrices=False)
            start = F.normalize((components.U * components.S)[:, : encoder.width], dim=1)
            encoder.embedding.data[: len(start), : start.shape[1]] = 0.4 * encoder.width**0.5 * start
        return {**options, "classes": encoder.classes}, encoder.state_dict()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loaded": []}

    def warm_up(self) -> None:
        with _LOADING, torch.inference_mode(False):
            if not self._loaded:
                tagger = TAGGERS.build(self._tagger_options).eval().requires_grad_(False)
                known = [
                    (place, self.ids[name]) for place, name in enumerate(tagger.classes) if name in self.ids
                ]
                if not known:
                    raise DivcapError(f"the tagger's classes are not AudioSet's: {name_some(tagger.classes)}")
                theirs, ours = torch.tensor(known).T
                self._loaded.append((tagger, theirs, ours))
            self._loaded[0][0].to(self.embedding.device)

    def prepare(self, source: Tensor | Sequence[str]) -> Tensor:
        return self._listen(source) if isinstance(source, Tensor) else self._read_labels(source)

    def _read_labels(self, labels: Sequence[str]) -> Tensor:
        votes = Counter(pair for pair in map(_split, labels) if pair[1] in self.ids)
        if not votes:
            raise DivcapError(f"the tagger knows none of the labels {name_some(labels)}")
        most = max(votes.values()) / (2 if CLEAR in labels else 1)
        return torch.tensor(
            [[self.ids[name], -count / most, phase] for (phase, name), count in votes.items()]
        )

    def _rows(self, scores: Mapping[str, float]) -> Tensor:
        known = [(self.ids[name], score) for name, score in scores.items() if name in self.ids]
        return torch.tensor([[place, score, hearing.THROUGHOUT] for place, score in known])

    @torch.no_grad()
    def _listen(self, samples: Tensor) -> Tensor:
        if samples.std(correction=0) == 0 or (samples - samples.mean()).abs().max() < hearing.SILENT_PEAK:
            return self._rows({SILENCE: 1.0})
        self.warm_up()
        tagger, theirs, ours = self._loaded[0]
        found = tagger(hearing.audible(samples))
        scores = found.new_zeros(len(found), len(self.classes)).index_copy_(1, ours, found[:, theirs])
        pauses = scores[:, self.ids[SILENCE]] > scores.amax(dim=1).clamp(max=0.5) - 1e-6
        scores = scores if pauses.all() else scores[~pauses]
        scores[:, self.ids[SILENCE]] = 0
        overall = hearing.clip_scores(scores)
        if overall.max() < _UNSURE and hearing.is_brief(samples, self.sample_rate):
            return self._rows(_A_CLICK)  # A tagger needs more than an instant.
        best = overall.topk(self.slots)
        return torch.stack([best.indices, best.values, hearing.phases(scores, overall)[best.indices]], dim=1)

    def heard(self, prepared: Tensor) -> list[Heard]:
        is_click = torch.equal(prepared.cpu(), self._rows(_A_CLICK))
        rows = (prepared[:1] if is_click else prepared[prepared[:, 1] >= _FAINTEST * prepared[0, 1]]).tolist()
        return [{"label": self.classes[int(place)], "score": round(score, 3)} for place, score, _ in rows]

    def _as_heard(self, inputs: Tensor, *, noisy: bool) -> Tensor:
        """Labels become the rows that a tagger might give, and a tagger's rows stay."""
        heard = F.pad(inputs, (0, 0, 0, max(0, self.slots - inputs.shape[1])))[:, : self.slots]
        labelled = inputs[:, 0, 1] < 0
        if not labelled.any():
            return heard
        ids, scores, phases = inputs.unbind(-1)
        scores, phases = self.imitation(ids.long(), scores.abs(), phases.long(), noisy=noisy)
        best = scores.topk(self.slots)
        imitated = torch.stack([best.indices, best.values, phases.gather(1, best.indices)], dim=-1)
        return torch.where(labelled[:, None, None], imitated, heard)

    def cues(self, inputs: Tensor) -> list[list[Cue]]:
        return [self._cues_of(rows) for rows in self._as_heard(inputs, noisy=False).tolist()]

    def _cues_of(self, rows: list[list[float]]) -> list[Cue]:
        """The clearest sounds, each once, and by the most exact class that is heard nearly as well."""
        scores = {int(place): score for place, score, _ in rows if score > 0}
        ancestors = dict(zip(scores, self.imitation.ancestors[list(scores)].tolist(), strict=True))
        vague = {
            above
            for place, score in scores.items()
            for above in ancestors[place]
            if above != place and score >= _NEARLY * scores.get(above, 0)
        }
        named = [
            (naming_stems(self.classes[place]), score)
            for place, score in scores.items()
            if place not in vague
        ]
        cues: list[Cue] = []
        named = [pair for pair in named if pair[0]]
        for stems, score in named:
            if score >= _NEARLY * named[0][1] and not any(stems & cue.stems for cue in cues):
                cues.append(Cue(stems, score / named[0][1]))
        return cues[:_MOST_CUES]

    def augment(self, inputs: Tensor) -> Tensor:
        return self._as_heard(inputs, noisy=True)

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        ids, scores, phases = self._as_heard(inputs, noisy=False).unbind(-1)
        shares = (scores + 1e-9) / (scores[:, :1] + 1e-9)
        strengths = torch.stack(
            [2 * shares - 1, shares.clamp(min=_FAINTEST).log() / 2 + 1, 4 * scores.sqrt() - 2], dim=-1
        )
        frames = F.embedding(ids.long(), self.embedding) + F.embedding(phases.long(), self.phase_embedding)
        return frames + self.strength(strengths), shares < _FAINTEST


def _split(label: str) -> tuple[int, str]:
    prefix = next((each for each in (FIRST, LATER) if label.startswith(each)), "")
    return _PHASES[prefix], label.removeprefix(prefix)
