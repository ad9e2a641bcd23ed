"""Captions for your own sounds."""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from divcap.audio.reading import MAX_CLIP_SECONDS, Sound, read_windows
from divcap.audio.spans import Span, read_spans
from divcap.decoding.methods import generate
from divcap.errors import DivcapError
from divcap.kernels.workers import map_ahead
from divcap.listening.hearing import ROOM_TONE, SILENCE
from divcap.messages import tell
from divcap.models.caption_model import CaptionModel
from divcap.models.decoding_options import Decoding
from divcap.models.encoders.classes import ClassEncoder
from divcap.models.encoders.precomputed import read_frames
from divcap.models.encoders.tags import TagEncoder
from divcap.models.inputs import Content, content_digest, prepare_content, read_content
from divcap.models.interfaces import Evidence, Heard, pad_clips, padding_mask
from divcap.models.storage import MODEL_FILES, open_model
from divcap.models.weights import weights_digest
from divcap.text.subtitles import same_sound

Source = str | PathLike[str] | np.ndarray | torch.Tensor | Sequence[str]

_KINDS = {"audio": "audio", "tags": "tags", "frames": "precomputed frames (.npy)"}


BUILT_IN_MODEL = Path(__file__).with_name("builtin")
CLIPS_IN_A_BATCH = 16
_REPEAT_SECONDS, _SURE_OF_BACKGROUND = 3.0, 0.6


class Captions(list[str]):
    """A clip's captions, the best first."""

    def __init__(
        self, captions: Iterable[str] = (), heard: Iterable[Heard] = (), confidence: float | None = None
    ) -> None:
        super().__init__(captions)
        self.heard = list(heard)
        """The classes that the model heard, the strongest first. Empty if its encoder names none."""
        self.confidence = confidence and round(confidence, 3)
        """The chance that the first caption names the main sound. None if the model is not calibrated."""


@dataclass(frozen=True)
class TimedCaptions:
    start: float
    end: float
    captions: list[str]
    heard: list[Heard] = field(default_factory=list)
    confidence: float | None = None


@dataclass(frozen=True)
class _Request:
    options: Decoding
    seed: int
    style_id: int


def _is_room_tone(captions: Captions, span: Span) -> bool:
    strongest = [each["label"] for each in captions.heard[:2]]
    doubtful = captions.confidence is not None and captions.confidence < _SURE_OF_BACKGROUND
    sounds_like_it = not ROOM_TONE.isdisjoint(strongest)
    return strongest == [SILENCE] or (span.steady and sounds_like_it) or (span.background and doubtful)


def _is_repeat(last: TimedCaptions, event: TimedCaptions) -> bool:
    return event.start - last.end <= _REPEAT_SECONDS and same_sound(last.captions[0], event.captions[0])


def kind_of_file(path: Path) -> str:
    return "frames" if path.suffix.lower() == ".npy" else "audio"


def find_model(name: str | PathLike[str]) -> Path:
    folder = Path(name)
    if folder.exists():
        return folder
    # A mistyped local path must not be sent to the hub.
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) or folder.parent.exists():
        raise DivcapError(f"{name}: no such model folder")
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise DivcapError(
            f"{name}: no such folder, and loading from the hub needs divcap's `hf` extra"
        ) from error
    try:
        return Path(snapshot_download(name, allow_patterns=list(MODEL_FILES)))
    except Exception as error:  # The hub client's errors share no base class.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise DivcapError(
            f"{name}: no such folder, and the Hugging Face hub did not give it ({cause})"
        ) from error


