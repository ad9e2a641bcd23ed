"""A model that was fine-tuned twice is not tested on what either round trained on."""

import shutil

from divcap.cli.main import main
from divcap.tables.predictions import write_csv
from experiments.runs import open_run
from tests.support.sounds import noise, write_sound
from tests.support.stages import run


def write_table(path, **splits):
    """Each split's clips are given by their numbers."""
    rows = []
    for split, numbers in splits.items():
        for number in numbers:
            name = f"{number}.{'mp3' if path.stem == 'later' else 'wav'}"
            write_sound(path.parent / name, noise(0.3, seed=number))
            rows.append((name, "steam hisses", split))
    write_csv(path, ("file_name", "caption", "split"), rows)
    return f"--data.table={path}"


def test_the_record_follows_init_from(audio_model, tmp_path, capsys):
    def fine_tune(out, start, table):
        settings = ("--trainer.max_epochs=1", "--gan.trainer.max_epochs=0", "--data.validation_share=0")
        return run(tmp_path / out, table, f"--model.init_from={start}", *settings, experiment="finetune")

    assert fine_tune("first", audio_model, write_table(tmp_path / "a.csv", train=[0, 1], test=[2])) == 0
    copied = shutil.copytree(tmp_path / "first/model", tmp_path / "elsewhere/copied")
    shutil.rmtree(tmp_path / "first")

    assert fine_tune("refused", copied, write_table(tmp_path / "b.csv", train=[3, 4], test=[0])) == 1
    assert "no test clip is left" in capsys.readouterr().err and not (tmp_path / "refused/mle").exists()

    assert fine_tune("second", copied, write_table(tmp_path / "b.csv", train=[3, 4], test=[5])) == 0
    assert (
        main(["evaluate", str(tmp_path / "second"), write_table(tmp_path / "later.csv", test=range(6))]) == 0
    )
    evaluations = [path.parent for path in tmp_path.glob("second/**/evaluations/*/results.json")]
    assert evaluations and all(list(open_run(each).predictions) == ["2.mp3", "5.mp3"] for each in evaluations)
