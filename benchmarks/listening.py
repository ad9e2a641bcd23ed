"""Does a model say what it heard, know when it is unsure, hear at any level, and time its subtitles?

    python -m benchmarks.listening DATA [--model FOLDER] [--tuning] [--captions FILE] [--calibrate]

DATA holds `esc20/`, with `audio/`, `clips.csv` and `words.csv`. Every other class of `words.csv`, from the
first, is for tuning. This scores the rest, or with `--tuning` those. `--calibrate` fits the confidence on
those and on `esc10/`, and prints the encoder's `calibration`.
"""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.fine_tuning import read_pairs
from benchmarks.generated_sounds import RATE, at_peak, room_tone
from benchmarks.real_recordings import CLASS_WORDS, Figures, interval
from divcap import Captioner, Captions, DivcapError
from divcap.audio.reading import read_sound
from divcap.captioner import BUILT_IN_MODEL
from divcap.files.atomic import write_json
from divcap.listening.sounds import FEATURES
from divcap.models.encoders.classes import ClassEncoder
from divcap.models.inputs import prepare_content
from divcap.models.storage import open_model
from divcap.text.subtitles import subtitle
from divcap.text.words import ORDER_WORDS

TALKING = re.compile(r"speak|talk|speech|voice|convers|chatter|narrat")
_TAKE_SECONDS, _SOUNDS_IN_A_TAKE, _TAKES = 300, 20, 5


def _with_click(samples: np.ndarray) -> np.ndarray:
    quiet = at_peak(samples, -40)
    quiet[RATE : RATE + 80] = np.random.default_rng(0).uniform(-1, 1, 80)
    return quiet


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "24-bit integers in floats": lambda samples: samples * 2**23,
    "40 dB down, with a loud click": _with_click,
    "40 dB down, with an offset": lambda samples: at_peak(samples, -40) + 0.3,
    "one live channel of six": lambda samples: np.pad(samples[:, None], ((0, 0), (2, 3))),
    "in 25 s more of room tone": lambda samples: (
        room_tone(25 + len(samples) / RATE, -60) + np.pad(at_peak(samples, -10), (20 * RATE, 5 * RATE))
    ),
}


def naming(sets: Sequence[Captions], patterns: Sequence[str]) -> Figures:
    found = np.array(
        [[bool(re.search(p, text)) for text in each] for each, p in zip(sets, patterns, strict=True)]
    )
    figures: Figures = {
        "clips": len(sets),
        "first_names_it": interval(found[:, 0]),
        "one_of_five_names_it": interval(found.max(axis=1)),
        "states_an_order": interval([not ORDER_WORDS.isdisjoint(each[0].split()) for each in sets]),
        "has_talking": interval([bool(TALKING.search(each[0])) for each in sets]),
        "words": round(float(np.mean([len(each[0].split()) for each in sets])), 1),
    }
    if sets[0].confidence is not None:
        confidences = np.array([each.confidence for each in sets])
        for low, high in ((0, 0.5), (0.5, 0.8), (0.8, np.inf)):
            if (within := (low <= confidences) & (confidences < high)).any():
                figures[f"confidence_from_{low}"] = {
                    "share": interval(within),
                    "mean": round(float(confidences[within].mean()), 3),
                    "right": interval(found[within, 0]),
                }
    return figures


def steadiness(captioner: Captioner, sounds: Sequence[np.ndarray], clean: Sequence[Captions]) -> Figures:
    """How often the strongest class stays among the clean clip's five strongest."""
    figures: Figures = {"clips": len(sounds)}
    for name, change in CHANGES.items():
        changed = captioner.caption_many(map(change, sounds), sample_rate=RATE, n=1)
        pairs = zip(changed, clean, strict=True)
        figures[name] = interval(
            [a.heard[0]["label"] in [each["label"] for each in b.heard[:5]] for a, b in pairs]
        )
    return figures


def _trimmed(samples: np.ndarray) -> np.ndarray:
    loud = np.flatnonzero(np.abs(samples) > np.abs(samples).max() / 10)
    return samples[loud[0] : loud[-1] + 1]


