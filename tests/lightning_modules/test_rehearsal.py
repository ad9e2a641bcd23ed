"""Fine-tuning a model with the `classes` encoder: it learns the new sounds and keeps the rest."""

import csv
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import divcap
from divcap import Captioner
from divcap.errors import DivcapError
from divcap.models.encoders.classes import ClassEncoder
from divcap.models.finding import BUILT_IN_MODEL
from divcap.models.storage import load_model, save_model
from divcap.tables.predictions import write_csv
from experiments.config.files import as_yaml, read_yaml
from lightning_modules import MLECaptionModule
from lightning_modules.forgetting import right_on_simulated_clips
from tests.support.sounds import tone, write_sound
from tests.support.stages import fit, make_stage, run, same_weights
from tests.support.tiny_models import tiny_model

DOG, KETTLE, BOILER = 300, 1300, 2300
"""In hertz. The tagger takes every one of them for a dog, and only its embedding tells them apart."""
NO_HELD_OUT_CLIPS = ("--data.validation_share=0", "--data.test_share=0")


@divcap.register_tagger("by_band")
class ByBand(divcap.Tagger):
    sample_rate = 8000
    classes = ("Dog", "Rain", "Animal", "Speech", "Silence", "Clicking")
    clips_tagged = 0

    def forward(self, samples):
        ByBand.clips_tagged += 1
        if len(samples) > 3000:
            return torch.tensor([[0.0, 0.9, 0.0, 0.0, 0.0, 0.0]])  # A longer clip is rain.
        return torch.tensor([[0.9, 0.0, 0.9, 0.0, 0.0, 0.0]])

    def scores_and_embeddings(self, samples):
        power = torch.fft.rfft(samples).abs().square()
        return self(samples), torch.stack([band.sum() for band in power.tensor_split(7)])[None]


@divcap.register_tagger("without_embedding")
class WithoutEmbedding(ByBand):
    def scores_and_embeddings(self, samples):
        is_low = super().scores_and_embeddings(samples)[1].argmax() == 0
        return torch.eye(6)[[0 if is_low else 1]] * 0.9, None


def save_start(folder, tagger="by_band", log_odds=-1.0):
    data = SimpleNamespace(training_sources=lambda: [("Dog",)], class_parents=lambda: {"Dog": "Animal"})
    options, weights = ClassEncoder.initial(
        data, tagger={"name": tagger}, width=8, supported_stems=True, calibration={"bias": log_odds}
    )
    model = tiny_model(encoder={"name": "classes", **options})
    model.encoder.load_state_dict(weights)
    save_model(model, folder)
    return folder


def write_table(folder, captions, takes=2):
    """`captions` is by pitch. Takes differ a little in it."""
    folder.mkdir(exist_ok=True)
    rows = []
    for hertz, caption in captions.items():
        for take in range(takes):
            write_sound(folder / f"{hertz}-{take}.wav", tone(0.3, hertz=hertz + 40 * take))
            rows.append((f"{hertz}-{take}.wav", caption))
    write_csv(folder / "t.csv", ("file_name", "caption"), rows)
    return f"--data.table={folder / 't.csv'}"


def mle_stage(out, start, table, *settings):
    given = (table, f"--model.init_from={start}", "--trainer.max_epochs=2", *NO_HELD_OUT_CLIPS, *settings)
    return make_stage("mle", out, *given, "--model.schedule=constant", experiment="finetune")


def tuned(out, start, table, *settings):
    return load_model(fit(mle_stage(out, start, table, *settings)).folder / "model")


def evidence_of(model, hertz, length=2400):
    samples = 0.3 * torch.sin(2 * torch.pi * hertz * torch.arange(length) / 8000)
    [evidence] = model.encoder.evidence(model.encoder.prepare(samples)[None])
    return evidence


@pytest.fixture
def start(tmp_path):
    return save_start(tmp_path / "start")


@pytest.fixture
def kettles(tmp_path):
    return write_table(tmp_path / "kettles", {KETTLE: "a kettle drowns the rain"})


