import json
import pickle
from types import SimpleNamespace

import pytest
import torch

import divcap
from datamodules.clips import Clip
from datamodules.identity import fingerprint
from divcap.audio.sound import Sound
from divcap.files.migrations.runs import upgrade_fingerprint
from divcap.listening import hearing
from divcap.listening.hearing import Hearing, Labels, Origin
from divcap.listening.spans import Span, SpanKind
from divcap.models.encoders.classes import ClassEncoder
from divcap.models.encoders.taught import TaughtClassEncoder
from divcap.models.interfaces import Cue, pad_clips
from divcap.models.storage import load_model, save_model
from tests.support.tiny_models import tiny_model


@divcap.register_tagger("by_sign")
class BySign(divcap.Tagger):
    """Hears a dog where the samples are positive, and rain where they are negative."""

    sample_rate = 100
    classes = ("Dog", "Rain", "Animal", "Speech", "Silence", "Clicking")

    def forward(self, samples):
        means = torch.stack([part.mean() for part in samples.split(10)])
        return torch.nn.functional.pad(torch.stack([means > 0.05, means < -0.05], dim=1) * 0.9, (0, 4))


@pytest.fixture
def encoder():
    data = SimpleNamespace(
        training_sources=lambda: [("Dog",), ("Rain", "Speech")], class_parents=lambda: {"Dog": "Animal"}
    )
    options, weights = ClassEncoder.initial(data, tagger={"name": "by_sign"}, width=8)
    built = ClassEncoder(**options)
    built.load_state_dict(weights)
    return built


def phases(encoder, rows):
    return {
        encoder.classes[int(place)]: int(phase) for place, score, phase, _ in rows.tolist() if score > 0.04
    }


def test_an_order_is_heard_only_when_one_sound_follows_the_other(encoder):
    dog, rain = torch.ones(20), -torch.ones(20)
    assert phases(encoder, encoder.prepare(torch.cat([rain, rain, dog, dog]))) == {
        "Rain": hearing.EARLY,
        "Dog": hearing.LATE,
    }
    assert set(phases(encoder, encoder.prepare(torch.cat([rain, dog, rain, dog]))).values()) == {
        hearing.THROUGHOUT
    }


def test_silence_and_a_click(encoder):
    def heard(samples):
        return [each["label"] for each in encoder.heard(encoder.prepare(samples))]

    assert (
        heard(torch.zeros(50))
        == heard(torch.full((50,), 0.3))
        == heard(1e-4 * torch.randn(50))
        == ["Silence"]
    )
    assert heard(torch.zeros(50).index_fill(0, torch.tensor(7), 0.5)) == ["Clicking"]


def test_labels_are_read_like_a_taggers_output(encoder):
    inputs, lengths = pad_clips(
        [encoder.prepare(Labels(["Dog", "Rain"], early=["Dog"], late=["Rain"])), encoder.prepare(["Silence"])]
    )
    frames, padding = encoder(inputs, lengths)
    assert (~padding).sum(dim=1).tolist() == [3, 1]  # The dog brings its ancestor.
    torch.manual_seed(0)
    first, second = encoder.augment(inputs), encoder.augment(inputs)
    assert not torch.equal(first[0], second[0]) and phases(encoder, first[1]) == {
        "Silence": hearing.THROUGHOUT
    }
    assert phases(encoder, first[0])["Dog"] == hearing.EARLY and not encoder(first, lengths)[0].equal(frames)


def test_a_clear_clip_never_sinks_and_is_mostly_exact(encoder):
    torch.manual_seed(0)
    any_kind, clear = (
        encoder.augment(encoder.prepare(labels).expand(500, -1, -1))
        for labels in (["Rain"], Labels(["Rain"], clear=True))
    )
    rain = BySign.classes.index("Rain")
    assert (clear[:, 0, 0] == rain).all() and not (any_kind[:, 0, 0] == rain).all()
    assert (clear[:, 1, 1] == 0).float().mean() > 0.7 and not (any_kind[:, 1, 1] == 0).any()


