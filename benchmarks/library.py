"""How well a catalog is searched, corrected and categorised, on 1,200 ESC-50 clips under meaningless names.

    python -m benchmarks.library DATA OUT [--tuning]

DATA holds `esc20/` and `esc10/`, each with `audio/` and a `clips.csv` of file_name and label.
`esc20/words.csv` has a pattern for each label's words. OUT keeps the library, so a second run is quick.

In alphabetical order, every other class was used to choose the method and its constants. The figures are of
the other fifteen, with all thirty in the library. Each has its 95% bootstrap interval over those classes.
`benchmarks.library_speed` has the timings.
"""

import argparse
import csv
import hashlib
import io
import json
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from pathlib import Path
from random import Random

import numpy as np

from divcap import Library
from divcap.cli.main import main as run_divcap

_RESULTS = 10
_CORRECTED_FILES = 5
_CORRECTED_CLASSES = 10
_DRAWS = 30
_RESAMPLES = 2000
_RIGHT_CAT_IDS = {
    "alarm clock": "ALRMClok ALRMBell ALRMBuzr ALRMElec ALRMMisc",
    "baby cry": "VOXBaby VOXCry",
    "breathing": "HMNBrth",
    "brushing teeth": "OBJHsehld",
    "chainsaw": "TOOLPowr TOOLGrdn",
    "church bells": "BELLLrg",
    "clock tick": "CLOCKTick",
    "creaking wood": "WOODFric DOORCreak",
    "crickets": "ANMLInsc",
    "dog bark": "ANMLDog",
    "drinking": "FOODDrnk",
    "engine": "MOTRComb VEHCar VEHTruck VEHMoto",
    "fire crackling": "FIRECrkl FIREBurn",
    "fireworks": "FRWKMisc FRWKRec FRWKComr",
    "footsteps": "FEETHmn",
    "frog": "ANMLAmph",
    "helicopter": "AEROHeli",
    "hen": "BIRDFowl",
    "mouse click": "CMPTKey MECHClik",
    "person sneeze": "HMNSneez",
    "pig": "ANMLFarm",
    "pouring water": "WATRPour FOODPour",
    "rain": "RAIN",
    "rooster": "BIRDFowl",
    "sea waves": "WATRSurf WATRWave",
    "sheep": "ANMLFarm",
    "siren": "ALRMSirn VEHSirn",
    "thunderstorm": "THUN STORM",
    "washing machine": "MACHAppl",
    "water drops": "WATRDrip",
}
"""The CatIDs that count as right for each class. They are model-labelled."""

TableRow = dict[str, str]


def read_csv(path: Path) -> list[TableRow]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path: Path, rows: Sequence[TableRow]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def labelled_clips(data: Path) -> dict[Path, str]:
    clips = {}
    for part in ("esc20", "esc10"):
        for row in read_csv(data / part / "clips.csv"):
            clips[data / part / "audio" / row["file_name"]] = row["label"].lower()
    return clips


def ratio_with_interval(parts: np.ndarray, wholes: np.ndarray) -> list[float]:
    """The ratio of the two sums, and its interval. Each array has a value for each class."""
    resamples = np.random.default_rng(0).integers(len(parts), size=(_RESAMPLES, len(parts)))
    ratios = parts[resamples].sum(axis=1) / wholes[resamples].sum(axis=1)
    return [
        round(float(each), 3) for each in (parts.sum() / wholes.sum(), *np.percentile(ratios, [2.5, 97.5]))
    ]


class LabelledLibrary:
    def __init__(self, data: Path, out: Path) -> None:
        # It imports torch, whose memory would count for every process that `library_speed` starts.
        from benchmarks.real_recordings import CLASS_WORDS

        self.sounds = out / "sounds"
        self.catalog = out / "library.csv"
        self.labels: dict[str, str] = {}
        self.sounds.mkdir(parents=True, exist_ok=True)
        for path, label in labelled_clips(data).items():
            name = hashlib.sha256(path.name.encode()).hexdigest()[:8] + path.suffix
            self.labels[name] = label
            if not (self.sounds / name).exists():
                shutil.copy(path, self.sounds / name)
        self._patterns = {row["label"]: row["pattern"] for row in read_csv(data / "esc20" / "words.csv")}
        self._patterns |= {label.lower(): rf"\b({words})\b" for label, words in CLASS_WORDS.items()}
        self.catalog.unlink(missing_ok=True)  # An earlier run may have left corrections in it.
        self.uncorrected_rows = self._update()

    def _update(self) -> list[TableRow]:
        with redirect_stderr(io.StringIO()) as messages:
            status = run_divcap(["caption", str(self.sounds), "--format", "catalog", "-o", str(self.catalog)])
        if status:
            raise SystemExit(messages.getvalue())
        return read_csv(self.catalog)

    def rows_after(self, corrections: Mapping[str, str]) -> list[TableRow]:
        """Edit the table as a user would, and update it."""
        rows = [dict(row) for row in self.uncorrected_rows]
        for row in rows:
            row["caption"] = corrections.get(row["file_name"], row["caption"])
        write_csv(self.catalog, rows)
        return self._update()

    def names_of(self, label: str) -> list[str]:
        return [name for name in self.labels if self.labels[name] == label]

    def wrong_files(self, rows: Sequence[TableRow]) -> set[str]:
        """The model's caption must name the class, and a spread one must come from a file of the class."""
        wrong = set()
        for row in rows:
            label = self.labels[row["file_name"]]
            if row["caption_source"] in self.labels:
                is_right = self.labels[row["caption_source"]] == label
            else:
                is_right = re.search(self._patterns[label], row["caption"]) is not None
            if not is_right:
                wrong.add(row["file_name"])
        return wrong


