"""Scores a model on real recordings, beside the same captions given to the wrong recordings.

    python -m benchmarks.real_recordings DATA [--model FOLDER] [--captions FILE]

DATA holds `audiocaps-clips/`, `audiocaps/`, `clotho/` and `esc10/`. Similarity needs the `hf` extra and
`divcap install-metrics sentence_similarity`.
"""

import argparse
import csv
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np

from divcap import Captioner, DivcapError
from divcap.audio.reading import read_sound
from divcap.files.atomic import write_json
from divcap.metrics import score_captions, score_clips
from divcap.metrics.external.sentences import score_similarity
from divcap.tables import CaptionedClip, read_captions, read_predictions
from divcap.text.words import ORDER_WORDS, split_words

CLASS_WORDS = {
    "Baby cry": r"bab(y|ies)|infant|cr(y|ies|ying)",
    "Chainsaw": r"chainsaws?|saws?|sawing",
    "Clock tick": r"clocks?|tick\w*|tick-tock\w*",
    "Dog bark": r"dogs?|bark\w*|pupp\w*",
    "Fire crackling": r"fire(?! (truck|engine|alarm))|crackl\w*|campfire",
    "Helicopter": r"helicopters?",
    "Person sneeze": r"sneez\w*",
    "Rain": r"rain\w*",
    "Rooster": r"roosters?|chickens?|crow(s|ing)",
    "Sea waves": r"waves?|ocean|sea|surf",
}
_PAIRS, _SHUFFLES, _RESAMPLES = 200, 20, 2000
Figures = dict[str, object]


def interval(values: Sequence[float] | np.ndarray) -> list[float]:
    """The mean, and its 95% bootstrap interval over the recordings."""
    draws = np.random.default_rng(0).choice(np.asarray(values, float), (_RESAMPLES, len(values))).mean(axis=1)
    return [round(float(each), 3) for each in (np.mean(values), *np.percentile(draws, [2.5, 97.5]))]


def _shuffles(count: int) -> list[np.ndarray]:
    """Orders in which no recording keeps its own caption."""
    random = np.random.default_rng(0)
    cycles = [random.permutation(count) for _ in range(_SHUFFLES)]
    return [np.roll(cycle, 1)[cycle.argsort()] for cycle in cycles]


def score_captioned(
    sets: Sequence[Sequence[str]], clips: Sequence[CaptionedClip], corpus: Sequence[CaptionedClip]
) -> Figures:
    """CIDEr-D weighs n-grams by the data set's validation and test captions, since a few clips cannot."""
    references = [clip.captions for clip in clips]
    names = {Path(clip.file_name).stem for clip in clips}
    others = [clip.captions for clip in corpus if Path(clip.file_name).stem not in names]
    orders = [np.arange(len(clips)), *_shuffles(len(clips))]
    firsts = [[sets[place][0] for place in order] for order in orders]
    flat = [caption for each in firsts for caption in each]
    similarity = score_similarity(flat, references * len(orders))[1].reshape(len(orders), -1)
    cider = np.array(
        [
            score_clips([[each] for each in first] + [[""]] * len(others), references + others)["cider_d"][
                : len(clips)
            ]
            for first in firsts[:4]
        ]
    )
    figures: Figures = {
        "recordings": len(clips),
        "words": round(float(np.mean([len(caption.split()) for caption in firsts[0]])), 1),
        "similarity": interval(similarity[0]),
        "similarity_shuffled": interval(similarity[1:].mean(axis=0)),
        "cider_d": interval(cider[0]),
        "cider_d_shuffled": interval(cider[1:].mean(axis=0)),
    }
    if len(sets[0]) > 1:
        figures["mbleu_4"] = round(score_captions(sets, references, only=["mbleu"])["mbleu_4"], 3)
    return figures


def place_of(label: str, caption: str) -> int | None:
    found = re.search(rf"\b({CLASS_WORDS[label]})\b", caption)
    return found.start() if found else None


def stated_order(caption: str, first: str, second: str) -> bool | None:
    """Whether a caption that puts the two classes in an order has it right."""
    places = place_of(first, caption), place_of(second, caption)
    if places[0] is None or places[1] is None:
        return None
    start, end = sorted((places[0], places[1]))
    marks = ORDER_WORDS.intersection(split_words(caption[start:end]))
    return (places[0] < places[1]) != bool(marks & {"after", "follows", "following"}) if marks else None


