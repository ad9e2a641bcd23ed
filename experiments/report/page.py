"""One self-contained HTML page about finished runs and files of predictions."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from divcap import __version__
from divcap.errors import DivcapError
from divcap.files.atomic import write_text
from divcap.files.outputs import Output
from divcap.messages import tell
from divcap.metrics.display import COLUMNS, format_score
from experiments.report.comparing.extremes import ClipScores
from experiments.report.comparing.repeats import most_repeated
from experiments.report.figures import TRADE_OFFS, plotted_scores, trade_offs, training_panels
from experiments.report.gain import gain_notes
from experiments.report.media import PLAYED_SECONDS, embed_recording, picture
from experiments.report.plots import curve_figure, needs_numbers
from experiments.report.sections import REFERENCES, Section, read_sections
from experiments.report.wording import curve_title, terms_in
from experiments.runs import UNTUNED
from experiments.verdict import verdict_on

EXAMPLES = 12
MOST_EXTRA_PLAYERS = 36
"""For the clips that their scores chose, of which a sweep has hundreds."""

Inputs = Callable[[str], dict[str, Any]]
"""From a clip's name to what is shown of its input."""


def write_report(folders: Sequence[Path], out: Path, *, force: bool = False) -> None:
    """A page about run, sweep or study folders, and any files of predictions for their test clips."""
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
    scores, names = section.scores, list(next(iter(section.predictions.values())))
    leaders = {name: system.runs[0] for name, system in section.systems.items()}
    seeds = {} if section.table else {name: system.runs for name, system in section.systems.items()}
    sources = {clip.file_name: clip.source for clip in section.clips}
    inputs = cache(lambda name: _input(sources.get(name, ())))
    references = {REFERENCES: {clip.file_name: clip.captions for clip in section.clips}} if sources else {}
    everyone: dict[str, Any] = {**references, **section.predictions}
    return {
        "data_label": section.table or section.runs[0].data_label,
        "note": section.note,
        "synthetic": any(run.data_label == "synthetic scenes" for run in section.runs),
        "reads_tags": any(source and isinstance(source, tuple) for source in sources.values()),
        "split": None if section.table else section.runs[0].results.get("split"),
        "clip_count": len(names),
        "has_runs": bool(section.runs),
        "rescored": bool(section.table and section.runs),
        "verdicts": {name: verdict.text for name, run in leaders.items() if (verdict := verdict_on(run))},
        "scores": scores,
        "deviations": section.deviations,
        "seeds": {name: len(runs) for name, runs in seeds.items()},
        "numbered": needs_numbers(list(plotted_scores(section))),
        "columns": {key: text for key, text in COLUMNS.items() if any(key in row for row in scores.values())},
        "terms": terms_in(run.system for run in leaders.values()),
        "controlled": any(run.control not in (None, run) for run in leaders.values()),
        "own_controls": [name for name, run in leaders.items() if run.control is run],
        "uncontrolled": [
            name for name, run in leaders.items() if run.training not in ("MLE", UNTUNED) and not run.control
        ],
        "gain_notes": gain_notes(seeds),
        "plots": {
            TRADE_OFFS[x]: picture(figure, dpi=200) for x, figure in trade_offs(section, key=False).items()
        },
        "curves": {
            name: [(curve_title(key), picture(curve_figure(lines))) for key, lines in panels.items()]
            for name, panels in training_panels(section).items()
        },
        "examples": [
            {
                "name": name,
                "captions": [(who, each[name]) for who, each in everyone.items() if name in each],
                **inputs(name),
            }
            for name in _evenly_spaced(names)
        ],
        "repeats": {who: most_repeated(list(each.values())) for who, each in everyone.items()},
        **_extremes(section, inputs),
    }


def _evenly_spaced(names: Sequence[str]) -> list[str]:
    """Examples are not chosen by their scores."""
    places = np.linspace(0, len(names) - 1, min(EXAMPLES, len(names))).round().astype(int)
    return [names[place] for place in places]


def _extremes(section: Section, inputs: Inputs) -> dict[str, Any]:
    """Nothing without references, or for a single clip, whose CIDEr-D is always 0."""
    if len(section.clips) < 2:
        return {"differences": {}, "worst": {}}
    scores, clips = ClipScores(section.clips, section.predictions), {c.file_name: c for c in section.clips}
    players = 0

    def shown(names: Sequence[str], *systems: str) -> Iterator[dict[str, Any]]:
        nonlocal players
        for name in names:
            firsts = [(system, section.predictions[system][name][:1]) for system in systems]
            players += (has_sound := isinstance(clips[name].source, Path))
            full = has_sound and players > MOST_EXTRA_PLAYERS
            yield {
                "name": name,
                "captions": [(REFERENCES, clips[name].captions), *firsts],
                "scores": {system: scores.cider[system][name] for system in systems},
                **({"note": "The sound is left out, to keep the page small."} if full else inputs(name)),
            }

    differences = {
        pair: {
            ahead: list(shown(scores.furthest_ahead(ahead, behind), *pair))
            for ahead, behind in (pair, pair[::-1])
        }
        for pair in section.pairs
    }
    worst = {system: list(shown(scores.worst(system), system)) for system in section.predictions}
    return {"differences": differences, "worst": worst}


def _input(source: Path | tuple[str, ...]) -> dict[str, Any]:
    """What the model was given, or why that cannot be shown."""
    if isinstance(source, tuple):
        return {"tags": source} if source else {}
    if source.suffix.lower() == ".npy":
        return {"note": "Precomputed frames: there is no sound to play."}
    try:
        return {"recording": embed_recording(source)}
    except DivcapError as error:
        tell(f"divcap: a sound is left out: {error}")
        return {"note": f"The sound is left out: {str(error).replace(str(source), source.name)}"}
