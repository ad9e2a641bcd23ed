from pathlib import Path

import pytest
import yaml

from datamodules import LabelTableDataModule, MixedDataModule
from datamodules.clips import Clip
from datamodules.labelled.details import by_caption, without_details
from datamodules.labelled.lexicon import Lexicon
from datamodules.labelled.modules import TemplateDataModule
from datamodules.labelled.ontology import read_ontology
from datamodules.labelled.order import grounded
from datamodules.labelled.templates import forms, template_clips
from divcap import Captioner, DivcapError
from divcap.cli.main import main
from divcap.listening.hearing import EARLY, LATE, MALE, THROUGHOUT
from divcap.text.words import ORDER_WORDS
from experiments.runs import open_run
from tests.support.stages import ROOT, run


@pytest.fixture(scope="module")
def ontology(real_data):
    return read_ontology(real_data / "audioset")


def test_a_phrase_is_conjugated():
    assert list(forms("a dog/yip loudly").values()) == [
        "a dog yips loudly",
        "a dog is yipping loudly",
        "a dog yipping loudly",
        "a dog can be heard yipping loudly",
    ]
    assert forms("geese/honk")["running"] == "geese are honking"
    assert forms("a door/open and close")["simple"] == "a door opens and closes"


def test_classes_are_found_in_captions(ontology):
    found = Lexicon(ontology).classes_in(["a woman talks as a rooster crows", "", "a fire truck", "a piano"])
    assert {"Female speech, woman speaking", "Chicken, rooster"} <= set(found[0]) and "Crow" not in found[0]
    assert found[1] == [] and "Fire" not in found[2] and found[3] == ["Piano"]
    assert ontology.ancestors("Jazz") == ["Music"] and ontology.ancestors("Hiss") == []


def test_a_caption_keeps_an_order_only_if_its_labels_have_it(ontology):
    captions = (
        "Rain falls, and then a dog barks then growls.",
        "A dog barks and then barks",
        "A dog barks after rain",
        "A dog",
    )
    ordered, plain = grounded([Clip("a", captions, ("Rain", "Dog", "Wind"))], Lexicon(ontology))
    assert ordered.captions == ("rain falls and then a dog barks and growls",)
    assert list(map(ordered.source.phase, ordered.source)) == [EARLY, LATE, THROUGHOUT]
    assert plain.captions == ("a dog barks and barks", "a dog") and plain.source == ("Rain", "Dog", "Wind")


def test_a_training_caption_loses_what_labels_cannot_say():
    captions = (
        "An adult male speaks in a foreign language as food sizzles in a hot pan.",
        "An elderly woman coughs and clears her throat",
        "A man speaks a language that is not English",
    )
    assert without_details(Clip("b", captions, (MALE, "Cough"))).captions == (
        "a man speaks as food sizzles",
        "a person coughs and clears their throat",
    )
    one_in_eight = without_details(Clip("a", captions[:1], (MALE, "Cough")))
    assert (one_in_eight.captions, one_in_eight.source) == (("a person speaks as food sizzles",), ("Cough",))


def test_a_caption_becomes_a_clear_clip_in_which_what_it_names_stands_out(ontology):
    [clip] = by_caption(
        [Clip("a", ("wind blows", "it goes on"), ("Rain", "Rain", "Wind"))], Lexicon(ontology)
    )
    assert clip.captions == ("wind blows",) and clip.source.clear and clip.is_copy
    assert (clip.source.count("Wind"), clip.source.count("Rain")) == (4, 1)


def test_templates_leave_common_classes_to_people(real_data):
    clips = TemplateDataModule(root=real_data, rounds=1, rarer_than=200).clips("train")
    alone = {clip.source[0] for clip in clips if len(clip.source) == 1}
    assert {"Piano", "Toothbrush"} <= alone and alone.isdisjoint({"Dog", "Rain"})


def test_templates_name_nearly_every_class_and_state_only_true_orders(ontology):
    clips = template_clips(Lexicon(ontology), ontology, 1, 0)
    assert len({clip.source[0] for clip in clips if len(clip.source) == 1 and clip.source.clear}) == 523
    for clip in clips:
        assert bool(ORDER_WORDS.intersection(clip.captions[0].split())) == bool(clip.source.early)


def test_the_general_experiment_trains_on_no_clip_that_is_evaluated_on(real_data):
    sets = yaml.safe_load((ROOT / "conf/experiment/general.yaml").read_text())["data"]["sets"]
    parts = MixedDataModule(sets=sets, root=real_data)._sets
    audiocaps, clotho = (
        {clip.file_name for clip in parts[name][0].labelled("train")} for name in ("audiocaps", "clotho")
    )
    assert not audiocaps & {path.stem for path in (real_data / "audiocaps-clips/audio").iterdir()}
    assert not clotho & {path.name for path in (real_data / "clotho").glob("*/*.wav")}
    assert set(sets[1]["leave_out"]) < clotho


def test_a_model_trained_on_labels_alone_is_tested_on_sound(real_data, with_yamnet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kinds = [("Dog", "dogs bark"), ("Rain", "rain falls")] * 10
    Path("captions.csv").write_text(
        "file_name,caption\n" + "".join(f"{n},{text}\n" for n, (_, text) in enumerate(kinds))
    )
    Path("labels.csv").write_text(
        "file_name,tag_1\n" + "".join(f"{n},{label}\n" for n, (label, _) in enumerate(kinds))
    )
    Path("labels.yaml").write_text(
        "data: {class_path: LabelTableDataModule, table: captions.csv, labels: labels.csv, batch_size: 4}\n"
        "trainer: {max_epochs: 1}\nmle:\n  trainer: {max_epochs: 40, check_val_every_n_epoch: 40}\n"
        "  model: {encoder: {name: classes}, freeze_encoder: false, schedule: constant, warmup_epochs: 0, "
        "learning_rate: 0.003, decoder: {width: 32, feed_forward: 32, dropout: 0}, max_tokens: 5}\n"
    )
    assert run("run", f"--data-root={real_data}", experiment="labels.yaml") == 0
    sounds = [real_data / "esc10/audio" / name for name in ("1-100032-A.ogg", "1-54958-A.ogg")]
    assert Captioner.load("run/mle/model").caption_many(sounds, n=1) == [["dogs bark"], ["rain falls"]]
    Path("sounds.csv").write_text(f"file_name,caption\n{sounds[0]},dogs bark\n{sounds[1]},rain falls\n")
    assert main(["evaluate", "run/mle", "--data.table=sounds.csv"]) == 0
    assert open_run(next(Path("run/mle/evaluations").iterdir())).scores["bleu_1"] == pytest.approx(1)

    Path("labels.csv").write_text("file_name,tag_1\n0,Doggo\n")
    with pytest.raises(DivcapError, match=r"labels\.csv: these are not AudioSet's classes: 'Doggo'"):
        LabelTableDataModule(table="captions.csv", labels="labels.csv", root=real_data).clips("train")
