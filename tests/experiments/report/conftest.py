import json

import pytest
import yaml

from datamodules.clips import Clip
from divcap.errors import DivcapError
from divcap.metrics import score_captions
from divcap.tables import write_predictions
from experiments.records import Role, RunRecord, write_record
from experiments.runs import Run

RAIN = [Clip("a.wav", ("rain",), ("rain",))]


@pytest.fixture
def add_run(tmp_path, monkeypatch):
    """Writes the few files that a table or a report reads, for cases that a trained run does not have.

    With `gan`, the folder is a run, or a trial of `parent`. Without it, it is an MLE stage unless `role` says
    otherwise. `said` are each clip's captions, which are then scored.
    """
    tested = {}

    def test_clips(run):
        clips = tested[run.folder.resolve()]
        if isinstance(clips, DivcapError):
            raise clips
        return clips

    monkeypatch.setattr(Run, "test_clips", test_clips)

    def add(
        place, clips=RAIN, *, gan=None, role=None, parent=None, epochs=1, lost=None, said=None, **results
    ):
        folder = tmp_path / place
        home = None if parent is None else tmp_path / parent
        tested[folder.resolve()] = lost or clips
        captions = said or [[f"said by {place}"]] * len(clips)
        names = [clip.file_name for clip in clips]
        write_predictions(folder / "predictions.csv", dict(zip(names, captions, strict=True)))
        scores = score_captions(said, [clip.captions for clip in clips]) if said else {"cider_d": 0.25}
        about = {"format_version": 1, "data": "my data", "split": "test", "clips": len(clips), "seed": 0}
        (folder / "results.json").write_text(json.dumps(about | scores | results))
        if gan is None:
            write_record(folder, RunRecord(role or Role.BASELINE, folder.name, home))
            return folder

        links = {"baseline": (home or folder) / "mle", "control": folder / "control"}
        write_record(folder, RunRecord(Role.TRIAL if home else Role.RUN, folder.name, home, **links))
        model = {"class_path": "GAN", "init_args": {"lambda_": 1.0, "reward_weights": None} | gan}
        logs = folder / "gan/logs/version_0"
        logs.mkdir(parents=True)
        (logs / "metrics.csv").write_text("step,reward/word_count/sample\n0,0.1\n1,0.2\n")
        config = {"trainer": {"max_epochs": epochs}, "model": model}
        (folder / "gan/config.yaml").write_text(yaml.safe_dump(config))
        return folder

    return add
