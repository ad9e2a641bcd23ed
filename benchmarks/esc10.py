"""Does the audio path learn from real sound? ESC-10 (Piczak, 2015) has labels but no captions, so this
writes templated ones, and then checks which class a model's captions name.

    python -m benchmarks.esc10 table LABELS.csv CAPTIONS.csv
    python -m benchmarks.esc10 accuracy CAPTIONS.csv PREDICTIONS.csv
"""

import argparse
import csv
import re
import sys
from pathlib import Path

from divcap.errors import DivcapError
from divcap.tables import read_captions, read_predictions
from divcap.tables.predictions import write_csv
from divcap.text.words import split_words

# The word that names each class, and two ways to say it.
CLASSES = {
    "baby": ("a baby cries", "a baby is crying"),
    "chainsaw": ("a chainsaw runs", "a chainsaw is cutting wood"),
    "clock": ("a clock ticks", "a clock is ticking"),
    "dog": ("a dog barks", "a dog is barking"),
    "fire": ("a fire crackles", "a fire is burning"),
    "helicopter": ("a helicopter flies", "a helicopter is hovering"),
    "sneez": ("a person sneezes", "someone is sneezing"),
    "rain": ("rain falls", "rain is pouring down"),
    "rooster": ("a rooster crows", "a rooster is crowing"),
    "waves": ("sea waves crash", "waves are rolling in"),
}
_ENDINGS = ("", " nearby")
_TEST_FOLD = "5"


def named_classes(text: str) -> set[str]:
    words = split_words(text.replace("_", " "))
    return {name for name in CLASSES if any(word.startswith(name) for word in words)}


def upload_of(file_name: str) -> str:
    """The Freesound upload that a clip was cut from, or "" if its name is not FOLD-UPLOAD-TAKE."""
    match = re.match(r"\d-(\d+)-[A-Z]", Path(file_name).name)
    return match[1] if match else ""


def write_table(labels: Path, out: Path) -> None:
    """`labels` has the columns file_name, label and fold, or is ESC-50's own `esc50.csv`."""
    with labels.open(encoding="utf-8-sig", newline="") as file:
        clips = [row for row in csv.DictReader(file) if row.get("esc10", "True") == "True"]
    rows = []
    for clip in clips:
        classes = named_classes(clip.get("label") or clip.get("category") or "")
        name = clip.get("file_name") or clip.get("filename")
        if len(classes) != 1 or not name or not clip.get("fold"):
            raise DivcapError(f"{labels}: needs a file name, an ESC-10 label and a fold in every row")
        split = "test" if clip["fold"] == _TEST_FOLD else "train"
        for phrase in CLASSES[classes.pop()]:
            rows += [(name, phrase + ending, split, upload_of(name)) for ending in _ENDINGS]
    write_csv(out, ("file_name", "caption", "split", "source"), rows)


def accuracy(table: Path, predictions: Path) -> tuple[int, int]:
    """How many test clips have a first caption that names their class and no other, and out of how many."""
    captions = read_predictions(predictions)
    clips = [clip for clip in read_captions(table) if clip.split == "test"]
    right = 0
    for clip in clips:
        first_caption = captions.get(clip.file_name, [""])[0]
        if named_classes(first_caption) == named_classes(clip.captions[0]):
            right += 1
    return right, len(clips)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["table", "accuracy"])
    parser.add_argument("files", nargs=2, type=Path)
    options = parser.parse_args()
    try:
        if options.action == "table":
            write_table(*options.files)
        else:
            right, total = accuracy(*options.files)
            print(f"{right} of {total} clips of fold {_TEST_FOLD} are named correctly ({right / total:.1%})")
    except (DivcapError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
