"""What a reader must be told before they believe a row's scores."""

from collections.abc import Sequence

from experiments.report.rows import TableRow, training_record

_FEWEST_CLIPS_TO_TELL = 6
"""With fewer clips, even a lead on every clip happens by chance more than one time in twenty."""


def alerts(rows: Sequence[TableRow]) -> list[str]:
    found = []
    for row in rows:
        found += _training_alerts(row)
    return found + _deafness_alerts(rows) + _changed_references_alerts(rows)


def _training_alerts(row: TableRow) -> list[str]:
    """Where several seeds failed, only the first one's message is given, with the number that failed."""
    records = [training_record(run) for run in row.runs]
    collapses = [record.collapse for record in records if record.collapse]
    warnings = [record.warning for record in records if record.warning]
    found = []
    if collapses:
        found.append(f"Training collapsed in {_named(row, len(collapses))}. {collapses[0]}")
    if warnings:
        found.append(f"Training gave a warning in {_named(row, len(warnings))}. {warnings[0]}")
    return found


def _deafness_alerts(rows: Sequence[TableRow]) -> list[str]:
    names = []
    for row in rows:
        seeds = sum(seed.ties_with_shuffled for seed in row.seeds.values())
        if seeds:
            names.append(_named(row, seeds))
    if not names:
        return []
    clips = max(len(row.captions) for row in rows)
    if clips < _FEWEST_CLIPS_TO_TELL:
        return [f"{clips} clips are too few to show whether the model uses the audio in {', '.join(names)}."]
    return [
        f"The model does not use the audio in {', '.join(names)}: on these {clips:,} clips, its captions "
        "cannot be told from the same captions shuffled among the clips."
    ]


def _changed_references_alerts(rows: Sequence[TableRow]) -> list[str]:
    names = [f"“{row.name}”" for row in rows if any(seed.references_changed for seed in row.seeds.values())]
    if not names:
        return []
    return [
        f"The reference captions have changed since the test of {', '.join(names)}. The stored scores are "
        "shown, with no shuffled score and no interval over clips. `divcap evaluate` tests again."
    ]


def _named(row: TableRow, seeds: int) -> str:
    if len(row.seeds) == 1:
        return f"“{row.name}”"
    return f"“{row.name}” ({seeds} of {len(row.seeds)} seeds)"
