"""Turns an earlier release's model or checkpoint into today's form."""

from collections.abc import Callable

from divcap.files.migrations.decodings import (
    VERSION_1_DECODING,
    Content,
    drop_ignored_options,
    holds_every_method,
    ignored_options,
    presets_by_method,
)

NamingStems = Callable[[list[str]], dict[str, str]]
"""Gives the package's cues for a tagger's classes. They steered the models that stored none."""

_SYNTHETIC_CAVEAT = "this model was trained on synthetic scenes, and knows only their ten sounds"


def upgrade_model(description: Content, naming_stems: NamingStems) -> Content:
    """A `model.json`, or the same description in a checkpoint."""
    if description["format_version"] >= 4:
        return description
    if description["format_version"] == 1:
        _add_options_of_version_2(description)
    if holds_every_method(description["decoding"]):
        for_other_methods = ignored_options(description["decoding"])
        drop_ignored_options(description, "decoding", description["format_version"])
        _add_facts_of_version_3(description, naming_stems)
    else:
        for_other_methods = description.pop("other_decoding_options")
    description["decoding_presets"] = presets_by_method(for_other_methods)
    description["format_version"] = 4
    return description


def _add_options_of_version_2(description: Content) -> None:
    description["decoding"] = VERSION_1_DECODING | description["decoding"]
    decoder = description["architecture"]["decoder"]
    if decoder["name"] == "transformer":
        decoder["attention_dropout"] = 0.0


def _add_facts_of_version_3(description: Content, naming_stems: NamingStems) -> None:
    """Earlier releases kept these in their code, and not in the model."""
    encoder = description["architecture"]["encoder"]
    if encoder["name"] == "classes":
        encoder["cue_stems"] = naming_stems(encoder["classes"])
    data_sets = str(description["training"].get("data")).split(" + ")
    if "synthetic scenes" in data_sets:
        description["training"]["caveat"] = _SYNTHETIC_CAVEAT


def upgrade_checkpoint(checkpoint: Content, naming_stems: NamingStems) -> Content:
    options = checkpoint.get("hyper_parameters", {})
    options.pop("method_version", None)
    if options.get("init_from"):  # Fine-tuning once had no rehearsal.
        options.setdefault("rehearsal", 0.0)
    if "model" not in checkpoint:  # Version 1 stored the weights alone.
        return checkpoint
    if checkpoint["format_version"] == 2:
        drop_ignored_options(options, "decoding", 2, checkpoint["model"]["decoding"]["method"])
    checkpoint["model"] = upgrade_model(checkpoint["model"], naming_stems)
    return checkpoint
