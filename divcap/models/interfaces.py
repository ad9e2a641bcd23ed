"""What an encoder and a decoder must offer.

A *prepared* clip is what an encoder's `prepare` makes of it, such as a spectrogram. The encoder's `forward`
turns a batch of those into *frames*. *z* is the noise vector that is joined to the frames, so that each draw
of it gives another caption.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from divcap.listening.spans import Span, SpanKind
from divcap.text.captions import Heard
from divcap.text.pieces import Pieces
from divcap.text.vocabulary import Vocabulary


class Cue(NamedTuple):
    """A sound that a caption should name."""

    stems: frozenset[str]
    """A word with any of these names the sound."""
    strength: float
    """From 0 to 1. The clearest sound of a clip has 1."""


class Guess(NamedTuple):
    """Another sound that a doubtful clip may be."""

    stems: frozenset[str]
    """A word with any of these names the sound."""
    prepared: Tensor
    """A made-up prepared clip that holds this sound and no other."""


class Evidence(NamedTuple):
    """What an encoder knows of a clip, besides its frames."""

    cues: Sequence[Cue] = ()
    """The sounds that a caption should name."""
    unheard: frozenset[str] = frozenset()
    """The stems that no caption may use."""
    guesses: Sequence[Guess] = ()
    """If the encoder is unsure, what else the sound may be, the likeliest first."""
    confidence: float | None = None
    """The chance that the first caption names the main sound."""
    focused: Tensor | None = None
    """A prepared clip for the generator to read in place of the real one. The sounds to name are stronger in
    it, and doubtful ones are left out."""


class PreparedEvent(NamedTuple):
    """An event of a recording, ready to be captioned. The times are in seconds."""

    start: float
    end: float
    inputs: Tensor
    digest: str
    """It identifies the event's sound, and seeds its random draws."""
    heard: list[Heard] | None = None
    """The classes to report for the event. If None, they are read from `inputs`."""
    confidence: float | None = None
    """The confidence to report. It is given when `inputs` were made up, as for a more general caption."""


class TrainingData(Protocol):
    """What an encoder or a decoder may ask about the data when training starts."""

    def training_sources(self) -> Sequence[Any]:
        """Each training clip's path, or its tags."""

    def pretrained_weights(self, name: str) -> Path:
        """The official checkpoint of that name, downloaded if need be."""

    def class_parents(self) -> dict[str, str]:
        """For data with AudioSet labels, the class above each class."""

    def prepared_training_clips(self, encoder: "Encoder") -> list[tuple[Tensor, Sequence[str]]]:
        """For each training clip, what the encoder's `prepare` gives, and its captions."""


