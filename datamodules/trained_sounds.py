"""The record of the sounds that a model was trained on, which later validations and tests leave out.

It has a line for each sound: the digest and, for audio, the sketch of its `Identity`.
"""

from collections.abc import Collection, Iterable
from pathlib import Path

from datamodules.clips import Clip, Identity
from datamodules.identity import identities
from datamodules.sketches import Sketch
from divcap.errors import DivcapError
from divcap.files.atomic import write_text
from divcap.models.storage import TRAINED_SOUNDS


def trained_sounds(model: str | Path | None, checkpoint: Path | None = None) -> set[Identity]:
    """What a model and a checkpoint were trained on. `model` is a model folder or a checkpoint."""
    records = [_find_record(Path(path)) for path in (model, checkpoint) if path]
    return {sound for record in records if record for sound in _read(record)}


def record_trained_sounds(folder: Path, clips: Iterable[Clip], cache: Path, start: str | Path | None) -> None:
    """Write a stage's record: its own clips, and those of `start`, the model that it trains further."""
    files = [clip for clip in clips if isinstance(clip.source, Path)]
    _write(folder / TRAINED_SOUNDS, trained_sounds(start).union(identities(files, cache)))


def copy_record_into(model_folder: Path) -> None:
    """Give a model that lies in its run a record of its own, which then goes wherever the folder goes."""
    if model_folder.is_dir() and not (model_folder / TRAINED_SOUNDS).exists():
        _write(model_folder / TRAINED_SOUNDS, trained_sounds(model_folder))


def _find_record(model: Path) -> Path | None:
    model = model.resolve()
    stage = model.parent.parent  # Of STAGE/checkpoints/last.ckpt, and of STAGE/epochs/N.
    if model.is_file():
        places = [stage]
    elif model.parent.name == "epochs":
        places = [model, stage]
    else:
        # STAGE/model, or RUN/model beside RUN/gan.
        places = [model, model.parent, model.parent / "gan"]
    return next((place / TRAINED_SOUNDS for place in places if (place / TRAINED_SOUNDS).is_file()), None)


def _read(record: Path) -> list[Identity]:
    sounds = []
    for number, line in enumerate(record.read_text("ascii", "replace").splitlines(), 1):
        digest, _, sketch = line.strip().partition(" ")
        try:
            if sketch:
                Sketch.from_text(sketch)
        except ValueError as error:
            raise DivcapError(
                f"{record}, line {number}: damaged ({error}). Restore the file, or remove that line"
            ) from error
        if digest:
            sounds.append(Identity(digest, sketch))
    return sounds


def _write(record: Path, sounds: Collection[Identity]) -> None:
    if sounds:
        write_text(record, "".join(f"{sound.as_line()}\n" for sound in sorted(sounds)))