class Captioner:
    """A trained model that writes several captions for a sound, the best first."""

    def __init__(self, model: CaptionModel, device: str | torch.device = "cpu") -> None:
        try:
            self._device = torch.device(device)
            self._model = model.to(self._device).eval()
            torch.zeros(1, device=self._device).item()
        except (RuntimeError, AssertionError, ImportError) as error:
            raise DivcapError(f"cannot use the device {device!r}: {str(error).splitlines()[0]}") from error
        self._untold_caveat = model.training_facts.get("caveat")

    @classmethod
    def load(
        cls, model: str | PathLike[str] | None = None, device: str | torch.device = "cpu"
    ) -> "Captioner":
        """Open the built-in model, a model folder, a checkpoint, or a Hugging Face `owner/name`."""
        return cls(open_model(BUILT_IN_MODEL if model is None else find_model(model)), device)

    @property
    def input_kind(self) -> str:
        """`audio`, `tags` or `frames`."""
        return self._model.encoder.input_kind

    @property
    def tags(self) -> tuple[str, ...]:
        """The tags that the model knows, if it reads tags."""
        encoder = self._model.encoder
        return tuple(encoder.ids) if isinstance(encoder, TagEncoder) else ()

    @property
    def window_seconds(self) -> float:
        return self._model.encoder.window_seconds

    @property
    def decoding(self) -> Decoding:
        """The model's default decoding."""
        return self._model.decoding

    @property
    def styles(self) -> tuple[str, ...]:
        """The ways of writing that it was taught, the default first. Most models have none to choose from."""
        return tuple(self._model.styles)

    @property
    def facts(self) -> dict[str, Any]:
        """What it was trained on, and how, as on its card."""
        return dict(self._model.training_facts)

    def identity(self) -> str:
        """Differs between models that would caption differently."""
        model = self._model
        decoding = model.decoding, model.decoding.presets
        return repr((weights_digest(model), model.architecture, decoding, model.vocabulary.words))

    def require(self, kind: str) -> None:
        if kind != self.input_kind:
            raise DivcapError(f"this model reads {_KINDS[self.input_kind]}, not {_KINDS[kind]}")

    def caption(
        self,
        source: Source,
        *,
        n: int | None = None,
        seed: int = 0,
        sigma: float | None = None,
        diversity: float | None = None,
        sample_rate: int | None = None,
        style: str | None = None,
    ) -> Captions:
        """Caption one clip.

        Args:
            source: A file, or samples as an array or tensor. For other kinds of model, a list of tags
                or an array of frames.
            n: How many captions. The model's default is usually five.
            seed: The same seed gives the same captions.
            sigma: The noise's standard deviation, if not the model's own.
            diversity: From 0 to 1. Giving it samples many candidates and selects a set.
            sample_rate: The rate of an array or tensor of samples.
            style: One of `styles`.
        """
        request = self._request(n, seed, sigma, diversity, style)
        return self._caption([self._prepare(self._read(source, sample_rate))], request)[0]

    def caption_many(self, sources: Iterable[Source], **options: Any) -> list[Captions]:
        """What `caption` gives each source, with the same options, in batches and on every core."""
        results = []
        for result in self.caption_each(sources, **options):
            if isinstance(result, DivcapError):
                raise result
            results.append(result)
        return results

    def caption_each(
        self, sources: Iterable[Source], *, sample_rate: int | None = None, **options: Any
    ) -> Generator[Captions | DivcapError, None, None]:
        """`caption_many` as it goes, in constant memory. A source that cannot be read gives its error."""
        if isinstance(sources, str | PathLike):
            raise DivcapError(f"{sources}: give a list of clips, or call `caption` for one")
        request, rest = self._request(**options), iter(sources)
        batches = iter(lambda: list(islice(rest, CLIPS_IN_A_BATCH)), [])
        for results in map_ahead(partial(self._caption_batch, sample_rate, request), batches):
            yield from results

    def caption_windows(
        self,
        path: str | PathLike[str],
        *,
        window: float | None = None,
        n: int | None = None,
        seed: int = 0,
        sigma: float | None = None,
        diversity: float | None = None,
        style: str | None = None,
        skip: int = 0,
    ) -> Iterator[TimedCaptions]:
        """Caption a recording of any length, `window` seconds at a time, but for the first `skip` windows."""
        self.require("audio")
        request = self._request(n, seed, sigma, diversity, style)
        windows = read_windows(Path(path), self.window_seconds if window is None else window)
        for start, sound in islice(windows, skip, None):
            captions = self._caption([self._prepare(sound)], request)[0]
            yield TimedCaptions(start, start + sound.seconds, captions, captions.heard, captions.confidence)

    def caption_events(self, path: str | PathLike[str], **options: Any) -> Iterator[TimedCaptions]:
        """Caption each event of a recording of any length, with `caption`'s options. Repeats of a sound are
        one event, and silence and room tone are none."""
        self.require("audio")
        request, last = self._request(**options), None
        try:
            for span, sound in read_spans(Path(path)):
                captions = self._caption([self._prepare(sound)], request)[0]
                if _is_room_tone(captions, span):
                    continue
                event = TimedCaptions(span.start, span.end, captions, captions.heard, captions.confidence)
                if last and _is_repeat(last, event):
                    surer = max(last, event, key=lambda each: each.confidence or 0)
                    event = replace(surer, start=last.start, end=span.end)
                elif last:
                    yield last
                last = event
        except DivcapError:
            if last:
                yield last
            raise
        if last:
            yield last

    def check(self, **options: Any) -> None:
        """Raise what is wrong with these options or with the model, before any clip is blamed for it."""
        self._request(**options)

    def _request(
        self,
        n: int | None = None,
        seed: int = 0,
        sigma: float | None = None,
        diversity: float | None = None,
        style: str | None = None,
    ) -> _Request:
        model = self._model
        options = model.decoding.changed(model.decoding.dials(n, sigma, diversity))
        request = _Request(options, seed, model.style_id(style))
        if isinstance(model.encoder, ClassEncoder):  # The one network that a model does not hold.
            model.encoder.listener.load_tagger(self._device)
        if caveat := self._untold_caveat:
            self._untold_caveat = None
            tell(f"divcap: {caveat}")
        return request

    def _read(self, source: Source, sample_rate: int | None) -> Content:
        encoder = self._model.encoder
        if isinstance(source, str | PathLike):
            self.require(kind_of_file(Path(source)))
            return read_content(Path(source), encoder)
        if isinstance(source, torch.Tensor):
            source = (source.float() if source.is_floating_point() else source).numpy(force=True)
        if not isinstance(source, np.ndarray):
            if not isinstance(source, Sequence) or not all(isinstance(tag, str) for tag in source):
                raise DivcapError(
                    f"cannot caption this {type(source).__name__}: "
                    "give a path, an array, a tensor or a list of tags"
                )
            self.require("tags")
            tags = tuple(source)
            if isinstance(encoder, TagEncoder):
                encoder.check(tags)
            return tags
        if self.input_kind == "frames" and sample_rate is None:
            return read_frames(source, encoder.width)
        self.require("audio")
        if sample_rate is None:
            raise DivcapError("an array of samples needs its sample_rate")
        sound = Sound.from_array(source, sample_rate)
        if sound.seconds > MAX_CLIP_SECONDS:
            raise DivcapError(
                f"audio array: longer than {MAX_CLIP_SECONDS // 60} minutes at {sample_rate} Hz, "
                "the limit for one clip"
            )
        return sound

    @torch.inference_mode()
    def _prepare(self, content: Content) -> tuple[Tensor, str]:
        return prepare_content(content, self._model.encoder), content_digest(content)

    def _caption_batch(
        self, sample_rate: int | None, request: _Request, sources: list[Source]
    ) -> list[Captions | DivcapError]:
        clips: list[tuple[Tensor, str] | DivcapError] = []
        for source in sources:
            try:
                clips.append(self._prepare(self._read(source, sample_rate)))
            except DivcapError as error:
                clips.append(error)
        readable = [clip for clip in clips if not isinstance(clip, DivcapError)]
        captions = iter(self._caption(readable, request) if readable else [])
        return [clip if isinstance(clip, DivcapError) else next(captions) for clip in clips]

    @torch.inference_mode()
    def _caption(self, clips: Sequence[tuple[Tensor, str]], request: _Request) -> list[Captions]:
        model, encoded, evidence = self._model, [], list[Evidence]()
        for prepared, _ in clips:  # One at a time, so that a long clip does not pad the others' inputs.
            inputs, lengths = pad_clips([prepared])
            frames, padding = model.encoder(inputs.to(self._device), lengths.to(self._device))
            encoded.append(frames[0, ~padding[0]])
            evidence += model.encoder.evidence(inputs.to(self._device)) or ()
        frames, lengths = pad_clips(encoded)
        frames = model.in_style(frames, styles := [request.style_id] * len(clips))
        padding = padding_mask(lengths.to(self._device), frames.shape[1])
        digests = [digest for _, digest in clips]
        captions = generate(model, frames, padding, digests, request.options, request.seed, evidence, styles)
        heard = (model.encoder.heard(prepared) for prepared, _ in clips)
        confidences = [each.confidence for each in evidence] or [None] * len(clips)
        return list(map(Captions, captions, heard, confidences))
