"""Systems' scores, as means and deviations over seeds, in the forms that papers and programs take."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from divcap.metrics.display import heading, paper_score, shown_keys
from divcap.metrics.saving import write_scores
from divcap.text.grids import Grid, aligned
from experiments.report.gain import gain_notes
from experiments.runs import Run
from experiments.seeds import System


def tested_on(run: Run) -> str:
    return f"{run.data_label}, {run.results.get('split')} split, {run.results.get('clips')} clips"


def _cell(system: System, key: str) -> str:
    figures = [each[key] for each in (system.means, system.deviations) if key in each]
    return " ± ".join(paper_score(key, figure) for figure in figures) or "–"


def _per_test(systems: Sequence[System]) -> Iterator[tuple[str, Grid]]:
    """Scores on different clips do not compare, so each test set has its own table."""
    for title in dict.fromkeys(tested_on(system.runs[0]) for system in systems):
        ours = [system for system in systems if tested_on(system.runs[0]) == title]
        keys = shown_keys(system.means for system in ours)
        rows = [[each.name, str(len(each.runs)), *(_cell(each, key) for key in keys)] for each in ours]
        header = ["System", "Seeds", *map(heading, keys)]
        yield f"Mean ± standard deviation over seeds, on {title}", [header, *rows]


def plain_table(systems: Sequence[System]) -> str:
    notes = gain_notes({system.name: system.runs for system in systems})
    tables = (f"{title}\n{aligned(rows)}" for title, rows in _per_test(systems))
    return "\n".join(["\n\n".join(tables), *notes])


def write_table(systems: Sequence[System], path: Path) -> None:
    records = [_record(system) for system in systems]
    first = ["system", "tested_on", "seeds", *(key for system in systems for key in system.parameters)]
    write_scores(path, records, _per_test(systems), first)


def _record(system: System) -> dict[str, object]:
    record = {"system": system.name, "tested_on": tested_on(system.runs[0]), "seeds": len(system.runs)}
    record |= system.parameters
    for key, mean in system.means.items():
        record |= {key: mean, f"{key}_std": system.deviations.get(key)}
    return record
