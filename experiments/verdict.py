"""Whether fine-tuning helped: the result against the model that it began from, on the validation split."""

from dataclasses import dataclass

from experiments.runs import Run, read_validation


@dataclass(frozen=True)
class Verdict:
    keeps_start: bool
    """Whether the starting model is the one to export."""
    text: str


def verdict_on(run: Run) -> Verdict | None:
    """None unless the run is the result of fine-tuning."""
    if (start := run.start) is None or not run.is_result:
        return None
    before, after = read_validation(start.folder), read_validation(run.folder)
    old, new = before.get("scores", {}), after.get("scores", {})
    if not (old and new):
        return _unchecked("no validation clips were scored")
    if before.get("references_hash") != after.get("references_hash"):
        return _unchecked("the two models were validated on different clips")
    if (clips := after.get("clips", 0)) < 2:
        return _unchecked("one validation clip cannot tell")

    shared = old.keys() & new.keys()
    keys = ["val/cider_d_mean" if "val/cider_d_mean" in shared else "val/cider_d"]
    if not old[keys[0]] and not new[keys[0]]:  # CIDEr-D ignores the words that every clip has.
        keys = ["val/rouge_l"]
    # Another decoding may have been chosen to trade accuracy for diversity.
    if run.results.get("decoding") != start.results.get("decoding") and "val/diverse_cider" in shared:
        keys.append("val/diverse_cider")
    changes = ", and ".join(f"{key[4:]} went from {old[key]:.4f} to {new[key]:.4f}" for key in keys)
    if any(new[key] > old[key] for key in keys):
        return Verdict(False, f"Fine-tuning helped: on {clips:,} validation clips, {changes}.")
    return Verdict(
        True,
        f"Fine-tuning did not help: on {clips:,} validation clips, {changes}. "
        "The exported model is the starting one, with its own decoding.",
    )


def _unchecked(cause: str) -> Verdict:
    return Verdict(
        False, f"Whether fine-tuning helped is not known: {cause}. The exported model is the fine-tuned one."
    )
