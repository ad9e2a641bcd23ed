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
    given: set[str] = set()
    for label in PHRASES:
        names = [name for name in sorted(labels) if labels[name] == label]
        given.update(random.sample(names, _CLIPS_OF_A_CLASS))
    return given


def templated(label: str) -> list[str]:
    return [phrase + ending for phrase in PHRASES[label] for ending in _ENDINGS]


def figures(
    captions: Mapping[str, Sequence[str]], labels: Mapping[str, str], patterns: Mapping[str, str]
) -> dict[str, object]:
    """Each share comes with its 95% bootstrap interval over the clips."""
    names_its_class = []
    and_no_other = []
    by_class: dict[str, list[bool]] = {label: [] for label in patterns}
    for name, clip_captions in captions.items():
        named = {label for label, pattern in patterns.items() if re.search(pattern, clip_captions[0])}
        names_its_class.append(labels[name] in named)
        and_no_other.append(named == {labels[name]})
        by_class[labels[name]].append(labels[name] in named)
    return {
        "clips": len(captions),
        "names_its_class": interval(names_its_class),
        "and_no_other": interval(and_no_other),
        "clips_with_five_different": sum(len(set(each)) == 5 for each in captions.values()),
        "by_class": {label: f"{sum(hits)}/{len(hits)}" for label, hits in by_class.items()},
    }


def fine_tune(table: Path, audio: Path, run: Path) -> dict[str, int]:
    """The documented command. Its time includes captioning the test clips with both models."""
    command = [sys.executable, "-m", "divcap", "run", "finetune", f"--out={run}"]
    command += [f"--data.table={json.dumps(str(table))}", f"--data.audio={json.dumps(str(audio))}"]
    began = time.monotonic()
    before = os.times()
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
    rows = []
    for name, label in labels.items():
        split = "train" if name in given else "test"
        rows += [(name, caption, split) for caption in templated(label)]
    out.mkdir(parents=True)
    write_csv(out / "esc20.csv", ("file_name", "caption", "split"), rows)
    results: dict[str, object] = {**fine_tune(out / "esc20.csv", data / "esc20/audio", out / "run")}
    for moment, folder in (("before", out / "run" / STARTING), ("after", out / "run")):
        results[f"esc20_{moment}"] = figures(open_run(folder).predictions, labels, patterns)
        sets = Captioner.load(folder / "model").caption_many(data / "esc10/audio" / name for name in others)
        captions = dict(zip(others, sets, strict=True))
        results[f"esc10_{moment}"] = figures(captions, others, other_patterns)
        caption_rows = [(name, caption) for name in others for caption in captions[name]]
        write_csv(out / f"esc10_{moment}.csv", ("file_name", "caption_predicted"), caption_rows)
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
