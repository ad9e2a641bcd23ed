"""Manual optimization with what the Trainer then refuses to do: schedules, clipping and accumulation."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import torch
from lightning.pytorch import Trainer
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from datamodules.batches import Batch
from divcap.audio.frontend import mask_frames
from divcap.errors import DivcapError
from divcap.rewards.interfaces import EncodedBatch
from lightning_modules.averaging import check_averaging, prepare_averaging
from lightning_modules.stage import STAGE_ARGS, StageModule, Values

Schedule = Literal["constant", "steps", "cosine"]
TRAINING_ARGS = f"""learning_rate: The peak learning rate.
        schedule: After the warm-up, the rate stays `constant`, falls tenfold every ten epochs (`steps`),
            or falls to zero (`cosine`).
        warmup_epochs: The rate rises linearly for this long.
        weight_decay: AdamW's. It spares vectors and the weights that read z.
        gradient_clip_val: The largest gradient norm, for each optimizer.
        accumulate_grad_batches: Batches in each update.
        frame_masking: Mask random stretches and channels of cached frames, in place of SpecAugment.
        frame_dropout: The chance that a frame, or a tag, is hidden in a training step.
        {STAGE_ARGS}"""


@dataclass
class Optimization:
    learning_rate: float
    schedule: Schedule
    warmup_epochs: float
    weight_decay: float
    gradient_clip_val: float | None
    accumulate_grad_batches: int

    def __post_init__(self) -> None:
        for name in ("learning_rate", "warmup_epochs", "weight_decay", "gradient_clip_val"):
            require_range(name, getattr(self, name) or 0, 0)
        require_range("accumulate_grad_batches", self.accumulate_grad_batches, 1)


class _Group(NamedTuple):
    """Weights that an optimizer treats alike."""

    part: str | None
    decays: bool


_PLAIN_GROUPS = [_Group(None, True), _Group(None, False)]


class TrainingModule(StageModule):
    """A stage that trains."""

    def __init__(
        self,
        optimization: Optimization,
        frame_masking: bool,
        frame_dropout: float,
        seed: int,
        decoding: dict[str, Any] | None,
        metrics: list[str] | None,
    ) -> None:
        super().__init__(seed, decoding, metrics)
        require_range("frame_dropout", frame_dropout, 0, 1)
        self.automatic_optimization = False
        self.optimization, self.accumulation = optimization, optimization.accumulate_grad_batches
        self.learning_rates = [optimization.learning_rate]
        """One for each optimizer."""
        self.frame_masking, self.frame_dropout = frame_masking, frame_dropout
        self._part_rates: dict[str, float] = {}
        self._groups: dict[int, list[_Group]] = {}

    def give_rates(self, **parts: float | None) -> None:
        """Peak rates of the `encoder` and the `decoder`, in place of their optimizer's."""
        self._part_rates = {part: rate for part, rate in parts.items() if rate is not None}
        for part, rate in self._part_rates.items():
            require_range(f"{part}_learning_rate", rate, 0)

    def trained_parts(self) -> list[nn.Module]:
        """One for each optimizer. The first one's updates are the Trainer's steps."""
        raise NotImplementedError

    def check_trainer(self, trainer: Trainer, stage: str) -> None:
        super().check_trainer(trainer, stage)
        if stage != "fit":
            return
        check_averaging(trainer)
        has_known_end = trainer.max_steps >= 0 or trainer.max_epochs not in (None, -1)
        if self.optimization.schedule == "cosine" and not has_known_end:
            raise DivcapError(
                f"the {self.stage} stage's model.schedule is cosine, which falls to zero at the last step, "
                "and no last step is set. Give trainer.max_epochs or trainer.max_steps, or another schedule"
            )

    def setup(self, stage: str) -> None:
        super().setup(stage)
        self.eval()
        trained: set[Tensor] = set()
        for part in self.trained_parts():
            if not (free := [each for each in part.parameters() if each.requires_grad]):
                name = ", ".join(part) if isinstance(part, nn.ModuleDict) else type(part).__name__
                raise DivcapError(f"the {self.stage} stage trains {name}, whose weights are all frozen")
            trained.update(free)
            for layer in part.train().modules():
                if _is_frozen_norm(layer):
                    layer.eval()  # Its statistics are frozen with its weights.
        # Before DDP wraps the module, so that it does not wait for their gradients.
        for parameter in self.parameters():
            parameter.requires_grad_(parameter in trained)
        if stage == "fit":
            prepare_averaging(self.trainer, self)

    def configure_optimizers(self) -> list[Optimizer]:
        # A fused optimizer unscales inside its step, too late for clipping.
        fused = self.device.type in ("cpu", "cuda") and not self._scales_gradients
        optimizers: list[Optimizer] = []
        owners = self._parts_with_rates()
        for part, rate in zip(self.trained_parts(), self.learning_rates, strict=False):
            groups: dict[_Group, list[Tensor]] = {kind: [] for kind in _PLAIN_GROUPS}
            for name, parameter in part.named_parameters():
                decays = parameter.ndim > 1 and not name.endswith("noise_weight")
                groups.setdefault(_Group(owners.get(parameter), decays), []).append(parameter)
            self._groups[len(optimizers)] = list(groups)
            optimizers.append(AdamW([{"params": group} for group in groups.values()], rate, fused=fused))
        return optimizers

    def _parts_with_rates(self) -> dict[Tensor, str]:
        """The weights of each part that has a rate of its own."""
        parts = {"encoder": self.model.encoder, "decoder": self.model.generator.decoder}
        for name in self._part_rates:
            if not any(each.requires_grad for each in parts[name].parameters()):
                raise DivcapError(f"model.{name}_learning_rate is given, and the {name} is frozen")
        scaled = ["decoder"] * (self.model.generator.decoder.rate_scale != 1)
        return {each: name for name in (*self._part_rates, *scaled) for each in parts[name].parameters()}

    def _peak_rate(self, part: str | None, optimizer_rate: float) -> float:
        if part is None:
            return optimizer_rate
        return self._part_rates.get(part, optimizer_rate * self.model.generator.decoder.rate_scale)

    @property
    def _scales_gradients(self) -> bool:
        return getattr(self.trainer.precision_plugin, "scaler", None) is not None

    @property
    def _total_batches(self) -> float:
        trainer = self.trainer
        by_epochs = (
            trainer.num_training_batches * (trainer.max_epochs or 0) if trainer.max_epochs != -1 else 0
        )
        by_steps = max(0, trainer.max_steps) * self.accumulation
        return min(by_epochs or math.inf, by_steps or math.inf)

    def rate_factor(self) -> float:
        """A function of the batch's number alone, so it needs no state in the checkpoint."""
        per_epoch = self.trainer.num_training_batches
        warmup = self.optimization.warmup_epochs * per_epoch
        if self.batches_done < warmup:
            return min(1.0, (self.batches_done + 1) / warmup)
        if self.optimization.schedule == "steps":
            return 0.1 ** ((self.batches_done - warmup) // (10 * per_epoch))
        if self.optimization.schedule == "cosine":
            progress = (self.batches_done - warmup) / ((self._total_batches - warmup) or math.inf)
            return (1 + math.cos(math.pi * progress)) / 2
        return 1.0

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        self.reseed(self.batches_done, self.global_rank)

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        self.batches_done += 1
        self._set_rates()

    def on_train_start(self) -> None:
        for group, kind, _ in self._own_groups():  # Now, so that the options beat a checkpoint's.
            group["weight_decay"] = self.optimization.weight_decay * kind.decays
        self._set_rates()

    def _own_groups(self) -> Iterator[tuple[dict[str, Any], _Group, float]]:
        """With their optimizer's peak rate. Any further groups are a callback's."""
        for index, (optimizer, rate) in enumerate(
            zip(self.trainer.optimizers, self.learning_rates, strict=False)
        ):
            for group, kind in zip(
                optimizer.param_groups, self._groups.get(index, _PLAIN_GROUPS), strict=False
            ):
                yield group, kind, rate

    def _set_rates(self) -> None:
        """Before the batch that they are for, where callbacks look for them."""
        for group, kind, peak in self._own_groups():
            rate, before = self._peak_rate(kind.part, peak) * self.rate_factor(), group.get("scheduled_lr")
            if rate != before:  # A callback's change to the rate stays, as a factor on the schedule.
                group.update(lr=rate * (group["lr"] / before if before else 1), scheduled_lr=rate)

    def logged(self, values: Values) -> Values:
        """Log a training step's values, and give them back without their gradients."""
        values = {
            key: value.detach() if isinstance(value, Tensor) else value for key, value in values.items()
        }
        values["learning_rate"] = self.trainer.optimizers[0].param_groups[0]["lr"]
        self.log_dict(values, logger=self.to_loggers, batch_size=1)
        return values

    def encode_for_training(self, batch: Batch) -> EncodedBatch:
        inputs = batch.inputs if batch.encoded else self.model.encoder.augment(batch.inputs)
        clips = self.encode(replace(batch, inputs=inputs))
        if self.frame_masking and (batch.encoded or self.model.encoder.input_kind == "frames"):
            clips = replace(clips, frames=mask_frames(clips.frames, batch.lengths))
        if self.frame_dropout:
            draws = torch.rand(clips.padding.shape, device=self.device).masked_fill(clips.padding, -1)
            # The highest draw stays, so that no clip is left with nothing.
            threshold = draws.amax(dim=1, keepdim=True).clamp(max=self.frame_dropout)
            clips = replace(clips, padding=draws < threshold)
        return clips

    def sum_over_ranks(self, values: Tensor) -> Tensor:
        return self.trainer.strategy.reduce(values.detach().clone(), reduce_op="sum")

    def require_finite(self, values: Mapping[str, Tensor]) -> None:
        """Every rank stops together, before the weights are touched."""
        sums = self.sum_over_ranks(torch.stack([value.detach().float().sum() for value in values.values()]))
        for name, total in zip(values, sums.tolist(), strict=True):
            if not math.isfinite(total):
                raise DivcapError(
                    f"{self.trainer.default_root_dir}: the {name} is not finite at batch "
                    f"{self.batches_done:,}. Training stopped, and the last checkpoint is as it was"
                )

    def update(self, loss: Tensor, optimizer_index: int = 0) -> None:
        self.require_finite({"loss": loss})
        self.manual_backward(loss / self.accumulation)  # loss.backward() would skip DDP's averaging.
        batches = self.batches_done + 1
        if batches % self.accumulation and batches != self._total_batches:
            return
        optimizers: Any = self.optimizers()
        optimizer = optimizers[optimizer_index] if isinstance(optimizers, list) else optimizers
        if optimizer_index == 0:
            optimizer.step()
        else:  # Past the wrapper that counts steps, so that max_steps does not count double.
            self.trainer.strategy.optimizer_step(optimizer.optimizer, lambda: None)
        optimizer.zero_grad()
        torch.clear_autocast_cache()

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        norm = nn.utils.clip_grad_norm_(parameters, self.optimization.gradient_clip_val or math.inf)
        if not self._scales_gradients:  # A scaler expects overflows, and skips those steps.
            self.require_finite({"gradient": norm})

    def on_validation_epoch_start(self) -> None:
        super().on_validation_epoch_start()
        # Each rank has its own batch-norm statistics, and the first rank's are the ones that are saved.
        if self.trainer.world_size > 1 and self.trains_encoder:
            for buffer in self.model.encoder.buffers():
                torch.distributed.broadcast(buffer, src=0)


def _is_frozen_norm(layer: nn.Module) -> bool:
    flags = {each.requires_grad for each in layer.parameters()}
    return getattr(layer, "track_running_stats", False) and flags == {False}


def require_range(name: str, value: float, low: float, high: float = math.inf) -> None:
    if not (low <= value <= high and math.isfinite(value)):
        bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise DivcapError(f"model.{name} is {value}, and must be {bounds}")
