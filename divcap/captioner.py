"""Captions for your own sounds."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

from divcap.audio.reading import (
    MAX_CLIP_SECONDS,
    Sound,
    check_window,
    read_sound,
    read_windows,
    sound_seconds,
)
from divcap.audio.tracks import check_track_number
from divcap.decoding.dials import dial_options
from divcap.describing import KnownGuesses, PreparedClip, caption_prepared
from divcap.errors import DivcapError
from divcap.kernels.workers import map_ahead
from divcap.listening.events import as_cues
from divcap.listening.spans import SpanReader
from divcap.listening.summary import CaptionedWindow, summarise
from divcap.messages import tell
from divcap.models.caption_model import CaptionModel
from divcap.models.decoding_options import Decoding
from divcap.models.encoders.precomputed import read_frames
from divcap.models.encoders.tags import TagEncoder
from divcap.models.finding import BUILT_IN_MODEL, find_model
from divcap.models.inputs import Content, content_digest, prepare_content
from divcap.models.interfaces import PreparedEvent
from divcap.models.storage import open_model
from divcap.models.weights import weights_digest
from divcap.text.captions import CLIP_SECONDS, Captions, FileDescription, TimedCaptions

Source = str | PathLike[str] | np.ndarray | torch.Tensor | Sequence[str]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

CLIPS_IN_A_BATCH = 16
_KINDS = {"audio": "audio", "tags": "tags", "frames": "precomputed frames (.npy)"}


@dataclass(frozen=True)
class _Request:
    """A call's options, once they have been checked."""

    decoding: Decoding
    seed: int
    style_id: int
    track: int | None


class _ReadClip(NamedTuple):
    """A clip that is ready to be captioned. Only a sound has a length, and perhaps an embedding."""

    prepared: PreparedClip
    seconds: float | None = None
    embedding: np.ndarray | None = None


def _in_batches(
    work: Callable[[list[_Item]], list[_Result]], items: Iterable[_Item]
) -> Generator[_Result, None, None]:
    """The result for each item, in order. Batches are worked on side by side."""
    if isinstance(items, str | PathLike):
        raise DivcapError(f"{items}: give a list of clips, or call `caption` for one")

    def batches() -> Iterator[list[_Item]]:
        rest = iter(items)
        while batch := list(islice(rest, CLIPS_IN_A_BATCH)):
            yield batch

    for results in map_ahead(work, batches()):
        yield from results


def kind_of_file(path: Path) -> str:
    return "frames" if path.suffix.lower() == ".npy" else "audio"


def _caveats(model: CaptionModel) -> list[str]:
    """What a user should be told once, before reading this model's captions."""
    facts = model.training_facts
    caveats = []
    if facts.get("caveat"):
        caveats.append(facts["caveat"])
    if facts.get("collapse"):
        caveats.append("this model's training collapsed, so its captions are probably spoiled")
    return caveats


