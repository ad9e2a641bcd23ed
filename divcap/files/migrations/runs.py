"""Turns the results, configs and settings of an earlier release's run into today's form."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from divcap.files.migrations.decodings import VERSION_1_DECODING, Content, drop_ignored_options

_STAGE_METHODS = {"MLECaptionModule": "beam", "GANCaptionModule": "noise"}
_ARCHITECTURE = ("encoder", "decoder", "noise_width", "max_tokens", "tie_embeddings")
_CHANGED_DEFAULTS: dict[int, dict[str, list[str]]] = {
    2: {"test": ["model.decoding"]},
    3: {
        "mle": ["data.folder_splits"],
        "gan": [
            "trainer.max_epochs",
            "model.sigma",
            "model.lambda_",
            "model.schedule",
            "model.temperature",
            "model.learning_rate",
            "model.critic_learning_rate",
            "model.frame_dropout",
            "model.reward_options",
            "model.decoding",
        ],
    },
    4: {"mle": ["model.rehearsal"], "gan": ["checkpoints.monitor"]},
}
"""For each format version, each stage's settings whose shipped values changed with it."""


def upgrade_results(results: Content) -> Content:
    if results["format_version"] == 1 and isinstance(results.get("decoding"), dict):
        results["decoding"] = VERSION_1_DECODING | results["decoding"]
    drop_ignored_options(results, "decoding", results["format_version"])
    if all(isinstance(results.get(key), int | float) for key in ("cider_d_mean", "mbleu_4")):
        results.setdefault("diverse_cider", results["cider_d_mean"] * (1 - results["mbleu_4"]))
    return results


def upgrade_validation(validation: Content) -> Content:
    """Version 1 had no value for each clip. Without its hash, it is measured again when it is next needed."""
    if validation["format_version"] == 1:
        validation |= {"clip_values": {}, "settings_hash": None}
    return validation


def upgrade_config(config: Content, version: int) -> Content:
    """One stage's config, from a folder of that format version."""
    model = config.get("model", {})
    data = config.get("data", {})
    options = model.get("init_args", {})
    options.pop("method_version", None)
    drop_ignored_options(options, "decoding", version, _STAGE_METHODS.get(model.get("class_path")))
    if version < 3 and options.get("init_from"):  # Fine-tuning ignored the architecture that it was given.
        options |= dict.fromkeys(_ARCHITECTURE)
    if version < 4 and options.get("init_from"):
        options.setdefault("rehearsal", 0.0)
    if version < 3 and data.get("class_path") == "TableDataModule":
        data.get("init_args", {}).setdefault("folder_splits", False)
    return config


def upgrade_settings(content: Content, steering_callbacks: Callable[[Any], list[Content]]) -> Content:
    """A stage's `settings.json`. `steering_callbacks` keeps those of a list that are known to steer."""
    version = content["format_version"]
    settings = content["settings"]
    method = _STAGE_METHODS.get(settings.get("model.class_path"))
    drop_ignored_options(settings, "model.decoding", version, method)
    if version < 4:
        content.setdefault("began_with", version)
    if version < 4 and settings.get("model.init_from"):
        settings.setdefault("model.rehearsal", 0.0)
    if version < 3 and "model.noise_width" in settings:
        settings.setdefault("model.tie_embeddings", False)
    if version < 3 and settings.get("trainer.callbacks"):  # Even those that only watch were stored.
        settings["trainer.callbacks"] = steering_callbacks(settings["trainer.callbacks"]) or None

    is_of_training = "devices" in settings
    has_first_method = version == 1 or settings.get("model.method_version") == 1
    if is_of_training and has_first_method:
        content["notice"] = (
            "began with the method of format version 1, and continues from its weights with today's"
        )
    return content


def changed_defaults(stage: str, settings_file: Content) -> list[str]:
    """The settings whose shipped values have changed since that stage began."""
    began_with: Any = settings_file.get("began_with", settings_file["format_version"])
    changed: list[str] = []
    for version, stages in _CHANGED_DEFAULTS.items():
        if version > began_with:
            changed += stages.get(stage, [])
    return changed


def upgrade_fingerprint(stored: str, today: str, clips: Sequence[Any]) -> str:
    """If the clips still match the hash that an earlier release took of them, they get today's."""
    if stored == today:
        return today
    if "sha256" not in stored:
        earlier = f"{len(clips)} clips, {_hash_of(clips, _glimpse)}"
    elif any(hasattr(clip.source, "early") for clip in clips):
        earlier = f"{len(clips)} clips, sha256 {_hash_of(clips, _whole_file_hash)}"
    else:
        return stored
    return today if stored == earlier else stored


def _hash_of(clips: Sequence[Any], file_hash: Callable[[Path], str]) -> str:
    digest = hashlib.sha256()
    for clip in clips:
        source = clip.source
        if isinstance(source, Path):
            source = file_hash(source)
        elif hasattr(source, "early"):
            source = _spelled_labels(source)
        digest.update(json.dumps([clip.file_name, clip.captions, source]).encode())
    return digest.hexdigest()[:12]


def _glimpse(path: Path) -> str:
    """Version 1 hashed only three stretches of each file."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for quarter in (1, 2, 3):
            file.seek(size * quarter // 4)
            digest.update(file.read(4096))
    return digest.hexdigest()


def _whole_file_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _spelled_labels(labels: Any) -> list[str]:
    """Version 2 spelled out, among a clip's labels, which came first and whether the clip was clear."""
    marks = dict.fromkeys(labels.early, "first: ") | dict.fromkeys(labels.late, "later: ")
    spelled = [marks.get(name, "") + name for name in labels]
    if labels.clear:
        spelled.append("(clear)")
    return spelled