def measure_search(sounds: LabelledLibrary, classes: Sequence[str]) -> dict[str, object]:
    """The right files among the first ten."""
    library = Library(sounds.catalog)
    by_name = {}
    by_example = {}
    for label in classes:
        right = sounds.names_of(label)
        by_name[label] = sum(each.file_name in right for each in library.search(label, _RESULTS))
        found = [each.file_name for name in right for each in library.like(name, _RESULTS)]
        by_example[label] = sum(name in right for name in found) / len(right)
    ones = np.ones(len(classes))
    return {
        "by the class's name": ratio_with_interval(np.array(list(by_name.values())), ones),
        "by example": ratio_with_interval(np.array(list(by_example.values())), ones),
        "each class": {label: [by_name[label], round(by_example[label], 1)] for label in classes},
    }


def measure_spreading(
    sounds: LabelledLibrary, classes: Sequence[str], *, wrong_first: bool
) -> dict[str, object]:
    """Each draw corrects five files in each of ten classes, and leaves the other five classes alone."""
    random = Random(0)
    wrong_before = sounds.wrong_files(sounds.uncorrected_rows)
    # Each holds the files, those wrong before and those wrong after, for each class, summed over the draws.
    corrected = np.zeros((3, len(classes)))
    left_alone = np.zeros((3, len(classes)))
    for _ in range(_DRAWS):
        chosen = random.sample(classes, _CORRECTED_CLASSES)
        corrections = {}
        for label in chosen:
            names = sounds.names_of(label)
            random.shuffle(names)
            if wrong_first:
                names.sort(key=lambda name: name not in wrong_before)
            for take, name in enumerate(names[:_CORRECTED_FILES], 1):
                corrections[name] = f"{label}, take {take}"
        wrong_after = sounds.wrong_files(sounds.rows_after(corrections))
        for number, label in enumerate(classes):
            others = set(sounds.names_of(label)) - corrections.keys()
            counts = corrected if label in chosen else left_alone
            counts[:, number] += [len(others), len(others & wrong_before), len(others & wrong_after)]
    sounds.rows_after({})

    files, before, after = corrected
    figures: dict[str, object] = {
        "named before": ratio_with_interval(files - before, files),
        "named after": ratio_with_interval(files - after, files),
        "fall in errors": ratio_with_interval(before - after, before),
    }
    files, before, after = left_alone
    figures["points lost by the other classes"] = ratio_with_interval(100 * (after - before), files)
    return figures


def measure_categories(sounds: LabelledLibrary, classes: Sequence[str]) -> dict[str, object]:
    cat_ids = {row["file_name"]: row["CatID"] for row in sounds.uncorrected_rows}
    counts = []
    for label in classes:
        given = [cat_ids[name] for name in sounds.names_of(label) if cat_ids[name]]
        right = [cat_id for cat_id in given if cat_id in _RIGHT_CAT_IDS[label].split()]
        counts.append([len(sounds.names_of(label)), len(given), len(right)])
    files, with_one, with_a_right_one = np.array(counts).T
    return {
        "files with a CatID": ratio_with_interval(with_one, files),
        "of those, right": ratio_with_interval(with_a_right_one, with_one),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--tuning", action="store_true", help="report the classes that were tuned on")
    options = parser.parse_args()

    sounds = LabelledLibrary(options.data, options.out)
    every_class = sorted(set(sounds.labels.values()))
    classes = every_class[0::2] if options.tuning else every_class[1::2]
    figures = {
        "right among the first ten": measure_search(sounds, classes),
        "five files corrected at random": measure_spreading(sounds, classes, wrong_first=False),
        "five files corrected, wrong ones first": measure_spreading(sounds, classes, wrong_first=True),
        "categories": measure_categories(sounds, classes),
    }
    for title, values in figures.items():
        print(title)
        for name, value in values.items():
            print(f"  {name}: {json.dumps(value)}")


if __name__ == "__main__":
    main()
