"""What every data module does once it has listed its clips."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any, Literal

import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader, Subset

from datamodules.batches import BatchDataset, EvaluationOrder, TrainingOrder, encode_captions
from datamodules.clips import Clip, Identity, Split
from datamodules.download.fetching import fetch_weights
from datamodules.download.layout import weights_folder
from datamodules.identity import are_among, identities
from datamodules.inputs import CachedInputs, FrameCache, FrontEndCache, PreparedInputs, SoundCache
from datamodules.memory import require_memory
from datamodules.needs import Needs, plain_needs
from divcap.errors import DivcapError, name_some
from divcap.messages import tell_once
from divcap.models.inputs import frames_suffice
from divcap.models.interfaces import Encoder
from divcap.text.words import split_words


class CaptionDataModule(LightningDataModule):
    """Clips with captions.

    Args:
        root: The data root, which holds `clotho/`, `clotho-tags/` and `panns/`.
        batch_size: Clips in a batch, on each device.
        epoch_unit: An epoch visits every (clip, caption) pair, or every clip with all its captions.
        merge_splits: Train on the validation split too, as the paper does. Nothing is then validated.
        validation_clips: Validate on a fixed sample of this many clips.
        allow_missing: Use the clips whose files are present, rather than stop.
        cache_dir: Where a frozen encoder's frames, and a tagger's scores, are kept.
        download: Fetch data and weights that are absent.
        mirror: An address or folder that holds the downloads under their official names.
        num_workers: Processes that load batches. They are for a fine-tuned encoder, or a GPU.
    """

    input_kind = "audio"
    label = "custom data"
    """What the data is, for tables, reports and the model card."""
    caveat = ""
    """A warning that a model trained on this data shows when it first captions."""
    terms = ""
    """The data's terms of use, which the card of a model trained on it must state."""

    def __init__(
        self,
        *,
        root: str = "data",
        batch_size: int = 32,
        epoch_unit: Literal["pairs", "clips"] = "pairs",
        merge_splits: bool = False,
        validation_clips: int | None = None,
        allow_missing: bool = False,
        cache_dir: str = "runs/cache",
        download: bool = True,
        mirror: str | None = None,
        num_workers: int = 0,
    ) -> None:
        super().__init__()
        if batch_size < 1:
            raise DivcapError("data.batch_size must be at least 1")
        if validation_clips is not None and validation_clips < 1:
            raise DivcapError("data.validation_clips must be at least 1")
        if num_workers < 0:
            raise DivcapError("data.num_workers must be at least 0")
        self.root = Path(root).expanduser()
        self.batch_size = batch_size
        self.epoch_unit = epoch_unit
        self.merge_splits = merge_splits
        self.validation_clips = validation_clips
        self.allow_missing = allow_missing
        self.cache_dir = Path(cache_dir).expanduser()
        self.download = download
        self.mirror = mirror
        self.num_workers = num_workers
        self._clips: dict[Split, list[Clip]] = {}
        self._needs: Needs | None = None
        self._trained_on: Collection[Identity] = ()

    @property
    def input_kinds(self) -> set[str]:
        return {self.input_kind}

    @property
    def styles(self) -> list[str]:
        return []

    def fetch(self) -> None:
        """Download any of the data set's files that are absent."""

    def class_parents(self) -> dict[str, str]:
        """For data with AudioSet labels, the class above each class."""
        return {}

    def read_split(self, split: Split) -> list[Clip]:
        raise NotImplementedError

    def split_name(self, split: Split) -> str:
        """What the data set itself calls the split."""
        return split

    def clips(self, split: Split, *, required: bool = True) -> list[Clip]:
        """A split's clips. Unless `required` is false, an empty training or test split is an error."""
        if split not in self._clips:
            self._clips[split] = self._list_clips(split)
        if required and not self._clips[split] and split != "validation":
            raise DivcapError(f"{self.label}: there are no clips in the {self.split_name(split)} split")
        return self._clips[split]

    def _list_clips(self, split: Split) -> list[Clip]:
        if self.merge_splits and split == "validation":
            return []
        clips = self.read_split(split)
        if self.merge_splits and split == "train":
            clips = clips + self.read_split("validation")
        if split != "train":
            clips = self.without(clips, self._trained_on, split, "the model was trained on their sound")
        if split == "validation" and self.validation_clips and len(clips) > self.validation_clips:
            clips = Random(0).sample(clips, self.validation_clips)
        wordless = [clip.file_name for clip in clips if not all(map(split_words, clip.captions))]
        if wordless:
            raise DivcapError(
                f"{self.label}: {name_some(wordless)}: a caption has no words; mend or remove it"
            )
        return clips

    def without(self, clips: list[Clip], sounds: Collection[Identity], split: Split, why: str) -> list[Clip]:
        """The clips that are not among `sounds`, nor copies of them."""
        if not sounds:
            return clips
        return self.leave_out(clips, are_among(identities(clips, self.cache_dir), sounds), split, why)

    def leave_out(self, clips: list[Clip], unwanted: Sequence[bool], split: Split, why: str) -> list[Clip]:
        """The clips that are not marked as unwanted. The user is told of the others, and `why`."""
        kept = [clip for clip, goes in zip(clips, unwanted, strict=True) if not goes]
        gone = [clip for clip, goes in zip(clips, unwanted, strict=True) if goes]
        if not gone:
            return kept
        names = name_some([clip.file_name for clip in gone], 3)
        if not kept and split != "validation":
            raise DivcapError(
                f"{self.label}: no {split} clip is left, because {why}: {names}. "
                "Add other recordings to that split"
            )
        first = gone[0].source
        tell_once(
            f"{self.label}: {len(gone):,} of {len(clips):,} {split} clips are left out, "
            f"because {why}: {names}",
            about=first.absolute() if isinstance(first, Path) else first,
        )
        return kept

    def never_test_on(self, sounds: Collection[Identity]) -> None:
        """Keep the sounds that a model was trained on out of the validation and test splits."""
        self._trained_on = sounds
        self._clips.pop("validation", None)
        self._clips.pop("test", None)

    def report_missing(self, missing: list[str], total: int, place: Path) -> None:
        if not missing:
            return
        fault = f"{place}: {len(missing):,} of {total:,} clips are missing: {name_some(missing)}"
        if not self.allow_missing:
            raise DivcapError(f"{fault}. Add them, or pass --data.allow_missing=true to use the rest")
        tell_once(f"{fault}. Using the other {total - len(missing):,}.", about=place.absolute())

    def training_sources(self) -> list[Any]:
        return [clip.source for clip in self.clips("train")]

    def pretrained_weights(self, name: str) -> Path:
        # With downloads off, the weights' own folder is the only place that is looked in.
        mirror = self.mirror if self.download else str(weights_folder(self.root, name))
        return fetch_weights(self.root, name, mirror=mirror)

    def connect(self, needs: Needs) -> None:
        """Say what the model needs of its batches. A stage's module calls this once it has a model."""
        self._needs = needs

    @property
    def needs(self) -> Needs:
        if self._needs is None:
            self._needs = plain_needs(self, self.input_kind, self.clips("train"))
        return self._needs

    def prepare_data(self) -> None:
        self.fetch()

    def setup(self, stage: str | None = None) -> None:
        if stage == "fit":
            self.clips("train")
        self.clips("validation" if stage in ("fit", "validate") else "test")

    @property
    def _rank(self) -> int:
        return self.trainer.global_rank if self.trainer else 0

    @property
    def _world_size(self) -> int:
        return self.trainer.world_size if self.trainer else 1

    @property
    def _device(self) -> torch.device:
        return self.trainer.strategy.root_device if self.trainer else torch.device("cpu")

    def prepared_training_clips(self, encoder: Encoder) -> list[tuple[torch.Tensor, Sequence[str]]]:
        clips = self.clips("train")
        inputs = self._inputs(clips, encoder, frozen_encoder=None)
        return [(inputs[number].clone(), clip.captions) for number, clip in enumerate(clips)]

    def _cache(self, encoder: Encoder, frozen_encoder: Mapping[str, Any] | None) -> SoundCache | None:
        if self.input_kinds != {"audio"}:
            return None
        if frozen_encoder is not None and frames_suffice(encoder):
            return FrameCache(self.cache_dir, encoder, frozen_encoder, self._device)
        return None if encoder.front_end_identity() is None else FrontEndCache(self.cache_dir, encoder)

    def _inputs(
        self, clips: list[Clip], encoder: Encoder, frozen_encoder: Mapping[str, Any] | None
    ) -> PreparedInputs | CachedInputs:
        quiet = self._rank != 0
        cache = self._cache(encoder, frozen_encoder)
        if cache is None:
            return PreparedInputs(clips, encoder, cache_dir=self.cache_dir, quiet=quiet)
        if self.trainer and self._world_size > 1:
            # Each rank encodes its share. An error is ignored here, so that no rank is left waiting at the
            # barrier. `CachedInputs` then meets the same error, and raises it on every rank.
            with suppress(DivcapError):
                cache.fill(clips[self._rank :: self._world_size], quiet=quiet)
            self.trainer.strategy.barrier()
        return CachedInputs(clips, cache, quiet=quiet)

    def _dataset(self, split: Split) -> BatchDataset:
        needs = self.needs
        clips = self.clips(split)
        inputs = self._inputs(clips, needs.encoder, needs.frozen_encoder)
        tokens, owners = encode_captions(clips, needs.vocabulary, needs.max_tokens)
        styles = np.array([needs.style_id(clip.style or None) for clip in clips])
        weights = np.array([clip.weight for clip in clips])
        return BatchDataset(inputs, tokens, owners, styles=styles, weights=weights)

    @property
    def _overfits(self) -> bool:
        """Whether the Trainer is set to fit the same few batches again and again."""
        return bool(getattr(self.trainer, "overfit_batches", 0))

    def _loader(self, dataset: BatchDataset, order: TrainingOrder | EvaluationOrder) -> DataLoader:
        workers: dict[str, Any] = {"num_workers": self.num_workers, "worker_init_fn": _leave_process_group}
        if self._overfits and self.trainer and self.trainer.state.fn == "fit":
            requests: list[Any] = list(order)  # The same in every epoch, whatever sampler Lightning sets.
            return DataLoader(Subset(dataset, requests), batch_size=None, **workers)
        return DataLoader(dataset, sampler=order, batch_size=None, **workers)

    def train_dataloader(self) -> DataLoader:
        needs = self.needs
        dataset = self._dataset("train")
        if self.input_kinds == {"audio"} and needs.frozen_encoder is None:
            require_memory(self.clips("train"), dataset.inputs, needs.encoder, self.batch_size, self._device)
        order = TrainingOrder(
            dataset,
            pairs=self.epoch_unit == "pairs",
            batch_size=self.batch_size,
            seed=needs.seed,
            position=None if self._overfits else needs.position,
            rank=self._rank,
            ranks=self._world_size,
        )
        return self._loader(dataset, order)

    def _evaluation_loader(self, split: Split) -> DataLoader:
        dataset = self._dataset(split)
        order = EvaluationOrder(dataset, batch_size=self.batch_size, rank=self._rank, ranks=self._world_size)
        return self._loader(dataset, order)

    def training_clips_once(self) -> DataLoader:
        """The whole training split in a fixed order, for every rank alike."""
        dataset = self._dataset("train")
        return self._loader(dataset, EvaluationOrder(dataset, batch_size=self.batch_size))

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        return self._evaluation_loader("validation") if self.clips("validation") else []

    def test_dataloader(self) -> DataLoader:
        return self._evaluation_loader("test")

    def predict_dataloader(self) -> DataLoader:
        return self._evaluation_loader("test")


def _leave_process_group(worker: int) -> None:
    """Give a loader's worker its own process group. A signal to the main group, such as Ctrl-C, then does
    not end the worker before the checkpoint is saved."""
    if hasattr(os, "setpgrp"):
        os.setpgrp()
