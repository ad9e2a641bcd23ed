"""Watches adversarial training, and names a collapse as it happens."""

from collections import deque
from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

from callbacks.collapse_record import COLLAPSE, WARNING
from callbacks.collapse_signs import (
    LONG_WINDOW,
    AdversarialSettings,
    Means,
    Sign,
    broken_samples,
    describe_signs,
    fallen_validation,
    gamed_reward,
    low_entropy,
    one_sided_critic,
)
from callbacks.tracking import wandb_loggers
from callbacks.values import epoch_label
from datamodules.batches import Batch
from divcap.messages import tell
from divcap.metrics import score_clips
from lightning_modules.gan import GANCaptionModule

_FEWEST_CLIPS = 32
"""Means over fewer clips than this are too noisy to judge, so several small batches are taken together."""
_RECENT_SHARE = 0.25
"""The last quarter of the batches so far count as recent, up to `LONG_WINDOW` of them."""
_SAMPLE_VALUES = ("entropy", "length", "repeated_bigram", "dangling_end")

Step = dict[str, float]
"""What one training step returned, as a mean over the ranks, and its number of `clips`."""


class CollapseWatch(Callback):
    """Compares the adversarial stage with its own start, after every batch and every validation.

    It prints each sign once, when it first shows. The signs that still hold are kept in the model's training
    facts, and so in its checkpoints and on its card. It changes no training, and ignores the other stages.
    """

    changes_training = False

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._first_steps: list[Step] = []
        """The steps of the first `_FEWEST_CLIPS` clips, which all later ones are compared with."""
        self._last_steps: deque[Step] = deque(maxlen=LONG_WINDOW)
        self._later_steps = 0
        """How many steps have followed the first ones."""
        self._first_scores: list[float] = []
        """Each clip's CIDEr-D at the first validation."""
        self._validation_sign: Sign | None = None
        self._told: list[str] = []
        """The kinds of sign that have been printed."""

    def state_dict(self) -> dict[str, Any]:
        if not self._first_steps and not self._first_scores:
            return {}
        return {
            "first_steps": self._first_steps,
            "last_steps": list(self._last_steps),
            "later_steps": self._later_steps,
            "first_scores": self._first_scores,
            "validation_sign": None if self._validation_sign is None else asdict(self._validation_sign),
            "told": self._told,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._first_steps = state_dict["first_steps"]
        self._last_steps = deque(state_dict["last_steps"], maxlen=LONG_WINDOW)
        self._later_steps = state_dict["later_steps"]
        self._first_scores = state_dict["first_scores"]
        sign = state_dict["validation_sign"]
        self._validation_sign = None if sign is None else Sign(**sign)
        self._told = state_dict["told"]

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        if stage == "fit" and trainer.global_step == 0:
            self._forget()  # A checkpoint's state is loaded after this.

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Batch, batch_idx: int
    ) -> None:
        if not _is_watched(trainer, pl_module) or not outputs:
            return
        step = _mean_over_ranks(pl_module, outputs, len(batch.clip_ids))
        if _count_clips(self._first_steps) < _FEWEST_CLIPS:
            self._first_steps.append(step)
        else:
            self._last_steps.append(step)
            self._later_steps += 1
        self._judge(trainer, pl_module)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        if not _is_watched(trainer, pl_module):
            return
        captioned = pl_module.evaluation("validation").captioned  # Every rank takes part in gathering them.
        if not captioned:
            return
        predictions = [captions for _, captions in captioned]
        clip_scores = score_clips(predictions, [list(clip.captions) for clip, _ in captioned])
        scores = clip_scores.get("cider_d_mean", clip_scores["cider_d"]).tolist()
        # The first validation sets the scores to compare with. If that was Lightning's sanity check, on only
        # a few clips, the first validation of the whole split replaces them.
        if len(scores) > len(self._first_scores):
            self._first_scores = scores
            return
        start = _means(self._first_steps)
        recent = _means(self._recent_steps())
        self._validation_sign = fallen_validation(
            self._first_scores, scores, start, recent, _settings(pl_module)
        )
        self._judge(trainer, pl_module)

    def _recent_steps(self) -> list[Step]:
        """The latest steps. The window grows with the stage, because a short stage can collapse within two
        or three batches, and a fixed long window would hide that."""
        wanted = _RECENT_SHARE * self._later_steps
        recent: list[Step] = []
        for step in reversed(self._last_steps):
            if len(recent) >= wanted and _count_clips(recent) >= _FEWEST_CLIPS:
                break
            recent.append(step)
        return recent

    def _signs(self, module: GANCaptionModule) -> list[Sign]:
        settings = _settings(module)
        start = _means(self._first_steps)
        recent_steps = self._recent_steps()
        has_long_window = len(self._last_steps) == LONG_WINDOW
        long_window = _means(self._last_steps)
        found = []
        logs_its_samples = all(key in start for key in _SAMPLE_VALUES)  # A subclass may log other values.
        if logs_its_samples and _count_clips(recent_steps) >= _FEWEST_CLIPS:
            recent = _means(recent_steps)
            broken = broken_samples(start, recent, settings)
            found += [low_entropy(start, recent, settings), broken]
            if has_long_window and broken is None:
                found.append(gamed_reward(start, long_window, settings))
        found.append(self._validation_sign)
        for name in module.rewards.critics:
            accuracy = long_window.get(f"accuracy/{name}")
            # A critic of weight 0 may win as it likes, since the generator does not learn from it.
            if has_long_window and accuracy is not None and settings.reward_weights.get(name):
                found.append(one_sided_critic(name, accuracy, settings))
        return [sign for sign in found if sign is not None]

    def _judge(self, trainer: Trainer, module: GANCaptionModule) -> None:
        """Record the signs that hold now, and announce the new ones."""
        signs = self._signs(module)
        collapses = [sign for sign in signs if sign.spoils_model]
        warnings = [sign for sign in signs if not sign.spoils_model]
        for fact, holding in ((COLLAPSE, collapses), (WARNING, warnings)):
            if holding:
                module.model.training_facts[fact] = describe_signs(holding)
            else:
                module.model.training_facts.pop(fact, None)
            new = [sign for sign in holding if sign.kind not in self._told]
            if new:
                self._told += [sign.kind for sign in new]
                _announce(trainer, fact, describe_signs(new))

    def on_fit_end(self, trainer: Trainer, pl_module: Any) -> None:
        """Put the signs that still hold in W&B's summary. The final weights have been validated by now."""
        if not _is_watched(trainer, pl_module):
            return
        facts = pl_module.model.training_facts
        for fact in (COLLAPSE, WARNING):
            if fact in facts:
                for logger in wandb_loggers(trainer):
                    logger.summarise(fact, facts[fact])


