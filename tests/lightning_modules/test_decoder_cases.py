"""Language models as people have saved them. The cases share the table and the sounds of one."""

import shutil
from pathlib import Path

import pytest

from divcap import DivcapError
from divcap.models.storage import load_model
from tests.support.stages import ROOT, fit, make_stage

CASES = ROOT / "tests/cases"
SETTINGS = (
    "--data.table=captions.csv",
    "--data.audio=sounds",
    "--model.encoder.weights=random",
    "--model.encoder.width=2",
    "--data.batch_size=4",
    "--trainer.max_epochs=1",
    "--trainer.limit_val_batches=1",
    "--model.clip_smoothing=0.2",
    "--model.decoding.distinct=true",
)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.chdir(shutil.copytree(CASES / "decoder-one-odd-letter", tmp_path / "case"))
    return Path("captions.csv")


def train(*settings, folder="run"):
    stage = fit(make_stage("mle", Path(folder), *SETTINGS, *settings, experiment="table"))
    return load_model(stage.folder / "model")


def decoder_of(case, options=""):
    return f"--model.decoder={{name: huggingface, model: {CASES / case / 'lm'}, {options}}}"


def replace_in(table, old, new):
    table.write_text(table.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


@pytest.mark.parametrize("case", ["decoder-added-token", "decoder-vocab-and-merges"])
def test_it_trains_with_every_word(case, capsys):
    assert {"whistle", "fjørd"} <= set(train(decoder_of(case)).vocabulary.words)
    assert "no pieces" not in capsys.readouterr().err


def test_one_word_that_cannot_be_spelled_is_named_and_left_out(table, capsys):
    words = train(decoder_of("decoder-one-odd-letter", "restrict_output: true")).vocabulary.words
    assert "whistle" in words and "fjørd" not in words
    assert "the decoder has no pieces for 'fjørd'. Training skips" in capsys.readouterr().err

    replace_in(table, ",a ", ",jjqq ")
    with pytest.raises(DivcapError, match=r"no pieces for 'jjqq'.*It was trained with restrict_output"):
        train("--model.init_from=run/mle/model", folder="tuned")


def test_captions_in_another_script_are_refused(table):
    replace_in(table, ",a ", ",звучит ")
    with pytest.raises(DivcapError, match="needs a tokenizer for the captions' language"):
        train(decoder_of("decoder-one-odd-letter"))
