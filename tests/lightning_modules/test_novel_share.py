"""A run's `novel_share` is against the captions that its model was trained on, or is absent."""

import numpy as np
from lightning.pytorch import Trainer

from datamodules import TableDataModule
from divcap.metrics import score_captions
from lightning_modules import CaptioningModule, MLECaptionModule

ROWS = [("train", "rain falls")] * 4 + [("validation", "wind blows")] * 2 + [("test", "a dog barks")] * 2


def test_validation_and_tests_have_it_unless_the_data_is_not_the_models(tmp_path):
    def data(name, rows):
        lines = [f"{number}.npy,{caption},{split}\n" for number, (split, caption) in enumerate(rows)]
        (tmp_path / name).write_text("file_name,caption,split\n" + "".join(lines))
        return TableDataModule(table=tmp_path / name, input="frames", cache_dir=tmp_path / "cache")

    def trainer():
        quiet = {"enable_progress_bar": False, "enable_model_summary": False, "enable_checkpointing": False}
        return Trainer(accelerator="cpu", max_epochs=10, check_val_every_n_epoch=10, logger=False, **quiet)

    def tested_on(name, rows):
        module = CaptioningModule(generator=str(tmp_path / "model"))
        scores = trainer().test(module, datamodule=data(name, rows), verbose=False)[0]
        return scores, [captions for _, captions in module.evaluation("test").captioned]

    for number in range(len(ROWS) + 1):
        np.save(tmp_path / f"{number}.npy", np.random.default_rng(number).random((3, 4), np.float32))
    module = MLECaptionModule(
        encoder={"name": "precomputed"},
        decoder={"name": "transformer", "width": 16, "feed_forward": 32},
        max_tokens=5,
        warmup_epochs=1,
        learning_rate=0.02,
    )
    fitting = trainer()
    fitting.fit(module, datamodule=data("own.csv", ROWS))
    assert {"val/novel_share", "val/coverage", "val/retrieval_at_10"} <= fitting.callback_metrics.keys()
    module.export(tmp_path / "model")

    scores, captions = tested_on("own.csv", ROWS)
    expected = score_captions(captions, captions, training_captions=["rain falls"])["novel_share"]
    assert expected < 1
    assert np.isclose(scores["test/novel_share"], expected)
    assert "test/novel_share" not in tested_on("other.csv", ROWS)[0]
    assert "test/novel_share" not in tested_on("own.csv", [*ROWS, ("train", "a bell")])[0]
