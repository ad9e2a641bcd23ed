"""A table of scores as a terminal, a paper and a program take it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from divcap.metrics.display import format_score, paper_score
from divcap.metrics.saving import write_scores
from divcap.text.grids import Grid, aligned
from experiments.paired import PairedDifference
from experiments.report.alerts import alerts
from experiments.report.gain import gain_notes
from experiments.report.layout import PAPER_COLUMNS, TERMINAL_COLUMNS
from experiments.report.rows import SHUFFLED, TableRow
from experiments.report.tables import ScoreTable
from experiments.report.wording import SHUFFLED_NOTE, score_heading
from experiments.runs import GAIN

_TERMINAL_WIDTH = 132

TitledGrid = tuple[str, Grid]


@dataclass(frozen=True)
class _Style:
    usual_columns: Sequence[str]
    heading: Callable[[str], str]
    number: Callable[..., str]


# A terminal shows the keys themselves, which are what `--columns` takes.
_TERMINAL = _Style(TERMINAL_COLUMNS, str, format_score)
_PAPER = _Style(PAPER_COLUMNS, score_heading, paper_score)


def terminal_text(tables: Sequence[ScoreTable]) -> str:
    """Each table's scores, its differences from its baseline, and what must be said about them."""
    parts = []
    for table in tables:
        if not table.rows:
            continue
        scores = _folded(scores_title(table), _scores_grid(table, _TERMINAL, {}))
        parts.append("\n".join([scores, *_scores_notes(table)]))
        parts += [_folded(title, grid) for title, grid in _data_set_grids(table)]
        if table.compared_columns():
            differences = _folded(differences_title(table), _differences_grid(table, _TERMINAL, {}))
            parts.append("\n".join([differences, *differences_notes(table, table.compared_columns())]))
        parts += alerts(table.rows)
    return "\n\n".join(parts)


def paper_grids(table: ScoreTable) -> list[TitledGrid]:
    """The scores, and then any differences, for `markdown_table` or `latex_table` of `divcap.text.grids`."""
    short_names = table.short_names
    sentences = [scores_title(table)]
    if short_names:
        sentences.append(f"Rows that name no decoding use {table.shared_decoding}")
    sentences += alerts(table.rows)
    grids = [(_as_caption(sentences), _scores_grid(table, _PAPER, short_names))]

    columns = table.compared_columns(PAPER_COLUMNS)
    if table.baseline is not None and columns:
        header, *lines = _differences_grid(table, _PAPER, short_names)
        # LaTeX has the caption only as a comment, so the table itself must name its baseline.
        baseline = [short_names.get(table.baseline.name, table.baseline.name)]
        baseline += ["" if heading == "Seeds" else "baseline" for heading in header[1:]]
        caption = _as_caption([differences_title(table), *differences_notes(table, columns)])
        grids.append((caption, [header, baseline, *lines]))
    return grids


def write_tables(tables: Sequence[ScoreTable], path: Path) -> None:
    """The suffix chooses the form. CSV and JSON have every score, unrounded, unless columns were chosen."""
    records = []
    first_columns = ["system", "tested_on", "seeds"]
    grids = []
    for table in tables:
        for row in table.rows:
            records.append(_record(table, row))
            first_columns += row.parameters
        if table.rows:
            grids += paper_grids(table)
    write_scores(path, records, grids, first_columns)


def scores_title(table: ScoreTable) -> str:
    title = f"Scores on {table.tested_on}"
    if table.seed_counts == {1}:
        return f"{title}, from one seed"
    if len(table.seed_counts) == 1:
        return f"{title}: mean ± standard deviation over {max(table.seed_counts)} seeds"
    return f"{title}: mean ± standard deviation over seeds"


def differences_title(table: ScoreTable) -> str:
    assert table.baseline is not None
    counts = {table.seeds_compared(name) for name in table.differences}
    if counts == {1}:
        covered = "clips, from one seed"
    elif len(counts) == 1:
        covered = f"{max(counts)} seeds and the clips"
    else:
        covered = "seeds and clips"
    return f"Differences from “{table.baseline.name}”, ± the 95% interval over {covered}"


def differences_notes(table: ScoreTable, columns: Sequence[str]) -> list[str]:
    """What the intervals do not cover."""
    notes = []
    if any(table.seeds_compared(name) == 1 for name in table.differences):
        notes.append("One seed cannot show whether a difference would last if the models were trained again.")
    seeds_only = []
    for key in columns:
        compared = [each[key] for each in table.differences.values() if key in each]
        if any(difference.clips == 1 and difference.has_interval for difference in compared):
            seeds_only.append(key)
    if seeds_only:
        notes.append(
            f"For {', '.join(seeds_only)} there is no value for each clip, so the interval covers only seeds."
        )
    has_file = any(row.is_file for row in table.rows)
    if has_file and max(table.seed_counts) > 1:
        notes.append(
            "A file of predictions is one seed, so its intervals cover only the other system's seeds."
        )
    return notes


