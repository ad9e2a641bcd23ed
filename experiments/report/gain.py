"""The lines under a table that say what the gain over noise is, or why a system has none."""

from collections.abc import Mapping, Sequence

from experiments.runs import UNTUNED, Run


def _why_no_gain(run: Run) -> str | None:
    is_baseline_or_tuned = run.training in ("MLE", UNTUNED) and (run.control is None or run.start is not None)
    if run.gain_over_noise is not None or is_baseline_or_tuned:
        return None
    if "mbleu_4" not in run.scores:
        return "one caption a clip has no mBLEU-4"
    if not run.varies_by_noise:
        return "the decoding does not vary captions by noise alone"
    if (curve := run.noise_curve) is None:
        return "there is no control, which `divcap run` tests beside a run's own result"
    if curve.next_sigma is not None:
        return "more σ must be tested. Repeat the command that made the run"
    low, high = curve.points[0], curve.points[-1]
    return (
        f"no σ that was tried, from {low.sigma:g} to {high.sigma:g}, brings the MLE model to an mBLEU-4 of "
        f"{curve.mbleu_4:.4f}. It goes from {low.mbleu_4:.4f} to {high.mbleu_4:.4f}"
    )


def gain_notes(rows: Mapping[str, Sequence[Run]]) -> list[str]:
    """`rows` has the seeds of each row of a table."""
    notes, lacking = [], dict[str, list[str]]()
    for name, runs in rows.items():
        if reason := next(filter(None, map(_why_no_gain, runs)), None):
            lacking.setdefault(reason, []).append(f"“{name}”")
    if any(all(run.gain_over_noise is not None for run in runs) for runs in rows.values()):
        notes.append(
            "The gain over noise is mean CIDEr-D, less the MLE model's at the same mBLEU-4, "
            "which is interpolated between two σ."
        )
    return notes + [f"No gain over noise for {', '.join(names)}: {why}." for why, names in lacking.items()]
