"""A stage's record of the sounds that its model was trained on, which no later test may use."""

from pathlib import Path

from datamodules.base import CaptionDataModule
from datamodules.identity import identities
from divcap.files.atomic import write_text

_RECORD = "trained_sounds.txt"


def trained_sounds(generator: str | None, checkpoint: Path | None = None) -> set[str]:
    """A model lies in its stage's folder, or as `RUN/model` beside `RUN/gan`."""
    stages = [Path(generator).resolve().parent / name for name in ("", "gan")] if generator else []
    stages = [stage for stage in stages if (stage / _RECORD).is_file()][:1]
    stages += [checkpoint.resolve().parent.parent] if checkpoint else []
    records = filter(Path.is_file, (stage / _RECORD for stage in stages))
    return {line for record in records for line in record.read_text("ascii", "replace").split()}


def record_trained_sounds(folder: Path, data: CaptionDataModule, generator: str | None) -> None:
    """`generator` is the model that this stage trains further."""
    files = [clip for clip in data.clips("train") if isinstance(clip.source, Path)]
    if sounds := trained_sounds(generator).union(identities(files, data.cache_dir)):
        write_text(folder / _RECORD, "".join(f"{sound}\n" for sound in sorted(sounds)))