def test_what_was_heard_is_never_varied_and_the_tagger_is_never_stored(encoder):
    keys, rows = (
        list(encoder.state_dict()),
        encoder.prepare(torch.cat([torch.ones(30), -torch.ones(30)]))[None],
    )
    assert torch.equal(encoder.augment(rows), rows)
    assert list(encoder.state_dict()) == keys


def test_a_click_is_heard_as_one_class_that_was_measured(encoder):
    click = encoder.listener.listen(torch.zeros(50).index_fill(0, torch.tensor(7), 0.5), "cpu").hearing
    assert click.classes.tolist() == [BySign.classes.index("Clicking")] and click.origin == Origin.LEVELS
    assert all(map(torch.equal, Hearing.from_rows(click.rows()), click))


def test_a_model_stores_its_cues_and_an_earlier_one_gets_the_package_s(tmp_path):
    def cues():
        stored = load_model(tmp_path / "model").encoder
        return stored.evidence(stored.prepare(["Dog"])[None])[0].cues

    spec = {"name": "classes", "tagger": {"name": "by_sign"}, "classes": BySign.classes}
    save_model(tiny_model(encoder=spec | {"cue_stems": {"Dog": "hound pup"}}), tmp_path / "model")
    assert cues() == [Cue(frozenset({"hound", "pup"}), 1.0)]
    description = json.loads((path := tmp_path / "model/model.json").read_text())
    description["architecture"]["encoder"] = spec
    description["decoding"] |= {"beam_penalty": 0.5, "candidates": 128}
    path.write_text(json.dumps(description | {"format_version": 2}))
    assert "dog" in cues()[0].stems


def test_labels_reach_a_worker_and_match_a_run_that_spelled_them_out(tmp_path):
    labels = pickle.loads(pickle.dumps(Labels(["Dog", "Rain"], early=["Dog"], late=["Rain"], clear=True)))
    clips = [Clip("a", ("a dog and then rain",), labels)]
    for names, same in ((("first: Dog", "later: Rain"), True), (("later: Dog", "first: Rain"), False)):
        stored = fingerprint([Clip("a", ("a dog and then rain",), (*names, "(clear)"))], tmp_path)
        assert upgrade_fingerprint(stored, "today's", clips) == ("today's" if same else stored)


@pytest.mark.parametrize(
    "options",
    [
        {"calibration": {"slope": 1}},
        {"calibration": {"bias": "1"}},
        {"calibration": 1},
        {"supported_stems": "dog"},
    ],
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(divcap.DivcapError, match=next(iter(options))):
        ClassEncoder(classes=BySign.classes, cue_stems={}, tagger={"name": "by_sign"}, **options)


def test_a_sound_that_was_taught_is_an_event_whatever_the_tagger_makes_of_it(encoder):
    dog, rain = (torch.cat([sign * torch.ones(200), -sign * torch.ones(10)]) for sign in (1, -1))
    options = {
        "classes": BySign.classes,
        "cue_stems": {"Dog": "dog"},
        "tagger": {"name": "by_sign"},
        "width": 8,
    }
    options["calibration"] = {"bias": -3}  # So every other sound is doubtful.
    data = SimpleNamespace(prepared_training_clips=lambda taught: [(taught.prepare(dog), ["rex barks"])])
    options, weights = TaughtClassEncoder.fine_tuned_from(encoder, options, data)
    taught = TaughtClassEncoder(**options)
    taught.load_state_dict(weights)

    def events(kind):
        spans = [Span(at, at + 2, kind, Sound(each.numpy(), 100)) for at, each in ((0, dog), (9, rain))]
        return list(taught.prepare_events(spans))

    [known] = events(SpanKind.BACKGROUND)
    assert torch.equal(known.inputs, taught.prepare(dog))
    _, other = events(SpanKind.EVENT)
    assert other.confidence < 0.5 and taught.heard(other.inputs) == other.heard
