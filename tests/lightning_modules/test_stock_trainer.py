"""The classes as Lightning's users know them, with nothing of divcap's runner."""

import re
import shutil
from pathlib import Path

import pytest
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import LearningRateMonitor
from lightning.pytorch.loggers import CSVLogger

import lightning_modules
from callbacks import Checkpoints
from datamodules import ClothoDataModule, SceneDataModule
from divcap import Captioner, DivcapError
from lightning_modules import MLECaptionModule
from tests.support.stages import ROOT, weights

SMALL = {
    "encoder": {"name": "cnn10", "weights": "random", "width": 2},
    "decoder": {"name": "transformer", "width": 16, "feed_forward": 32},
    "max_tokens": 12,
}


@pytest.fixture
def data(tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return SceneDataModule(
        scenes=(16, 5, 7), batch_size=4, epoch_unit="clips", cache_dir=tiny_run.parent / "cache"
    )


def trainer(**options):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "num_sanity_val_steps": 0}
    return Trainer(**{"accelerator": "cpu", "max_epochs": 1, "logger": False, **quiet, **options})


def test_the_script_in_the_docs_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = re.search(r"```python\n(.*?)```", (ROOT / "docs/lightning.md").read_text(), re.DOTALL)[1]
    names = {}
    exec(script, names)
    assert len(script.splitlines()) <= 20
    assert names["best"].best_model_score is not None and names["gan"].batches_done == 10
    assert Captioner.load("model").input_kind == "audio"


def test_values_scores_and_captions_reach_the_trainer(data):
    module = MLECaptionModule(**SMALL, warmup_epochs=1, learning_rate=0.004)
    running = trainer(logger=CSVLogger("logs"), log_every_n_steps=1, callbacks=[LearningRateMonitor("step")])
    running.fit(module, datamodule=data)
    assert {"loss", "val/loss", "val/cider_d", "val/diverse_cider"} <= running.callback_metrics.keys()
    assert module.hparams.max_tokens == 12 and module.hparams.warmup_epochs == 1 and module.hparams.seed == 0
    header, *rows = (
        line.split(",") for line in Path("logs/lightning_logs/version_0/metrics.csv").read_text().splitlines()
    )
    rates = [float(row[header.index("lr-AdamW/pg1")]) for row in rows if row[header.index("lr-AdamW/pg1")]]
    assert rates == pytest.approx([0.001, 0.002, 0.003, 0.004]) and {"loss", "val/cider_d"} <= set(header)

    assert running.test(module, datamodule=data, verbose=False)[0]["test/vocab_size"] > 0
    batches = running.predict(module, datamodule=data)
    found = {
        name: each
        for batch in batches
        for name, each in zip(batch["file_names"], batch["captions"], strict=True)
    }
    assert found == {clip.file_name: module.captioner().caption(clip.source) for clip in data.clips("test")}


@pytest.mark.parametrize(
    ("stage", "name"),
    [
        ("mle", "MLECaptionModule"),
        ("discriminator", "DiscriminatorModule"),
        ("semantic", "SemanticEvaluatorModule"),
        ("gan", "GANCaptionModule"),
    ],
)
def test_a_checkpoint_alone_gives_a_module_that_exports_and_trains(tiny_run, data, stage, name):
    path = Path(shutil.copy(tiny_run / stage / "checkpoints/last.ckpt", "alone.ckpt"))
    gone = {"mle": {}, "gan": {"generator": "gone", "discriminator": "gone"}}.get(
        stage, {"generator": "gone"}
    )
    module = getattr(lightning_modules, name).load_from_checkpoint(path, learning_rate=0.5, **gone)
    assert module.hparams.learning_rate == 0.5
    module.export("copy/model")
    stored, exported = torch.load(path, weights_only=True)["state_dict"], weights(Path("copy"))
    prefix = "critic.discriminator." if stage == "discriminator" else "model."
    assert all(torch.equal(value, stored[prefix + key]) for key, value in exported.items())

    module = getattr(lightning_modules, name).load_from_checkpoint(path, learning_rate=0.0, **gone)
    trainer(max_steps=1, limit_val_batches=0, enable_checkpointing=False).fit(module, datamodule=data)
    key = "generator.output.bias"
    assert torch.equal(module.model.state_dict()[key], stored[f"model.{key}"])


