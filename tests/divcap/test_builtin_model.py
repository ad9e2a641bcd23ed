import csv
import json
import re
from random import Random

import numpy as np
import pytest

from benchmarks.fine_tuning import read_pairs
from benchmarks.generated_sounds import at_level, at_peak, mains_hum, room_tone
from benchmarks.listening import CHANGES, GENERATED
from benchmarks.real_recordings import stated_order
from divcap import Captioner
from divcap.audio.reading import read_sound
from divcap.cli.main import main
from divcap.decoding.dials import dial_options
from divcap.describing import PreparedClip, caption_prepared
from divcap.listening.hearing import THROUGHOUT, Hearing, Origin
from divcap.listening.phrases import supported_stems
from divcap.models.finding import BUILT_IN_MODEL
from divcap.models.storage import open_model
from divcap.text.words import ORDER_WORDS
from experiments.config.files import CONF, read_yaml
from tests.support.sounds import write_sound

RATE = 16_000


@pytest.fixture(scope="module")
def model():
    return open_model(BUILT_IN_MODEL).eval()


@pytest.fixture
def captioner(model, with_yamnet):
    return Captioner(model)


@pytest.fixture(scope="module")
def esc10(real_data):
    with (real_data / "esc10/clips.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))[::-1]
    return {row["label"]: real_data / "esc10/audio" / row["file_name"] for row in rows}


def test_the_command_needs_no_model_and_says_what_it_heard(with_yamnet, esc10, capsys):
    assert main(["caption", str(esc10["Dog bark"]), "--json"]) == 0
    [result] = json.loads(capsys.readouterr().out)
    assert len(set(result["captions"])) == 5
    assert all(re.search("dog|bark", caption) for caption in result["captions"])
    assert "Dog" in [each["label"] for each in result["heard"][:4]]
    assert 0.8 <= result["confidence"] < 1


def test_the_styles_differ(captioner, esc10):
    assert set(captioner.styles) == {"audiocaps", "clotho"}
    first, second = (captioner.caption(esc10["Rain"], style=style) for style in captioner.styles)
    assert first != second


def chords():
    time = np.arange(RATE // 2) / RATE
    notes = [
        sum(np.sin(2 * np.pi * root * ratio * partial * time) / partial**2 for partial in (1, 2, 3, 4))
        * np.exp(-4 * time)
        for root in (262, 349, 392, 262)
        for ratio in (1, 1.25, 1.5, 2)
    ]
    return 0.3 * np.concatenate(notes)


def click():
    return 0.8 * np.random.default_rng(0).uniform(-1, 1, 800) * np.exp(-np.arange(800) / 60)


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        (np.zeros(3 * RATE), "silen|no sound|nothing"),
        (click(), "click"),
        (chords(), "music|play|tone|melody"),
    ],
    ids=["silence", "click", "music"],
)
def test_a_plain_sound_gets_fitting_captions(captioner, samples, words):
    captions = captioner.caption(samples.astype(np.float32), sample_rate=RATE)
    assert len(set(captions)) == 5
    assert [caption for caption in captions if not re.search(words, caption)] == []


def test_the_order_comes_from_the_audio(captioner, real_data):
    labels = read_pairs(real_data / "esc10/clips.csv", "file_name", "label")
    names = Random(0).sample(sorted(labels), 48)
    pairs = [pair for pair in zip(names[::2], names[1::2], strict=True) if labels[pair[0]] != labels[pair[1]]]
    joined = (
        np.concatenate([samples_of(real_data / "esc10/audio" / name) for name in pair]) for pair in pairs
    )
    sets = captioner.caption_many(joined, sample_rate=RATE)
    verdicts = [stated_order(each[0], *map(labels.get, pair)) for each, pair in zip(sets, pairs, strict=True)]
    assert verdicts.count(True) >= 4
    assert False not in verdicts


def test_a_steady_sound_is_given_no_order(captioner, esc10):
    assert ORDER_WORDS.isdisjoint(" ".join(captioner.caption(esc10["Rain"])).split())


def test_a_caption_does_not_depend_on_its_batch(captioner, esc10):
    paths = list(esc10.values())
    assert captioner.caption_many(paths) == [captioner.caption(path) for path in paths]


def samples_of(path):
    return read_sound(path).resampled(RATE)


@pytest.mark.parametrize("label", ["Dog bark", "Rooster", "Sea waves"])
def test_a_sound_is_heard_at_any_level(captioner, esc10, label):
    samples = samples_of(esc10[label])
    sounds = [samples] + [change(samples) for change in CHANGES.values()]
    clean, *changed = captioner.caption_many(sounds, sample_rate=RATE, n=1)
    for name, captions in zip(CHANGES, changed, strict=True):
        assert captions.heard[0]["label"] in [each["label"] for each in clean.heard[:5]], name


