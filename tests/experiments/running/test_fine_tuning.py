"""Runs with `init_from`: the starting model's row, its decoding, and which model is exported."""

import json
import re
import shutil
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from io import StringIO
from pathlib import Path

import numpy as np
import pytest

from divcap import Captioner
from divcap.cli.main import main
from divcap.models.finding import BUILT_IN_MODEL
from divcap.models.storage import load_model, save_model
from divcap.tables.predictions import write_csv
from experiments.config.overrides import parse_overrides
from experiments.publishing import keep_starting_model, publish_model
from experiments.report.sections import read_sections
from experiments.running.planning import make_plan
from experiments.running.starting import keeps_decoding, starting_model, with_decoding_of
from experiments.runs import STARTING, VALIDATION, open_run
from experiments.verdict import record_other_sounds, verdict_on
from lightning_modules.architecture import model_to_fine_tune
from tests.support.sounds import noise, tone, write_sound
from tests.support.stages import make_stage, run, same_weights, snapshot

SELECT = {"method": "select", "candidates": 12, "diversity": 0.3, "semantic_weight": 1.0}
BRIEF = ("--trainer.max_epochs=1", "--gan.trainer.max_epochs=0")


@pytest.fixture(scope="module")
def home(audio_model, tmp_path_factory):
    """A table of hums and hisses, and a model to start from that has styles and selects its captions."""
    folder, rows = tmp_path_factory.mktemp("tuning"), []
    for number, split in enumerate(["train"] * 4 + ["validation"] * 2 + ["test"] * 2):
        samples = noise(0.3, seed=number) if number % 2 else tone(0.3, hertz=300 + number)
        write_sound(folder / f"{number}.wav", samples)
        rows.append((f"{number}.wav", "steam hisses" if number % 2 else "one fridge hums", split))
    write_csv(folder / "t.csv", ("file_name", "caption", "split"), rows)
    model = load_model(audio_model)
    model.decode_with(SELECT)
    model.decoding = replace(model.decoding, presets={"beam": {"block_repeats": True}})
    save_model(model.with_vocabulary(model.vocabulary, model.frequencies, ["a", "b"]), folder / "first")
    return folder


def tune(home, out, *settings):
    printed = StringIO()
    with redirect_stdout(printed):
        given = (f"--data.table={home / 't.csv'}", f"--model.init_from={home / 'first'}", *BRIEF, *settings)
        assert run(out, *given, experiment="finetune") == 0
    return printed.getvalue()


LEARNING = ("--mle.trainer.max_epochs=12", "--mle.model.learning_rate=0.03", "--mle.data.batch_size=2")


@pytest.fixture(scope="module")
def tuned(home):
    return home / "run", tune(home, home / "run", *LEARNING)


@pytest.fixture
def copy(tuned, tmp_path):
    return shutil.copytree(tuned[0], tmp_path / "run")


def test_the_table_starts_with_the_starting_model_and_the_result_keeps_its_ways(home, tuned):
    folder, printed = tuned
    rows = printed.partition("Scores on")[2].splitlines()[2:4]
    assert [row.split("  ")[0] for row in rows] == ["Starting model; selection 0.3", "MLE; selection 0.3"]
    assert list(read_sections([folder])[0].systems) == [row.split("  ")[0] for row in rows]
    first, result = load_model(home / "first"), load_model(folder / "model")
    assert (result.decoding, result.decoding.presets) == (first.decoding, first.decoding.presets)
    assert result.styles == ["a", "b"] and "fridge" in result.vocabulary.words
    assert open_run(folder).start.predictions["6.wav"] == Captioner(first).caption(home / "6.wav")
    assert "is not known: on 2 validation clips, cider_d_mean went from 0.000" in printed
    assert same_weights(folder, folder / "gan")


def test_a_finished_run_is_reused(home, tuned):
    before = snapshot(tuned[0])
    assert tune(home, tuned[0], *LEARNING) == tuned[1] and snapshot(tuned[0]) == before


def test_with_no_gain_the_starting_model_is_exported(home, tuned, tmp_path):
    out = tmp_path / "run"
    printed = tune(home, out, f"--model.init_from={tuned[0] / 'model'}", "--mle.model.learning_rate=3")
    assert "Fine-tuning helped" not in printed and "The exported model is the starting one" in printed
    assert same_weights(out, tuned[0]) and not same_weights(out, out / "gan")
    assert Captioner.load(out / "model").identity() == Captioner.load(tuned[0] / "model").identity()


def test_evaluate_tests_the_starting_model_too(home, copy, capsys):
    assert main(["evaluate", str(copy), "--decoding={method: greedy}"]) == 0
    assert capsys.readouterr().out.splitlines()[2].startswith("Starting model; greedy")


def test_nothing_is_exported_before_it_is_validated(copy, capsys):
    shutil.rmtree(copy / "model")
    (copy / VALIDATION).unlink()
    publish_model(copy)
    assert not (copy / "model").exists() and "Repeat the command" in capsys.readouterr().err


SPREAD = [0.3, 0.7, 0.4, 0.6, 0.2, 0.8]


def scores(mean, coverage=0.0, rouge=0.0):
    """Each is one number for all of six clips, or a list with one for each."""
    given = {"val/cider_d_mean": mean, "val/coverage": coverage, "val/rouge_l": rouge}
    clips = len(mean) if isinstance(mean, list) else 6
    values = {key: np.broadcast_to(value, clips).tolist() for key, value in given.items()}
    means = {key: float(np.mean(each)) for key, each in values.items()}
    return {"clips": clips, "scores": means, "clip_values": values}


