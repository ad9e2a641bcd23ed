"""Fine-tunes the built-in model on five clips of each of twenty ESC-50 classes, with templated captions.
It counts how often the first caption names the class of the other clips, and of ESC-10's, before and after.

    python -m benchmarks.fine_tuning DATA OUT [--seed N]

DATA holds `esc20/` and `esc10/`, each with `audio/` and a `clips.csv` of file_name and label.
`esc20/words.csv` has a pattern for each label's words. OUT is a new folder.
"""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random

from benchmarks.real_recordings import CLASS_WORDS, interval
from divcap import Captioner, DivcapError
from divcap.files.atomic import write_json
from divcap.tables.predictions import write_csv
from experiments.runs import STARTING, open_run

PHRASES = {
    "pig": ("a pig oinks", "a pig is grunting"),
    "frog": ("a frog croaks", "frogs are croaking"),
    "hen": ("a hen clucks", "a chicken is clucking"),
    "sheep": ("a sheep bleats", "sheep are bleating"),
    "crickets": ("crickets chirp", "crickets are chirping"),
    "water drops": ("water drips", "water is dripping"),
    "pouring water": ("water is poured", "someone is pouring water"),
    "thunderstorm": ("thunder rumbles", "a thunderstorm is raging"),
    "breathing": ("a person breathes", "someone is breathing"),
    "footsteps": ("footsteps pass", "someone is walking"),
    "brushing teeth": ("a person brushes their teeth", "someone is brushing their teeth"),
    "drinking": ("a person drinks", "someone is sipping a drink"),
    "mouse click": ("a mouse clicks", "a computer mouse is clicking"),
    "creaking wood": ("wood creaks", "a wooden door is creaking"),
    "washing machine": ("a washing machine runs", "a washing machine is spinning"),
    "alarm clock": ("an alarm clock rings", "an alarm is beeping"),
    "siren": ("a siren wails", "a siren is sounding"),
    "engine": ("an engine runs", "an engine is idling"),
    "church bells": ("church bells ring", "a church bell is tolling"),
    "fireworks": ("fireworks explode", "fireworks are going off"),
}
_ENDINGS = ("", " nearby", " for a while")
_CLIPS_OF_A_CLASS = 5


def read_pairs(path: Path, key: str, value: str) -> dict[str, str]:
    with path.open(encoding="utf-8", newline="") as file:
        return {row[key]: row[value] for row in csv.DictReader(file)}


def given_clips(labels: Mapping[str, str], seed: int) -> set[str]:
    """Those that fine-tuning gets, to train and to validate on."""
    random = Random(seed)
    classes = ([name for name in sorted(labels) if labels[name] == label] for label in PHRASES)
    return {name for names in classes for name in random.sample(names, _CLIPS_OF_A_CLASS)}


def templated(label: str) -> list[str]:
    return [phrase + ending for phrase in PHRASES[label] for ending in _ENDINGS]


def figures(
    captions: Mapping[str, Sequence[str]], labels: Mapping[str, str], patterns: Mapping[str, str]
) -> dict[str, object]:
    """Each share comes with its 95% bootstrap interval over the clips."""
    named = {
        name: {label for label, pattern in patterns.items() if re.search(pattern, each[0])}
        for name, each in captions.items()
    }
    right = {name: labels[name] in found for name, found in named.items()}
    classes = {label: [right[name] for name in right if labels[name] == label] for label in patterns}
    return {
        "clips": len(captions),
        "names_its_class": interval(list(right.values())),
        "and_no_other": interval([found == {labels[name]} for name, found in named.items()]),
        "clips_with_five_different": sum(len(set(each)) == 5 for each in captions.values()),
        "by_class": {label: f"{sum(hits)}/{len(hits)}" for label, hits in classes.items()},
    }


def fine_tune(table: Path, audio: Path, run: Path) -> dict[str, int]:
    """The documented command. Its time includes captioning the test clips with both models."""
    data = (f"--data.{key}={json.dumps(str(path))}" for key, path in (("table", table), ("audio", audio)))
    command = [sys.executable, "-m", "divcap", "run", "finetune", *data, f"--out={run}"]
    began, before = time.monotonic(), os.times()
    subprocess.run(command, check=True, stdout=sys.stderr)
    after = os.times()
    used = after.children_user + after.children_system - before.children_user - before.children_system
    return {"wall_seconds": round(time.monotonic() - began), "cpu_seconds": round(used)}


def measure(data: Path, out: Path, seed: int) -> dict[str, object]:
    labels = read_pairs(data / "esc20/clips.csv", "file_name", "label")
    patterns = read_pairs(data / "esc20/words.csv", "label", "pattern")
    others = read_pairs(data / "esc10/clips.csv", "file_name", "label")
    other_patterns = {label: rf"\b({words})\b" for label, words in CLASS_WORDS.items()}
    given = given_clips(labels, seed)
    rows = [
        (name, caption, "train" if name in given else "test")
        for name, label in labels.items()
        for caption in templated(label)
    ]
    out.mkdir(parents=True)
    write_csv(out / "esc20.csv", ("file_name", "caption", "split"), rows)
    results: dict[str, object] = {**fine_tune(out / "esc20.csv", data / "esc20/audio", out / "run")}
    for moment, folder in (("before", out / "run" / STARTING), ("after", out / "run")):
        results[f"esc20_{moment}"] = figures(open_run(folder).predictions, labels, patterns)
        sets = Captioner.load(folder / "model").caption_many(data / "esc10/audio" / name for name in others)
        results[f"esc10_{moment}"] = figures(dict(zip(others, sets, strict=True)), others, other_patterns)
        rows_of_captions = ((name, text) for name, each in zip(others, sets, strict=True) for text in each)
        write_csv(out / f"esc10_{moment}.csv", ("file_name", "caption_predicted"), rows_of_captions)
    write_json(out / "figures.json", results)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--seed", type=int, default=0, help="draws the clips to fine-tune on")
    options = parser.parse_args()
    try:
        print(json.dumps(measure(options.data, options.out, options.seed), indent=2))
    except (DivcapError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