class Encoder(nn.Module):
    """Input and lengths -> frames and a padding mask.

    The constructor takes JSON options and reads nothing, because a stored model calls it too.
    """

    input_kind: ClassVar[str] = "audio"
    """`audio`, `tags` or `frames`."""
    stand_ins: ClassVar[tuple[str, ...]] = ()
    """Other kinds of data that it can be trained on, such as `labels` in place of audio."""
    rehearsed_as: ClassVar[str | None] = None
    """Set by an encoder that has `simulated_clips`, so that fine-tuning can rehearse the model on them. It is
    the registered name of the encoder that the fine-tuned model gets, which may be this one."""
    width: int
    """Channels in a frame."""
    sample_rate: int = 44_100
    window_seconds: float = 30.0
    """Longer recordings are captioned window by window."""

    @classmethod
    def download(cls, data: TrainingData, **options: Any) -> None:
        """Fetch what `initial` will read. One process does this while the others wait."""

    @classmethod
    def initial(cls, data: TrainingData, **options: Any) -> tuple[dict[str, Any], dict[str, Tensor] | None]:
        """Turn a config's options into the constructor's, and give the pretrained weights, if any."""
        return options, None

    @classmethod
    def options_to_fine_tune(
        cls, stored: Mapping[str, Any], given: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Apply those of the user's `given` options that may change in fine-tuning to the `stored` ones.
        Returns the result, and the rest of `given`, which the caller refuses if they differ from `stored`."""
        return dict(stored), dict(given)

    @classmethod
    def fine_tuned_from(
        cls, earlier: "Encoder", options: Mapping[str, Any], data: TrainingData
    ) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """The constructor's options and the weights with which fine-tuning starts."""
        return dict(options), earlier.state_dict()

    @classmethod
    def plugins(cls, options: Mapping[str, Any]) -> dict[str, str]:
        """Hashes of the code of other plugins that the options name, such as a tagger. When one changes,
        cached frames and finished stages are not reused."""
        return {}

    def load_helpers(self) -> None:
        """Load any network that the encoder uses but that is not stored with the model, such as a tagger.
        A missing or damaged one is then reported at once, and not at the first clip."""

    def prepare(self, source: Any) -> Tensor:
        """The front end, on the CPU: one clip (mono samples at `sample_rate`) -> (time, ...)."""
        return source

    def prepare_and_embed(self, samples: Tensor) -> tuple[Tensor, Tensor | None]:
        """What `prepare` gives for a sound, and an embedding to compare sounds by, if the encoder has one."""
        return self.prepare(samples), None

    def front_end_identity(self) -> object:
        """A cache key for `prepare`: everything besides the clip that decides its result, as JSON values.
        None means that `prepare` is fast, and is not cached."""
        return None

    def simulated_clips(self, count: int) -> list[Tensor]:
        """Prepared clips of random sounds, if the encoder can make them up without audio."""
        return []

    def inherited_clips(self) -> list[Tensor]:
        """Prepared clips that the encoder kept from earlier rounds of fine-tuning, to rehearse."""
        return []

    def prepare_events(self, spans: Iterable[Span]) -> Iterator[PreparedEvent]:
        """The events among a recording's spans. An encoder that names its sounds can find them better."""
        for span in spans:
            if span.kind != SpanKind.FAINT:
                inputs = self.prepare(torch.tensor(span.sound.resampled(self.sample_rate)))
                yield PreparedEvent(span.start, span.end, inputs, span.sound.digest())

    def heard(self, prepared: Tensor) -> list[Heard]:
        """The classes in a prepared clip, if the encoder names any."""
        return []

    def evidence(self, inputs: Tensor) -> list[Evidence] | None:
        """The Evidence for each clip of a batch. None if the encoder cannot tell which sounds a clip has."""
        return None

    def augment(self, inputs: Tensor) -> Tensor:
        """A batch's inputs, varied for a training step of any stage, whether or not the encoder is frozen."""
        return inputs

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Zero-padded (clips, time, ...) -> (clips, frames, width) and a mask that is true on padding."""
        raise NotImplementedError


def padding_mask(lengths: Tensor, extent: int) -> Tensor:
    return torch.arange(extent, device=lengths.device) >= lengths[:, None]


def pad_clips(clips: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """A zero-padded batch, and the lengths."""
    return nn.utils.rnn.pad_sequence(list(clips), batch_first=True), torch.tensor([len(c) for c in clips])


@dataclass(frozen=True)
class Memory:
    """What a decoder attends to: the frames, and what each caption's z adds to them.

    A linear layer joins z to the frames, so z shifts every frame by the same vector. The frames are therefore
    held once for a clip, and its caption k reads `frames + offsets[:, k]`.
    """

    frames: Tensor
    """(clips, frames, width)"""
    padding: Tensor
    """(clips, frames), true on padding."""
    offsets: Tensor
    """(clips, captions per clip, 1 or steps, width)"""

    def repeat(self, times: int) -> "Memory":
        """A Memory in which each caption's z is repeated `times` times in a row, as for a search's beams."""
        return Memory(self.frames, self.padding, self.offsets.repeat_interleave(times, dim=1))


def offsets_at(offsets: Tensor, steps: int | slice) -> Tensor:
    """The offsets of some steps, from (..., 1 or steps, width)."""
    if offsets.shape[-2] == 1 and isinstance(steps, int):
        steps = 0
    return offsets[..., steps, :]


class Decoder(nn.Module):
    """Token ids -> hidden states. The constructor takes the vocabulary's size, then JSON options.

    While decoding, a row is one caption: row = clip × captions per clip + slot.
    """

    width: int
    embedding: nn.Embedding
    most_tokens = 1000
    """The length of the longest caption that fits in the decoder's context."""
    rate_scale = 1.0
    """The decoder's learning rate, as a share of the stage's."""

    @classmethod
    def initial(
        cls, data: TrainingData, vocabulary: Vocabulary, **options: Any
    ) -> tuple[dict[str, Any], dict[str, Tensor] | None]:
        """Turn a config's options into the constructor's, and give the pretrained weights, if any."""
        return options, None

    @classmethod
    def unwritable_words(cls, words: Sequence[str], **options: Any) -> list[str]:
        """The words that the decoder has no tokens for. `options` are a config's or a stored model's."""
        return []

    def pieces(self, vocabulary: Vocabulary) -> Pieces | None:
        """The decoder's own subword tokens, or None if it writes whole words. With subword tokens,
        `embedding` also serves as the output layer's weights."""
        return None

    def forward(self, tokens: Tensor, real: Tensor, memory: Memory) -> Tensor:
        """(clips, captions, steps) -> (real tokens, width): the states where `real` is true, in order."""
        raise NotImplementedError

    def start(self, memory: Memory, max_tokens: int) -> Any:
        """Begin decoding. The result is the cache that `step`, `select` and `fork` take."""
        raise NotImplementedError

    def step(self, tokens: Tensor, cache: Any) -> Tensor:
        """(rows,) -> (rows, width). Advances the cache."""
        raise NotImplementedError

    def select(self, cache: Any, rows: Tensor) -> Any:
        """The cache of these rows. They stay grouped by clip, in order, and no clip gains rows."""
        raise NotImplementedError

    def fork(self, cache: Any, rows: Tensor) -> Any:
        """Optional. Like `select`, but a clip's number of rows may also grow, up to the number that it had
        at `start`. Sampled candidates then share one row for as long as their words are the same."""
        raise NotImplementedError
