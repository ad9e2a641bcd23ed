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
from itertools import chain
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
_FITTED_TO = "Tenerife_bazaar_2.wav"
"""The rule for crowds was fitted to this recording of the evaluation split, so it is not scored."""
_RATE = 16_000
_PAIRS = 200
_SHUFFLES = 20
_SHUFFLES_FOR_CIDER = 3
_RESAMPLES = 2000
Figures = dict[str, object]


def interval(values: Sequence[float] | np.ndarray) -> list[float]:
    """The mean, and its 95% bootstrap interval over the recordings."""
    draws = np.random.default_rng(0).choice(np.asarray(values, float), (_RESAMPLES, len(values))).mean(axis=1)
    low, high = np.percentile(draws, [2.5, 97.5])
    return [round(float(each), 3) for each in (np.mean(values), low, high)]


def print_figures(figures: dict[str, Figures]) -> None:
    for name, row in figures.items():
        print(name)
        for key, value in row.items():
            print(f"  {key}: {json.dumps(value)}")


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
    # Row 0 has each recording's own first caption, and every other row a shuffle of them.
    firsts = [[captions[0] for captions in sets]]
    for order in _shuffles(len(clips)):
        firsts.append([sets[place][0] for place in order])
    _, similarities = score_similarity(list(chain.from_iterable(firsts)), references * len(firsts))
    similarity = similarities.reshape(len(firsts), -1)

    def cider_of(captions: list[str]) -> np.ndarray:
        with_blanks = [[caption] for caption in captions] + [[""]] * len(others)
        return score_clips(with_blanks, references + others)["cider_d"][: len(clips)]

    cider = np.array([cider_of(captions) for captions in firsts[: 1 + _SHUFFLES_FOR_CIDER]])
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
    """Whether a caption that puts the two classes in an order has it right. None if it states no order."""
    first_place = place_of(first, caption)
    second_place = place_of(second, caption)
    if first_place is None or second_place is None:
        return None
    start, end = sorted((first_place, second_place))
    order_words = ORDER_WORDS.intersection(split_words(caption[start:end]))
    if not order_words:
        return None
    if order_words & {"after", "follows", "following"}:  # These name the later sound first.
        return second_place < first_place
    return first_place < second_place


def score_esc10(captioner: Captioner, labels: dict[Path, str], shown: dict[str, object]) -> Figures:
    sets = captioner.caption_many(labels)
    classes = list(labels.values())
    shown["ESC-10"] = {f"{path.name} {labels[path]}": each for path, each in zip(labels, sets, strict=True)}

    def names_the_class(order: Sequence[int] | np.ndarray) -> list[bool]:
        firsts = [sets[place][0] for place in order]
        return [place_of(label, first) is not None for label, first in zip(classes, firsts, strict=True)]

    hits = np.array(names_the_class(range(len(sets))))
    shuffled_hits = np.mean([names_the_class(order) for order in _shuffles(len(sets))], axis=0)
    return {
        "recordings": len(sets),
        "class_named": interval(hits),
        "class_named_shuffled": interval(shuffled_hits),
        "by_class": {name: round(hits[np.equal(classes, name)].mean(), 3).item() for name in CLASS_WORDS},
        "mbleu_4": round(score_captions(sets, sets, only=["mbleu"])["mbleu_4"], 3),
    }


def score_esc10_pairs(captioner: Captioner, labels: dict[Path, str], shown: dict[str, object]) -> Figures:
    """Two clips of different classes are joined end to end."""
    random = Random(0)
    pairs: list[tuple[Path, Path]] = []
    while len(pairs) < _PAIRS:
        first, second = random.sample(list(labels), 2)
        if labels[first] != labels[second]:
            pairs.append((first, second))
    joined = (np.concatenate([read_sound(path).resampled(_RATE) for path in pair]) for pair in pairs)
    described = []
    for (first, second), captions in zip(
        pairs, captioner.caption_many(joined, sample_rate=_RATE), strict=True
    ):
        described.append((captions[0], labels[first], labels[second]))
    shown["pairs"] = described
    verdicts = [stated_order(caption, first, second) for caption, first, second in described]
    stated = [verdict for verdict in verdicts if verdict is not None]
    return {"pairs": len(pairs), "ordered": len(stated), "order_right": interval(stated) if stated else None}


def _caption_in_style(
    captioner: Captioner, paths: Sequence[Path], style: str, shown: dict[str, object]
) -> Sequence[list[str]]:
    sets = captioner.caption_many(paths, style=style if style in captioner.styles else None)
    shown[style] = {str(path): captions for path, captions in zip(paths, sets, strict=True)}
    return sets


def score_audiocaps(captioner: Captioner, data: Path, shown: dict[str, object]) -> Figures:
    clips = read_captions(data / "audiocaps-clips" / "captions.csv")
    corpus = [*read_captions(data / "audiocaps/val.csv"), *read_captions(data / "audiocaps/test.csv")]
    paths = [data / "audiocaps-clips" / "audio" / clip.file_name for clip in clips]
    return score_captioned(_caption_in_style(captioner, paths, "audiocaps", shown), clips, corpus)


def score_clotho(captioner: Captioner, data: Path, shown: dict[str, object]) -> dict[str, Figures]:
    """On those of its validation and evaluation recordings that DATA has."""
    corpus: list[CaptionedClip] = []
    clips: dict[Path, CaptionedClip] = {}
    for split in ("validation", "evaluation"):
        for clip in read_captions(data / "clotho" / f"clotho_captions_{split}.csv"):
            corpus.append(clip)
            path = data / "clotho" / split / clip.file_name
            if path.is_file() and clip.file_name != _FITTED_TO:
                clips[path] = clip
    sets = dict(zip(clips, _caption_in_style(captioner, list(clips), "clotho", shown), strict=True))
    held_out = [path for path in clips if path.parent.name == "evaluation"]
    held_out_clips = [clips[path] for path in held_out]
    figures = {
        "Clotho": score_captioned(list(sets.values()), list(clips.values()), corpus),
        "Clotho, evaluation only": score_captioned([sets[path] for path in held_out], held_out_clips, corpus),
    }
    conette_file = data / "system-outputs" / "conette_evaluation.csv"
    if conette_file.is_file():
        conette = read_predictions(conette_file)
        its_sets = [conette[clip.file_name] for clip in held_out_clips]
        figures["Clotho, evaluation only: CoNeTTE"] = score_captioned(its_sets, held_out_clips, corpus)
    return figures


def score_model(captioner: Captioner, data: Path, shown: dict[str, object]) -> dict[str, Figures]:
    """The figures. The captions are added to `shown`."""
    with (data / "esc10/clips.csv").open(encoding="utf-8", newline="") as file:
        labels = {data / "esc10/audio" / row["file_name"]: row["label"] for row in csv.DictReader(file)}
    return {
        "AudioCaps": score_audiocaps(captioner, data, shown),
        **score_clotho(captioner, data, shown),
        "ESC-10": score_esc10(captioner, labels, shown),
        "ESC-10 pairs": score_esc10_pairs(captioner, labels, shown),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--model", metavar="FOLDER", help="(default: the built-in model)")
    parser.add_argument("--captions", type=Path, metavar="FILE", help="also write every caption, as JSON")
    options = parser.parse_args()
    shown: dict[str, object] = {}
    try:
        figures = score_model(Captioner.load(options.model), options.data, shown)
        if options.captions:
            write_json(options.captions, shown)
    except (DivcapError, OSError) as error:
        sys.exit(str(error))
    print("A list is a mean and its 95% interval.")
    print_figures(figures)


if __name__ == "__main__":
    main()
