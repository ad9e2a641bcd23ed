"""What every stage shares: its model, its seeds, captioning a batch, and its checkpoints."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from lightning.pytorch import LightningModule, Trainer

from datamodules.base import CaptionDataModule
from datamodules.batches import Batch
from datamodules.clips import Split
from datamodules.needs import Needs
from divcap.captioner import Captioner
from divcap.decoding.clips import ClipFrames
from divcap.decoding.methods import generate
from divcap.describing import PreparedClip, caption_prepared
from divcap.errors import DivcapError
from divcap.files.formats import CHECKPOINT_VERSION, check_format_version
from divcap.fingerprints import source_digest
from divcap.models.caption_model import CaptionModel, architecture_plugins
from divcap.models.decoding_options import Decoding, likeliest_method
from divcap.models.inputs import gives_evidence
from divcap.models.interfaces import padding_mask
from divcap.models.storage import describe, model_in_checkpoint, open_checkpoint, open_model, save_model
from divcap.models.weights import load_strictly
from divcap.registry import METRICS
from divcap.rewards.interfaces import EncodedBatch
from divcap.seeding import derive_seed
from lightning_modules.evaluation import Evaluation, Outputs, gather, on_host, training_captions

Values = dict[str, Any]
"""What a step returns: scalars to log, and perhaps `captions`."""
STAGE_ARGS = """seed: Seeds the weights, the batches, the noise and the samples.
        decoding: Decoding options that differ from the model's own, such as `{method: sample}`.
        metrics: Registered metrics to score the captions with, besides the usual ones."""
"""The end of each module's docstring, from which `--model.help` is made."""


@contextmanager
def _blaming_decoding_option() -> Iterator[None]:
    try:
        yield
    except DivcapError as error:
        raise DivcapError(f"model.decoding: {error}") from error


