"""What the `classes` encoder becomes in fine-tuning. It also recognises the sounds that it was taught.

A user's captions name sounds that the tagger has no class for, so a clip of such a sound cannot be held to
the classes that were heard. Every other clip still should be. The tagger's embedding tells the two apart.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.errors import DivcapError
from divcap.listening.hearing import SILENCE, Hearing
from divcap.listening.listener import Listening
from divcap.models.encoders.classes import ClassEncoder
from divcap.models.interfaces import Cue, Encoder, Evidence, Guess, TrainingData
from divcap.registry import register_encoder
from divcap.text.captions import Heard
from divcap.text.words import FUNCTION_WORDS, split_words, stem

_COLUMNS = len(Hearing._fields)
_FUNCTION_STEMS = frozenset(map(stem, FUNCTION_WORDS))
_SAME_SOUND_LIKENESS = 0.99
_NEAR_COPY_LIKENESS = 0.95
_NEW_CLASS_PENALTY = 0.2
"""How much likeness a clip loses if the tagger is sure of a class in it that the example lacks."""
_MARK_LENGTH = 3.0
_PROJECTION_GAIN = 8.0
"""These two scale the parts of a taught clip's offset, so that it is about as long as a class's embedding."""
_EVEN_CHANCE_LIKENESS = 0.76
_CHANCE_SLOPE = 19.0
"""The midpoint and the slope of the logistic curve that gives the chance that a clip is the same kind of
sound as its nearest example. It was fitted to YAMNet's embeddings of twenty ESC-50 classes."""
_SURE = 0.8
"""At or above this confidence, the encoder offers no other guesses at the sound, and a single example cannot
overrule the tagger."""