def _is_watched(trainer: Trainer, module: object) -> bool:
    return isinstance(module, GANCaptionModule) and trainer.state.fn == "fit"


def _settings(module: GANCaptionModule) -> AdversarialSettings:
    learning_rate, critic_learning_rate = module.learning_rates
    return AdversarialSettings(learning_rate, critic_learning_rate, module.rewards.weights)


def _mean_over_ranks(module: GANCaptionModule, outputs: dict[str, Any], clips: int) -> Step:
    """A step's values, averaged over the ranks. Every rank then keeps the same history and finds the same
    signs, and the checkpoint, which only the first rank writes, is right for all of them."""
    keys = [key for key in outputs if key in _SAMPLE_VALUES or key.startswith(("accuracy/", "reward/"))]
    values = [float(outputs[key]) for key in keys]
    ranks = module.trainer.world_size
    if ranks > 1:
        values = (module.sum_over_ranks(torch.tensor(values, device=module.device)) / ranks).tolist()
    return dict(zip(keys, values, strict=True)) | {"clips": clips * ranks}


def _count_clips(steps: Sequence[Step]) -> float:
    return sum(step["clips"] for step in steps)


def _means(steps: Sequence[Step]) -> Means:
    if not steps:
        return {}
    means = {}
    for key in steps[-1]:
        means[key] = fmean([step[key] for step in steps if key in step])
    return means


def _announce(trainer: Trainer, fact: str, text: str) -> None:
    heading = "Training has collapsed" if fact == COLLAPSE else "Warning"
    tell(f"{epoch_label(trainer)}: {heading}. {text}")
    for logger in wandb_loggers(trainer):
        logger.alert(heading, text)
