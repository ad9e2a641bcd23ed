"""The clips that a report shows, each with what the model was given and what the systems said."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from datamodules.clips import Clip
from divcap.errors import DivcapError
from divcap.messages import tell
from experiments.report.extremes import ClipScores
from experiments.report.media import Recording, embed_recording
from experiments.report.rows import CaptionsByClip
from experiments.report.sections import REFERENCES

EXAMPLES = 12
MOST_EXTRA_PLAYERS = 36
"""How many of the worst and the most different clips get a player. A sweep shows hundreds of them."""


@dataclass(frozen=True)
class ShownInput:
    """What the model was given for a clip. Exactly one of the three fields is set."""

    recording: Recording | None = None
    tags: tuple[str, ...] = ()
    absence: str = ""
    """Why there is nothing to play."""


@dataclass(frozen=True)
class ExampleClip:
    name: str
    input: ShownInput
    captions: list[tuple[str, Sequence[str]]]
    """Each writer's name and captions. The references come first."""
    scores: dict[str, float] = field(default_factory=dict)


class ExampleChooser:
    def __init__(
        self,
        clips: Sequence[Clip],
        systems: Mapping[str, CaptionsByClip],
        most_extra_players: int = MOST_EXTRA_PLAYERS,
    ) -> None:
        """`clips` is empty if the data could not be read."""
        self._clips = {clip.file_name: clip for clip in clips}
        self._systems = systems
        self._inputs: dict[str, ShownInput] = {}
        self._players_left = most_extra_players
        # Ranking needs references, and a single clip's CIDEr-D is always 0.
        self._scores = ClipScores(clips, systems) if len(clips) > 1 else None

    def evenly_spaced(self) -> list[ExampleClip]:
        """Clips spaced evenly through the split. No score chooses them, so they are typical."""
        names = list(next(iter(self._systems.values())))
        places = np.linspace(0, len(names) - 1, min(EXAMPLES, len(names))).round().astype(int)
        examples = []
        for place in places:
            name = names[place]
            captions = [(system, each[name]) for system, each in self._systems.items()]
            examples.append(ExampleClip(name, self._input(name), [*self._references(name), *captions]))
        return examples

    def furthest_apart(self, baseline: str, others: Sequence[str]) -> dict[str, dict[str, list[ExampleClip]]]:
        """For each of `others`, the clips on which it is furthest ahead of the baseline, and the reverse."""
        if self._scores is None:
            return {}
        found = {}
        for other in others:
            pair = [baseline, other]
            found[other] = {
                other: self._extremes(self._scores.furthest_ahead(other, baseline), pair),
                baseline: self._extremes(self._scores.furthest_ahead(baseline, other), pair),
            }
        return found

    def worst(self) -> dict[str, list[ExampleClip]]:
        if self._scores is None:
            return {}
        return {system: self._extremes(self._scores.worst(system), [system]) for system in self._systems}

    def _extremes(self, names: Sequence[str], systems: Sequence[str]) -> list[ExampleClip]:
        """The named clips, with only each system's first caption, which is the one that was scored."""
        assert self._scores is not None
        examples = []
        for name in names:
            firsts = [(system, self._systems[system][name][:1]) for system in systems]
            scores = {system: self._scores.cider[system][name] for system in systems}
            examples.append(
                ExampleClip(name, self._extra_input(name), [*self._references(name), *firsts], scores)
            )
        return examples

    def _references(self, name: str) -> list[tuple[str, Sequence[str]]]:
        return [(REFERENCES, self._clips[name].captions)] if name in self._clips else []

    def _extra_input(self, name: str) -> ShownInput:
        if not _is_sound(self._clips[name].source):
            return self._input(name)
        if self._players_left == 0:
            return ShownInput(absence="The sound is left out, to keep the page small.")
        self._players_left -= 1
        return self._input(name)

    def _input(self, name: str) -> ShownInput:
        if name not in self._clips:
            return ShownInput(absence="There is no sound to play, because the run's data could not be read.")
        if name not in self._inputs:
            self._inputs[name] = _shown_input(self._clips[name].source)
        return self._inputs[name]


def _is_sound(source: Path | tuple[str, ...]) -> bool:
    return isinstance(source, Path) and source.suffix.lower() != ".npy"


def _shown_input(source: Path | tuple[str, ...]) -> ShownInput:
    if not source:
        return ShownInput(
            absence="There is no sound to play, because none of this name was found. "
            "--audio names the folder to look in."
        )
    if isinstance(source, tuple):
        return ShownInput(tags=source)
    if not _is_sound(source):
        return ShownInput(absence="Precomputed frames: there is no sound to play.")
    try:
        return ShownInput(recording=embed_recording(source))
    except DivcapError as error:
        tell(f"divcap: a sound is left out: {error}")
        # The page may be passed on, so it does not name the user's folders.
        cause = str(error).replace(str(source), source.name)
        return ShownInput(absence=f"The sound is left out: {cause}")
