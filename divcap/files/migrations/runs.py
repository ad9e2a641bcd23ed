"""Turns the results, configs and settings of an earlier release's run into today's form."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from divcap.files.migrations.decodings import VERSION_1_DECODING, Content, drop_ignored_options

_STAGE_METHODS = {"MLECaptionModule": "beam", "GANCaptionModule": "noise"}
_ARCHITECTURE = ("encoder", "decoder", "noise_width", "max_tokens", "tie_embeddings")
_RETUNED_IN_VERSION_3 = (
    *("trainer.max_epochs", "checkpoints.monitor", "model.sigma", "model.schedule", "model.temperature"),
    *("model.learning_rate", "model.critic_learning_rate", "model.frame_dropout", "model.reward_options"),
    *("model.lambda_", "model.decoding"),
)


def upgrade_results(results: Content) -> Content:
    if results["format_version"] == 1 and isinstance(results.get("decoding"), dict):
        results["decoding"] = VERSION_1_DECODING | results["decoding"]
    drop_ignored_options(results, "decoding", results["format_version"])
    if all(isinstance(results.get(key), int | float) for key in ("cider_d_mean", "mbleu_4")):
        results.setdefault("diverse_cider", results["cider_d_mean"] * (1 - results["mbleu_4"]))
    return results


def upgrade_config(config: Content, version: int) -> Content:
    """One stage's config, from a folder of that format version."""
    model, data = (config.get(part, {}).get("init_args", {}) for part in ("model", "data"))
    model.pop("method_version", None)
    drop_ignored_options(
        model, "decoding", version, _STAGE_METHODS.get(config.get("model", {}).get("class_path"))
    )
    if version < 3 and model.get("init_from"):  # It ignored these.
        model |= dict.fromkeys(_ARCHITECTURE)
    if version < 3 and config.get("data", {}).get("class_path") == "TableDataModule":
        data.setdefault("folder_splits", False)
    return config


def upgrade_settings(content: Content, changes_training: Callable[[Any], list[Content]]) -> Content:
    """A stage's `settings.json`. `changes_training` filters a list of callbacks."""
    method = _STAGE_METHODS.get(content["settings"].get("model.class_path"))
    drop_ignored_options(content["settings"], "model.decoding", content["format_version"], method)
    if content["format_version"] < 3:
        content["began_with"] = content["format_version"]
        if "model.noise_width" in content["settings"]:
            content["settings"].setdefault("model.tie_embeddings", False)
        if callbacks := content["settings"].get("trainer.callbacks"):
            content["settings"]["trainer.callbacks"] = changes_training(callbacks) or None
    return content


def changed_defaults(stage: str, settings_file: Content) -> Sequence[str]:
    """The settings whose shipped values have changed since that stage began."""
    version = settings_file.get("began_with", 3)
    changed = {"mle": ["data.folder_splits"], "gan": _RETUNED_IN_VERSION_3, "test": ["model.decoding"]}
    return changed[stage] if version < (2 if stage == "test" else 3) else ()


def method_notice(settings_file: Content) -> str | None:
    """What to say as a stage goes on training."""
    settings = settings_file["settings"]
    if "devices" in settings and 1 in (settings_file["format_version"], settings.get("model.method_version")):
        return "began with the method of format version 1, and continues from its weights with today's"
    return None


def _glimpse(path: Path) -> str:
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for quarter in (1, 2, 3):
            file.seek(size * quarter // 4)
            digest.update(file.read(4096))
    return digest.hexdigest()


def upgrade_fingerprint(stored: str, today: str, clips: Sequence[Any]) -> str:
    """Version 1 hashed three stretches of each file, and version 2 spelled order and clarity among a clip's
    labels. If the clips still match such a hash, they get today's."""
    whole = "sha256" in stored
    if stored == today or (whole and not any(hasattr(clip.source, "early") for clip in clips)):
        return stored
    digest = hashlib.sha256()
    for clip in clips:
        if isinstance(source := clip.source, Path):
            source = hashlib.sha256(source.read_bytes()).hexdigest() if whole else _glimpse(source)
        elif hasattr(source, "early"):
            marks = dict.fromkeys(source.early, "first: ") | dict.fromkeys(source.late, "later: ")
            source = [marks.get(name, "") + name for name in source] + ["(clear)"] * source.clear
        digest.update(json.dumps([clip.file_name, clip.captions, source]).encode())
    return today if stored == f"{len(clips)} clips, {'sha256 ' * whole}{digest.hexdigest()[:12]}" else stored
