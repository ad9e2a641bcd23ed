"""Data modules whose clips are AudioSet labels.

A label may be listed several times for one clip. The more often it is, the louder it is taken to be.
"""

import csv
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

from datamodules.base import CaptionDataModule
from datamodules.clips import HELD_OUT_FROM, Clip, Split
from datamodules.download import catalog
from datamodules.download.fetching import fetch_audiocaps, fetch_clotho, fetch_ontology
from datamodules.download.layout import clotho_table, labels_table
from datamodules.download.official import read_official_captions
from datamodules.identity import identities
from datamodules.labelled.details import by_caption, without_details
from datamodules.labelled.lexicon import Lexicon
from datamodules.labelled.ontology import AudioSetOntology, read_ontology
from datamodules.labelled.order import grounded
from datamodules.labelled.templates import template_clips
from divcap.errors import DivcapError, name_some
from divcap.listening.hearing import SILENCE
from divcap.seeding import derive_seed
from divcap.tables import read_captions, read_tags
from divcap.text.words import split_words


class LabelledDataModule(CaptionDataModule):
    """Captions with labels.

    Args:
        leave_out: Clips, by name, that are not trained on.
        drop_details: Take out of the training captions what labels cannot say, such as a speaker's age.
        also_by_caption: Train on each caption again, as a clear clip of the classes that it names. That
            teaches a model to name all that it is given, and nothing more.
    """

    input_kind = "labels"

    def __init__(
        self,
        *,
        leave_out: list[str] | None = None,
        drop_details: bool = False,
        also_by_caption: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._left_out = set() if leave_out is None else set(leave_out)
        self._drop_details = drop_details
        self._also_by_caption = also_by_caption

    def fetch(self) -> None:
        if self.download:
            fetch_ontology(self.root, mirror=self.mirror)

    @cached_property
    def ontology(self) -> AudioSetOntology:
        self.fetch()
        return read_ontology(self.root / "audioset")

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.ontology)

    def class_parents(self) -> dict[str, str]:
        return self.ontology.parents

    def labelled(self, split: Split) -> list[Clip]:
        """The clips with the labels that came with them, which may be none."""
        raise NotImplementedError

    def read_split(self, split: Split) -> list[Clip]:
        """Labels are incomplete, so each class that a caption names is added to them."""
        lexicon = self.lexicon
        clips = self.labelled(split)
        texts = [" ".join(split_words(caption)) for clip in clips for caption in clip.captions]
        named_in_each_caption = iter(lexicon.classes_in(texts))
        result = []
        for clip in clips:
            assert isinstance(clip.source, tuple)
            labels = list(clip.source) * 2  # A rater's label counts for two captions.
            for _ in clip.captions:
                labels += next(named_in_each_caption)
            is_left_out = split == "train" and clip.file_name in self._left_out
            if labels and not is_left_out:
                result.append(Clip(clip.file_name, clip.captions, tuple(labels)))
        if split != "train":
            return result
        if self._drop_details:
            result = [without_details(clip) for clip in result]
        result = grounded(result, lexicon)
        if self._also_by_caption:
            result += by_caption(result, lexicon)
        return result


def _audiocaps_labels(path: Path, ontology: AudioSetOntology) -> dict[str, tuple[str, ...]]:
    names = ontology.names
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [(row["youtube_id"], row["mids"].split(";")) for row in csv.DictReader(file)]
        # To AudioSet's raters a pause is silence, and every captioned clip has sound.
        return {clip: tuple(names[mid] for mid in mids if names[mid] != SILENCE) for clip, mids in rows}
    except (KeyError, ValueError, AttributeError) as error:
        raise DivcapError(f"{path}: damaged ({error!r}); delete it to make it again") from error


class AudioCapsLabelDataModule(LabelledDataModule):
    """AudioCaps' captions, with AudioSet's labels for its clips."""

    label = "AudioCaps (labels stand in for the audio)"
    terms = "AudioCaps' captions (Kim et al., 2019) are for academic use"

    def fetch(self) -> None:
        super().fetch()
        if self.download:
            fetch_audiocaps(self.root, mirror=self.mirror)

    def labelled(self, split: Split) -> list[Clip]:
        name = "val" if split == "validation" else split
        labels = _audiocaps_labels(labels_table(self.root, name), self.ontology)
        source = catalog.AUDIOCAPS[name]
        table = read_official_captions(self.root / "audiocaps" / source.name, source)
        return [Clip(row.file_name, row.captions, labels.get(row.file_name, ())) for row in table]


