"""One self-contained HTML page about finished runs."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from divcap import __version__
from divcap.errors import DivcapError
from divcap.files.atomic import write_text
from divcap.files.outputs import Output
from divcap.messages import tell
from divcap.metrics.display import format_score
from experiments.report.figures import TRADE_OFFS, plotted_scores, trade_offs, training_panels
from experiments.report.gain import gain_notes
from experiments.report.media import PLAYED_SECONDS, embed_recording, picture
from experiments.report.plots import curve_figure, needs_numbers
from experiments.report.sections import REFERENCES, Section, read_sections
from experiments.report.wording import COLUMNS, curve_title, terms_in

EXAMPLES = 12


def write_report(folders: Sequence[Path], out: Path, *, force: bool = False) -> None:
    """A page about run, sweep or study folders. Each run is shown with its MLE model and its control."""
    write_page(read_sections(folders), Path(out), force=force)


def write_page(sections: Sequence[Section], out: Path, *, force: bool = False) -> None:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    page = template.render(
        sections=[_contents(section) for section in sections],
        references=REFERENCES,
        format_score=format_score,
        played_seconds=PLAYED_SECONDS,
        version=__version__,
    )
    with Output(out, "report", force, mark=b"<title>divcap report</title>").replacing():
        write_text(out, page)


def _contents(section: Section) -> dict[str, Any]:
    first, scores = section.runs[0], section.scores
    leaders = {name: system.runs[0] for name, system in section.systems.items()}
    return {
        "data_label": first.data_label,
        "note": section.note,
        "synthetic": first.data_label == "synthetic scenes",
        "reads_tags": any(isinstance(clip.source, tuple) for clip in section.clips),
        "split": first.results.get("split"),
        "clip_count": len(first.predictions),
        "scores": scores,
        "deviations": section.deviations,
        "seeds": {name: len(system.runs) for name, system in section.systems.items()},
        "numbered": needs_numbers(list(plotted_scores(section))),
        "columns": {key: text for key, text in COLUMNS.items() if any(key in row for row in scores.values())},
        "terms": terms_in(run.system for run in leaders.values()),
        "controlled": any(run.control not in (None, run) for run in leaders.values()),
        "own_controls": [name for name, run in leaders.items() if run.control is run],
        "uncontrolled": [name for name, run in leaders.items() if run.training != "MLE" and not run.control],
        "gain_notes": gain_notes({name: system.runs for name, system in section.systems.items()}),
        "plots": {
            TRADE_OFFS[x]: picture(figure, dpi=200) for x, figure in trade_offs(section, key=False).items()
        },
        "curves": {
            name: [(curve_title(key), picture(curve_figure(lines))) for key, lines in panels.items()]
            for name, panels in training_panels(section).items()
        },
        "examples": list(_examples(section, list(first.predictions))),
    }


def _examples(section: Section, names: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Evenly spaced through the clips, and not chosen by their scores."""
    clips = {clip.file_name: clip for clip in section.clips}
    for place in np.linspace(0, len(names) - 1, min(EXAMPLES, len(names))).round().astype(int):
        name = names[place]
        captions = [(label, system.runs[0].predictions[name]) for label, system in section.systems.items()]
        if clip := clips.get(name):
            yield {"name": name, "captions": [(REFERENCES, clip.captions), *captions], **_input(clip.source)}
        else:
            yield {"name": name, "captions": captions}


def _input(source: Path | tuple[str, ...]) -> dict[str, Any]:
    """What the model was given, or why that cannot be shown."""
    if isinstance(source, tuple):
        return {"tags": source}
    if source.suffix.lower() == ".npy":
        return {"note": "Precomputed frames: there is no sound to play."}
    try:
        return {"recording": embed_recording(source)}
    except DivcapError as error:
        tell(f"divcap: a sound is left out: {error}")
        return {"note": f"The sound is left out: {str(error).replace(str(source), source.name)}"}
