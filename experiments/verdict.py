"""Whether fine-tuning helped: what it gained on the validation split, and what it lost on other sounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from divcap.errors import DivcapError
from divcap.files.atomic import write_json
from divcap.files.formats import read_versioned_json
from experiments.paired import PairedDifference, paired_difference
from experiments.runs import Run, read_validation

OTHER_SOUNDS = "other_sounds.json"
_OTHER_SOUNDS_VERSION = 1
_FEWEST_CLIPS = 6
"""No interval is computed for fewer clips. Even a gain on every one of them would not be significant at 5% in
a two-sided sign test."""
_TOLERATED_LOSS = 0.05
"""A model has kept what it knew if its share of right captions for other sounds fell by no more than this."""


@dataclass(frozen=True)
class FineTuningVerdict:
    keeps_start: bool
    """Whether the starting model is the one to export."""
    text: str


@dataclass(frozen=True)
class _Change:
    """How one score changed, from the starting model to the fine-tuned one."""

    name: str
    before: float
    after: float
    interval: PairedDifference | None
    """The change's 95% interval. None if there are too few clips, or if per-clip scores were not stored."""

    @property
    def shows_gain(self) -> bool:
        return self.interval is not None and not self.interval.within_noise and self.after > self.before

    @property
    def shows_loss(self) -> bool:
        return self.interval is not None and not self.interval.within_noise and self.after < self.before

    def __str__(self) -> str:
        text = f"{self.name} went from {self.before:.3f} to {self.after:.3f}"
        if self.interval is None:
            return text
        return f"{text} (95% interval of the change: {self.interval.low:+.3f} to {self.interval.high:+.3f})"


def verdict_on(run: Run) -> FineTuningVerdict | None:
    """None unless the run is the result of fine-tuning."""
    start = run.start
    if start is None or not run.is_result:
        return None
    others = _read_other_sounds(run.folder)
    has_kept_others = others is not None and others.before - others.after <= _TOLERATED_LOSS
    finding, keeps_start = _on_validation(start, run, has_kept_others)
    if keeps_start:
        exported = "The exported model is the starting one, with its own decoding."
    else:
        exported = "The exported model is the fine-tuned one."
    return FineTuningVerdict(keeps_start, "\n".join([finding, _on_other_sounds(others), exported]))


def _on_validation(start: Run, run: Run, has_kept_others: bool) -> tuple[str, bool]:
    """What the validation clips show, and whether to keep the starting model."""
    before = read_validation(start.folder)
    after = read_validation(run.folder)
    unknown = "Whether fine-tuning helped is not known"
    if not before.get("scores") or not after.get("scores"):
        return f"{unknown}: no validation clips were scored.", False
    if before.get("references_hash") != after.get("references_hash"):
        return f"{unknown}: the two models were validated on different clips.", False
    clips = after.get("clips", 0)
    if clips < 2:
        return f"{unknown}: one validation clip cannot tell.", False

    is_decoded_alike = run.results.get("decoding") == start.results.get("decoding")
    keys = _deciding_keys(before["scores"], after["scores"], is_decoded_alike)
    changes = [_validated_change(key, before, after) for key in keys]
    measured = f"on {clips:,} validation clips, " + ", and ".join(map(str, changes))
    if any(change.shows_gain for change in changes):
        return f"Fine-tuning helped: {measured}.", False
    rose = any(change.after > change.before for change in changes)
    if not rose and any(change.shows_loss for change in changes):
        return f"Fine-tuning did harm: {measured}.", True
    # A small validation split can miss a real gain. So the starting model is kept only if no score rose,
    # and the fine-tuned model is not known to have kept the other sounds.
    keeps_start = not rose and not has_kept_others
    advice = "That could be chance. A larger --data.validation_share can tell more."
    return f"{unknown}: {measured}. {advice}", keeps_start


def _deciding_keys(before: dict[str, float], after: dict[str, float], is_decoded_alike: bool) -> list[str]:
    shared = before.keys() & after.keys()
    accuracy = "val/cider_d_mean" if "val/cider_d_mean" in shared else "val/cider_d"
    if before[accuracy] == 0 and after[accuracy] == 0:  # CIDEr-D ignores the words that every clip has.
        accuracy = "val/rouge_l"
    # Another decoding may have been chosen to trade accuracy for diversity. Coverage rewards that, if the
    # varied captions are right.
    if not is_decoded_alike and "val/coverage" in shared:
        return [accuracy, "val/coverage"]
    return [accuracy]


def _validated_change(key: str, before: dict[str, Any], after: dict[str, Any]) -> _Change:
    interval = _interval(before["clip_values"].get(key, []), after["clip_values"].get(key, []))
    return _Change(key.removeprefix("val/"), before["scores"][key], after["scores"][key], interval)


def _interval(before: Sequence[float], after: Sequence[float]) -> PairedDifference | None:
    if min(len(before), len(after)) < _FEWEST_CLIPS:
        return None
    return paired_difference({"one seed": after}, {"one seed": before})


def _on_other_sounds(others: _Change | None) -> str:
    if others is None:
        return "What it forgot is not measured, so try it on the other sounds that you need."
    if others.before - others.after > _TOLERATED_LOSS:
        return f"It has forgotten other sounds: {others}."
    return (
        f"It keeps other sounds: {others}. "
        "A real recording that is much like one of yours is captioned as yours."
    )


def record_other_sounds(folder: Path, before: Sequence[bool], after: Sequence[bool]) -> None:
    """Store whether each simulated clip's first caption was right, `before` and `after` fine-tuning."""
    content = {"format_version": _OTHER_SOUNDS_VERSION, "before": list(before), "after": list(after)}
    write_json(folder / OTHER_SOUNDS, content)


def _read_other_sounds(folder: Path) -> _Change | None:
    path = folder / OTHER_SOUNDS
    if not path.is_file():
        return None
    content = read_versioned_json(path, _OTHER_SOUNDS_VERSION)
    try:
        before = content["before"]
        after = content["after"]
        name = f"on {len(before):,} simulated clips, the share of right first captions"
        return _Change(name, fmean(before), fmean(after), _interval(before, after))
    except (KeyError, TypeError, ValueError, DivcapError) as error:
        raise DivcapError(f"{path}: damaged ({error})") from error
