"""`validation.json`: the exported model's scores on the validation split, for a sweep to rank by."""

import json
from pathlib import Path
from typing import Any

from datamodules.fingerprints import fingerprint
from divcap.files.atomic import write_json
from divcap.files.formats import read_versioned_json
from divcap.registry import METRICS
from divcap.seeding import derive_seed
from experiments.running.planning import Plan
from experiments.running.ranks import first_rank_does
from experiments.running.stage import Stage
from experiments.running.stage_cli import make_stage

VALIDATION_VERSION = 1
VALIDATION = "test/validation.json"
"""Beside the settings that it was decoded with, and superseded with them."""


def read_validation(folder: Path) -> dict[str, Any]:
    """Empty if the trial has no validation split."""
    path = folder / VALIDATION
    return read_versioned_json(path, VALIDATION_VERSION) if path.is_file() else {}


def validation_scores(folder: Path) -> dict[str, float]:
    """As `val/KEY`."""
    return dict(read_validation(folder).get("scores", {}))


def _settings_hash(stage: Stage) -> str:
    settings = stage.claims.test_settings(None) | {
        "validation clips": fingerprint(stage.data.clips("validation"), stage.data.cache_dir),
        "batches": stage.config["trainer"]["limit_val_batches"],
        "metrics": [METRICS.fingerprint(name) for name in stage.module.metrics],
    }
    return f"{derive_seed(json.dumps(settings, sort_keys=True)):x}"


def validate_result(plan: Plan) -> None:
    """The last validation in training will not do: it may be of another epoch, and of another decoding."""
    stage = make_stage(plan.configs["test"])
    trainer, path = stage.trainer, plan.folder / VALIDATION
    trained_on = any(config["data"].get("merge_splits") for config in plan.configs.values())
    if trained_on or not first_rank_does(trainer, lambda: bool(stage.data.clips("validation"))):
        first_rank_does(trainer, lambda: path.unlink(missing_ok=True))
        return
    settings = first_rank_does(trainer, lambda: _settings_hash(stage))
    if first_rank_does(trainer, lambda: read_validation(plan.folder).get("settings_hash")) == settings:
        return
    trainer.validate(stage.module, datamodule=stage.data, verbose=False)
    evaluation = stage.module.evaluation("validation")
    references = sorted((clip.file_name, tuple(clip.captions)) for clip, _ in evaluation.captioned)
    content = {
        "format_version": VALIDATION_VERSION,
        "settings_hash": settings,
        "clips": len(references),
        "references_hash": f"{derive_seed(repr(references)):x}",
        "scores": {f"val/{key}": value for key, value in evaluation.scores.items()},
    }
    first_rank_does(trainer, lambda: write_json(path, content))
