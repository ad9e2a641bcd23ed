"""Gives a `Hearing` for a sound, or for labels."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from divcap.errors import DivcapError, name_some
from divcap.listening import events, levels
from divcap.listening.hearing import CLICK, ROOM_TONE, SILENCE, THROUGHOUT, Hearing, Labels, Origin
from divcap.listening.taggers import Tagger
from divcap.registry import TAGGERS

_UNSURE, _QUIETER = 0.7, 0.25
_LOADING = threading.Lock()


class Listener:
    """Hears the best `slots` of `classes`. The tagger is loaded when it is first needed, and never stored."""

    def __init__(self, classes: Sequence[str], tagger: Mapping[str, Any], slots: int) -> None:
        self.ids, self.slots = {name: place for place, name in enumerate(classes)}, slots
        self.sample_rate = TAGGERS.find(tagger.get("name")).sample_rate
        self._room_tone = {place for name, place in self.ids.items() if name in ROOM_TONE}
        self._options = dict(tagger)
        self._loaded: tuple[Tagger, Tensor] | None = None
        self._device: torch.device | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loaded": None}

    def load_tagger(self, device: torch.device) -> tuple[Tagger, Tensor]:
        """The tagger, and the places of the shared classes in its list and in ours."""
        with _LOADING, torch.inference_mode(False):
            if self._loaded is None:
                tagger = TAGGERS.build(self._options).eval().requires_grad_(False)
                known = [(at, self.ids[name]) for at, name in enumerate(tagger.classes) if name in self.ids]
                if not known:
                    raise DivcapError(f"the tagger's classes are not AudioSet's: {name_some(tagger.classes)}")
                self._loaded, self._device = (tagger, torch.tensor(known).T), None
            if self._device != device:
                self._loaded[0].to(device)
                self._device = device
            return self._loaded

    def _tagged(self, samples: Tensor, device: torch.device) -> tuple[Tensor, Tensor]:
        """Our classes' scores in each moment, and in the whole clip."""
        tagger, (theirs, ours) = self.load_tagger(device)
        samples = levels.levelled(samples, self.sample_rate)

        def at(gain: float) -> tuple[Tensor, Tensor]:
            found = tagger(gain * samples)
            scores = found.new_zeros(len(found), len(self.ids)).index_copy_(1, ours, found[:, theirs])
            loudness = levels.moment_levels(samples, self.sample_rate, len(scores))
            return scores, events.clip_scores(scores, loudness, self.ids[SILENCE])

        scores, overall = at(1)
        if overall.max() < _UNSURE:  # A tagger knows quiet sounds, such as drips, best when they are quiet.
            overall = ((overall.square() + at(_QUIETER)[1].square()) / 2).sqrt()
        return scores, overall

    @torch.no_grad()
    def listen(self, samples: Tensor, device: torch.device) -> Hearing:
        """A lone click is the sound only if there is no other. A tagger needs more than an instant."""
        silence, click = self.ids[SILENCE], self.ids.get(CLICK)
        if levels.is_silent(samples):
            return Hearing.of([(silence, 1.0, THROUGHOUT)], Origin.LEVELS)
        rest = levels.without_click(samples, self.sample_rate)
        alone = rest is not None and levels.is_silent(rest)
        scores, overall = self._tagged(samples if rest is None or alone else rest, device)
        if click is not None and rest is not None and (alone or int(overall.argmax()) in self._room_tone):
            score = (overall if alone else self._tagged(samples, device)[1])[click]
            return Hearing.of([(click, float(score), THROUGHOUT)], Origin.LEVELS)
        best = overall.topk(self.slots)
        phases = events.phases(events.without_pauses(scores, silence), overall)[best.indices]
        return Hearing(best.indices, best.values, phases, torch.tensor([Origin.TAGGER]))

    def read(self, names: Sequence[str]) -> Hearing:
        """A label that is given again is that much more prominent."""
        labels = names if isinstance(names, Labels) else Labels(names)
        if not (votes := Counter(name for name in labels if name in self.ids)):
            raise DivcapError(f"the tagger knows none of the labels {name_some(labels)}")
        most = max(votes.values())
        heard = ((self.ids[name], count / most, labels.phase(name)) for name, count in votes.items())
        return Hearing.of(heard, Origin.CLEAR_LABELS if labels.clear else Origin.LABELS)
