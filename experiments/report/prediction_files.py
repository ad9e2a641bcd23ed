"""Files of predictions, lined up with a run's test clips or with a table of references."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from datamodules.clips import Clip
from datamodules.locating import locate_audio
from divcap.errors import DivcapError
from divcap.messages import warn
from divcap.tables import CaptionedClip, ColumnChoice
from divcap.tables.columns import USUAL_COLUMNS
from divcap.tables.matching import line_up, match_predictions, read_references, read_whole_predictions
from experiments.report.rows import CaptionsByClip


@dataclass(frozen=True)
class ReferenceTable:
    """Human captions to score every system against, in place of the runs' own test clips."""

    path: Path
    audio: Path | None = None
    """The folder of the sounds. By default it is the table's folder."""
    split: str | None = None
    overlap: bool = False
    columns: ColumnChoice = USUAL_COLUMNS

    def line_up(
        self, files: Sequence[tuple[Path, ColumnChoice]], known: Sequence[Clip]
    ) -> tuple[list[Clip], list[CaptionsByClip]]:
        """The table's clips, and each file's captions for them.

        If a clip's sound is not in the folder, it is taken from the clip of that name in `known`.
        """
        listed = read_references(self.path, self.columns, self.split)
        rows, systems = line_up(files, listed, self.path, overlap=self.overlap)
        names = [row.file_name for row in rows]
        sources = {clip.file_name: clip.source for clip in known} | self._sounds(names)
        clips = [Clip(row.file_name, row.captions, sources.get(row.file_name, ())) for row in rows]
        return clips, [dict(zip(names, system, strict=True)) for system in systems]

    def _sounds(self, names: Sequence[str]) -> dict[str, Path]:
        if self.audio:
            found = locate_audio(names, self.audio)
            if not found:
                raise DivcapError(f"{self.audio}: holds none of the sounds that {self.path} names")
            return found
        try:
            return locate_audio(names, self.path.parent)
        except DivcapError as error:
            # A name can fit several sounds: Clotho's splits lie beside its tables, and share some names.
            warn(f"the sounds beside {self.path} are left out. Name their folder with --audio: {error}")
            return {}


def on_test_clips(
    path: Path, columns: ColumnChoice, tests: Sequence[Sequence[Clip]]
) -> dict[int, CaptionsByClip]:
    """The file's captions for each list of test clips that it covers, by the list's place in `tests`."""
    predictions = read_whole_predictions(path, columns)
    matches = {}
    for place, clips in enumerate(tests):
        if clips:
            references = [CaptionedClip(clip.file_name, clip.captions) for clip in clips]
            matches[place] = match_predictions(predictions, references, path)
    if not matches:
        raise DivcapError(f"{path}: there are no reference captions to score it by. Pass --references TABLE")

    whole = {place: match for place, match in matches.items() if not match.missing}
    if not whole:
        best = max(matches.values(), key=lambda match: len(match.captions))
        if best.captions:
            remedy = (
                ". Pass --references TABLE and --overlap to score every system on the clips that all have"
            )
        else:
            remedy = best.describe_near_miss() or columns.offer("name")
        raise DivcapError(f"{path}: does not cover a run's test clips: {best.describe_gaps()}{remedy}")
    for match in whole.values():
        if match.unknown:
            warn(f"{path}: left out: {match.describe_gaps()}")
    return {place: match.captions for place, match in whole.items()}