def verdict_with(folder, before, after, same_decoding=True):
    for path, changes in ((folder / STARTING / VALIDATION, before), (folder / VALIDATION, after)):
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    result = open_run(folder)
    if not same_decoding:
        result.results["decoding"]["diversity"] = 1
    return verdict_on(result)


@pytest.mark.parametrize(
    ("before", "after", "same_decoding", "keeps_start", "said"),
    [
        (scores(0.1), scores(SPREAD), True, False, "Fine-tuning helped: on 6 .*0.152 to .0.648"),
        (scores(0.4), scores(SPREAD), True, False, "not known: .*from 0.400 to 0.500"),
        (scores([0.1] * 5), scores([0.9] * 5), True, False, "not known: on 5 validation clips"),
        (scores(0.5), scores(0.5), True, True, "not known: .*from 0.500 to 0.500"),
        (scores(0.5, 0.1), scores(0.4, 0.3), True, True, "did harm"),
        (scores(0.5, 0.1), scores(0.4, 0.3), False, False, "helped: .*coverage went from 0.100"),
        (scores(0, rouge=0.1), scores(0, rouge=0.6), True, False, "helped: .*rouge_l went"),
        (scores([0.5]), scores([0.4]), True, False, "not known: one validation clip"),
        (scores(0.5), scores(0.4) | {"references_hash": "0"}, True, False, "different clips"),
        ({"scores": {}}, {"scores": {}}, True, False, "not known: no validation clips"),
    ],
)
def test_the_verdict(copy, before, after, same_decoding, keeps_start, said):
    verdict = verdict_with(copy, before, after, same_decoding)
    assert verdict.keeps_start == keeps_start
    assert re.search(said, verdict.text)
    assert "What it forgot is not measured" in verdict.text


@pytest.mark.parametrize(
    ("still_right", "keeps_start", "said"), [(98, False, "It keeps other"), (60, True, "It has forgotten")]
)
def test_an_unclear_result_is_set_aside_only_if_other_sounds_suffered(copy, still_right, keeps_start, said):
    record_other_sounds(copy, [True] * 100, [number < still_right for number in range(100)])
    verdict = verdict_with(copy, scores(0.6), scores(SPREAD))
    assert verdict.keeps_start == keeps_start
    assert said in verdict.text and f"from 1.000 to 0.{still_right}0" in verdict.text


@pytest.mark.parametrize(
    ("method", "experiment", "settings", "kept"),
    [
        ("select", "table", [], True),
        ("beam", "finetune", [], True),
        ("beam", "table", [], False),
        ("select", "finetune", ["--sigma=1"], False),
        ("select", "finetune", ["--recipe=modes"], False),
    ],
)
def test_when_the_decoding_is_kept(audio_model, method, experiment, settings, kept):
    model, plan = load_model(audio_model), make_plan(experiment, parse_overrides(settings))
    model.decode_with({"method": method})
    gan = plan.configs["gan"]
    gan["model"]["init_args"].setdefault("reward_weights", None)
    assert keeps_decoding(model, plan, gan) == kept


def test_options_change_the_kept_decoding(home):
    model = load_model(home / "first")
    plan = with_decoding_of(model, make_plan("finetune", [("diversity", 0.9)]))
    assert plan.configs["test"]["model"]["init_args"]["decoding"] == asdict(model.decoding) | {
        "diversity": 0.9
    }


def test_the_starting_model_writes_a_new_style_as_its_default(home, tmp_path):
    keep_starting_model(load_model(home / "first"), tmp_path, ["new", "b"])
    first, kept = Captioner.load(home / "first"), Captioner.load(tmp_path / STARTING / "model")
    assert kept.styles == ("a", "b", "new")
    assert kept.caption(home / "0.wav", style="new") == first.caption(home / "0.wav")


def test_a_run_that_was_tested_without_its_starting_model_stays_so(copy, capsys):
    plan = make_plan("table", out=copy)
    shutil.copy(copy / "results.json", copy / "mle")
    assert starting_model(plan, str(copy / "model"))
    shutil.rmtree(copy / STARTING)
    assert starting_model(plan, str(copy / "model")) is None and verdict_on(open_run(copy)) is None
    assert "without its starting model" in capsys.readouterr().err


@pytest.mark.parametrize("settings", [(), ("--model.encoder={name: classes, supported_stems: true}",)])
def test_without_rehearsal_the_built_in_model_may_name_anything(home, tmp_path, settings):
    table = f"--data.table={home / 't.csv'}"
    stage = make_stage("mle", tmp_path, table, "--model.rehearsal=0", *settings, experiment="finetune")
    stage.module.build(stage.data)
    model = stage.module.model
    assert model_to_fine_tune(stage.module.init_from) == BUILT_IN_MODEL
    assert model.decoding == load_model(BUILT_IN_MODEL).decoding
    assert model.styles == ["audiocaps", "clotho"]
    [evidence] = model.encoder.evidence(model.encoder.prepare(["Rain"])[None])
    assert evidence.confidence is None and ("dog" in evidence.unheard) == bool(settings)


@pytest.mark.parametrize(("name", "cause"), [("nowhere", "no such model folder"), ("", "did you mean")])
def test_a_wrong_starting_model_is_named_before_anything_is_written(
    home, tuned, tmp_path, capsys, name, cause
):
    given = (f"--data.table={home / 't.csv'}", f"--model.init_from={Path(tuned[0], name)}")
    assert run(tmp_path / "run", *given, experiment="finetune") == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "run").exists()
