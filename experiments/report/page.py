"""One self-contained HTML page about finished runs and files of predictions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from divcap import __version__
from divcap.errors import DivcapError
from divcap.files.outputs import Output
from divcap.metrics import score_humans
from divcap.metrics.display import format_score, shown_keys
from experiments.report.alerts import alerts
from experiments.report.examples import ExampleChooser
from experiments.report.figures import plotted_scores, trade_offs, training_panels
from experiments.report.gain import gain_notes
from experiments.report.layout import TableLayout
from experiments.report.media import PLAYED_SECONDS, picture
from experiments.report.plots import curve_figure, needs_numbers
from experiments.report.repeats import Repeats, most_repeated
from experiments.report.rows import SHUFFLED, given_row
from experiments.report.sections import REFERENCES, Section, read_sections
from experiments.report.sweep_plot import find_sweep_plot
from experiments.report.table_forms import difference_text, differences_notes, differences_title
from experiments.report.tables import ScoreTable, section_tables
from experiments.report.wording import SHUFFLED_NOTE, curve_title, score_heading, score_meaning, terms_in
from experiments.runs import GAIN
from experiments.verdict import verdict_on

Part = tuple[Section, ScoreTable]


def write_report(folders: Sequence[Path], out: Path, *, force: bool = False) -> None:
    """A page about run or sweep folders, and any files of predictions for their test clips."""
    output = Output(Path(out), "report", force)
    output.check()
    output.write_text(render_page(report_parts(read_sections(folders), TableLayout())))


def report_parts(sections: Sequence[Section], layout: TableLayout) -> list[Part]:
    """Each section that has a row to show, and its table. The references' own row follows the systems."""
    parts = []
    for section, table in zip(sections, section_tables(sections, layout), strict=True):
        if not table.rows:
            continue
        if REFERENCES in table.scores:
            raise DivcapError(f"a system is named {REFERENCES!r}, as the references' own row is. Rename it")
        rows = [row for row in table.rows if not row.is_given]
        references = [clip.captions for clip in section.clips]
        if any(len(captions) > 1 for captions in references):
            rows.append(given_row(REFERENCES, score_humans(references)))
        rows += [row for row in table.rows if row.is_given]
        parts.append((section, replace(table, rows=rows)))
    return parts


