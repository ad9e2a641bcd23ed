"""Gives a `Hearing` for a sound, or for labels."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from divcap.errors import DivcapError, name_some
from divcap.listening import levels, moments
from divcap.listening.corrections import Corrector, Tagging
from divcap.listening.hearing import (
    CLICK,
    SILENCE,
    THROUGHOUT,
    Hearing,
    Labels,
    Origin,
)
from divcap.listening.taggers import Tagger
from divcap.registry import TAGGERS

_UNSURE_SCORE = 0.7
"""If no class reaches this score, the sound is tagged again at `_QUIETER_GAIN`, which is 12 dB lower."""
_QUIETER_GAIN = 0.25
_SHIFTED_GAIN = 0.5
_CLICK_OVER_SILENCE = 50
"""What is left without a click counts as silence if it is faint and the click is this many times as high."""
_LOADING = threading.Lock()


class Listening(NamedTuple):
    """What a listener made of a sound."""

    hearing: Hearing
    embedding: Tensor | None = None
    """The tagger's, if it has one and the sound is not silent."""
    by_moment: Tensor | None = None
    """The scores in each of the tagger's windows, (moments, classes). None for silence and for a click."""


class _LoadedTagger(NamedTuple):
    tagger: Tagger
    its_places: Tensor
    """Where the classes that the tagger and the model share are in the tagger's list."""
    our_places: Tensor
    """Where the same classes are in the model's list."""


class Listener:
    """Hears the best `slots` of `classes`. The tagger is loaded when it is first needed, and never stored."""

    def __init__(self, classes: Sequence[str], tagger: Mapping[str, Any], slots: int) -> None:
        self.ids = {name: place for place, name in enumerate(classes)}
        self.slots = slots
        self.sample_rate = TAGGERS.find(tagger.get("name")).sample_rate
        self._corrector = Corrector(classes, self.sample_rate)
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
    def listen(self, samples: Tensor, device: torch.device) -> Listening:
        """A lone click would set the level, and is too short for a tagger. So it is muted, and is taken for
        the clip's sound only if the rest is silence or room tone."""
        if levels.is_empty(samples, self.sample_rate):
            return Listening(self._measured(SILENCE, 1.0))
        tagger = partial(self._tag, device=device)
        rest = levels.without_click(samples, self.sample_rate)
        if rest is None:
            tagging = self._corrector.tag(samples, tagger)
            if self._is_recorders_noise(samples, tagging):
                return Listening(self._measured(SILENCE, 1.0))
            return self._heard(tagging)

        is_far_below = levels.peak(samples) > _CLICK_OVER_SILENCE * levels.peak(rest)
        if not (levels.is_faint(rest) and is_far_below):
            tagging = self._corrector.tag(rest, tagger)
            if not self._corrector.is_room_tone(tagging) or CLICK not in self.ids:
                return self._heard(tagging)
        with_click = tagger(samples)
        if CLICK not in self.ids:
            return self._heard(with_click)
        click = self._measured(CLICK, float(with_click.overall[self.ids[CLICK]]))
        return Listening(click, with_click.embedding)

    @torch.no_grad()
    def tag_shifted(self, samples: Tensor, count: int, device: torch.device) -> Tensor:
        """The scores of the `count` moments again, with each half a step later and at a lower level."""
        shift = len(samples) // (count + 1) // 2
        later = F.pad(levels.levelled(samples, self.sample_rate)[shift:], (0, shift))
        return self._tag_at(_SHIFTED_GAIN, later, device).by_moment

    @torch.no_grad()
    def tag_loud_stretches(self, samples: Tensor, device: torch.device) -> Tensor | None:
        """(moments, classes) of the stretches that are far louder than the rest, if there are any. The
        moments without them have no scores."""
        loudest = levels.only_the_loudest(samples, self.sample_rate)
        if loudest is None:
            return None
        loudest = levels.levelled(loudest, self.sample_rate)
        scores = self._tag_at(1, loudest, device).by_moment
        loudness = moments.loudness_weights(levels.moment_levels(loudest, self.sample_rate, len(scores)))
        return torch.where(loudness[:, None] == 1, scores, 0)

    def _is_recorders_noise(self, samples: Tensor, tagging: Tagging) -> bool:
        """A sound is heard at any gain. But faint hum or hiss in which nothing happens counts as silence."""
        if not levels.is_faint(samples) or not self._corrector.is_room_tone(tagging):
            return False
        return self._corrector.steady_texture(samples, tagging) is not None

    def _measured(self, name: str, score: float) -> Hearing:
        return Hearing.of([(self.ids[name], score, THROUGHOUT)], Origin.LEVELS)

    def _heard(self, tagging: Tagging) -> Listening:
        hearing = Hearing.of_best(tagging.overall, self.slots)
        sounding = moments.without_pauses(tagging.by_moment, self.ids[SILENCE])
        phases = moments.phases(sounding, tagging.overall)[hearing.classes]
        return Listening(hearing._replace(phases=phases), tagging.embedding, tagging.by_moment)

    def _tag(self, samples: Tensor, device: torch.device) -> Tagging:
        samples = levels.levelled(samples, self.sample_rate)
        tagging = self._tag_at(1, samples, device)
        if tagging.overall.max() >= _UNSURE_SCORE:
            return tagging
        # A tagger knows quiet sounds, such as drips, best when they are quiet.
        quieter = self._tag_at(_QUIETER_GAIN, samples, device)
        root_mean_square = ((tagging.overall.square() + quieter.overall.square()) / 2).sqrt()
        if tagging.embedding is None or quieter.embedding is None:
            return Tagging(tagging.by_moment, root_mean_square, None)
        return Tagging(tagging.by_moment, root_mean_square, (tagging.embedding + quieter.embedding) / 2)

    def _tag_at(self, gain: float, levelled: Tensor, device: torch.device) -> Tagging:
        tagger, its_places, our_places = self.load_tagger(device)
        its_scores, embeddings = tagger.scores_and_embeddings(gain * levelled)
        scores = its_scores.new_zeros(len(its_scores), len(self.ids))
        scores[:, our_places] = its_scores[:, its_places]
        silence = self.ids[SILENCE]
        loudness = levels.moment_levels(levelled, self.sample_rate, len(scores))
        embedding = None if embeddings is None else embeddings[~moments.pauses(scores, silence)].mean(dim=0)
        return Tagging(scores, moments.clip_scores(scores, loudness, silence), embedding)

    def read(self, names: Sequence[str]) -> Hearing:
        """The hearing that labels stand for. A label that is given again is that much more prominent."""
        labels = names if isinstance(names, Labels) else Labels(names)
        votes = Counter(name for name in labels if name in self.ids)
        if not votes:
            raise DivcapError(f"the tagger knows none of the labels {name_some(labels)}")
        most = max(votes.values())
        heard = [(self.ids[name], count / most, labels.phase(name)) for name, count in votes.items()]
        return Hearing.of(heard, Origin.CLEAR_LABELS if labels.clear else Origin.LABELS)
