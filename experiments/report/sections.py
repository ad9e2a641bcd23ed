"""From the folders and files that a report is given to groups of systems that can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from datamodules.clips import Clip
from divcap.errors import DivcapError
from divcap.messages import tell
from divcap.metrics import score_captions, score_humans
from divcap.tables.columns import USUAL_COLUMNS, ColumnChoice
from divcap.tables.predictions import system_names
from experiments.report.comparing.files import ByClip, ReferenceTable, on_test_clips
from experiments.runs import PREDICTED, Run, open_run, runs_under
from experiments.seeds import System, group_by_seed

REFERENCES = "References"
"""Not "Humans", because the synthetic scenes' captions are generated."""


@dataclass(frozen=True)
class Section:
    """Systems that were tested on the same clips."""

    clips: Sequence[Clip]
    note: str
    """Why there are no clips, if there are none."""
    runs: list[Run]
    scored_here: dict[str, ByClip] = field(default_factory=dict)
    """The captions of the files, and of the runs too if `table` gave the references."""
    table: str = ""

    @cached_property
    def systems(self) -> dict[str, System]:
        """By training, decoding and role. Runs that differ only in their seed are one system."""
        controls = [control for run in self.runs if (control := run.control) and control is not run]
        settings = [control.settings for control in controls]
        return {
            system.name + " (control)" * (system.runs[0].settings in settings): system
            for system in group_by_seed(self.runs)
        }

    @cached_property
    def predictions(self) -> dict[str, ByClip]:
        """Of every system. One with several seeds has its first's."""
        return {name: system.runs[0].predictions for name, system in self.systems.items()} | self.scored_here

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The first result or file against each other one. A lone result is set against the first row."""
        names = list(self.predictions)
        baselines = [name for name, each in self.systems.items() if not each.runs[0].is_result]
        results = [name for name in names if name not in baselines]
        if len(results) < 2:
            results = [names[0], *results] if results and names[0] in baselines else names
        return [(results[0], other) for other in results[1:]]

    @cached_property
    def scores(self) -> dict[str, dict[str, float]]:
        scores = {name: system.means for name, system in self.systems.items()}
        references = [clip.captions for clip in self.clips]
        for name, captions in self.scored_here.items():
            scores[name] = score_captions([captions[clip.file_name] for clip in self.clips], references)
        if any(len(captions) > 1 for captions in references):
            scores[REFERENCES] = score_humans(references)
        return scores

    @cached_property
    def deviations(self) -> dict[str, dict[str, float]]:
        return {} if self.table else {name: system.deviations for name, system in self.systems.items()}


def read_sections(
    paths: Sequence[Path], references: ReferenceTable | None = None, columns: ColumnChoice = USUAL_COLUMNS
) -> list[Section]:
    """Each run comes after the models that it began as, and after its control. Then come the files of
    predictions, whose `columns` may be named."""
    if not (paths := list({Path(path).resolve(): Path(path) for path in paths}.values())):
        raise DivcapError("a report needs at least one run or file of predictions")
    if absent := [path for path in paths if not path.exists()]:
        raise DivcapError(f"{absent[0]}: no such run folder or file of predictions")
    given = [run for folder in paths if folder.is_dir() for run in _finished(folder)]
    runs = {row.folder.resolve(): row for run in given for row in run.beside_baselines().values()}
    others = [path for path in paths if not path.is_dir()]
    files = dict(zip(system_names(others), others, strict=True))
    if REFERENCES in files:
        raise DivcapError(f"{files[REFERENCES]}: has the name of the references' own row. Rename it")
    sections = _by_test_clips(list(runs.values()))
    if references:
        return [_on_table(references, sections, {name: (path, columns) for name, path in files.items()})]
    for section in sections:
        if section.note:
            tell(f"divcap: {section.note}")
    for name, path in files.items():
        for place, captions in on_test_clips(path, columns, [each.clips for each in sections]).items():
            sections[place].scored_here[name] = captions
    return sections


def _on_table(
    table: ReferenceTable, sections: Sequence[Section], files: dict[str, tuple[Path, ColumnChoice]]
) -> Section:
    """The runs' stored scores are for other references, so their captions are scored as a file's are."""
    runs = [run for section in sections for run in section.runs]
    systems = Section([], "", runs).systems
    files = {
        name: (each.runs[0].folder / "predictions.csv", PREDICTED) for name, each in systems.items()
    } | files
    known = [clip for section in sections for clip in section.clips]
    clips, captions = table.line_up(list(files.values()), known)
    return Section(clips, "", runs, dict(zip(files, captions, strict=True)), *system_names([table.path]))


def _by_test_clips(runs: Sequence[Run]) -> list[Section]:
    sections: dict[object, Section] = {}
    for run in runs:
        try:
            clips, note = run.test_clips(), ""
        except DivcapError as error:
            clips, note = [], f"The sounds and reference captions are left out: {error}"
        references = frozenset((clip.file_name, tuple(clip.captions)) for clip in clips)
        key = (run.data_label, references, frozenset(run.predictions))
        sections.setdefault(key, Section(clips, note, [])).runs.append(run)
    return list(sections.values())


def _finished(folder: Path) -> list[Run]:
    places = runs_under(folder)
    finished = [place for place in places if (place / "results.json").is_file()]
    for place in places:
        if finished and place not in finished and ((place / "gan").is_dir() or place.parent.name == "trials"):
            tell(f"divcap: {place}: left out, because it has not finished")
    return [open_run(place) for place in finished or [folder]]