def subtitles(
    captioner: Captioner, sounds: Sequence[np.ndarray], patterns: Sequence[str], seed: int
) -> dict[str, object]:
    """Twenty sounds that peak at −25 to −5 dB, over room tone at −50. A stray cue overlaps none of them."""
    random, take = np.random.default_rng(seed), room_tone(_TAKE_SECONDS, -50, seed)
    laid = []
    for slot, clip in enumerate(random.choice(len(sounds), _SOUNDS_IN_A_TAKE, replace=False)):
        start, samples = (
            slot * _TAKE_SECONDS / _SOUNDS_IN_A_TAKE + random.uniform(2, 8),
            _trimmed(sounds[clip]),
        )
        take[round(start * RATE) :][: len(samples)] += at_peak(samples, random.uniform(-25, -5))
        laid.append((start, start + len(samples) / RATE, patterns[clip]))
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(path := Path(folder, "take.wav"), take, RATE)
        cues = [
            (each.start, each.end, subtitle(each.captions[0])) for each in captioner.caption_events(path, n=1)
        ]
    over = [[cue for cue in cues if cue[0] < end and cue[1] > start] for start, end, _ in laid]
    return {
        "on_time": sum(any(abs(cue[0] - sound[0]) <= 1 for cue in cues) for sound in laid),
        "named": sum(
            any(re.search(sound[2], cue[2]) for cue in own) for sound, own in zip(laid, over, strict=True)
        ),
        "stray": len(set(cues).difference(*over)),
        "cues": [cue[2] for cue in cues],
    }


def labelled(data: Path, *, tuning: bool) -> dict[Path, str]:
    """The clips of one half of the classes, each with the pattern for its class's words."""
    classes = dict(
        [*read_pairs(data / "esc20/words.csv", "label", "pattern").items()][0 if tuning else 1 :: 2]
    )
    labels = read_pairs(data / "esc20/clips.csv", "file_name", "label").items()
    return {data / "esc20/audio" / name: classes[label] for name, label in labels if label in classes}


def calibrate(folder: Path, data: Path) -> dict[str, float]:
    """Logistic regression, by Newton's method."""
    model, others = open_model(folder), read_pairs(data / "esc10/clips.csv", "file_name", "label").items()
    if not isinstance(encoder := model.encoder, ClassEncoder):
        raise DivcapError(f"{folder}: only a model with the `classes` encoder can be calibrated")
    clips = labelled(data, tuning=True)
    clips |= {data / "esc10/audio" / name: rf"\b({CLASS_WORDS[label]})\b" for name, label in others}
    sets = Captioner(model).caption_many(clips, n=1)
    right = np.array([bool(re.search(p, each[0])) for p, each in zip(clips.values(), sets, strict=True)])
    prepared = (prepare_content(read_sound(path), encoder) for path in clips)
    features = np.array([encoder.sounds(each[None])[0].features() for each in prepared])
    weights = np.zeros(len(FEATURES))
    for _ in range(20):
        chances = 1 / (1 + np.exp(-features @ weights))
        weights += np.linalg.solve(
            features.T * chances * (1 - chances) @ features, features.T @ (right - chances)
        )
    return dict(zip(FEATURES, weights.round(2).tolist(), strict=True))


def measure(
    captioner: Captioner, data: Path, *, tuning: bool
) -> tuple[dict[str, Figures], Mapping[str, object]]:
    clips = labelled(data, tuning=tuning)
    sounds, patterns = [read_sound(path).resampled(RATE) for path in clips], list(clips.values())
    sets = captioner.caption_many(sounds, sample_rate=RATE)
    takes = [subtitles(captioner, sounds, patterns, seed) for seed in range(_TAKES)]
    figures: dict[str, Figures] = {
        "naming": naming(sets, patterns),
        "changes of level": steadiness(captioner, sounds[::4], sets[::4]),
        "subtitles, of twenty sounds in each take": {
            key: [take[key] for take in takes] for key in ("on_time", "named", "stray")
        },
    }
    shown = {path.name: [each.confidence, *each] for path, each in zip(clips, sets, strict=True)}
    return figures, shown | {"subtitles": [take["cues"] for take in takes]}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument(
        "--model", type=Path, default=BUILT_IN_MODEL, metavar="FOLDER", help="(default: the built-in model)"
    )
    parser.add_argument("--tuning", action="store_true", help="score the classes that are for tuning")
    parser.add_argument("--captions", type=Path, metavar="FILE", help="also write every caption, as JSON")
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
    for name, row in figures.items():
        print(name, *(f"{key}: {json.dumps(value)}" for key, value in row.items()), sep="\n  ")


if __name__ == "__main__":
    main()
