"""The lines under a table that say what the gain over noise is, or why a system has none."""

from collections.abc import Mapping, Sequence

from experiments.runs import Run

_DEFINITION = (
    "The gain over noise is mean CIDEr-D, less the MLE model's at the same mBLEU-4, "
    "which is interpolated between two σ."
)


def gain_notes(rows: Mapping[str, Sequence[Run]]) -> list[str]:
    """`rows` has the seeds of each row of a table."""
    has_gain = False
    names_by_reason: dict[str, list[str]] = {}
    for name, runs in rows.items():
        lacking = [run for run in runs if run.gain_over_noise is None]
        if not lacking:
            has_gain = True
        elif _should_have_a_gain(lacking[0]):
            names_by_reason.setdefault(_why_no_gain(lacking[0]), []).append(f"“{name}”")

    notes = [_DEFINITION] if has_gain else []
    for reason, names in names_by_reason.items():
        notes.append(f"No gain over noise for {', '.join(names)}: {reason}.")
    return notes


def _should_have_a_gain(run: Run) -> bool:
    """Whether a missing gain needs explaining. It does not for MLE, a control, or plain fine-tuning."""
    if not run.is_untrained:
        return True
    return run.is_result and run.start is None


def _why_no_gain(run: Run) -> str:
    if "mbleu_4" not in run.scores:
        return "one caption a clip has no mBLEU-4"
    if not run.varies_by_noise:
        return "the decoding does not vary captions by noise alone"
    curve = run.noise_curve
    if curve is None:
        return "there is no control, which `divcap run` tests beside a run's own result"
    if curve.next_sigma is not None:
        return "more σ must be tested. Repeat the command that made the run"
    low, high = curve.points[0], curve.points[-1]
    return (
        f"no σ that was tried, from {low.sigma:g} to {high.sigma:g}, brings the MLE model to an mBLEU-4 of "
        f"{curve.mbleu_4:.4f}. It goes from {low.mbleu_4:.4f} to {high.mbleu_4:.4f}"
    )
