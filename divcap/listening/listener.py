"""Gives a `Hearing` for a sound, or for labels."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from divcap.errors import DivcapError, name_some
from divcap.listening import levels, moments
from divcap.listening.hearing import CLICK, ROOM_TONE, SILENCE, THROUGHOUT, Hearing, Labels, Origin
from divcap.listening.taggers import Tagger
from divcap.registry import TAGGERS

_UNSURE_SCORE = 0.7
_QUIETER_GAIN = 0.25
_LOADING = threading.Lock()


class _LoadedTagger(NamedTuple):
    tagger: Tagger
    its_places: Tensor
    """Where the classes that the tagger and the model share are in the tagger's list."""
    our_places: Tensor
    """Where the same classes are in the model's list."""


class _Tagging(NamedTuple):
    """What the tagger made of a clip, in the model's classes."""

    by_moment: Tensor
    """(moments, classes)"""
    overall: Tensor
    """(classes,)"""
    embedding: Tensor | None
    """The mean over the moments that are not pauses, if the tagger has embeddings."""


class Listener:
    """Hears the best `slots` of `classes`. The tagger is loaded when it is first needed, and never stored."""

    def __init__(self, classes: Sequence[str], tagger: Mapping[str, Any], slots: int) -> None:
        self.ids = {name: place for place, name in enumerate(classes)}
        self.slots = slots
        self.sample_rate = TAGGERS.find(tagger.get("name")).sample_rate
        self._room_tone = {place for name, place in self.ids.items() if name in ROOM_TONE}
        self._options = dict(tagger)
        self._loaded: _LoadedTagger | None = None
        self._device: torch.device | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loaded": None}

    def load_tagger(self, device: torch.device) -> _LoadedTagger:
        with _LOADING, torch.inference_mode(False):
            if self._loaded is None:
                self._loaded = self._build_tagger()
                self._device = None
            if self._device != device:
                self._loaded.tagger.to(device)
                self._device = device
            return self._loaded

    def _build_tagger(self) -> _LoadedTagger:
        tagger = TAGGERS.build(self._options).eval().requires_grad_(False)
        its_places = [place for place, name in enumerate(tagger.classes) if name in self.ids]
        if not its_places:
            raise DivcapError(f"the tagger's classes are not AudioSet's: {name_some(tagger.classes)}")
        our_places = [self.ids[tagger.classes[place]] for place in its_places]
        return _LoadedTagger(tagger, torch.tensor(its_places), torch.tensor(our_places))

    @torch.no_grad()
    def listen(self, samples: Tensor, device: torch.device) -> tuple[Hearing, Tensor | None]:
        """What is heard, and the tagger's embedding of it. Silence has no embedding."""
        if levels.is_silent(samples):
            return self._measured(SILENCE, 1.0), None

        # A lone click would set the level, and is too short for a tagger. So it is muted, and is taken for
        # the clip's sound only if the rest is silence or room tone.
        rest = levels.without_click(samples, self.sample_rate)
        if rest is None:
            return self._heard(self._tag(samples, device))
        rest_is_silent = levels.is_silent(rest)
        tagging = self._tag(samples if rest_is_silent else rest, device)
        has_other_sound = not rest_is_silent and int(tagging.overall.argmax()) not in self._room_tone
        if has_other_sound or CLICK not in self.ids:
            return self._heard(tagging)
        with_click = tagging if rest_is_silent else self._tag(samples, device)
        return self._measured(CLICK, float(with_click.overall[self.ids[CLICK]])), with_click.embedding

    def _measured(self, name: str, score: float) -> Hearing:
        return Hearing.of([(self.ids[name], score, THROUGHOUT)], Origin.LEVELS)

    def _heard(self, tagging: _Tagging) -> tuple[Hearing, Tensor | None]:
        scores, classes = tagging.overall.topk(self.slots)
        sounding = moments.without_pauses(tagging.by_moment, self.ids[SILENCE])
        phases = moments.phases(sounding, tagging.overall)[classes]
        return Hearing(classes, scores, phases, torch.tensor([Origin.TAGGER])), tagging.embedding

    def _tag(self, samples: Tensor, device: torch.device) -> _Tagging:
        samples = levels.levelled(samples, self.sample_rate)
        tagging = self._tag_at(1, samples, device)
        if tagging.overall.max() >= _UNSURE_SCORE:
            return tagging
        # A tagger knows quiet sounds, such as drips, best when they are quiet.
        quieter = self._tag_at(_QUIETER_GAIN, samples, device)
        root_mean_square = ((tagging.overall.square() + quieter.overall.square()) / 2).sqrt()
        if tagging.embedding is None or quieter.embedding is None:
            return _Tagging(tagging.by_moment, root_mean_square, None)
        return _Tagging(tagging.by_moment, root_mean_square, (tagging.embedding + quieter.embedding) / 2)

    def _tag_at(self, gain: float, levelled: Tensor, device: torch.device) -> _Tagging:
        tagger, its_places, our_places = self.load_tagger(device)
        its_scores, embeddings = tagger.scores_and_embeddings(gain * levelled)
        scores = its_scores.new_zeros(len(its_scores), len(self.ids))
        scores[:, our_places] = its_scores[:, its_places]
        silence = self.ids[SILENCE]
        loudness = levels.moment_levels(levelled, self.sample_rate, len(scores))
        embedding = None if embeddings is None else embeddings[~moments.pauses(scores, silence)].mean(dim=0)
        return _Tagging(scores, moments.clip_scores(scores, loudness, silence), embedding)

    def read(self, names: Sequence[str]) -> Hearing:
        """The hearing that labels stand for. A label that is given again is that much more prominent."""
        labels = names if isinstance(names, Labels) else Labels(names)
        votes = Counter(name for name in labels if name in self.ids)
        if not votes:
            raise DivcapError(f"the tagger knows none of the labels {name_some(labels)}")
        most = max(votes.values())
        heard = [(self.ids[name], count / most, labels.phase(name)) for name, count in votes.items()]
        return Hearing.of(heard, Origin.CLEAR_LABELS if labels.clear else Origin.LABELS)
