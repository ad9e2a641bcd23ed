"""`validation.json`: a tested model's scores on the validation split.

Sweeps rank their trials by these scores, and fine-tuning is judged by them.
"""

import json
from typing import Any

from datamodules.identity import fingerprint
from divcap.files.atomic import write_json
from divcap.files.formats import VALIDATION_VERSION
from divcap.seeding import derive_seed
from experiments.clip_values import clip_values
from experiments.ranks import first_rank_does
from experiments.running.planning import Plan
from experiments.running.stage import Stage
from experiments.runs import VALIDATION, read_validation
from lightning_modules.evaluation import Evaluation


def validate_result(plan: Plan, stage: Stage) -> None:
    """Validate the tested model and store its scores, unless they are already stored. The last validation of
    training cannot be reused, because it may be of another epoch and another decoding."""
    trainer = stage.trainer
    path = stage.folder / VALIDATION
    stage.leave_out_trained_sounds()
    trained_on = any(config["data"]["init_args"].get("merge_splits") for config in plan.configs.values())
    if trained_on or not first_rank_does(trainer, lambda: bool(stage.data.clips("validation"))):
        first_rank_does(trainer, lambda: path.unlink(missing_ok=True))
        return
    settings_hash = first_rank_does(trainer, lambda: _settings_hash(stage))
    stored_hash = first_rank_does(trainer, lambda: read_validation(stage.folder).get("settings_hash"))
    if stored_hash == settings_hash:
        return
    trainer.validate(stage.module, datamodule=stage.data, verbose=False)
    evaluation = stage.module.evaluation("validation")
    first_rank_does(trainer, lambda: write_json(path, _content(evaluation, settings_hash)))


def _settings_hash(stage: Stage) -> str:
    settings = stage.stored.test_settings(None) | {
        "validation clips": fingerprint(stage.data.clips("validation"), stage.data.cache_dir),
        "batches": stage.config["trainer"]["limit_val_batches"],
        "metrics": stage.module.metric_plugins(),
    }
    return f"{derive_seed(json.dumps(settings, sort_keys=True)):x}"


def _content(evaluation: Evaluation, settings_hash: str) -> dict[str, Any]:
    # Sorted, so that two files with the same `references_hash` list their clips' values in the same order.
    captioned = sorted(evaluation.captioned, key=lambda pair: (pair[0].file_name, tuple(pair[0].captions)))
    named_references = [(clip.file_name, tuple(clip.captions)) for clip, _ in captioned]
    predictions = [captions for _, captions in captioned]
    references = [clip.captions for clip, _ in captioned]
    values = clip_values(predictions, references, evaluation.scores.keys())
    return {
        "format_version": VALIDATION_VERSION,
        "settings_hash": settings_hash,
        "clips": len(captioned),
        "references_hash": f"{derive_seed(repr(named_references)):x}",
        "scores": {f"val/{key}": score for key, score in evaluation.scores.items()},
        "clip_values": {f"val/{key}": each.tolist() for key, each in values.items()},
    }
