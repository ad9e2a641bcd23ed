"""Does a model say what it heard, know when it is unsure, and hear at any level?

    python -m benchmarks.listening DATA [--model FOLDER] [--tuning] [--captions FILE] [--calibrate]

DATA holds `esc20/`, with `audio/`, `clips.csv` and `words.csv`. Every other class of `words.csv`, from the
first, is for tuning. This scores the rest, or with `--tuning` those. It also scores generated hum, hiss and
crowds, which need the `espeak-ng` program. `--calibrate` fits the confidence on the sounds that are for
tuning and on `esc10/`, and prints the encoder's `calibration`.
"""

import argparse
import json
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.fine_tuning import read_pairs
from benchmarks.generated_sounds import RATE, at_peak, crowd, hiss, mains_hum, room_tone
from benchmarks.real_recordings import CLASS_WORDS, Figures, interval, print_figures
from divcap import Captioner, Captions, DivcapError
from divcap.audio.reading import read_sound
from divcap.files.atomic import write_json
from divcap.listening.sounds import FEATURES
from divcap.models.encoders.classes import ClassEncoder
from divcap.models.finding import BUILT_IN_MODEL
from divcap.models.storage import open_model
from divcap.text.captions import DOUBTFUL
from divcap.text.words import ORDER_WORDS

TALKING = re.compile(r"speak|talk|speech|voice|convers|chatter|narrat")
GENERATED = {
    "mains hum": (mains_hum, r"\bhum|buzz"),
    "faint noise": (hiss, r"^(?!.*(water|stream|wave|rain|wind)).*(noise|hiss|static|indistinct)"),
    "crowds": (crowd, r"crowd|people"),
}
"""What makes each kind of sound, and the pattern of a caption that names it."""
_GENERATED_OF_A_KIND = 20
_FIRST_SEED_TO_SCORE = 1000
_NEWTON_STEPS = 20


class Example(NamedTuple):
    name: str
    samples: np.ndarray
    pattern: str
    """A caption that matches it names the sound."""


def esc20_examples(data: Path, *, tuning: bool) -> list[Example]:
    """The clips of one half of the classes."""
    patterns = read_pairs(data / "esc20/words.csv", "label", "pattern")
    half = list(patterns)[::2] if tuning else list(patterns)[1::2]
    return [
        Example(name, read_sound(data / "esc20/audio" / name).resampled(RATE), patterns[label])
        for name, label in read_pairs(data / "esc20/clips.csv", "file_name", "label").items()
        if label in half
    ]


def esc10_examples(data: Path) -> list[Example]:
    return [
        Example(name, read_sound(data / "esc10/audio" / name).resampled(RATE), rf"\b({CLASS_WORDS[label]})\b")
        for name, label in read_pairs(data / "esc10/clips.csv", "file_name", "label").items()
    ]


def generated_examples(kind: str, *, tuning: bool) -> list[Example]:
    make, pattern = GENERATED[kind]
    first = 0 if tuning else _FIRST_SEED_TO_SCORE
    seeds = range(first, first + _GENERATED_OF_A_KIND)
    return [Example(f"{kind} {seed}", make(5, seed).astype(np.float32), pattern) for seed in seeds]


def _caption(captioner: Captioner, examples: Sequence[Example]) -> list[Captions]:
    return captioner.caption_many([example.samples for example in examples], sample_rate=RATE)


def _naming_captions(sets: Sequence[Captions], examples: Sequence[Example]) -> np.ndarray:
    """(clips, captions): whether each caption names its clip's sound."""
    rows = []
    for captions, example in zip(sets, examples, strict=True):
        rows.append([re.search(example.pattern, caption) is not None for caption in captions])
    return np.array(rows)


def naming(sets: Sequence[Captions], examples: Sequence[Example]) -> Figures:
    names_it = _naming_captions(sets, examples)
    firsts = [captions[0] for captions in sets]
    figures: Figures = {
        "clips": len(sets),
        "first_names_it": interval(names_it[:, 0]),
        "one_of_five_names_it": interval(names_it.max(axis=1)),
        "states_an_order": interval([not ORDER_WORDS.isdisjoint(first.split()) for first in firsts]),
        "has_talking": interval([TALKING.search(first) is not None for first in firsts]),
        "words": round(float(np.mean([len(first.split()) for first in firsts])), 1),
    }
    if sets[0].confidence is None:
        return figures
    confidences = np.array([captions.confidence for captions in sets])
    figures["wrong_and_not_doubtful"] = int((~names_it[:, 0] & (confidences >= DOUBTFUL)).sum())
    figures["mean_confidence"] = round(float(confidences.mean()), 3)
    for low, high in ((0, 0.5), (0.5, 0.8), (0.8, np.inf)):
        within = (low <= confidences) & (confidences < high)
        if within.any():
            figures[f"confidence_from_{low}"] = {
                "share": interval(within),
                "mean": round(float(confidences[within].mean()), 3),
                "right": interval(names_it[within, 0]),
            }
    return figures


