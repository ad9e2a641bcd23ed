"""What a command prints about finished runs."""

from collections.abc import Mapping
from pathlib import Path

from divcap.metrics.display import format_table, shown_keys
from experiments.report.gain import gain_notes
from experiments.report.tables import tested_on
from experiments.runs import Run, open_run
from experiments.verdict import verdict_on


def score_table(runs: Mapping[str, Run]) -> str:
    """One table for each data set and split that the runs were tested on."""
    groups: dict[str, dict[str, dict[str, float]]] = {}
    for name, run in runs.items():
        groups.setdefault(f"Scores on {tested_on(run)}", {})[name] = run.scores_and_gain
        for key, value in run.scores.items():  # Of each of several data sets.
            data_set, slash, metric = key.rpartition("/")
            if slash:
                groups.setdefault(f"Scores on {data_set} alone", {}).setdefault(name, {})[metric] = value
    tables = [f"{title}\n{format_table(rows, shown_keys(rows.values()))}" for title, rows in groups.items()]
    return "\n".join(["\n\n".join(tables), *gain_notes({name: [run] for name, run in runs.items()})])


def summarise_run(folder: Path, *, kept: bool = True) -> str:
    run = open_run(folder)
    examples = ["\n  ".join([name, *captions]) for name, captions in list(run.predictions.items())[:3]]
    where = f"The model is in {folder / 'model'}" if kept else "Nothing is kept of a fast_dev_run"
    if verdict := verdict_on(run):
        where = f"{verdict.text}\n{where}"
    return "\n\n".join(["\nCaptions for unseen clips", *examples, score_table(run.beside_baselines()), where])
