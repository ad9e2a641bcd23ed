"""Subtitles and catalog entries, as the built-in model hears them and as any model's are finished."""

import re
import shutil

import numpy as np
import pytest

from benchmarks.generated_sounds import RATE, at_level, at_peak, coloured_noise, lay, room_tone, speech, tune
from benchmarks.subtitles import cues_of
from divcap import Captioner, Captions
from divcap.audio.reading import read_sound
from divcap.listening.events import as_cues
from divcap.listening.summary import CaptionedWindow, summarise
from divcap.models.finding import BUILT_IN_MODEL
from divcap.models.storage import open_model
from divcap.text.captions import TimedCaptions
from tests.support.sounds import write_sound

needs_speech = pytest.mark.skipif(shutil.which("espeak-ng") is None, reason="espeak-ng is not installed")


@pytest.fixture(scope="module")
def model():
    return open_model(BUILT_IN_MODEL)


@pytest.fixture
def captioner(model, with_yamnet):
    return Captioner(model)


@pytest.fixture(scope="module")
def clip(real_data):
    return lambda name: read_sound(real_data / "esc10/audio" / f"{name}.ogg").resampled(RATE)


@pytest.fixture(scope="module")
def bark(clip):
    samples = clip("1-100032-A")
    return samples[np.flatnonzero(np.abs(samples) > 0.05)[0] :][: RATE // 2]


@needs_speech
def test_each_sound_over_speech_has_a_cue_of_its_own(captioner, clip, bark):
    take = at_level(speech(20, seed=0), -26)
    lay(take, 6, at_peak(bark, -1))
    lay(take, 13, at_peak(clip("1-26806-A")[: 2 * RATE], -1))
    cues = cues_of(captioner, take)
    assert [bool(re.search("speak|talk", cue.text)) for cue in cues] == [True, False, True, False, True]
    assert cues[1].start == pytest.approx(6, abs=0.7) and cues[1].end < 7.5
    assert re.search("dog|bark|animal", cues[1].text)
    assert cues[3].start == pytest.approx(13, abs=1)


def test_an_unbroken_tune_is_one_cue(captioner):
    [cue] = cues_of(captioner, tune(30, seed=1))
    assert re.search("music|play", cue.text) and cue.end - cue.start > 28


def test_a_sound_has_its_cue_at_any_gain(captioner, bark):
    take = room_tone(8, -60)
    lay(take, 3, at_peak(bark, -6))
    [cue] = cues_of(captioner, take / 1000, "FLOAT")
    assert re.search("dog|bark", cue.text) and (cue.start, cue.end) == pytest.approx((3, 4), abs=0.1)


@pytest.mark.parametrize("decibels", [-80, -50, -25])
def test_room_tone_has_no_cue_at_any_gain(captioner, decibels):
    assert cues_of(captioner, room_tone(4, decibels), "FLOAT") == []


def test_a_doubtful_cue_says_only_the_kind_of_sound(captioner, real_data, tmp_path):
    # Footsteps, which the tagger half takes for a pigeon and a horse.
    steps = read_sound(real_data / "clotho/validation/1 person walking on pavement outside.wav")
    path = write_sound(tmp_path / "steps.wav", steps.resampled(RATE)[: 10 * RATE])
    doubtful = [event for event in captioner.caption_events(path, n=1) if event.confidence < 0.5]
    assert doubtful and all(len(event.heard) > 3 for event in doubtful)
    assert all(re.search("indistinct|animal|walk", event.captions[0]) for event in doubtful)
    assert not any(re.search("pigeon|bird|horse", event.captions[0]) for event in doubtful)


def finished(*events, seconds=20):
    timed = [TimedCaptions(start, end, [text]) for start, end, text in events]
    return [(cue.start, cue.end, cue.captions[0]) for cue in as_cues(timed, seconds)]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([(2, 2.05), (6, 8)], [(2, 3), (6, 8)]),
        ([(2, 2.25), (2.25, 8)], [(1.25, 2.25), (2.25, 8)]),
        ([(0, 2), (2, 2.25), (2.25, 8)], [(0, 2), (2, 3), (3, 8)]),
        ([(19.75, 20)], [(19, 20)]),
        ([(0, 0.25), (0.25, 0.5)], [(0, 0.25), (0.25, 1.25)]),
    ],
)
def test_a_short_cue_takes_time_where_there_is_some(times, expected):
    events = [(start, end, text) for (start, end), text in zip(times, ["rain", "dog", "wind"], strict=False)]
    assert [cue[:2] for cue in finished(*events)] == expected


def test_only_a_repeat_is_joined():
    speaking, both = "a man speaks", "a man speaks and a dog barks"
    events = [
        (0, 2, speaking),
        (2, 4, "a man is talking"),
        (4, 6, both),
        (6, 8, speaking),
        (12, 14, speaking),
    ]
    assert finished(*events) == [(0, 4, speaking), *events[2:]]


def window(label, confidence, decibels=-20, seconds=30):
    captions = Captions([label.lower()], [{"label": label, "score": confidence}], confidence)
    return CaptionedWindow(captions, seconds, 10 ** (decibels / 20), embedding=None)


@pytest.mark.parametrize(
    ("windows", "expected"),
    [
        ([window("Saw", 0.5), window("Saw", 0.6), window("Dog", 0.95)], ("saw", 0.6)),
        ([window("Noise", 0.9, -60)] * 20 + [window("Dog", 0.6, -30)], ("dog", 0.6)),
        ([window("Rain", 0.7, -30)] * 3 + [window("Door", 0.9, -20)], ("rain", 0.7)),
        ([window("Silence", 1, -200), window("Wind", 0.4, -70, seconds=8)], ("wind", 0.4)),
        ([window("Silence", 1, -np.inf)] * 2, ("silence", 1)),
    ],
)
def test_a_long_recording_is_described_by_what_dominates_it(windows, expected):
    summary = summarise(windows)
    assert (summary.captions[0], summary.confidence) == expected
    assert summary.seconds == sum(each.seconds for each in windows)


def test_a_model_that_names_no_classes_is_summarised_by_its_words():
    texts = ["a dog barks", "rain falls", "rain is falling hard"]
    windows = [CaptionedWindow(Captions([text]), 30, 0.1, None) for text in texts]
    assert summarise(windows).captions[0].startswith("rain")


def test_faint_hiss_does_not_describe_a_chainsaw(captioner, clip, tmp_path):
    samples = np.concatenate([at_level(coloured_noise(5, 1), -50), clip("1-116765-A")[: 5 * RATE]])
    path = write_sound(tmp_path / "saw.wav", samples)
    [whole] = captioner.describe_files([path], window=5)
    assert re.search("saw|engine|motor", whole.captions[0]) and "oise" not in whole.heard[0]["label"]
    assert whole.embedding.shape == (1024,) and whole.seconds == pytest.approx(10, abs=0.01)
