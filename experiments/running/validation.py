"""`validation.json`: a tested model's scores on the validation split, to rank or to judge by."""

import json

from datamodules.identity import fingerprint
from divcap.files.atomic import write_json
from divcap.seeding import derive_seed
from experiments.ranks import first_rank_does
from experiments.running.planning import Plan
from experiments.running.stage import Stage
from experiments.runs import VALIDATION, VALIDATION_VERSION, read_validation


def _settings_hash(stage: Stage) -> str:
    settings = stage.reuse.test_settings(None) | {
        "validation clips": fingerprint(stage.data.clips("validation"), stage.data.cache_dir),
        "batches": stage.config["trainer"]["limit_val_batches"],
        "metrics": stage.module.metric_plugins(),
    }
    return f"{derive_seed(json.dumps(settings, sort_keys=True)):x}"


def validate_result(plan: Plan, stage: Stage) -> None:
    """The last validation in training will not do: it may be of another epoch, and of another decoding."""
    trainer, path = stage.trainer, stage.folder / VALIDATION
    trained_on = any(config["data"]["init_args"].get("merge_splits") for config in plan.configs.values())
    if trained_on or not first_rank_does(trainer, lambda: bool(stage.data.clips("validation"))):
        first_rank_does(trainer, lambda: path.unlink(missing_ok=True))
        return
    settings = first_rank_does(trainer, lambda: _settings_hash(stage))
    if first_rank_does(trainer, lambda: read_validation(stage.folder).get("settings_hash")) == settings:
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
