"""The base of the stages that train. They use Lightning's manual optimization, in which the Trainer runs no
learning-rate schedule and refuses to clip or accumulate gradients. So this module does all three."""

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
        require_range("learning_rate", self.learning_rate, 0)
        require_range("warmup_epochs", self.warmup_epochs, 0)
        require_range("weight_decay", self.weight_decay, 0)
        if self.gradient_clip_val is not None:
            require_range("gradient_clip_val", self.gradient_clip_val, 0)
        require_range("accumulate_grad_batches", self.accumulate_grad_batches, 1)


class _WeightKind(NamedTuple):
    """What the weights in one of an optimizer's groups have in common."""

    part: str | None
    """`encoder` or `decoder`, if that part has a learning rate of its own."""
    decays: bool


_PLAIN_KINDS = [_WeightKind(part=None, decays=True), _WeightKind(part=None, decays=False)]
"""The kinds of every optimizer's first two parameter groups."""
_EPOCHS_PER_DROP = 10
"""The `steps` schedule falls tenfold this often."""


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
        self.optimization = optimization
        self.accumulation = optimization.accumulate_grad_batches
        self.learning_rates = [optimization.learning_rate]
        """Each optimizer's peak learning rate."""
        self.frame_masking = frame_masking
        self.frame_dropout = frame_dropout
        self._part_rates: dict[str, float] = {}
        self._group_kinds: dict[int, list[_WeightKind]] = {}
        """For each optimizer, the kind of each of its groups."""

    def give_rates(self, **parts: float | None) -> None:
        """Give the `encoder` or the `decoder` its own peak learning rate. None keeps the optimizer's."""
        self._part_rates = {part: rate for part, rate in parts.items() if rate is not None}
        for part, rate in self._part_rates.items():
            require_range(f"{part}_learning_rate", rate, 0)

    def trained_parts(self) -> list[nn.Module]:
        """The network that each optimizer trains. Only the first optimizer's updates count as steps."""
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
            unfrozen = [parameter for parameter in part.parameters() if parameter.requires_grad]
            if not unfrozen:
                name = ", ".join(part) if isinstance(part, nn.ModuleDict) else type(part).__name__
                raise DivcapError(f"the {self.stage} stage trains {name}, whose weights are all frozen")
            trained.update(unfrozen)
            part.train()
            for layer in part.modules():
                if _is_frozen_norm(layer):
                    layer.eval()  # Its statistics are frozen with its weights.
        # The rest is frozen before DDP wraps the module, so that it does not wait for those gradients.
        for parameter in self.parameters():
            parameter.requires_grad_(parameter in trained)
        if stage == "fit":
            prepare_averaging(self.trainer, self)

    def configure_optimizers(self) -> list[Optimizer]:
        # With a gradient scaler, a fused optimizer unscales inside its step, which is too late for clipping.
        fused = self.device.type in ("cpu", "cuda") and not self._scales_gradients
        optimizers: list[Optimizer] = []
        part_of = self._parts_with_rates()
        for part, rate in zip(self.trained_parts(), self.learning_rates, strict=False):
            groups: dict[_WeightKind, list[Tensor]] = {kind: [] for kind in _PLAIN_KINDS}
            for name, parameter in part.named_parameters():
                decays = parameter.ndim > 1 and not name.endswith("noise_weight")
                kind = _WeightKind(part_of.get(parameter), decays)
                groups.setdefault(kind, []).append(parameter)
            self._group_kinds[len(optimizers)] = list(groups)
            optimizers.append(AdamW([{"params": group} for group in groups.values()], rate, fused=fused))
        return optimizers

    def _parts_with_rates(self) -> dict[Tensor, str]:
        """The name of each weight's part, for the parts that have a rate of their own."""
        parts = {"encoder": self.model.encoder, "decoder": self.model.generator.decoder}
        for name in self._part_rates:
            if not any(each.requires_grad for each in parts[name].parameters()):
                raise DivcapError(f"model.{name}_learning_rate is given, and the {name} is frozen")
        names = list(self._part_rates)
        if self.model.generator.decoder.rate_scale != 1:
            names.append("decoder")
        part_of: dict[Tensor, str] = {}
        for name in names:
            part_of |= dict.fromkeys(parts[name].parameters(), name)
        return part_of

    def _peak_rate(self, part: str | None, optimizer_rate: float) -> float:
        if part is None:
            return optimizer_rate
        return self._part_rates.get(part, optimizer_rate * self.model.generator.decoder.rate_scale)

    @property
    def _scales_gradients(self) -> bool:
        return getattr(self.trainer.precision_plugin, "scaler", None) is not None

    @property
    def _total_batches(self) -> float:
        """Infinite if the Trainer has no limit on its epochs or its steps."""
        trainer = self.trainer
        total = math.inf
        if trainer.max_epochs is not None and trainer.max_epochs > 0:
            total = trainer.max_epochs * trainer.num_training_batches
        if trainer.max_steps > 0:
            total = min(total, trainer.max_steps * self.accumulation)
        return total

    def rate_factor(self) -> float:
        """The current learning rate, as a share of the peak rate. It depends on the batch's number alone,
        so a checkpoint needs no scheduler's state."""
        per_epoch = self.trainer.num_training_batches
        warmup = self.optimization.warmup_epochs * per_epoch
        if self.batches_done < warmup:
            return min(1.0, (self.batches_done + 1) / warmup)
        since_warmup = self.batches_done - warmup
        if self.optimization.schedule == "steps":
            drops = since_warmup // (_EPOCHS_PER_DROP * per_epoch)
            return 0.1**drops
        if self.optimization.schedule == "cosine" and self._total_batches != warmup:
            progress = since_warmup / (self._total_batches - warmup)
            return (1 + math.cos(math.pi * progress)) / 2
        return 1.0

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        self.reseed(self.batches_done, self.global_rank)

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        self.batches_done += 1
        self._set_rates()

    def on_train_start(self) -> None:
        # A resumed run has restored its optimizers by now. This module's options override the stored values.
        for group, kind, _ in self._own_groups():
            group["weight_decay"] = self.optimization.weight_decay if kind.decays else 0.0
        self._set_rates()

    def _own_groups(self) -> Iterator[tuple[dict[str, Any], _WeightKind, float]]:
        """Each group that this module made, with its kind and its optimizer's peak rate. Any further groups
        were added by a callback, and are left to it."""
        optimizers_and_rates = zip(self.trainer.optimizers, self.learning_rates, strict=False)
        for index, (optimizer, rate) in enumerate(optimizers_and_rates):
            kinds = self._group_kinds.get(index, _PLAIN_KINDS)
            for group, kind in zip(optimizer.param_groups, kinds, strict=False):
                yield group, kind, rate

    def _set_rates(self) -> None:
        """Set the next batch's rates now, so that callbacks find them as that batch starts."""
        for group, kind, optimizer_rate in self._own_groups():
            scheduled = self._peak_rate(kind.part, optimizer_rate) * self.rate_factor()
            last_scheduled = group.get("scheduled_lr")
            if scheduled == last_scheduled:
                continue
            # If a callback has changed the rate, keep its change as a factor on the scheduled rate.
            callbacks_factor = group["lr"] / last_scheduled if last_scheduled else 1
            group["lr"] = scheduled * callbacks_factor
            group["scheduled_lr"] = scheduled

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
            # A frame is hidden if its draw is under the threshold. A clip's highest draw never is, so that
            # no clip is left with nothing.
            threshold = draws.amax(dim=1, keepdim=True).clamp(max=self.frame_dropout)
            clips = replace(clips, padding=draws < threshold)
        return clips

    def sum_over_ranks(self, values: Tensor) -> Tensor:
        return self.trainer.strategy.reduce(values.detach().clone(), reduce_op="sum")

    def require_finite(self, values: Mapping[str, Tensor]) -> None:
        """Stop if any rank has a NaN or an infinity. They all stop together, before a weight changes."""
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
        is_accumulating = batches % self.accumulation != 0
        if is_accumulating and batches != self._total_batches:
            return
        optimizers: Any = self.optimizers()
        optimizer = optimizers[optimizer_index] if isinstance(optimizers, list) else optimizers
        if optimizer_index == 0:
            optimizer.step()
        else:  # Lightning's wrapper would count this step too, and max_steps would come twice as soon.
            self.trainer.strategy.optimizer_step(optimizer.optimizer, lambda: None)
        optimizer.zero_grad()
        torch.clear_autocast_cache()

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        parameters = []
        for group in optimizer.param_groups:
            parameters += group["params"]
        limit = self.optimization.gradient_clip_val
        if limit is None or limit == 0:  # The norm is still needed, for the check below.
            limit = math.inf
        norm = nn.utils.clip_grad_norm_(parameters, limit)
        if not self._scales_gradients:  # A gradient scaler expects overflows, and skips those steps.
            self.require_finite({"gradient": norm})

    def on_validation_epoch_start(self) -> None:
        super().on_validation_epoch_start()
        # Each rank has its own batch-norm statistics. All validate with the first rank's, which are saved.
        if self.trainer.world_size > 1 and self.trains_encoder:
            for buffer in self.model.encoder.buffers():
                torch.distributed.broadcast(buffer, src=0)


def _is_frozen_norm(layer: nn.Module) -> bool:
    if not getattr(layer, "track_running_stats", False):
        return False
    weights = list(layer.parameters())
    return bool(weights) and not any(weight.requires_grad for weight in weights)


def require_range(name: str, value: float, low: float, high: float = math.inf) -> None:
    if not (low <= value <= high and math.isfinite(value)):
        bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise DivcapError(f"model.{name} is {value}, and must be {bounds}")
