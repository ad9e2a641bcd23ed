"""Several data sets at once, each with a weight and a style."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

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
_OF_THE_WHOLE = ("batch_size", "epoch_unit", "num_workers")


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
        self._sets: dict[str, tuple[CaptionDataModule, str, float]] = {}
        for number, options in enumerate(sets, 1):
            self._add(f"data.sets, entry {number}", **options)
        self._parts = parts = [part for part, _, _ in self._sets.values()]
        self.input_kind = parts[0].input_kind
        self.label = " + ".join(dict.fromkeys(part.label for part in parts))
        self.caveat = "; ".join(dict.fromkeys(part.caveat for part in parts if part.caveat))
        self.terms = "; ".join(dict.fromkeys(part.terms for part in parts if part.terms))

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
        if isinstance(weight, bool) or not isinstance(weight, int | float) or not 0 < weight < math.inf:
            raise DivcapError(f"{place}: its weight is {weight!r}, and must be a number above 0")
        if data not in list(KINDS):
            raise DivcapError(f"{place}: there is no data {data!r}; choose from {', '.join(KINDS)}")
        if (name := str(name or style)) in self._sets:
            raise DivcapError(f"{place}: an earlier set is called {name!r} too; give one a name")
        if shared := own.keys() & set(_OF_THE_WHOLE):
            raise DivcapError(f"{place}: {shared.pop()} is the same for all sets, so set it beside `sets`")
        try:
            self._sets[name] = KINDS[data](**self._inherited | own), style, float(weight)
        except TypeError as error:
            raise DivcapError(f"{place}: {str(error).partition('() ')[2] or error}") from error

    @property
    def input_kinds(self) -> set[str]:
        return {part.input_kind for part in self._parts}

    @property
    def styles(self) -> list[str]:
        return list(dict.fromkeys(style for _, style, _ in self._sets.values()))

    def fetch(self) -> None:
        for part in self._parts:
            part.fetch()

    def class_parents(self) -> dict[str, str]:
        return next(filter(None, (part.class_parents() for part in self._parts)), {})

    def never_test_on(self, sounds: Collection[Identity]) -> None:
        for part in self._parts:
            part.never_test_on(sounds)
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