@register_encoder("taught_classes")
class TaughtClassEncoder(ClassEncoder):
    """A clip that is like one of the examples gets an offset to its frames, which is a fixed projection of
    its embedding, and may be described in the words of those examples. Any other is described as
    `ClassEncoder` describes it.

    A prepared clip is the unit embedding, folded into rows, and then the rows of the `Hearing`. Silence and
    labels have no embedding, so theirs is zero.

    Args:
        example_stems: For each example, the stems of its captions, with spaces between.
        inherited_examples: How many of the examples are from earlier rounds of fine-tuning. They come first.
        embedding_width: The width of the tagger's embedding, rounded up to fill its last row.
        min_likeness: A clip is a taught sound if its likeness to some example is at least this. See
            `_likeness`.
        options: Those of `ClassEncoder`.
    """

    def __init__(
        self,
        *,
        example_stems: Sequence[str],
        inherited_examples: int,
        embedding_width: int,
        min_likeness: float = 0.835,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if not isinstance(min_likeness, int | float) or not 0 < min_likeness < 1:
            raise DivcapError(f"the encoder's min_likeness is {min_likeness!r}, and must lie between 0 and 1")
        self.min_likeness = min_likeness
        self._example_stems = list(example_stems)
        self._inherited_examples = inherited_examples
        self._embedding_rows = embedding_width // _COLUMNS
        self.examples = nn.Buffer(
            torch.zeros(len(example_stems), self._embedding_rows + self.slots, _COLUMNS)
        )
        """The examples, as prepared clips. Their hearings are kept so that a later round of fine-tuning can
        rehearse them."""
        self.centre = nn.Buffer(torch.zeros(embedding_width))
        rng = torch.Generator().manual_seed(0)
        projection = torch.randn(embedding_width, self.width, generator=rng) / math.sqrt(self.width)
        self.projection = nn.Buffer(_PROJECTION_GAIN * projection)
        self.mark = nn.Buffer(_MARK_LENGTH * F.normalize(torch.randn(self.width, generator=rng), dim=0))
        """The part of the offset that all taught clips share."""

    @classmethod
    def initial(cls, data: TrainingData, **options: Any) -> tuple[dict[str, Any], dict[str, Tensor]]:
        raise DivcapError("the encoder `taught_classes` comes from fine-tuning; a new model takes `classes`")

    @classmethod
    def options_to_fine_tune(
        cls, stored: Mapping[str, Any], given: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Unlike `ClassEncoder`, this keeps `calibration` and `supported_stems`. They still suit the other
        sounds, and a taught sound gets its confidence and its allowed words from the examples."""
        kept = {name: stored[name] for name in ("calibration", "supported_stems")}
        options, unsettled = super().options_to_fine_tune(stored, kept | dict(given))
        if "min_likeness" in unsettled:
            options["min_likeness"] = unsettled.pop("min_likeness")
        return options, unsettled

    @classmethod
    def fine_tuned_from(
        cls, earlier: Encoder, options: Mapping[str, Any], data: TrainingData
    ) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Takes the training clips as examples, after those that `earlier` has."""
        assert isinstance(earlier, ClassEncoder)
        if isinstance(earlier, TaughtClassEncoder):
            encoder = earlier
        else:
            encoder = cls._without_examples(earlier, options)
        added, added_stems = encoder._training_examples(data)
        # A sound that is taught again must not be rehearsed with its old captions.
        is_replaced = (encoder._likeness(added) >= _SAME_SOUND_LIKENESS).any(dim=0)
        inherited = (~is_replaced).nonzero()[:, 0].tolist()

        weights = encoder.state_dict() | {"examples": torch.cat([encoder.examples[inherited], added])}
        # Only the first round sets the centre, so that the offsets of earlier examples stay the same.
        if len(added) and not len(encoder.examples):
            weights["centre"] = encoder._embeddings(added).mean(dim=0)
        of_examples = {
            "example_stems": [encoder._example_stems[place] for place in inherited] + added_stems,
            "inherited_examples": len(inherited),
            "embedding_width": len(encoder.centre),
        }
        return {**options, **of_examples}, weights

    @classmethod
    def _without_examples(cls, earlier: ClassEncoder, options: Mapping[str, Any]) -> "TaughtClassEncoder":
        # Tag a test tone, to find out whether the tagger gives an embedding and how wide that is.
        tone = torch.sin(torch.arange(earlier.sample_rate, dtype=torch.float32))
        _, embedding = earlier.prepare_and_embed(tone)
        width = len(earlier.classes) if embedding is None else len(embedding)
        whole_rows = math.ceil(width / _COLUMNS)
        encoder = cls(
            **options, example_stems=[], inherited_examples=0, embedding_width=whole_rows * _COLUMNS
        )
        encoder.load_state_dict(earlier.state_dict(), strict=False)
        return encoder

    def _training_examples(self, data: TrainingData) -> tuple[Tensor, list[str]]:
        """The training clips that have an embedding, with a row for every slot, and their captions' stems."""
        examples = [self.examples[:0]]
        stems = []
        for prepared, captions in data.prepared_training_clips(self):
            if self._embeddings(prepared[None]).any():
                missing_rows = self.examples.shape[1] - len(prepared)
                examples.append(F.pad(prepared, (0, 0, 0, missing_rows))[None])
                words = split_words(" ".join(captions))
                stems.append(" ".join(sorted({stem(word) for word in words})))
        return torch.cat(examples), stems

    def _likeness(self, inputs: Tensor) -> Tensor:
        """(clips, examples): the cosine between their embeddings, less a penalty for a class that the tagger
        hears more strongly in the clip than in the example. Without the penalty, a chainsaw that the tagger
        can name would be taken for a taught engine."""
        with torch.autocast(inputs.device.type, enabled=False):  # Half precision would blur the threshold.
            cosines = self._embeddings(inputs) @ self._embeddings(self.examples).T
        classes, scores, _, _ = Hearing.from_rows(self._hearings(inputs))
        in_examples = self._scores_by_class(self._hearings(self.examples))[:, classes]
        excess = (scores - in_examples).amax(dim=2).clamp(min=0)  # (examples, clips)
        return cosines - _NEW_CLASS_PENALTY * excess.T

    def _scores_by_class(self, hearings: Tensor) -> Tensor:
        """(clips, rows, columns) -> (clips, classes), with 0 for each class that was not heard."""
        classes, scores, _, _ = Hearing.from_rows(hearings)
        return scores.new_zeros(len(hearings), len(self.classes)).scatter_add(1, classes, scores)

    def _embeddings(self, inputs: Tensor) -> Tensor:
        return inputs[:, : self._embedding_rows].flatten(1)

    def _hearings(self, inputs: Tensor) -> Tensor:
        return inputs[:, self._embedding_rows :]

    def _without_embedding(self, hearing: Tensor) -> Tensor:
        return F.pad(hearing, (0, 0, self._embedding_rows, 0))

    def prepare(self, source: Any) -> Tensor:
        if isinstance(source, Tensor):
            return self.prepare_and_embed(source)[0]
        return self._without_embedding(super().prepare(source))

    def prepare_and_embed(self, samples: Tensor) -> tuple[Tensor, Tensor | None]:
        hearing, embedding = super().prepare_and_embed(samples)
        return self._with_embedding(hearing, embedding), embedding

    def _with_embedding(self, hearing: Tensor, embedding: Tensor | None) -> Tensor:
        vector = self._stand_in_embedding(hearing) if embedding is None else embedding
        # The square root keeps a few strong channels from deciding the cosine.
        unit = F.normalize(vector.sign() * vector.abs().sqrt(), dim=0)
        rows = F.pad(unit, (0, len(self.centre) - len(unit))).view(-1, _COLUMNS)
        return torch.cat([rows, hearing])

    def _recognised(self, listening: Listening) -> Tensor | None:
        prepared = self._with_embedding(listening.hearing.rows(), listening.embedding)
        inputs = prepared[None].to(self.examples.device)
        [of_classes] = super().evidence(self._hearings(inputs))
        return prepared if self._is_taught_sound(self._likeness(inputs)[0], of_classes) else None

    def _stand_in_embedding(self, hearing: Tensor) -> Tensor:
        """For a tagger that gives no embedding, its class scores serve as one. Silence gets all zeros."""
        by_class = self._scores_by_class(hearing[None])[0]
        by_class[self.listener.ids[SILENCE]] = 0
        return by_class[: len(self.centre)]

    def front_end_identity(self) -> object:
        return [super().front_end_identity(), "with an embedding", len(self.centre)]

    def simulated_clips(self, count: int) -> list[Tensor]:
        return [self._without_embedding(hearing) for hearing in super().simulated_clips(count)]

    def inherited_clips(self) -> list[Tensor]:
        return list(self.examples[: self._inherited_examples])

    def heard(self, prepared: Tensor) -> list[Heard]:
        return super().heard(prepared[self._embedding_rows :])

    def evidence(self, inputs: Tensor) -> list[Evidence]:
        hearings = self._hearings(inputs)
        likeness = self._likeness(inputs).cpu()
        results = []
        for clip, of_classes in enumerate(super().evidence(hearings)):
            evidence = self._as_prepared(of_classes, hearings[clip].cpu())
            if self._is_taught_sound(likeness[clip], of_classes):
                evidence = self._of_taught_sound(evidence, inputs[clip].cpu(), likeness[clip])
            results.append(evidence)
        return results

    def _is_taught_sound(self, likeness: Tensor, of_classes: Evidence) -> bool:
        """Whether the clip is similar enough to the examples to be captioned as they are.

        One similar example is enough, unless the model is sure of a sound that this example's captions do not
        name. Otherwise a single unusual or mislabelled example would rename a whole class that it knew.
        """
        like_examples = int((likeness >= self.min_likeness).sum())
        if like_examples != 1:
            return like_examples > 1
        is_sure = of_classes.confidence is not None and of_classes.confidence >= _SURE
        if not is_sure or not of_classes.cues or likeness.max() >= _NEAR_COPY_LIKENESS:
            return True
        example_stems = self._example_stems[int(likeness.argmax())].split()
        return not of_classes.cues[0].stems.isdisjoint(example_stems)

    def _as_prepared(self, evidence: Evidence, hearing: Tensor) -> Evidence:
        """`ClassEncoder`'s evidence, with its hearings in the form that this encoder reads."""
        focused = hearing if evidence.focused is None else evidence.focused
        guesses = [Guess(guess.stems, self._without_embedding(guess.prepared)) for guess in evidence.guesses]
        return evidence._replace(focused=self._without_embedding(focused), guesses=guesses)

    def _of_taught_sound(self, of_classes: Evidence, prepared: Tensor, likeness: Tensor) -> Evidence:
        """The tagger's classes need not be what the user heard. So the captions are steered towards the words
        of the nearest example, and may also name what any example that is like the clip names."""
        unheard = of_classes.unheard
        for example in (likeness >= self.min_likeness).nonzero()[:, 0].tolist():
            unheard = unheard.difference(self._example_stems[example].split())
        evidence = Evidence([self._cue_of(int(likeness.argmax()))], unheard, focused=prepared)
        if not self.calibration:
            return evidence
        log_odds = _CHANCE_SLOPE * (float(likeness.max()) - _EVEN_CHANCE_LIKENESS)
        confidence = 1 / (1 + math.exp(-log_odds))
        best_guess = of_classes.guesses[:1] if confidence < _SURE else []
        return evidence._replace(guesses=best_guess, confidence=confidence)

    def _cue_of(self, example: int) -> Cue:
        """A cue made of the stems in the example's captions that name a known source of sound. If none does,
        it has all their stems except those of function words."""
        stems = frozenset(self._example_stems[example].split())
        sources = stems & frozenset[str]().union(*self.cue_stems)
        return Cue(sources or stems - _FUNCTION_STEMS, 1.0)

    def augment(self, inputs: Tensor) -> Tensor:
        embedding_rows = inputs[:, : self._embedding_rows]
        return torch.cat([embedding_rows, super().augment(self._hearings(inputs))], dim=1)

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        frames, padding = super().forward(self._hearings(inputs), lengths - self._embedding_rows)
        embeddings = self._embeddings(inputs)
        offsets = self.mark + (embeddings - self.centre) @ self.projection
        offsets = torch.where(embeddings.any(dim=1, keepdim=True), offsets, 0.0)
        return frames + offsets[:, None], padding