def render_page(parts: Sequence[Part]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.render(
        sections=[_contents(section, table) for section, table in parts],
        references=REFERENCES,
        format_score=format_score,
        difference_text=difference_text,
        score_heading=score_heading,
        score_meaning=score_meaning,
        played_seconds=PLAYED_SECONDS,
        version=__version__,
    )


def _contents(section: Section, table: ScoreTable) -> dict[str, Any]:
    captions = {row.name: row.captions for row in table.rows if not row.is_given}
    chooser = ExampleChooser(section.clips, captions)
    contents = {
        "table": table,
        "more_columns": _more_columns(table),
        "data_label": section.references_name or section.runs[0].data_label,
        "split": None if section.references_name else section.runs[0].results.get("split"),
        "clip_count": len(next(iter(captions.values()))),
        "warnings": _warnings(section, table),
        "table_notes": _table_notes(section, table),
        "terms": terms_in(row.runs[0].system for row in table.rows if row.runs),
        "examples": chooser.evenly_spaced(),
        "furthest_apart": _furthest_apart(chooser, table),
        "worst": chooser.worst(),
        "repeats": _repeats(section, table),
        "has_runs": any(row.runs for row in table.rows),
        "curves": _curves(table),
    }
    if table.differences:
        contents["differences_title"] = differences_title(table)
        contents["differences_notes"] = differences_notes(table, table.compared_columns())
    return contents | _plots(table)


def _more_columns(table: ScoreTable) -> list[str]:
    """The main scores that the table has no room for. There are none if the user chose its columns."""
    if table.chosen_columns:
        return []
    return [key for key in shown_keys(table.scores.values()) if key not in table.columns()]


def _warnings(section: Section, table: ScoreTable) -> list[str]:
    """What a reader must know before they look at a score."""
    warnings = []
    if any(run.data_label == "synthetic scenes" for run in section.runs):
        warnings.append(
            "The sounds are synthesised and their reference captions come from templates. "
            "The scores say nothing about real audio."
        )
    if any(isinstance(clip.source, tuple) and clip.source for clip in section.clips):
        warnings.append(
            "The runs' models never heard the sounds. They read tags, which are a proxy for an audio encoder."
        )
    if section.note:
        warnings.append(section.note)
    if section.rescored:
        warnings.append("The runs' captions are scored again, on these references.")
    warnings += alerts(table.rows)
    for row in table.rows:
        if not row.runs:
            continue
        run = row.runs[0]
        if verdict := verdict_on(run):
            warnings.append(f"“{row.name}”: {verdict.text}")
        if not run.is_untrained and run.control is None:
            warnings.append(
                f"“{row.name}” has no control in its folder, "
                "so its gap from MLE mixes training with decoding."
            )
    return warnings


def _table_notes(section: Section, table: ScoreTable) -> list[str]:
    notes = []
    if max(table.seed_counts) > 1:
        notes.append(
            "Scores are means over seeds. The ± and the bars in the plots are one standard deviation. "
            "Examples and curves are the first seed's."
        )
    elif section.runs:
        notes.append("Each system is one seed.")
    columns = table.columns()
    if SHUFFLED in columns:
        notes.append(SHUFFLED_NOTE)

    seeds = {row.name: row.runs for row in table.rows if row.runs}
    controls = {name: runs[0].control for name, runs in seeds.items() if runs[0].control is not None}
    own_controls = [name for name, control in controls.items() if control is seeds[name][0]]
    if len(controls) > len(own_controls):
        notes.append(
            "A control is the MLE model, decoded as a trained system is. "
            "The gap between the two is what that training changed."
        )
    notes += [f"“{name}” took no training step after MLE, so it is its own control." for name in own_controls]
    if not section.rescored and (not table.chosen_columns or GAIN in columns):
        notes += gain_notes(seeds)
    if REFERENCES in table.scores:
        notes.append(
            "Each of the data's own captions is scored against its clip's others, "
            "so it has one reference fewer than a model's."
        )
    if any(row.is_given and row.name != REFERENCES for row in table.rows):
        notes.append("Rows in italics were published elsewhere, and were not scored on these clips here.")
    return notes


def _plots(table: ScoreTable) -> dict[str, Any]:
    """The plots at the top of the page. A sweep's picture replaces the two of accuracy against diversity."""
    if sweep := find_sweep_plot(table.rows):
        return {
            "plots": [(f"{sweep.caption}.", picture(sweep.figure()))],
            "numbered": False,
            "is_sweep": True,
        }
    plots = []
    for plot in trade_offs(table, key=False).values():
        plots.append((f"{plot.caption}. {plot.left_out}".strip(), picture(plot.figure, dpi=200)))
    numbered = bool(plots) and needs_numbers(list(plotted_scores(table)))
    return {"plots": plots, "numbered": numbered, "is_sweep": False}


def _furthest_apart(chooser: ExampleChooser, table: ScoreTable) -> dict[str, Any]:
    """The baseline against each other result, or against every other row if it is the only result."""
    if table.baseline is None or table.baseline.name not in table.scores:
        return {}
    others = [row for row in table.rows if not row.is_given and row.name != table.baseline.name]
    results = [row for row in others if row.is_result]
    return chooser.furthest_apart(table.baseline.name, [row.name for row in results or others])


def _repeats(section: Section, table: ScoreTable) -> dict[str, Repeats]:
    repeats = {}
    if section.clips:
        repeats[REFERENCES] = most_repeated([clip.captions for clip in section.clips])
    for row in table.rows:
        if not row.is_given:
            repeats[row.name] = most_repeated(list(row.captions.values()))
    return repeats


def _curves(table: ScoreTable) -> dict[str, list[tuple[str, str]]]:
    """By system, each curve's title and picture."""
    curves = {}
    for name, panels in training_panels(table.rows).items():
        curves[name] = [(curve_title(key), picture(curve_figure(lines))) for key, lines in panels.items()]
    return curves
