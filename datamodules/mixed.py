"""Several data sets at once, each with a weight and a style."""

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from datamodules.base import CaptionDataModule
from datamodules.clips import HELD_OUT_FROM, Clip, Identity, Split
from datamodules.clotho import ClothoDataModule, SceneDataModule
from datamodules.identity import identities
from datamodules.labelled import modules
from datamodules.table import TableDataModule
from divcap.errors import DivcapError

KINDS: dict[str, type[CaptionDataModule]] = {
    "table": TableDataModule,
    "clotho": ClothoDataModule,
    "scenes": SceneDataModule,
    "label_table": modules.LabelTableDataModule,
    "audiocaps_labels": modules.AudioCapsLabelDataModule,
    "clotho_labels": modules.ClothoLabelDataModule,
    "templates": modules.TemplateDataModule,
}
_INHERITED = ("root", "cache_dir", "download", "mirror", "allow_missing", "merge_splits", "validation_clips")
"""Options that each set takes from the mixture, unless it has its own."""
_ONLY_FOR_THE_MIXTURE = ("batch_size", "epoch_unit", "num_workers")


class _Member(NamedTuple):
    data: CaptionDataModule
    style: str
    weight: float


def _join_once(separator: str, texts: Iterable[str]) -> str:
    """Join the texts, leaving out repeats and empty ones."""
    return separator.join(dict.fromkeys(text for text in texts if text))


class MixedDataModule(CaptionDataModule):
    """Several data sets. Each is also scored alone, and none trains on a sound that another holds out.

    Args:
        sets: A mapping for each. `style` is what the generator is told, and the first is the model's default.
            `weight` (1) is how often an epoch visits its clips. `data` (`table`) is its kind, and `name` (its
            style) heads its scores. The other keys are its own options, such as `table` and `audio`.
    """

    def __init__(self, *, sets: list[dict[str, Any]], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not sets:
            raise DivcapError("data.sets is empty")
        self._inherited = {key: kwargs[key] for key in _INHERITED if key in kwargs}
        self._sets: dict[str, _Member] = {}
        for number, options in enumerate(sets, 1):
            self._add(f"data.sets, entry {number}", **options)
        self._parts = [member.data for member in self._sets.values()]
        self.input_kind = self._parts[0].input_kind
        self.label = _join_once(" + ", (part.label for part in self._parts))
        self.caveat = _join_once("; ", (part.caveat for part in self._parts))
        self.terms = _join_once("; ", (part.terms for part in self._parts))

    def _add(
        self,
        place: str,
        /,
        style: Any = None,
        weight: Any = 1.0,
        data: Any = "table",
        name: Any = None,
        **own: Any,
    ) -> None:
        if not isinstance(style, str) or not style:
            raise DivcapError(f"{place}: needs a style, which is any name")
        is_number = isinstance(weight, int | float) and not isinstance(weight, bool)
        if not is_number or not math.isfinite(weight) or weight <= 0:
            raise DivcapError(f"{place}: its weight is {weight!r}, and must be a number above 0")
        if data not in list(KINDS):
            raise DivcapError(f"{place}: there is no data {data!r}; choose from {', '.join(KINDS)}")
        name = str(name) if name else style
        if name in self._sets:
            raise DivcapError(f"{place}: an earlier set is called {name!r} too; give one a name")
        for option in _ONLY_FOR_THE_MIXTURE:
            if option in own:
                raise DivcapError(f"{place}: {option} is the same for all sets, so set it beside `sets`")
        try:
            part = KINDS[data](**self._inherited | own)
        except TypeError as error:
            cause = re.sub(r"^\S+\(\) ", "", str(error))  # Without the function's name.
            raise DivcapError(f"{place}: {cause}") from error
        self._sets[name] = _Member(part, style, float(weight))

    @property
    def input_kinds(self) -> set[str]:
        return {part.input_kind for part in self._parts}

    @property
    def styles(self) -> list[str]:
        return list(dict.fromkeys(member.style for member in self._sets.values()))

    def fetch(self) -> None:
        for part in self._parts:
            part.fetch()

    def class_parents(self) -> dict[str, str]:
        for part in self._parts:
            parents = part.class_parents()
            if parents:
                return parents
        return {}

    def never_test_on(self, sounds: Collection[Identity]) -> None:
        for part in self._parts:
            part.never_test_on(sounds)
        # Each set leaves the sounds out itself. This call only clears the mixture's cached lists of clips.
        super().never_test_on(())

    def _clips_of(self, part: CaptionDataModule, split: Split) -> list[Clip]:
        """A set's clips, less those that another set holds out."""
        held_out: list[Clip] = []
        for other in self._parts:
            if other is not part:
                for other_split in HELD_OUT_FROM[split]:
                    held_out += other.clips(other_split, required=False)
        sounds = identities(held_out, self.cache_dir)
        own = part.clips(split, required=split == "train")
        return part.without(own, sounds, split, "another set holds out their sound")

    def clips(self, split: Split, *, required: bool = True) -> list[Clip]:
        if split not in self._clips:
            self._clips[split] = [
                replace(clip, file_name=f"{name}/{clip.file_name}", style=style, weight=weight, data_set=name)
                for name, (part, style, weight) in self._sets.items()
                for clip in self._clips_of(part, split)
            ]
        return super().clips(split, required=required)