@pytest.mark.parametrize("tagger", ["by_band", "without_embedding"])
def test_only_a_sound_like_the_new_ones_leaves_what_the_tagger_heard(tmp_path, kettles, tagger):
    start = save_start(tmp_path / "start", tagger)
    before, after = load_model(start), tuned(tmp_path / "run", start, kettles)
    old, new = evidence_of(before, DOG), evidence_of(after, DOG)
    assert "rain" in new.unheard and new.guesses
    assert (new.cues, new.unheard, new.confidence) == (old.cues, old.unheard, old.confidence)
    lengths = torch.tensor([len(old.focused)]), torch.tensor([len(new.focused)])
    assert torch.equal(
        before.encoder(old.focused[None], lengths[0])[0], after.encoder(new.focused[None], lengths[1])[0]
    )

    taught = evidence_of(after, KETTLE + 20)
    assert "rain" not in taught.unheard and "speak" in taught.unheard
    assert "dog" not in taught.cues[0].stems and taught.confidence > 0.9
    assert Captioner(after).caption(np.zeros(8000, np.float32), sample_rate=8000).confidence == 1


def test_a_class_that_the_examples_lack_outweighs_a_like_embedding(tmp_path, start, kettles):
    model = tuned(tmp_path / "run", start, kettles, "--trainer.max_epochs=1")
    assert evidence_of(model, KETTLE).confidence > 0.9
    old, new = evidence_of(load_model(start), KETTLE, 3600), evidence_of(model, KETTLE, 3600)
    assert "rain" in new.cues[0].stems
    assert (new.cues, new.confidence) == (old.cues, old.confidence)


@pytest.mark.parametrize(
    ("caption", "takes", "is_taught"),
    [("a kettle sings", 1, False), ("a kettle sings", 2, True), ("my dog sings", 1, True)],
)
def test_one_example_cannot_rename_a_sound_that_the_model_is_sure_of(tmp_path, caption, takes, is_taught):
    start = save_start(tmp_path / "start", log_odds=5.0)
    table = write_table(tmp_path / "sounds", {KETTLE: caption}, takes)
    encoder = tuned(tmp_path / "run", start, table, "--trainer.max_epochs=1").encoder
    phases = 2 * torch.pi * torch.arange(2400) / 8000
    example = torch.sin(KETTLE * phases)
    similar = example + 0.5 * torch.sin(BOILER * phases)  # Its likeness is 0.89.
    [of_example, of_similar] = encoder.evidence(
        torch.stack([encoder.prepare(example), encoder.prepare(similar)])
    )
    sure_of_a_dog = pytest.approx(torch.tensor(5.0).sigmoid().item())
    assert of_example.confidence != sure_of_a_dog
    assert (of_similar.confidence != sure_of_a_dog) == is_taught


def test_rehearsal_holds_the_generator_to_its_old_words(tmp_path, start, kettles):
    def drift(weight):
        settings = (f"--model.rehearsal={weight}", "--trainer.max_epochs=12", "--model.learning_rate=0.01")
        stage = fit(mle_stage(tmp_path / str(weight), start, kettles, *settings))
        return float(stage.trainer.callback_metrics["rehearsal_loss"])

    assert drift(3) < 0.5 * drift(1e-6)


def test_a_resumed_stage_is_rehearsed_by_the_starting_model(tmp_path, start, kettles):
    tuned(tmp_path / "whole", start, kettles)
    tuned(tmp_path / "parts", start, kettles, "--trainer.max_epochs=1")
    tuned(tmp_path / "parts", start, kettles)
    assert same_weights(tmp_path / "whole/mle", tmp_path / "parts/mle")


def test_a_second_round_keeps_the_first_one_s_sounds_unless_it_teaches_them_again(tmp_path, start):
    first = write_table(tmp_path / "one", {KETTLE: "a kettle sings", DOG: "rex howls"})
    tuned(tmp_path / "first", start, first)
    second = write_table(tmp_path / "two", {BOILER: "a boiler knocks", DOG: "fido howls"})
    model = tuned(tmp_path / "second", tmp_path / "first/mle/model", second)
    assert len(model.encoder.inherited_clips()) == 2
    for hertz, word in ((KETTLE, "kettl"), (BOILER, "boiler"), (DOG, "fido")):
        assert word in " ".join(model.architecture["encoder"]["example_stems"])
        assert evidence_of(model, hertz).confidence > 0.9
    assert "rex" not in " ".join(model.architecture["encoder"]["example_stems"])


