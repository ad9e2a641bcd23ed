"""The AudioSet classes that a tagger hears, as frames. It trains on labels or sound, and listens to sound."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.errors import DivcapError
from divcap.listening.hearing import NOISE, THROUGHOUT, Hearing, Origin
from divcap.listening.imitation import Imitation
from divcap.listening.listener import Listener
from divcap.listening.phrases import naming_stems, supported_stems
from divcap.listening.simulation import simulate_hearings
from divcap.listening.sounds import FEATURES, Scored, Sounds
from divcap.models.interfaces import Cue, Encoder, Evidence, Guess, TrainingData
from divcap.registry import ENCODERS, TAGGERS, register_encoder
from divcap.text.captions import Heard
from divcap.text.words import ORDER_WORDS, stem

_FAINTEST = 0.04
"""Of the best score. Fainter classes are not read."""
_SURE = 0.8
"""From this confidence, no caption is another guess."""
_CLEAR_SCORE = 0.8
_ORDER_STEMS = frozenset(map(stem, ORDER_WORDS))


def _check(stems: object, calibration: object) -> None:
    if not isinstance(stems, Mapping):
        raise DivcapError(f"the encoder's supported_stems is {stems!r}; give true, or a mapping")
    if not isinstance(calibration, Mapping) or not all(
        name in FEATURES and isinstance(weight, int | float) for name, weight in calibration.items()
    ):
        known = ", ".join(FEATURES)
        raise DivcapError(f"the encoder's calibration is {calibration!r}; give numbers for {known}")


def _alone(sound: Scored) -> Tensor:
    """The rows of a clip in which the tagger clearly hears that sound, and nothing else."""
    places = (sound.place, *sorted(sound.ancestors))
    return Hearing.of([(place, _CLEAR_SCORE, THROUGHOUT) for place in places], Origin.TAGGER).rows()


@register_encoder("classes")
class ClassEncoder(Encoder):
    """One frame for each of the `slots` best classes: its embedding, its score, and whether it comes early or
    late. A prepared clip is the rows of a `Hearing`.

    Args:
        cue_stems: The stems that name each class.
        supported_stems: Stems that a caption may use only if one of their classes is heard. In a config,
            `true` takes the package's.
        calibration: The weights of the logistic regression that gives the confidence.
    """

    stand_ins = ("labels",)
    rehearsed_as = "taught_classes"

    def __init__(
        self,
        *,
        classes: Sequence[str],
        cue_stems: Mapping[str, str],
        supported_stems: Mapping[str, str] | None = None,
        calibration: Mapping[str, float] | None = None,
        tagger: Mapping[str, Any] | None = None,
        width: int = 128,
        slots: int = 16,
    ) -> None:
        super().__init__()
        _check(supported_stems or {}, calibration or {})
        self.classes, self.width, self.slots = list(classes), width, min(slots, len(classes))
        self.cue_stems = [frozenset(cue_stems.get(name, "").split()) for name in classes]
        self._supported = [frozenset((supported_stems or {}).get(name, "").split()) for name in classes]
        self._guarded, self.calibration = frozenset[str]().union(*self._supported), calibration
        self._tagger_options = dict(tagger or {"name": "yamnet"})
        self.listener = Listener(classes, self._tagger_options, self.slots)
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
        if options.get("supported_stems") is True:
            options["supported_stems"] = supported_stems(tagger.classes)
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

    @classmethod
    def options_to_fine_tune(
        cls, stored: Mapping[str, Any], given: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Without rehearsal, new captions may name any sound in any clip. So the limit to what it heard, and
        the calibration, go unless they are given again."""
        unsettled = dict(given)
        options = dict(stored)
        options["calibration"] = unsettled.pop("calibration", None)
        options["supported_stems"] = unsettled.pop("supported_stems", None)
        if options["supported_stems"] is True:
            options["supported_stems"] = supported_stems(stored["classes"])
        return options, unsettled

    @classmethod
    def plugins(cls, options: Mapping[str, Any]) -> dict[str, str]:
        tagger = options.get("tagger")
        return TAGGERS.fingerprint(tagger.get("name")) if tagger else {}

    def load_helpers(self) -> None:
        self.listener.load_tagger(self.embedding.device)

    def prepare(self, source: Tensor | Sequence[str]) -> Tensor:
        if isinstance(source, Tensor):
            return self.prepare_and_embed(source)[0]
        return self.listener.read(source).rows()

    def prepare_and_embed(self, samples: Tensor) -> tuple[Tensor, Tensor | None]:
        hearing, embedding = self.listener.listen(samples, self.embedding.device)
        return hearing.rows(), embedding

    def front_end_identity(self) -> object:
        tagger_code = self.plugins({"tagger": self._tagger_options})
        return [self.classes, self.slots, self._tagger_options, tagger_code]

    def simulated_clips(self, count: int) -> list[Tensor]:
        return simulate_hearings(self.imitation, self.listener.ids, self.slots, count)

    def heard(self, prepared: Tensor) -> list[Heard]:
        classes, scores, *_ = Hearing.from_rows(prepared)
        count = int((scores >= _FAINTEST * scores[0]).sum())
        best = zip(classes[:count].tolist(), scores.tolist(), strict=False)
        return [{"label": self.classes[place], "score": round(score, 3)} for place, score in best]

    def _as_tagged(self, inputs: Tensor, *, noisy: bool = False) -> Tensor:
        """Labels become the rows that a tagger might give, and a tagger's rows stay."""
        rows = F.pad(inputs, (0, 0, 0, max(0, self.slots - inputs.shape[1])))[:, : self.slots]
        hearing = Hearing.from_rows(inputs)
        if not (labelled := hearing.origin != Origin.TAGGER).any():
            return rows
        first = (torch.arange(inputs.shape[1], device=inputs.device) == 0).float()
        labels = hearing._replace(scores=torch.where(hearing.origin == Origin.LEVELS, first, hearing.scores))
        return torch.where(labelled[..., None], self.imitation(labels, self.slots, noisy=noisy).rows(), rows)

    def sounds(self, inputs: Tensor) -> list[Sounds]:
        classes, scores, phases, _ = Hearing.from_rows(self._as_tagged(inputs))
        usual = self.imitation.commonness
        commonness = (usual / usual.median().clamp(min=1)).clamp(min=1).log()
        columns = (classes, scores, phases, self.imitation.ancestors[classes], commonness[classes])
        return [
            Sounds(
                [
                    Scored(place, score, phase, frozenset(above) - {place}, common)
                    for rank, (place, score, phase, above, common) in enumerate(zip(*clip, strict=True))
                    if rank == 0 or score > 0
                ],
                self.cue_stems,
            )
            for clip in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def evidence(self, inputs: Tensor) -> list[Evidence]:
        return list(map(self._evidence, self.sounds(inputs), inputs[:, 0].cpu()))

    def _evidence(self, sounds: Sounds, first_row: Tensor) -> Evidence:
        named = sounds.named
        cues = [Cue(self.cue_stems[each.heard.place], each.weight / named[0].weight) for each in named]
        evidence = Evidence(cues)
        if self._guarded:
            unheard = self._guarded.difference(*(self._supported[place] for place in sounds.supported))
            unheard |= frozenset() if sounds.has_order() else _ORDER_STEMS
            indistinct = self.listener.ids.get(NOISE, int(first_row[0]))
            focused = sounds.focused() or [(indistinct, _CLEAR_SCORE, THROUGHOUT)]
            evidence = Evidence(cues, unheard, focused=Hearing.of(focused, Origin.TAGGER).rows())
        if not self.calibration:
            return evidence
        _, score, _, origin = first_row.tolist()
        if origin == Origin.LEVELS:  # Nothing calibrates these, so its own score stands.
            return evidence._replace(confidence=score)
        confidence = sounds.confidence(self.calibration)
        others = sounds.guesses() if confidence < _SURE else []
        guesses = [Guess(self.cue_stems[each.place], _alone(each)) for each in others]
        return evidence._replace(guesses=guesses, confidence=confidence)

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