def score_esc10(captioner: Captioner, folder: Path, shown: dict[str, object]) -> dict[str, Figures]:
    with (folder / "clips.csv").open(encoding="utf-8", newline="") as file:
        labels = {folder / "audio" / row["file_name"]: row["label"] for row in csv.DictReader(file)}
    sets, classes = captioner.caption_many(labels), list(labels.values())

    def named(order: Sequence[int] | np.ndarray) -> list[bool]:
        return [
            place_of(label, sets[place][0]) is not None for label, place in zip(classes, order, strict=True)
        ]

    hits, random = np.array(named(range(len(sets)))), Random(0)
    draws = (random.sample(list(labels), 2) for _ in range(10 * _PAIRS))
    pairs = [pair for pair in draws if labels[pair[0]] != labels[pair[1]]][:_PAIRS]
    joined = (np.concatenate([read_sound(path).resampled(16_000) for path in pair]) for pair in pairs)
    said = [captions[0] for captions in captioner.caption_many(joined, sample_rate=16_000)]
    verdicts = [
        stated_order(text, *map(labels.__getitem__, pair)) for text, pair in zip(said, pairs, strict=True)
    ]
    stated = [verdict for verdict in verdicts if verdict is not None]
    shown["ESC-10"] = {
        f"{path.name} {label}": each for (path, label), each in zip(labels.items(), sets, strict=True)
    }
    shown["pairs"] = [[*map(labels.get, pair), text] for pair, text in zip(pairs, said, strict=True)]
    return {
        "ESC-10": {
            "recordings": len(sets),
            "class_named": interval(hits),
            "class_named_shuffled": interval(
                np.mean([named(order) for order in _shuffles(len(sets))], axis=0)
            ),
            "by_class": {name: round(hits[np.equal(classes, name)].mean(), 3).item() for name in CLASS_WORDS},
            "mbleu_4": round(score_captions(sets, sets, only=["mbleu"])["mbleu_4"], 3),
        },
        "ESC-10 pairs": {
            "pairs": len(pairs),
            "ordered": len(stated),
            "order_right": interval(stated) if stated else None,
        },
    }


def score_model(
    captioner: Captioner, data: Path, shown: dict[str, object], *, esc10: bool = True
) -> dict[str, Figures]:
    def caption(paths: list[Path], style: str) -> list[list[str]]:
        sets = captioner.caption_many(paths, style=style if style in captioner.styles else None)
        shown[style] = dict(zip(map(str, paths), sets, strict=True))
        return list(sets)

    clips = read_captions(data / "audiocaps-clips" / "captions.csv")
    corpus = [clip for name in ("val", "test") for clip in read_captions(data / "audiocaps" / f"{name}.csv")]
    paths = [data / "audiocaps-clips" / "audio" / clip.file_name for clip in clips]
    figures = {"AudioCaps": score_captioned(caption(paths, "audiocaps"), clips, corpus)}

    tables = {
        name: read_captions(data / "clotho" / f"clotho_captions_{name}.csv")
        for name in ("validation", "evaluation")
    }
    listed = [
        (data / "clotho" / name / clip.file_name, clip) for name, table in tables.items() for clip in table
    ]
    paths, clips = map(list, zip(*(pair for pair in listed if pair[0].is_file()), strict=True))
    sets, corpus = caption(paths, "clotho"), [clip for _, clip in listed]
    figures["Clotho"] = score_captioned(sets, clips, corpus)
    held = sum(path.parent.name == "evaluation" for path in paths)
    figures["Clotho, evaluation only"] = score_captioned(sets[-held:], clips[-held:], corpus)
    if (theirs := data / "system-outputs" / "conette_evaluation.csv").is_file():
        conette = read_predictions(theirs)
        sets = [conette[clip.file_name] for clip in clips[-held:]]
        figures["Clotho, evaluation only: CoNeTTE"] = score_captioned(sets, clips[-held:], corpus)
    return figures | (score_esc10(captioner, data / "esc10", shown) if esc10 else {})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--model", metavar="FOLDER", help="(default: the built-in model)")
    parser.add_argument("--captions", type=Path, metavar="FILE", help="also write every caption, as JSON")
    options, shown = parser.parse_args(), dict[str, object]()
    try:
        figures = score_model(Captioner.load(options.model), options.data, shown)
        if options.captions:
            write_json(options.captions, shown)
    except (DivcapError, OSError) as error:
        sys.exit(str(error))
    print("A list is a mean and its 95% interval.")
    for name, row in figures.items():
        print(name, *(f"{key}: {json.dumps(value)}" for key, value in row.items()), sep="\n  ")


if __name__ == "__main__":
    main()