class ClothoLabelDataModule(LabelledDataModule):
    """Clotho's captions. It has no labels, so a clip's are the classes that its captions name."""

    label = "Clotho (labels read from its captions stand in for the audio)"
    terms = "Clotho's captions (Drossos, Lipping and Virtanen, 2020) are for non-commercial use"

    def fetch(self) -> None:
        super().fetch()
        if self.download:
            fetch_clotho(self.root, splits=catalog.SPLITS, audio=False, mirror=self.mirror)

    def labelled(self, split: Split) -> list[Clip]:
        name = catalog.SPLITS[("train", "validation", "test").index(split)]
        rows = read_official_captions(clotho_table(self.root, name), catalog.CLOTHO_CAPTIONS[name])
        return [Clip(row.file_name, row.captions, ()) for row in rows]


class TemplateDataModule(LabelledDataModule):
    """Templated captions for every class, from model-written phrases. They are only trained on.

    Args:
        rounds: A round has four captions for each class.
        template_seed: Seeds the choice of wordings and of pairs.
        rarer_than: Write no captions for a class that at least this many of AudioCaps' training clips have.
    """

    label = "templates (model-written)"

    def __init__(
        self, *, rounds: int = 3, template_seed: int = 0, rarer_than: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._rounds = rounds
        self._seed = template_seed
        self._rarer_than = rarer_than

    def fetch(self) -> None:
        super().fetch()
        if self.download and self._rarer_than:
            fetch_audiocaps(self.root, mirror=self.mirror)

    def read_split(self, split: Split) -> list[Clip]:
        if split != "train":
            return []
        ontology = self.ontology
        common = set()
        if self._rarer_than:
            labels = _audiocaps_labels(labels_table(self.root, "train"), ontology).values()
            counts = Counter(name for each in labels for name in each)
            common = {name for name, count in counts.items() if count >= self._rarer_than}
        return template_clips(self.lexicon, ontology, self._rounds, self._seed, common)


class LabelTableDataModule(LabelledDataModule):
    """Your own captions, with labels and no audio.

    Of the clips with no split, a tenth are held out for testing and another tenth for validation.

    Args:
        table: The captions.
        labels: A table of `file_name` and `tag_1` to `tag_n`, which are AudioSet's display names.
    """

    def __init__(self, *, table: str, labels: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.table = Path(table).expanduser()
        self.labels = Path(labels).expanduser()
        self.label = f"{self.table.name} (labels stand in for the audio)"

    def labelled(self, split: Split) -> list[Clip]:
        rows = read_captions(self.table)
        labels = read_tags(self.labels)
        used = {name for names in labels.values() for name in names}
        unknown = sorted(used.difference(self.ontology.names.values()))
        if unknown:
            raise DivcapError(f"{self.labels}: these are not AudioSet's classes: {name_some(unknown)}")
        unlabelled = [row.file_name for row in rows if row.file_name not in labels]
        self.report_missing(unlabelled, len(rows), self.labels)

        shuffled = sorted((row.file_name for row in rows if not row.split), key=derive_seed)
        drawn = dict.fromkeys(shuffled, "train")
        drawn |= dict.fromkeys(shuffled[1::10], "test")
        drawn |= dict.fromkeys(shuffled[2::10], "validation")

        def clips_in(*splits: Split) -> list[Clip]:
            clips = []
            for row in rows:
                own_split = row.split if row.split else drawn[row.file_name]
                if own_split in splits and row.file_name in labels:
                    clips.append(Clip(row.file_name, row.captions, labels[row.file_name]))
            return clips

        held_out = set(identities(clips_in(*HELD_OUT_FROM[split]), self.cache_dir))
        return self.without(clips_in(split), held_out, split, "a held-out split has their sound")
