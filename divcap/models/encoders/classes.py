"""An encoder whose frames are the AudioSet classes that a tagger finds in a clip.

It captions sound, but it can be trained on either sound or class labels.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.errors import DivcapError
from divcap.listening.hearing import NOISE, Hearing, Origin
from divcap.listening.imitation import Imitation
from divcap.listening.listener import Listener, Listening
from divcap.listening.ontology import Ontology
from divcap.listening.phrases import naming_stems, supported_stems
from divcap.listening.simulation import simulate_hearings
from divcap.listening.sounds import FEATURES, Sounds, confidence_in
from divcap.listening.spans import Span
from divcap.listening.timeline import Timeline
from divcap.models.interfaces import Cue, Encoder, Evidence, Guess, PreparedEvent, TrainingData
from divcap.registry import ENCODERS, TAGGERS, register_encoder
from divcap.text.captions import Heard
from divcap.text.words import ORDER_WORDS, stem

_FAINTEST_SHARE = 0.04
"""A class with under this share of the best score is not read."""
_SURE = 0.82
"""At or above this confidence, the encoder offers no other guesses at what the sound is."""
_ORDER_STEMS = frozenset(map(stem, ORDER_WORDS))


def _check_options(stems: object, calibration: object) -> None:
    if not isinstance(stems, Mapping):
        raise DivcapError(f"the encoder's supported_stems is {stems!r}; give true, or a mapping")
    if calibration and not _is_calibration(calibration):
        known = ", ".join(FEATURES)
        raise DivcapError(f"the encoder's calibration is {calibration!r}; give numbers for {known}")


def _is_calibration(weights: object) -> bool:
    if not isinstance(weights, Mapping):
        return False
    return all(name in FEATURES and isinstance(weight, int | float) for name, weight in weights.items())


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
        if not supported_stems:
            supported_stems = {}
        _check_options(supported_stems, calibration)
        self.classes = list(classes)
        self.width = width
        self.slots = min(slots, len(classes))
        self.calibration = calibration
        self.cue_stems = [frozenset(cue_stems.get(name, "").split()) for name in classes]
        self._supported = [frozenset(supported_stems.get(name, "").split()) for name in classes]
        self._needing_support = frozenset[str]().union(*self._supported)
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
        counts: Counter[str] = Counter()
        for source in data.training_sources():
            if isinstance(source, tuple):  # Labels, and not the path of a sound.
                counts.update(set(source))
        vectors = tagger.class_vectors()
        tallies = torch.tensor([float(counts[name]) for name in encoder.classes])
        encoder.imitation.fit(encoder.listener.ids, data.class_parents(), tallies, vectors)
        if vectors is not None:
            # Classes that sound alike start alike, which helps the rare ones.
            components = torch.linalg.svd(F.normalize(vectors, dim=1), full_matrices=False)
            start = F.normalize((components.U * components.S)[:, : encoder.width], dim=1)
            encoder.embedding.data[: len(start), : start.shape[1]] = 0.4 * encoder.width**0.5 * start
        return options, encoder.state_dict()

    @classmethod
    def options_to_fine_tune(
        cls, stored: Mapping[str, Any], given: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Without rehearsal, new captions may name any sound in any clip. So `supported_stems`, which limits
        captions to the sounds that were heard, and `calibration` are dropped unless they are given again."""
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
        listening = self.listener.listen(samples, self.embedding.device)
        return listening.hearing.rows(), listening.embedding

    def prepare_events(self, spans: Iterable[Span]) -> Iterator[PreparedEvent]:
        timeline = Timeline(self.listener, self._ontology(), self.calibration, self._recognised)
        for event in timeline.events(spans, self.embedding.device):
            if event.recognised is not None:
                yield PreparedEvent(event.start, event.end, event.recognised, event.digest)
                continue
            inputs = self._without_embedding(event.to_caption.rows())
            heard = self._named_classes(event.hearing)
            yield PreparedEvent(event.start, event.end, inputs, event.digest, heard, event.confidence)

    def _recognised(self, listening: Listening) -> Tensor | None:
        """A hook for `TaughtClassEncoder`: the prepared clip if the sound is one that it was taught in
        fine-tuning, and otherwise None."""
        return None

    def _without_embedding(self, hearing: Tensor) -> Tensor:
        """The prepared clip of a hearing's rows, which is to be described by its classes alone."""
        return hearing

    def front_end_identity(self) -> object:
        tagger_code = self.plugins({"tagger": self._tagger_options})
        return [self.classes, self.slots, self._tagger_options, tagger_code]

    def simulated_clips(self, count: int) -> list[Tensor]:
        return simulate_hearings(self.imitation, self.listener.ids, self.slots, count)

    def heard(self, prepared: Tensor) -> list[Heard]:
        return self._named_classes(Hearing.from_rows(prepared))

    def _named_classes(self, hearing: Hearing) -> list[Heard]:
        is_read = hearing.scores >= _FAINTEST_SHARE * hearing.scores[0]
        heard = zip(hearing.classes[is_read].tolist(), hearing.scores[is_read].tolist(), strict=True)
        return [Heard(label=self.classes[place], score=round(score, 3)) for place, score in heard]

    def _ontology(self) -> Ontology:
        """The Ontology is built on each call, because its tables are weights, which loading replaces."""
        return Ontology(self.classes, self.cue_stems, self.imitation.ancestors, self.imitation.commonness)

    def _as_tagged(self, inputs: Tensor, *, noisy: bool = False) -> Tensor:
        """A batch with `slots` rows for each clip. Labels become the rows that a tagger might give."""
        missing_rows = max(0, self.slots - inputs.shape[1])
        rows = F.pad(inputs, (0, 0, 0, missing_rows))[:, : self.slots]
        hearing = Hearing.from_rows(inputs)
        is_labelled = hearing.origin != Origin.TAGGER
        if not is_labelled.any():
            return rows
        # Silence or a click is one label of full strength, whatever the tagger scored it.
        first_alone = (torch.arange(inputs.shape[1], device=inputs.device) == 0).float()
        strengths = torch.where(hearing.origin == Origin.LEVELS, first_alone, hearing.scores)
        imitated = self.imitation(hearing._replace(scores=strengths), self.slots, noisy=noisy)
        return torch.where(is_labelled[..., None], imitated.rows(), rows)

    def sounds(self, inputs: Tensor) -> list[Sounds]:
        """The `Sounds` that the tagged classes amount to, for each clip of a batch."""
        ontology = self._ontology()
        return [ontology.sounds(Hearing.from_rows(rows)) for rows in self._as_tagged(inputs).cpu()]

    def evidence(self, inputs: Tensor) -> list[Evidence]:
        clips = zip(self.sounds(inputs), inputs.cpu(), strict=True)
        return [self._evidence(sounds, Hearing.from_rows(rows)) for sounds, rows in clips]

    def _evidence(self, sounds: Sounds, hearing: Hearing) -> Evidence:
        named = sounds.named
        cues = [Cue(self.cue_stems[each.heard.place], each.weight / named[0].weight) for each in named]
        confidence = confidence_in(hearing, sounds, self.calibration)
        evidence = Evidence(cues, confidence=confidence)
        if self._needing_support:
            evidence = evidence._replace(
                unheard=self._unheard(sounds), focused=self._focused(sounds, hearing)
            )
        if confidence is not None and confidence < _SURE and hearing.origin != Origin.LEVELS:
            evidence = evidence._replace(guesses=self._guesses(sounds))
        return evidence

    def _unheard(self, sounds: Sounds) -> frozenset[str]:
        unheard = self._needing_support.difference(*(self._supported[place] for place in sounds.supported))
        return unheard if sounds.has_order() else unheard | _ORDER_STEMS

    def _focused(self, sounds: Sounds, hearing: Hearing) -> Tensor:
        """The prepared clip for `Evidence.focused`. If no class is supported, it holds only a noise."""
        focused = sounds.focused()
        if focused:
            return Hearing.of(focused, Origin.TAGGER).rows()
        return Hearing.of_clear([self.listener.ids.get(NOISE, int(hearing.classes[0]))]).rows()

    def _guesses(self, sounds: Sounds) -> list[Guess]:
        guesses = []
        for sound in sounds.guesses():
            alone = Hearing.of_clear([sound.place, *sorted(sound.ancestors)])
            guesses.append(Guess(self.cue_stems[sound.place], alone.rows()))
        return guesses

    def augment(self, inputs: Tensor) -> Tensor:
        return self._as_tagged(inputs, noisy=True)

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        classes, scores, phases, _ = Hearing.from_rows(self._as_tagged(inputs))
        shares = (scores + 1e-9) / (scores[:, :1] + 1e-9)
        # Three views of a class's strength, each roughly centred on 0.
        share_of_best = 2 * shares - 1
        log_share_of_best = shares.clamp(min=_FAINTEST_SHARE).log() / 2 + 1
        own_score = 4 * scores.sqrt() - 2
        strengths = torch.stack([share_of_best, log_share_of_best, own_score], dim=-1)
        frames = F.embedding(classes, self.embedding) + F.embedding(phases, self.phase_embedding)
        return frames + self.strength(strengths), shares < _FAINTEST_SHARE