def difference_text(key: str, difference: PairedDifference, number: Callable[..., str] = format_score) -> str:
    text = number(key, difference.difference, "+")
    if difference.has_interval:
        text += f" ± {number(key, difference.high - difference.difference)}"
    return text


def _scores_grid(table: ScoreTable, style: _Style, short_names: dict[str, str]) -> Grid:
    columns = table.columns(style.usual_columns)
    grid = [["System", "Seeds", *map(style.heading, columns)]]
    for row in table.rows:
        seeds = "" if row.is_given else str(len(row.seeds))
        cells = [_mean_and_deviation(row, key, style) for key in columns]
        grid.append([short_names.get(row.name, row.name), seeds, *cells])
    return grid if len(table.seed_counts) > 1 else _without_seeds(grid)


def _mean_and_deviation(row: TableRow, key: str, style: _Style) -> str:
    text = style.number(key, row.means.get(key))
    if key in row.deviations:
        text += f" ± {style.number(key, row.deviations[key])}"
    return text


def _differences_grid(table: ScoreTable, style: _Style, short_names: dict[str, str]) -> Grid:
    """Two lines for each system: the differences, and under them what they show."""
    columns = table.compared_columns(style.usual_columns)
    grid = [["System", "Seeds", *map(style.heading, columns)]]
    for name, differences in table.differences.items():
        figures = [short_names.get(name, name), str(table.seeds_compared(name))]
        findings = ["", ""]
        for key in columns:
            if key in differences:
                figures.append(difference_text(key, differences[key], style.number))
                findings.append(differences[key].finding)
            else:
                figures.append(style.number(key, None))
                findings.append("")
        grid += [figures, findings]
    counts = {table.seeds_compared(name) for name in table.differences}
    return grid if len(counts) > 1 else _without_seeds(grid)


def _without_seeds(grid: Grid) -> Grid:
    """Drop the Seeds column, for a table whose title gives the number of seeds."""
    return [[line[0], *line[2:]] for line in grid]


def _data_set_grids(table: ScoreTable) -> list[TitledGrid]:
    """A model that was tested on several data sets at once has each one's scores as `SET/KEY`."""
    keys = [key for row in table.rows for key in row.means]
    data_sets = dict.fromkeys(key.rpartition("/")[0] for key in keys if "/" in key)
    grids = []
    for data_set in data_sets:
        alone = replace(table, rows=[row.within(data_set) for row in table.rows if not row.is_given])
        grids.append((f"Scores on {data_set} alone", _scores_grid(alone, _TERMINAL, {})))
    return grids


def _scores_notes(table: ScoreTable) -> list[str]:
    notes = [table.note] if table.note else []
    if SHUFFLED in table.columns():
        notes.append(SHUFFLED_NOTE)
    if not table.chosen_columns or GAIN in table.chosen_columns:
        notes += gain_notes({row.name: row.runs for row in table.rows if row.runs})
    return notes


def _as_caption(sentences: Sequence[str]) -> str:
    """Join the sentences, with no last full stop. Quotes become straight, to keep a LaTeX file in ASCII."""
    text = ". ".join(sentence.removesuffix(".") for sentence in sentences)
    return text.replace("“", '"').replace("”", '"')


def _folded(title: str, grid: Grid) -> str:
    """The grid as aligned text. Columns that do not fit a terminal continue below, beside the names again."""
    columns = list(zip(*grid, strict=True))
    blocks = [[columns[0]]]
    for column in columns[1:]:
        width = sum(max(map(len, each)) + 2 for each in [*blocks[-1], column])
        if width > _TERMINAL_WIDTH and len(blocks[-1]) > 1:
            blocks.append([columns[0]])
        blocks[-1].append(column)
    texts = [aligned(list(zip(*block, strict=True))) for block in blocks]
    return f"{title}\n" + "\n\n".join(texts)


def _record(table: ScoreTable, row: TableRow) -> dict[str, object]:
    record: dict[str, object] = {"system": row.name}
    if not row.is_given:
        record |= {"tested_on": table.tested_on, "seeds": len(row.seeds), **row.parameters}
    for key in table.chosen_columns or row.means:
        record[key] = row.means.get(key)
        record[f"{key}_std"] = row.deviations.get(key)
    for key, difference in table.differences.get(row.name, {}).items():
        assert table.baseline is not None
        record["baseline"] = table.baseline.name
        record[f"{key}_difference"] = difference.difference
        record[f"{key}_low"] = difference.low if difference.has_interval else None
        record[f"{key}_high"] = difference.high if difference.has_interval else None
        record[f"{key}_verdict"] = difference.verdict
    if row_alerts := alerts([row]):
        record["alerts"] = " ".join(row_alerts)
    return record