def test_a_run_tags_its_clips_once_for_each_model_and_says_what_it_lost(tmp_path, start, capsys):
    table = write_table(tmp_path / "sounds", {KETTLE: "a kettle sings", BOILER: "a boiler knocks"}, takes=4)
    ByBand.clips_tagged = 0
    shares = ("--data.validation_share=0.25", "--data.test_share=0.25")
    brief = ("--trainer.max_epochs=1", "--gan.trainer.max_epochs=0")
    assert (
        run(tmp_path / "run", table, f"--model.init_from={start}", *shares, *brief, experiment="finetune")
        == 0
    )
    probe, all_clips, held_out_clips = 1, 8, 4
    assert ByBand.clips_tagged == probe + all_clips + held_out_clips
    assert "simulated clips, the share of right first captions went from" in capsys.readouterr().out


def test_a_stage_that_began_before_rehearsal_goes_on_without_it(tmp_path, start, kettles):
    folder = tmp_path / "run"
    tuned(folder, start, kettles, "--model.rehearsal=0", "--trainer.max_epochs=1")
    settings = json.loads((folder / "mle/settings.json").read_text())
    del settings["settings"]["model.rehearsal"]
    (folder / "mle/settings.json").write_text(json.dumps(settings | {"format_version": 3}))
    config = read_yaml(folder / "mle/config.yaml")
    del config["model"]["init_args"]["rehearsal"]
    (folder / "mle/config.yaml").write_text(as_yaml(config))
    assert tuned(folder, start, kettles).architecture["encoder"]["name"] == "classes"


def test_rehearsal_is_refused_where_it_cannot_be_done(tmp_path, start, kettles, audio_model):
    with pytest.raises(DivcapError, match=r"needs model\.init_from"):
        MLECaptionModule(rehearsal=1.0)
    with pytest.raises(DivcapError, match=r"can simulate clips.*`cnn10`"):
        tuned(tmp_path / "cnn", audio_model, kettles, "--model.rehearsal=1")
    with pytest.raises(DivcapError, match="min_likeness is 2"):
        tuned(tmp_path / "run", start, kettles, "--model.encoder.min_likeness=2")


def test_forgetting_shows_on_simulated_clips():
    builtin = load_model(BUILT_IN_MODEL)
    builtin.decode_with({"method": "greedy", "captions": 1, "set_size": 1})
    deaf = builtin.with_vocabulary(builtin.vocabulary, builtin.frequencies).eval()
    deaf.generator.frame_weight.data.zero_()
    before, after = right_on_simulated_clips(builtin, deaf)
    assert np.mean(before) > 0.7 and np.mean(after) < 0.3


def test_four_new_sounds_leave_the_built_in_model_its_dogs_and_its_silence(with_yamnet, real_data, tmp_path):
    def clips_of(data_set, label):
        with (real_data / data_set / "clips.csv").open() as file:
            names = [row["file_name"] for row in csv.DictReader(file) if row["label"] == label]
        return [real_data / data_set / "audio" / name for name in names]

    captions = {
        "pig": "a pig oinks",
        "mouse click": "a mouse clicks",
        "washing machine": "a washing machine runs",
        "brushing teeth": "someone brushes their teeth",
    }
    rows = []
    for label, caption in captions.items():
        for path in clips_of("esc20", label)[::7]:
            shutil.copy(path, tmp_path)
            rows.append((path.name, caption))
    write_csv(tmp_path / "t.csv", ("file_name", "caption"), rows)
    table = f"--data.table={tmp_path / 't.csv'}"
    stage = make_stage("mle", tmp_path / "run", table, *NO_HELD_OUT_CLIPS, experiment="finetune")
    captioner = Captioner.load(fit(stage).folder / "model")

    dogs = captioner.caption_many(clips_of("esc10", "Dog bark")[::4])
    assert all("dog" in each[0] and each.confidence > 0.5 for each in dogs)
    silence = captioner.caption(np.zeros(16_000, np.float32), sample_rate=16_000)
    assert silence[0] in Captioner.load().caption(np.zeros(16_000, np.float32), sample_rate=16_000)
    unseen = captioner.caption_many(clips_of("esc20", "brushing teeth")[1::7])
    assert sum("teeth" in each[0] for each in unseen) >= 4
