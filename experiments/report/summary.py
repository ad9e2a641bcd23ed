"""What a command prints about finished runs."""

from collections.abc import Mapping
from pathlib import Path

from divcap.metrics.display import format_table
from experiments.report.gain import gain_notes
from experiments.report.tables import shown_keys
from experiments.runs import Run, open_run


def score_table(runs: Mapping[str, Run]) -> str:
    """One table for each data set and split that the runs were tested on."""
    groups: dict[str, dict[str, dict[str, float]]] = {}
    for name, run in runs.items():
        title = (
            f"Scores on {run.data_label}, {run.results.get('split')} split, {run.results.get('clips')} clips"
        )
        groups.setdefault(title, {})[name] = run.scores_and_gain
        for key, value in run.scores.items():  # Of each of several data sets.
            data_set, slash, metric = key.rpartition("/")
            if slash:
                groups.setdefault(f"Scores on {data_set} alone", {}).setdefault(name, {})[metric] = value
    tables = []
    for title, rows in groups.items():
        columns = shown_keys(list(rows.values()))
        tables.append(f"{title}\n{format_table(rows, columns)}")
    return "\n".join(["\n\n".join(tables), *gain_notes({name: [run] for name, run in runs.items()})])


def summarise_run(folder: Path, *, kept: bool = True) -> str:
    run = open_run(folder)
    examples = ["\n  ".join([name, *captions]) for name, captions in list(run.predictions.items())[:3]]
    rows = run.beside_baselines()
    return "\n\n".join(
        [
            "\nCaptions for unseen clips",
            *examples,
            score_table(rows),
            f"The model is in {folder / 'model'}" if kept else "Nothing is kept of a fast_dev_run",
        ]
    )
