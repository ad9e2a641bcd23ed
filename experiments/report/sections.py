"""Sorts runs and files of predictions into sections, each of systems that can be compared."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from datamodules.clips import Clip
from divcap.errors import DivcapError
from divcap.messages import tell
from divcap.tables.columns import USUAL_COLUMNS, ColumnChoice
from divcap.tables.predictions import system_names
from experiments.records import Role, read_record
from experiments.report.prediction_files import ReferenceTable, on_test_clips
from experiments.report.rows import CaptionsByClip, TableRow, score_file, score_run
from experiments.runs import PREDICTED, Run, open_run, runs_under
from experiments.seeds import System, group_by_seed

REFERENCES = "References"
"""The name of the reference captions' own row. It is not "Humans", because the synthetic
scenes' captions are generated."""


@dataclass(frozen=True)
class Section:
    """Systems that were tested on the same clips."""

    clips: Sequence[Clip]
    note: str
    """Why there are no clips, if there are none."""
    runs: list[Run]
    files: dict[str, CaptionsByClip] = field(default_factory=dict)
    """The captions of each file of predictions, by its name."""
    references_name: str = ""
    """The table of references that the user gave in place of the runs' own, if they did."""
    rescored: dict[Path, CaptionsByClip] = field(default_factory=dict)
    """In that case, each run's captions under the table's names for the clips, by the run's folder."""

    @property
    def tested_on(self) -> str:
        if self.references_name:
            return f"{self.references_name}, {len(self.clips)} clips"
        return tested_on(self.runs[0])

    @cached_property
    def systems(self) -> dict[str, System]:
        """By their names. Runs that differ only in their seed are one system."""
        return {system.name: system for system in group_by_seed(self.runs)}

    def rows(self, keys: Collection[str]) -> list[TableRow]:
        """The systems and then the files, with each clip's value of `keys`."""
        rows = [self._system_row(system, keys) for system in self.systems.values()]
        for name, captions in self.files.items():
            rows.append(TableRow(name, {None: score_file(captions, self.clips, keys)}, captions=captions))
        return rows

    def _system_row(self, system: System, keys: Collection[str]) -> TableRow:
        if self.references_name:
            seeds = {run.seed: score_file(self.rescored[run.folder], self.clips, keys) for run in system.runs}
            captions = self.rescored[system.runs[0].folder]
        else:
            seeds = {run.seed: score_run(run, self.clips, keys) for run in system.runs}
            captions = system.runs[0].predictions
        row = TableRow(system.name, seeds, system.runs, captions, system.parameters)
        return replace(row, name=f"{row.name} (collapsed)") if row.has_collapsed else row


def tested_on(run: Run) -> str:
    return f"{run.data_label}, {run.results.get('split')} split, {run.results.get('clips')} clips"


def clips_of(run: Run) -> tuple[list[Clip], str]:
    """The run's test clips, or none and the reason, as when the data has moved."""
    try:
        return run.test_clips(), ""
    except DivcapError as error:
        return [], f"The sounds, the reference captions and the shuffled score are left out: {error}"


def sections_of(runs: Sequence[Run]) -> list[Section]:
    """The runs, grouped by the clips and the references that they were tested on."""
    sections: dict[object, Section] = {}
    for run in runs:
        clips, note = clips_of(run)
        references = frozenset((clip.file_name, tuple(clip.captions)) for clip in clips)
        key = (run.data_label, references, frozenset(run.predictions))
        sections.setdefault(key, Section(clips, note, [])).runs.append(run)
    return list(sections.values())


def read_sections(
    paths: Sequence[Path], references: ReferenceTable | None = None, columns: ColumnChoice = USUAL_COLUMNS
) -> list[Section]:
    """Read run folders and files of predictions. `columns` says which columns of the files to read.

    In a section, each run follows its earlier models and its control, and the files come last.
    """
    paths = _existing_paths(paths)
    sections = sections_of(_runs_with_baselines([path for path in paths if path.is_dir()]))
    file_paths = [path for path in paths if not path.is_dir()]
    files = dict(zip(system_names(file_paths), file_paths, strict=True))
    if references is not None:
        return [_on_references(references, sections, files, columns)]

    for section in sections:
        if section.note:
            tell(f"divcap: {section.note}")
    for name, path in files.items():
        matches = on_test_clips(path, columns, [section.clips for section in sections])
        for place, captions in matches.items():
            sections[place].files[name] = captions
    return sections


def _existing_paths(paths: Sequence[Path]) -> list[Path]:
    """A path that is given twice counts once."""
    unique = {Path(path).resolve(): Path(path) for path in paths}
    if not unique:
        raise DivcapError("a report needs at least one run or file of predictions")
    for path in unique.values():
        if not path.exists():
            raise DivcapError(f"{path}: no such run folder or file of predictions")
    return list(unique.values())


def _runs_with_baselines(folders: Sequence[Path]) -> list[Run]:
    runs = {}
    for folder in folders:
        for finished in _finished_runs(folder):
            for run in finished.beside_baselines().values():
                runs[run.folder.resolve()] = run
    return list(runs.values())


def _finished_runs(folder: Path) -> list[Run]:
    places = runs_under(folder)
    finished = [place for place in places if (place / "results.json").is_file()]
    if not finished:
        return [open_run(folder)]  # This raises an error that says why the folder has no results.
    for place in places:
        has_begun = (place / "gan").is_dir() or read_record(place).role is Role.TRIAL
        if has_begun and place not in finished:
            tell(f"divcap: {place}: left out, because it has not finished")
    return [open_run(place) for place in finished]


def _on_references(
    table: ReferenceTable, sections: Sequence[Section], files: Mapping[str, Path], columns: ColumnChoice
) -> Section:
    """The runs' stored scores are for other references, so their captions are scored as a file's are."""
    runs = [run for section in sections for run in section.runs]
    sources = [(run.folder / "predictions.csv", PREDICTED) for run in runs]
    sources += [(path, columns) for path in files.values()]
    known_clips = [clip for section in sections for clip in section.clips]
    clips, captions = table.line_up(sources, known_clips)

    of_runs = dict(zip([run.folder for run in runs], captions[: len(runs)], strict=True))
    of_files = dict(zip(files, captions[len(runs) :], strict=True))
    (name,) = system_names([table.path])
    return Section(clips, "", runs, of_files, name, of_runs)
