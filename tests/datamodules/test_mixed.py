from collections import Counter
from pathlib import Path

import pytest

from datamodules import MixedDataModule
from divcap import Captioner, DivcapError
from divcap.cli.main import main
from experiments.runs import open_run
from tests.support.sounds import noise, write_sound
from tests.support.stages import run

SETS = [
    {"table": "terse.csv", "style": "terse", "weight": 3},
    {"table": "wordy.csv", "style": "wordy", "weight": 0.5},
]
TEXTS = {"terse": "hiss", "wordy": "there is noise"}


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    """The same ten sounds, captioned in two ways."""
    monkeypatch.chdir(tmp_path)
    for number in range(10):
        write_sound(Path(f"{number}.wav"), noise(0.3, seed=number))
    for name, text in TEXTS.items():
        Path(f"{name}.csv").write_text(
            "file_name,caption\n" + "".join(f"{n}.wav,{text}\n" for n in range(10))
        )


def test_an_epoch_visits_each_set_by_its_weight():
    data = MixedDataModule(sets=SETS)
    loader, clips = data.train_dataloader(), data.clips("train")
    epochs = [Counter(clip for batch in loader for clip in batch.clip_ids.tolist()) for _ in range(6)]
    assert Counter(clips[clip].style for clip in epochs[0].elements()) == {"terse": 24, "wordy": 4}
    assert len(set().union(*epochs)) == len(clips) == 16


def test_the_generator_learns_each_style_and_each_set_is_scored(capsys):
    Path("both.yaml").write_text(
        f"data: {{class_path: MixedDataModule, batch_size: 14, sets: {SETS}}}\ntrainer: {{max_epochs: 1}}\n"
        "mle:\n  trainer: {max_epochs: 60, check_val_every_n_epoch: 60}\n"
        "  model: {encoder: {weights: random, width: 1}, schedule: constant, warmup_epochs: 0, "
        "learning_rate: 0.01, decoder: {width: 16, feed_forward: 16, dropout: 0}, max_tokens: 5}\n"
        "gan:\n  model: {decoding: {distinct: false, skip_duplicates: false}}\n"  # Five times the best.
    )
    assert run("run", "--sigma=0", "--gan.model.learning_rate=0", experiment="both.yaml") == 0
    assert "Scores on wordy alone" in capsys.readouterr().out
    assert open_run(Path("run")).scores["wordy/mean_length"] == 3
    captioner = Captioner.load("run/model")
    assert captioner.styles == ("terse", "wordy") and captioner.caption("0.wav", n=1) == ["hiss"]
    assert main(["caption", "0.wav", "--model=run/model", "--style=wordy", "-n", "1"]) == 0
    assert capsys.readouterr().out == "0.wav\n  there is noise\n"
    with pytest.raises(DivcapError, match="no style 'poetic'; choose terse or wordy"):
        captioner.caption("0.wav", style="poetic")

    # Fine-tuning keeps the styles, whatever the new data's are.
    tuning = ("--data.table=wordy.csv", "--model.init_from=run/model", "--mle.model.learning_rate=0")
    assert run("tuned", *tuning, "--pretrain-only", "--trainer.max_epochs=1", experiment="table") == 0
    assert Captioner.load("tuned/mle/model").caption("0.wav", n=1, style="wordy") == ["there is noise"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"table": "terse.csv"}, "needs a style"),
        ({"style": "x", "table": "terse.csv", "weight": 0}, "above 0"),
        ({"style": "x", "data": "macs"}, "no data 'macs'"),
        ({"style": "terse", "table": "terse.csv"}, "give one a name"),
        ({"style": "x", "table": "terse.csv", "tabel": 1}, "tabel"),
        ({"style": "x", "table": "terse.csv", "batch_size": 1}, "same for all sets"),
    ],
)
def test_a_bad_entry_is_named(entry, cause):
    with pytest.raises(DivcapError, match=f"entry 2: .*{cause}"):
        MixedDataModule(sets=[SETS[0], entry])
