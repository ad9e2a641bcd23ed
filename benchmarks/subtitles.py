"""Do a model's subtitles have a cue for each sound, over room tone and over continuous speech?

    python -m benchmarks.subtitles DATA [--model FOLDER] [--tuning] [--captions FILE]

DATA holds `esc20/`, as for `benchmarks.listening`. The speech needs the `espeak-ng` program.
"""

import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import torch

from benchmarks.generated_sounds import RATE, at_level, at_peak, lay, room_tone, speech
from benchmarks.listening import TALKING, Example, argument_parser, esc20_examples
from benchmarks.real_recordings import Figures, print_figures
from divcap import Captioner, DivcapError
from divcap.files.atomic import write_json
from divcap.listening.hearing import ROOM_TONE
from divcap.listening.taggers import YamnetTagger
from divcap.text.subtitles import subtitle

_TAKES = 5
_SOUNDS_IN_A_TAKE = 20
_HEARD_SCORE = 0.5
_SPEECH_CLASSES = re.compile("[Ss]peech|Conversation|Narration|Babbling|Chatter|Crowd")


class Timed(NamedTuple):
    """A cue with its text, or a sound that was laid, with the pattern of the words that name it."""

    start: float
    end: float
    text: str

    def overlaps(self, other: "Timed") -> bool:
        return self.start < other.end and other.start < self.end


def _without_quiet_ends(samples: np.ndarray) -> np.ndarray:
    loud = np.flatnonzero(np.abs(samples) > np.abs(samples).max() / 10)
    return samples[loud[0] : loud[-1] + 1]


def _lay_sounds(
    take: np.ndarray, examples: Sequence[Example], seed: int, lowest_peak: float, highest_peak: float
) -> list[Timed]:
    """Adds twenty of the examples to the take, each 2 to 8 seconds into its own twentieth of it."""
    random = np.random.default_rng(seed)
    slot_seconds = len(take) / RATE / _SOUNDS_IN_A_TAKE
    laid = []
    for slot, number in enumerate(random.choice(len(examples), _SOUNDS_IN_A_TAKE, replace=False)):
        start = slot * slot_seconds + random.uniform(2, 8)
        samples = _without_quiet_ends(examples[number].samples)
        lay(take, start, at_peak(samples, random.uniform(lowest_peak, highest_peak)))
        laid.append(Timed(start, start + len(samples) / RATE, examples[number].pattern))
    return laid


def cues_of(captioner: Captioner, take: np.ndarray, subtype: str = "PCM_16") -> list[Timed]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "take.wav")
        soundfile.write(path, take, RATE, subtype)
        events = list(captioner.caption_events(path, n=1))
    return [Timed(event.start, event.end, subtitle(event.captions[0])) for event in events]


def _is_named(sound: Timed, cues: Sequence[Timed]) -> bool:
    return any(cue.overlaps(sound) and re.search(sound.text, cue.text) for cue in cues)


def _count_strays(cues: Sequence[Timed], sounds: Sequence[Timed]) -> int:
    return sum(not any(cue.overlaps(sound) for sound in sounds) for cue in cues)


def over_room_tone(
    captioner: Captioner, examples: Sequence[Example], seed: int
) -> tuple[Figures, list[Timed]]:
    """The sounds peak at −25 to −5 dB, over five minutes of room tone at −50."""
    take = room_tone(300, -50, seed)
    sounds = _lay_sounds(take, examples, seed, -25, -5)
    cues = cues_of(captioner, take)
    figures: Figures = {
        "on_time": sum(any(abs(cue.start - sound.start) <= 1 for cue in cues) for sound in sounds),
        "named": sum(_is_named(sound, cues) for sound in sounds),
        "stray": _count_strays(cues, sounds),
    }
    return figures, cues


@torch.no_grad()
def _is_heard(tagger: YamnetTagger, take: np.ndarray, sound: Timed) -> bool:
    """Whether the tagger alone, given the take around the sound, hears anything but speech and room tone."""
    excerpt = take[round((sound.start - 0.5) * RATE) : round((sound.end + 0.5) * RATE)]
    best_scores = tagger(torch.tensor(excerpt, dtype=torch.float32)).amax(dim=0).tolist()
    heard = [name for name, score in zip(tagger.classes, best_scores, strict=True) if score >= _HEARD_SCORE]
    return any(name not in ROOM_TONE and not _SPEECH_CLASSES.search(name) for name in heard)


def _says_more_than_speech(cue: Timed) -> bool:
    return not all(TALKING.search(clause) for clause in cue.text.split(", "))


def over_speech(captioner: Captioner, examples: Sequence[Example], seed: int) -> tuple[Figures, list[Timed]]:
    """The sounds peak at −12 to 0 dB, over five minutes of one voice at a level of −24."""
    take = at_level(speech(300, seed), -24)
    sounds = _lay_sounds(take, examples, seed, -12, 0)
    cues = cues_of(captioner, take, "FLOAT")
    of_sounds = [cue for cue in cues if _says_more_than_speech(cue)]
    cued = [sound for sound in sounds if any(cue.overlaps(sound) for cue in of_sounds)]
    tagger = YamnetTagger()
    heard = [sound for sound in sounds if _is_heard(tagger, take, sound)]
    figures: Figures = {
        "heard": len(heard),
        "heard_without_a_cue": sum(sound not in cued for sound in heard),
        "with_a_cue": len(cued),
        "named": sum(_is_named(sound, cues) for sound in sounds),
        "stray": _count_strays(of_sounds, sounds),
    }
    return figures, cues


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    figures: dict[str, Figures] = {}
    shown: dict[str, list[Timed]] = {}
    try:
        captioner = Captioner.load(options.model)
        examples = esc20_examples(options.data, tuning=options.tuning)
        for name, measure in (("over room tone", over_room_tone), ("over speech", over_speech)):
            takes = []
            for seed in range(_TAKES):
                take, shown[f"{name} {seed}"] = measure(captioner, examples, seed)
                takes.append(take)
            figures[name] = {key: [take[key] for take in takes] for key in takes[0]}
        if options.captions:
            write_json(options.captions, shown)
    except (DivcapError, OSError) as error:
        sys.exit(str(error))
    print("A list has the count in each take of twenty sounds.")
    print_figures(figures)


if __name__ == "__main__":
    main()
