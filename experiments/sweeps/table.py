"""`sweep-NAME.csv`: a row for each trial, from the first in rank to the last, and then the MLE models."""

from divcap.files.outputs import Output
from divcap.tables.predictions import write_csv
from experiments.runs import Run, open_run
from experiments.sweeps.definition import Sweep
from experiments.sweeps.local import Outcome
from experiments.sweeps.ranking import Ranking


def ranked_runs(outcome: Outcome, ranking: Ranking) -> dict[str, Run]:
    """Trials that have no rank follow the others, in the grid's order."""
    rows = outcome.trials | outcome.baselines
    unranked = [name for name in rows if name not in ranking.ranks]
    return {name: open_run(rows[name].folder) for name in [*ranking.ranks, *unranked]}


def write_sweep_table(sweep: Sweep, outcome: Outcome, ranking: Ranking, *, force: bool = False) -> None:
    trials = outcome.trials | outcome.baselines
    scores = {name: run.scores_and_gain for name, run in ranked_runs(outcome, ranking).items()}
    keys = list(dict.fromkeys(key for each in scores.values() for key in each))
    header = ["trial", *sweep.parameter_names, "rank", ranking.metric.name, "against_first", *keys]

    rows = []
    for name, each in scores.items():
        parameters = [trials[name].parameters.get(key) for key in sweep.parameter_names]
        verdict = ranking.against_first[name].verdict if name in ranking.against_first else None
        if trials[name].collapsed:
            verdict = "collapsed"
        standing = [ranking.ranks.get(name), ranking.values.get(name), verdict]
        rows.append([name, *parameters, *standing, *(each.get(key) for key in keys)])
    output = Output(outcome.root / f"sweep-{sweep.path.stem}.csv", "sweep", force)
    with output.drafting() as draft:
        write_csv(draft, header, rows)