def test_the_checkpoints_callback_validates_the_final_weights(data):
    trainer(max_steps=1, callbacks=[Checkpoints()], enable_checkpointing=False).fit(
        MLECaptionModule(**SMALL), datamodule=data
    )
    assert torch.load("checkpoints/best.ckpt")["batches_done"] == 1


def test_a_checkpoint_captions_and_imports_nothing(tiny_run, data):
    checkpoint = torch.load(tiny_run / "gan/checkpoints/last.ckpt", weights_only=True)
    sound = data.clips("test")[0].source
    assert Captioner.load(tiny_run / "gan/checkpoints/last.ckpt").caption(sound) == Captioner.load(
        tiny_run / "model"
    ).caption(sound)
    Path("trap.py").write_text("raise SystemExit('imported')")
    checkpoint["hyper_parameters"]["_instantiator"] = "trap.make"
    torch.save(checkpoint, "odd.ckpt")
    with pytest.raises(DivcapError, match="ckpt: its options do not fit"):
        lightning_modules.GANCaptionModule.load_from_checkpoint("odd.ckpt")
    with pytest.raises(DivcapError, match="holds weights alone"):
        Captioner.load(ROOT / "tests/samples/v1/run/gan/checkpoints/last.ckpt")


def test_a_data_module_needs_no_trainer(data):
    data.prepare_data()
    data.setup("fit")
    loader = data.train_dataloader()
    first, second = ([batch.clip_ids.tolist() for batch in loader] for _ in range(2))
    assert sorted(clip for batch in first for clip in batch) == list(range(16)) and first != second
    batch = next(iter(data.val_dataloader()))
    clip = data.clips("validation")[batch.clip_ids[0]]
    assert batch.inputs.shape[1] > 44_100
    assert (
        data.needs.vocabulary.decode(batch.captions[0, 0].tolist()).split()[0]
        == clip.captions[0].lower().split()[0]
    )


def test_tagged_clotho_needs_no_trainer(real_data):
    data = ClothoDataModule(root=real_data, input="tags")
    data.setup("fit")
    assert next(iter(data.train_dataloader())).inputs.shape == (32, 5)


def test_downloads_happen_in_prepare_data(data, monkeypatch):
    class Enough(Exception):
        pass

    def download(name):
        raise Enough(name)

    monkeypatch.setattr(data, "pretrained_weights", download)
    monkeypatch.setattr(data, "setup", lambda stage: pytest.fail("the weights were not asked for first"))
    with pytest.raises(Enough, match="cnn10"):
        trainer().fit(MLECaptionModule(), datamodule=data)


def test_overfitting_repeats_the_same_batches(data):
    class Seen(Callback):
        clips = []  # noqa: RUF012

        def on_train_batch_start(self, trainer, module, batch, index):
            self.clips.append(batch.clip_ids.tolist())

    module = MLECaptionModule(**SMALL)
    trainer(max_epochs=2, overfit_batches=2, callbacks=[Seen()], enable_checkpointing=False).fit(
        module, datamodule=data
    )
    assert len(Seen.clips) == 4 and Seen.clips[:2] == Seen.clips[2:]


def test_gradients_are_clipped_in_a_way_that_every_device_supports(data, monkeypatch):
    # As on Apple's GPU, which has no foreach kernels.
    monkeypatch.setattr(torch.nn.utils.clip_grad, "_device_has_foreach_support", lambda device: False)
    monkeypatch.setattr(torch.nn.utils.clip_grad, "_has_foreach_support", lambda tensors, device: False)
    module = MLECaptionModule(**SMALL)
    trainer(max_steps=1, limit_val_batches=0, enable_checkpointing=False).fit(module, datamodule=data)
    assert module.batches_done == 1


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_workers_that_are_not_forked_load_many_clips(method, tmp_path):
    tags = tmp_path / "clotho-tags"
    for folder, name, heading, cell in (
        (tags, "tags", "tag_1", "rain"),
        (tmp_path / "clotho", "captions", "caption_1", "rain falls"),
    ):
        folder.mkdir()
        rows = "".join(f"{clip}.wav,{cell}\n" for clip in range(2000))
        (folder / f"clotho_{name}_development.csv").write_text(f"file_name,{heading}\n{rows}")
    data = ClothoDataModule(root=tmp_path, input="tags", download=False, num_workers=1, batch_size=500)
    loader = data.train_dataloader()
    loader.multiprocessing_context = method
    assert sorted(clip for batch in loader for clip in batch.clip_ids.tolist()) == list(range(2000))