def test_a_short_bark_is_no_click_and_a_clicks_score_is_the_taggers(captioner, real_data):
    bark = samples_of(real_data / "esc10/audio/1-100032-A.ogg")
    start = np.flatnonzero(np.abs(bark) > 0.1)[0]
    assert "dog" in captioner.caption(bark[start:][: RATE // 5], sample_rate=RATE)[0]
    [heard] = captioner.caption(click(), sample_rate=RATE).heard
    assert heard["label"] == "Clicking" and heard["score"] < 0.3


def captions_of(model, diversity=None, **scores):
    """For a clip in which the tagger heard that."""
    ids = model.encoder.listener.ids
    heard = [(ids[name], score, THROUGHOUT) for name, score in scores.items()]
    clip = PreparedClip(Hearing.of(heard, Origin.TAGGER).rows(), digest="")
    options = model.decoding.changed(dial_options(model.decoding, diversity=diversity))
    return caption_prepared(model, [clip], options, seed=0)[0]


def test_it_names_the_instrument(model):
    assert "piano" in captions_of(model, **{"Music": 0.95, "Musical instrument": 0.4, "Piano": 0.3})[0]


def test_a_rooster_is_no_hen(captioner, esc10):
    captions = captioner.caption(esc10["Rooster"])
    assert "rooster" in captions[0] and not re.search(r"\bhens?\b", captions[0])


def test_it_adds_no_sex_talking_order_or_detail(model):
    sets = [captions_of(model, **{name: 0.9}) for name in ("Snoring", "Frying (food)", "Toilet flush")]
    said = {word for captions in sets for caption in captions for word in caption.split()}
    assert said.isdisjoint({"man", "woman", "speaks", "talks", "speaking", "talking", "pan", *ORDER_WORDS})
    assert not re.search(r"\b(man|woman|male|female|foreign)\b", " ".join(captions_of(model, Speech=0.9)))


def test_when_unsure_it_says_so_and_guesses(model):
    captions = captions_of(model, Printer=0.06, Frog=0.05, Typewriter=0.04)
    assert captions.confidence < 0.3 and not re.search("print|frog|typ", captions[0])
    assert {re.search("print|frog|typ", caption)[0] for caption in captions[1:4]} == {"print", "frog", "typ"}
    assert "frog" not in " ".join(captions_of(model, 0, Printer=0.06, Frog=0.05))


@pytest.mark.parametrize("decibels", [-55, -35])
def test_subtitles_follow_the_sounds_and_leave_out_the_room(captioner, esc10, tmp_path, decibels):
    take = room_tone(60, decibels)
    for start, label in ((10, "Rooster"), (30, "Dog bark"), (33, "Dog bark")):
        take[start * RATE :][: 5 * RATE] += samples_of(esc10[label])[: 5 * RATE]
    rooster, dog = captioner.caption_events(write_sound(tmp_path / "take.wav", take, subtype="FLOAT"))
    assert 10 - 0.1 <= rooster.start < rooster.end <= 15.1 and "rooster" in rooster.captions[0]
    assert 30 < dog.start < dog.start + 3 < dog.end < 38 and "dog" in dog.captions[0]


def test_it_is_what_the_general_experiment_makes(model):
    experiment, recipe = (
        read_yaml(CONF / name) for name in ("experiment/general.yaml", "recipe/builtin.yaml")
    )
    stored = model.architecture["encoder"]
    assert stored["calibration"] == experiment["mle"]["model"]["encoder"]["calibration"]
    assert stored["supported_stems"] == supported_stems(stored["classes"])
    assert model.decoding == model.decoding.changed(recipe["test"]["model"]["decoding"])


def assert_named(captioner, samples, pattern):
    captions = captioner.caption(samples.astype(np.float32), sample_rate=RATE)
    assert re.search(pattern, captions[0]), captions
    return captions


@pytest.mark.parametrize("kind", ["mains hum", "faint noise"])
@pytest.mark.parametrize("seed", [0, 4])
@pytest.mark.parametrize("fades", [False, True])
def test_hum_is_no_music_and_hiss_is_no_water(captioner, kind, seed, fades):
    make, pattern = GENERATED[kind]
    samples = make(4, seed)
    if fades:
        samples *= np.minimum(1, np.bartlett(len(samples)) * 3)
    assert not re.search("music|play|water|stream", " ".join(assert_named(captioner, samples, pattern)))


def test_a_sound_over_loud_hum_is_heard_without_music(captioner, real_data):
    bark = at_peak(samples_of(real_data / "esc10/audio/1-100032-A.ogg")[: 4 * RATE], -10)
    captions = assert_named(captioner, bark + at_level(mains_hum(4, seed=0), -26), "dog|bark")
    assert "Music" not in [each["label"] for each in captions.heard[:3]]


@pytest.mark.parametrize("name", ["validation/20110212_mercado.02.wav", "evaluation/Tenerife_bazaar_2.wav"])
def test_a_crowd_is_not_one_woman(captioner, real_data, name):
    captions = assert_named(captioner, samples_of(real_data / "clotho" / name), "crowd|people")
    assert "woman" not in " ".join(captions)


@pytest.mark.parametrize(
    "samples",
    [
        np.random.default_rng(0).integers(-1, 2, RATE) / 2**15,
        (np.random.default_rng(0).random(RATE) < 0.002) / 2**15,
        room_tone(2, -75),
        np.full(RATE, 0.3),
    ],
    ids=["dither", "rounding errors", "a recorder's noise", "an offset"],
)
def test_what_holds_no_sound_is_silence(captioner, samples):
    assert captioner.caption(samples, sample_rate=RATE, n=1).heard == [{"label": "Silence", "score": 1.0}]