class StageModule(LightningModule):
    """A stage that has a captioning model."""

    stage: ClassVar[str]
    model: CaptionModel
    trains_encoder = False
    default_decoding: Decoding | None = None
    """Set by a stage that chooses the decoding method itself. The others take their starting model's."""
    to_loggers: bool | None = None
    """The `logger` argument of every `self.log` call. None is Lightning's default. The ValueLog callback sets
    it to False, and sends means over several batches to the loggers itself."""

    def __init__(self, seed: int, decoding: dict[str, Any] | None, metrics: list[str] | None) -> None:
        super().__init__()
        self.save_hyperparameters(ignore="optimization")
        # Plain values, so that a checkpoint needs no import to be read.
        self.hparams.update(json.loads(json.dumps(dict(self.hparams), default=str)))
        self.seed = seed
        self.batches_done = 0
        self.metrics = [] if metrics is None else list(metrics)
        self._decoding = {} if decoding is None else dict(decoding)
        self._check_options()
        self._is_built = False
        self._restored: dict[str, Any] = {}
        """The checkpoint that this module was loaded from, until all its networks are built."""
        self._outputs: list[Outputs] = []
        self._evaluation: Evaluation | None = None

    def _check_options(self) -> None:
        """This runs in the constructor, so that a mistaken option is reported before any stage trains."""
        for name in self.metrics:
            METRICS.find(name)
        with _blaming_decoding_option():
            decoding = self.default_decoding
            if decoding is None:
                decoding = likeliest_method(self._decoding)
            decoding.changed(self._decoding)

    @property
    def data(self) -> CaptionDataModule:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, CaptionDataModule):
            raise DivcapError(
                "give the Trainer one of divcap's data modules, as in fit(module, datamodule=data)"
            )
        return data

    def build(self, data: CaptionDataModule) -> None:
        """Make `self.model` and the stage's other networks."""
        raise NotImplementedError

    def starting_model(self, path: str | PathLike[str]) -> CaptionModel:
        """The model of the checkpoint that this module came from, or else the one at `path`."""
        return self.model if self._restored else open_model(Path(path))

    def deciding(self, settings: dict[str, Any], data: CaptionDataModule) -> dict[str, Any]:
        """The settings that decide this stage's result: those given, and a hash of any code from outside
        divcap. A stage's folder is reused only while they stay the same."""
        settings = dict(settings)
        for part in (type(self), type(data)):
            if digest := source_digest(part):
                settings[f"class {part.__name__}"] = digest
        starting_folder = self.hparams.get("generator", self.hparams.get("init_from"))
        if starting_folder:
            # A damaged model is ignored here, because loading it later reports what is wrong.
            with suppress(OSError, ValueError, KeyError, TypeError):
                description = json.loads(Path(starting_folder, "model.json").read_bytes())
                settings |= architecture_plugins(description["architecture"])
        return settings

    def metric_plugins(self, monitor: str | None = None) -> dict[str, str]:
        """A hash of each plugin metric's code. With `monitor`, only the metrics that it names are hashed."""
        hashes: dict[str, str] = {}
        for name in self.metrics:
            if monitor is None or name in monitor:
                hashes |= METRICS.fingerprint(name)
        return hashes

    def check_trainer(self, trainer: Trainer, stage: str) -> None:
        """Refuse a Trainer's settings that this module cannot honour. `stage` is as in `setup`.
        The commands also call this before any stage has trained, so that they fail early."""
        precision = trainer.precision
        if precision.endswith("-true") and precision != "32-true":
            instead = "32-true" if precision == "64-true" else precision.replace("-true", "-mixed")
            raise DivcapError(
                f"trainer.precision is {precision}, and divcap's weights, searches and cached frames "
                f"are float32. Use {instead}"
            )

    def setup(self, stage: str) -> None:
        self.check_trainer(self.trainer, stage)
        data = self.data
        if not self._is_built:
            self.reseed("weights")
            self.build(data)
            self._take_decoding()
            if self._restored:
                self.load_state_dict(self._restored["state_dict"], strict=False)  # A reward may be new.
            self._is_built = True
            self._restored = {}
        model = self.model
        kind = model.encoder.input_kind
        unreadable = data.input_kinds - {kind, *model.encoder.stand_ins}
        if unreadable:
            raise DivcapError(f"this model reads {kind}, and the data is {unreadable.pop()}")
        data.connect(
            Needs(
                model.vocabulary,
                model.encoder,
                max_tokens=model.generator.max_tokens,
                frozen_encoder=None if self.trains_encoder else model.architecture["encoder"],
                style_id=model.style_id,
                seed=derive_seed(self.seed, self.stage),
                position=lambda: self.batches_done,
            )
        )

    def _take_decoding(self) -> None:
        with _blaming_decoding_option():
            self.model.decode_with(self._decoding)
            for name in ("steering", "heard_weight", "guesses"):
                if self._decoding.get(name) and not gives_evidence(self.model.encoder):
                    raise DivcapError(f"{name} needs an encoder that gives cues, such as `classes`")

    def reseed(self, *purpose: int | str) -> None:
        """Seed torch's global random state for one purpose, such as a batch. Dropout draws from it."""
        seed = derive_seed(self.seed, self.stage, *purpose)
        if self.device.type == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            torch.manual_seed(seed)

    def encode(self, batch: Batch) -> EncodedBatch:
        if batch.encoded:
            frames = batch.inputs
            padding = padding_mask(batch.lengths, frames.shape[1])
        else:
            frames, padding = self.model.encoder(batch.inputs, batch.lengths)
        frames = self.model.in_style(frames, batch.styles)
        return EncodedBatch(frames, padding, batch.captions, batch.clip_ids)

    def caption(self, clips: EncodedBatch, batch: Batch) -> Values:
        model = self.model
        if not gives_evidence(model.encoder):
            frames = ClipFrames(clips.frames, clips.padding, batch.digests)
            return {"captions": generate(model, frames, model.decoding, self.seed)}
        # An encoder that gives evidence may replace the clip that the generator reads. So the frames in
        # `clips` are not used, and captioning starts again from the batch's inputs.
        prepared = []
        for clip, length in enumerate(batch.lengths.tolist()):
            style_id = batch.styles[clip] if batch.styles else 0
            prepared.append(PreparedClip(batch.inputs[clip, :length], batch.digests[clip], style_id))
        sets = caption_prepared(model, prepared, model.decoding, self.seed)
        return {"captions": [list(captions) for captions in sets]}

    def captioner(self) -> Captioner:
        """A Captioner for sound files. It has a copy of the model, so further training does not change it."""
        return Captioner(deepcopy(self.model), self.device)

    def on_validation_batch_start(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        self.reseed("validation", int(batch.clip_ids[0]))

    def validation_step(self, batch: Batch, batch_idx: int) -> Values:
        return self.caption(self.encode(batch), batch)

    def test_step(self, batch: Batch, batch_idx: int) -> Values:
        return self.caption(self.encode(batch), batch)

    def predict_step(self, batch: Batch, batch_idx: int) -> Values:
        """Batches are grouped by length and not in the split's order, so each result names its files."""
        clips = self.data.clips("test")
        names = [clips[index].file_name for index in batch.clip_ids.tolist()]
        return {"file_names": names, **self.caption(self.encode(batch), batch)}

    def _begin_pass(self) -> None:
        self._outputs = []
        self._evaluation = None

    def _keep_outputs(self, outputs: Any, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        if batch.filler:  # A filler batch only keeps this rank in step with the others.
            return
        values = {} if outputs is None else on_host(outputs)
        self._outputs.append((batch.clip_ids.tolist(), values))

    on_validation_epoch_start = _begin_pass
    on_test_epoch_start = _begin_pass
    on_predict_epoch_start = _begin_pass
    on_validation_batch_end = _keep_outputs
    on_test_batch_end = _keep_outputs
    on_predict_batch_end = _keep_outputs

    def evaluation(self, split: Split) -> Evaluation:
        """The captions and scores of the pass that has just ended. The first call gathers them from all the
        ranks, so every rank must make it."""
        if self._evaluation is None:
            batches = gather(self._outputs, self.trainer.world_size)
            self._evaluation = Evaluation.of(batches, self.data.clips(split), self.metrics)
            if self._evaluation.captioned:
                is_training = self.trainer.state.fn == "fit"
                captions = training_captions(self.data, self.model, is_training=is_training)
                self._evaluation.training_captions = captions
        return self._evaluation

    def _log_evaluation(self, split: Split, prefix: str) -> None:
        evaluation = self.evaluation(split)
        found = evaluation.values | evaluation.scores
        values = {prefix + key: float(value) for key, value in found.items()}
        # Every rank has the same values. Lightning wants a reduction, and a mean would round them.
        self.log_dict(values, logger=self.to_loggers, sync_dist=True, reduce_fx="max")

    def on_validation_epoch_end(self) -> None:
        self._log_evaluation("validation", "val/")

    def on_test_epoch_end(self) -> None:
        self._log_evaluation("test", "test/")

    def take_weights(self, path: Path) -> None:
        """Load a checkpoint's weights, with the decoding and the training facts that they had. Since then,
        σ may have been annealed, and training may have collapsed."""
        checkpoint = open_checkpoint(path)
        self.load_state_dict(checkpoint["state_dict"])
        if "model" in checkpoint:
            self.model.decode_with(checkpoint["model"]["decoding"])
            self.model.training_facts = dict(checkpoint["model"]["training"])

    def export(self, folder: str | PathLike[str]) -> None:
        """Write what later stages and users need."""
        save_model(self.model, Path(folder))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(format_version=CHECKPOINT_VERSION, stage=self.stage, batches_done=self.batches_done)
        checkpoint["model"], checkpoint["ngrams"] = describe(self.model)

    @classmethod
    def _check_stage(cls, checkpoint: Mapping[str, Any], path: Path) -> None:
        check_format_version(checkpoint, CHECKPOINT_VERSION, path)
        if checkpoint["stage"] != cls.stage:
            raise DivcapError(
                f"{path}: is from the {checkpoint['stage']} stage, and the config is for {cls.stage}"
            )

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        path = Path(self.trainer.ckpt_path or "the checkpoint")
        self._check_stage(checkpoint, path)
        load_strictly(self, checkpoint["state_dict"], path)
        self.batches_done = checkpoint["batches_done"]
        if "model" in checkpoint:
            # Training steps write these facts, so a stage that resumes after its last batch would lack them.
            self.model.training_facts |= checkpoint["model"]["training"]

    def on_fit_start(self) -> None:
        if self.trainer.ckpt_path is None and self.trainer.global_step == 0:
            self.batches_done = 0  # A new Trainer begins a new schedule.

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: str | PathLike[str], map_location: Any = None, **options: Any
    ) -> Self:
        """A module that needs no Trainer, data or earlier stage to caption and export. `options` override
        the stored ones. This replaces Lightning's method, which imports any class that a checkpoint names."""
        path = Path(checkpoint_path)
        checkpoint = open_checkpoint(path)
        cls._check_stage(checkpoint, path)
        model = model_in_checkpoint(checkpoint, path)
        # Lightning's method takes these two, and they are no options of the module.
        options.pop("strict", None)
        options.pop("weights_only", None)
        try:
            module = cls(**checkpoint["hyper_parameters"] | options)
        except (KeyError, TypeError) as error:
            raise DivcapError(f"{path}: its options do not fit {cls.__name__} ({error})") from error
        module.model = model
        module._restored = checkpoint
        module._take_decoding()
        module.restore(checkpoint, path)
        return module.eval().to("cpu" if map_location is None else map_location)

    def restore(self, checkpoint: Mapping[str, Any], path: Path) -> None:
        """A hook that `load_from_checkpoint` calls, to rebuild whatever `export` needs besides the model."""