class Captioner:
    """A trained model that writes several captions for a sound, the best first."""

    def __init__(self, model: CaptionModel, device: str | torch.device = "cpu") -> None:
        try:
            self._device = torch.device(device)
            self._model = model.to(self._device).eval()
            torch.zeros(1, device=self._device).item()
        except (RuntimeError, AssertionError, ImportError) as error:
            raise DivcapError(f"cannot use the device {device!r}: {str(error).splitlines()[0]}") from error
        self._untold_caveats = _caveats(model)
        self._known_guesses: KnownGuesses = {}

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
        decoding = (model.decoding, model.decoding.all_presets())
        return repr((weights_digest(model), model.architecture, decoding, model.vocabulary.words))

    def has_words_for(self, caption: str) -> bool:
        """Whether the caption is made only of this model's words, spelt as the model spells them."""
        return all(word in self._model.vocabulary.ids for word in caption.split())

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
        track: int | None = None,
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
            track: Which of a file's sound tracks to read, counted from 1, if not the programme's own.
        """
        request = self._request(n, seed, sigma, diversity, style, track)
        return self._caption_one(self._read(source, sample_rate, request.track), request)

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
        request = self._request(**options)
        yield from _in_batches(partial(self._caption_batch, sample_rate, request), sources)

    def describe_files(
        self, paths: Iterable[str | PathLike[str]], *, window: float | None = None, **options: Any
    ) -> Generator[FileDescription | DivcapError, None, None]:
        """One description for each file of any length, or its error, with `caption`'s options.

        A recording of more than 30 seconds, or any recording if `window` is given, is heard window by window
        and described by the sound that dominates it.
        """
        if window is not None:
            self.require("audio")
            check_window(window)
        request = self._request(**options)
        yield from _in_batches(partial(self._describe_batch, window, request), paths)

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
        track: int | None = None,
        skip: int = 0,
    ) -> Iterator[TimedCaptions]:
        """Caption a recording of any length, `window` seconds at a time, but for the first `skip` windows."""
        self.require("audio")
        request = self._request(n, seed, sigma, diversity, style, track)
        windows = read_windows(Path(path), self.window_seconds if window is None else window, track=track)
        for start, sound in islice(windows, skip, None):
            captions = self._caption_one(sound, request)
            yield TimedCaptions(start, start + sound.seconds, captions, captions.heard, captions.confidence)

    def caption_events(self, path: str | PathLike[str], **options: Any) -> Iterator[TimedCaptions]:
        """Caption each event of a recording of any length, with `caption`'s options. Repeats of a sound are
        one event, and silence and room tone are none."""
        self.require("audio")
        request = self._request(**options)
        spans = SpanReader(Path(path), request.track)
        events = self._model.encoder.prepare_events(spans)
        yield from as_cues((self._caption_event(event, request) for event in events), spans.seconds)
        if spans.damage:
            raise spans.damage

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
        track: int | None = None,
    ) -> _Request:
        check_track_number(track)
        if track is not None and self.input_kind != "audio":
            raise DivcapError(f"this model reads {_KINDS[self.input_kind]}, which have no sound tracks")
        model = self._model
        decoding = model.decoding.changed(dial_options(model.decoding, n, sigma, diversity))
        request = _Request(decoding, seed, model.style_id(style), track)
        model.encoder.load_helpers()
        for caveat in self._untold_caveats:
            tell(f"divcap: {caveat}")
        self._untold_caveats = []
        return request

    def _read(self, source: Source, sample_rate: int | None, track: int | None) -> Content:
        if isinstance(source, str | PathLike):
            return self._read_file(Path(source), track)
        if track is not None:
            raise DivcapError("only a file has sound tracks to choose from")
        if isinstance(source, torch.Tensor):
            # NumPy has no bfloat16.
            tensor = source.float() if source.is_floating_point() else source
            return self._read_array(tensor.numpy(force=True), sample_rate)
        if isinstance(source, np.ndarray):
            return self._read_array(source, sample_rate)
        if isinstance(source, Sequence) and all(isinstance(tag, str) for tag in source):
            return self._read_tags(tuple(source))
        raise DivcapError(
            f"cannot caption this {type(source).__name__}: give a path, an array, a tensor or a list of tags"
        )

    def _read_file(self, path: Path, track: int | None) -> Content:
        self.require(kind_of_file(path))
        if self.input_kind == "frames":
            return read_frames(path, self._model.encoder.width)
        return read_sound(path, track=track)

    def _read_array(self, array: np.ndarray, sample_rate: int | None) -> Content:
        if self.input_kind == "frames" and sample_rate is None:
            return read_frames(array, self._model.encoder.width)
        self.require("audio")
        if sample_rate is None:
            raise DivcapError("an array of samples needs its sample_rate")
        sound = Sound.from_array(array, sample_rate)
        if sound.seconds > MAX_CLIP_SECONDS:
            raise DivcapError(
                f"audio array: longer than {MAX_CLIP_SECONDS // 60} minutes at {sample_rate} Hz, "
                "the limit for one clip"
            )
        return sound

    def _read_tags(self, tags: tuple[str, ...]) -> Content:
        self.require("tags")
        encoder = self._model.encoder
        if isinstance(encoder, TagEncoder):
            encoder.check(tags)
        return tags

    @torch.inference_mode()
    def _prepare(self, content: Content, request: _Request) -> _ReadClip:
        encoder = self._model.encoder
        digest = content_digest(content)
        if not isinstance(content, Sound):
            return _ReadClip(PreparedClip(prepare_content(content, encoder), digest, request.style_id))
        inputs, embedding = encoder.prepare_and_embed(torch.tensor(content.resampled(encoder.sample_rate)))
        prepared = PreparedClip(inputs, digest, request.style_id)
        return _ReadClip(prepared, content.seconds, None if embedding is None else embedding.numpy())

    @torch.inference_mode()
    def _caption(self, clips: Sequence[_ReadClip], request: _Request) -> list[Captions]:
        if not clips:
            return []
        prepared = [clip.prepared for clip in clips]
        return caption_prepared(self._model, prepared, request.decoding, request.seed, self._known_guesses)

    def _caption_one(self, content: Content, request: _Request) -> Captions:
        return self._caption([self._prepare(content, request)], request)[0]

    def _caption_event(self, event: PreparedEvent, request: _Request) -> TimedCaptions:
        clip = _ReadClip(PreparedClip(event.inputs, event.digest, request.style_id))
        [captions] = self._caption([clip], request)
        if event.heard is not None:
            captions = Captions(captions, event.heard, event.confidence)
        return TimedCaptions(event.start, event.end, captions, captions.heard, captions.confidence)

    def _caption_batch(
        self, sample_rate: int | None, request: _Request, sources: list[Source]
    ) -> list[Captions | DivcapError]:
        results: dict[int, Captions | DivcapError] = {}
        clips: dict[int, _ReadClip] = {}
        for number, source in enumerate(sources):
            try:
                clips[number] = self._prepare(self._read(source, sample_rate, request.track), request)
            except DivcapError as error:
                results[number] = error
        results.update(zip(clips, self._caption(list(clips.values()), request), strict=True))
        return [results[number] for number in range(len(sources))]

    def _describe_batch(
        self, window: float | None, request: _Request, paths: list[str | PathLike[str]]
    ) -> list[FileDescription | DivcapError]:
        results: dict[int, FileDescription | DivcapError] = {}
        clips: dict[int, _ReadClip] = {}
        for number, path in enumerate(map(Path, paths)):
            try:
                self.require(kind_of_file(path))
                if window is not None:
                    results[number] = self._describe_long(path, window, request)
                elif self.input_kind == "audio" and sound_seconds(path, track=request.track) > CLIP_SECONDS:
                    results[number] = self._describe_long(path, self.window_seconds, request)
                else:
                    clips[number] = self._prepare(self._read(path, None, request.track), request)
            except DivcapError as error:
                results[number] = error
        for number, captions in zip(clips, self._caption(list(clips.values()), request), strict=True):
            clip = clips[number]
            results[number] = FileDescription(
                list(captions), captions.heard, captions.confidence, clip.seconds, clip.embedding
            )
        return [results[number] for number in range(len(paths))]

    def _describe_long(self, path: Path, window: float, request: _Request) -> FileDescription:
        windows = []
        for _, sound in read_windows(path, window, track=request.track):
            clip = self._prepare(sound, request)
            [captions] = self._caption([clip], request)
            level = float(sound.samples.std(dtype=np.float64))
            windows.append(CaptionedWindow(captions, sound.seconds, level, clip.embedding))
        return summarise(windows)