def _with_click(samples: np.ndarray) -> np.ndarray:
    quiet = at_peak(samples, -40)
    quiet[RATE : RATE + 80] = np.random.default_rng(0).uniform(-1, 1, 80)
    return quiet


def _in_one_channel_of_six(samples: np.ndarray) -> np.ndarray:
    return np.pad(at_peak(samples, -48)[:, None], ((0, 0), (2, 3)))


def _in_more_room_tone(samples: np.ndarray) -> np.ndarray:
    padded = np.pad(at_peak(samples, -10), (20 * RATE, 5 * RATE))
    return padded + room_tone(len(padded) / RATE, -60)


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "24-bit integers in floats": lambda samples: samples * 2**23,
    "peaking at -80 dB": lambda samples: at_peak(samples, -80),
    "40 dB down, with a loud click": _with_click,
    "40 dB down, with an offset": lambda samples: at_peak(samples, -40) + 0.3,
    "one live channel of six, at -48 dB": _in_one_channel_of_six,
    "in 25 s more of room tone": _in_more_room_tone,
}


def changes_of_level(captioner: Captioner, examples: Sequence[Example], clean: Sequence[Captions]) -> Figures:
    """How often the strongest class stays among the clean clip's five strongest."""
    figures: Figures = {"clips": len(examples)}
    for name, change in CHANGES.items():
        sounds = (change(example.samples) for example in examples)
        stays = []
        for changed, original in zip(
            captioner.caption_many(sounds, sample_rate=RATE, n=1), clean, strict=True
        ):
            strongest_five = [each["label"] for each in original.heard[:5]]
            stays.append(changed.heard[0]["label"] in strongest_five)
        figures[name] = interval(stays)
    return figures


def calibrate(folder: Path, data: Path) -> dict[str, float]:
    """Logistic regression, by Newton's method."""
    model = open_model(folder)
    encoder = model.encoder
    if type(encoder) is not ClassEncoder:
        raise DivcapError(f"{folder}: only a model with the `classes` encoder can be calibrated")
    examples = esc20_examples(data, tuning=True) + esc10_examples(data)
    for kind in GENERATED:
        examples += generated_examples(kind, tuning=True)
    is_right = _naming_captions(_caption(Captioner(model), examples), examples)[:, 0]
    prepared = (encoder.prepare(torch.tensor(example.samples)) for example in examples)
    features = np.array([encoder.sounds(rows[None])[0].features() for rows in prepared])
    weights = np.zeros(len(FEATURES))
    for _ in range(_NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-features @ weights))
        curvature = (features.T * chances * (1 - chances)) @ features
        weights += np.linalg.solve(curvature, features.T @ (is_right - chances))
    return dict(zip(FEATURES, weights.round(2).tolist(), strict=True))


def measure(
    captioner: Captioner, data: Path, *, tuning: bool
) -> tuple[dict[str, Figures], dict[str, object]]:
    """The figures, and each clip's confidence and captions."""
    groups = {"ESC-50": esc20_examples(data, tuning=tuning)}
    for kind in GENERATED:
        groups[kind] = generated_examples(kind, tuning=tuning)
    figures: dict[str, Figures] = {}
    shown: dict[str, object] = {}
    for name, examples in groups.items():
        sets = _caption(captioner, examples)
        figures[name] = naming(sets, examples)
        if name == "ESC-50":
            figures["changes of level"] = changes_of_level(captioner, examples[::4], sets[::4])
        for example, captions in zip(examples, sets, strict=True):
            shown[example.name] = {"confidence": captions.confidence, "captions": captions}
    return figures, shown


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument(
        "--model", type=Path, default=BUILT_IN_MODEL, metavar="FOLDER", help="(default: the built-in model)"
    )
    parser.add_argument("--tuning", action="store_true", help="score the sounds that are for tuning")
    parser.add_argument("--captions", type=Path, metavar="FILE", help="also write every caption, as JSON")
    return parser


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--calibrate", action="store_true", help="fit the confidence, and score nothing")
    options = parser.parse_args()
    try:
        if options.calibrate:
            print(json.dumps(calibrate(options.model, options.data)))
            return
        figures, shown = measure(Captioner.load(options.model), options.data, tuning=options.tuning)
        if options.captions:
            write_json(options.captions, shown)
    except (DivcapError, OSError) as error:
        sys.exit(str(error))
    print_figures(figures)


if __name__ == "__main__":
    main()
