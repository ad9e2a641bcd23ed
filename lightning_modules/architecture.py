"""The architecture of the model that the MLE stage trains: a new one's, or that of one to fine-tune."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch

from divcap.errors import DivcapError
from divcap.messages import tell
from divcap.models.caption_model import CaptionModel
from divcap.models.finding import BUILT_IN_MODEL, find_model
from divcap.models.generator import real_tokens
from divcap.models.interfaces import TrainingData
from divcap.registry import ENCODERS

DEFAULT_PARTS: dict[str, Any] = {
    "encoder": {"name": "cnn10", "weights": "panns"},
    "decoder": {"name": "transformer"},
}
DEFAULT_ARCHITECTURE: dict[str, Any] = {
    **DEFAULT_PARTS,
    "noise_width": 64,
    "max_tokens": 30,
    "tie_embeddings": False,
}
STARTED_FROM_DEFAULT_WEIGHTS = "the encoder's defaults"
"""A model's training fact `started from`, if its encoder did not start from random weights."""
_OPTIONS_OF_TRAINING = ("dropout", "attention_dropout", "spec_augment")
"""The encoder's and the decoder's options that only affect training, and so may change in fine-tuning."""


class _Conflict(NamedTuple):
    """A setting that differs from what the model to fine-tune was trained with."""

    key: str
    stored: object
    wanted: object

    def __str__(self) -> str:
        stored = "its own" if self.stored is None else self.stored
        return f"model.{self.key}: {stored} there, {self.wanted} now"


def model_to_fine_tune(init_from: str) -> Path:
    """`builtin` always means the built-in model, so a folder of that name is `./builtin`."""
    return BUILT_IN_MODEL if init_from == "builtin" else find_model(init_from)


def new_architecture(given: Mapping[str, Any]) -> dict[str, Any]:
    """The default architecture with the `given` options. If the options for the encoder or the decoder have
    no `name`, they are applied to the default encoder or decoder."""
    architecture = DEFAULT_ARCHITECTURE | dict(given)
    for part, default in DEFAULT_PARTS.items():
        if "name" not in architecture[part]:
            architecture[part] = default | architecture[part]
    return architecture


def fit_to_pieces(model: CaptionModel, captions: torch.Tensor, given: Mapping[str, Any], label: str) -> None:
    """Set the model's `tie_embeddings` and `max_tokens` to suit its pretrained decoder, which writes pieces
    of words. `given` has only the options that the user set."""
    generator = model.generator
    tied = not model.architecture["decoder"].get("own_head")
    if "tie_embeddings" in given and given["tie_embeddings"] != tied:
        raise DivcapError(
            f"this decoder was pretrained with tie_embeddings {str(tied).lower()}; "
            "set model.tie_embeddings to that, or to null"
        )
    model.architecture["tie_embeddings"] = tied
    lengths = real_tokens(generator.tokens(captions)).sum(dim=-1)
    if "max_tokens" not in given:
        generator.limit_to(max(generator.max_tokens, int(lengths.max())))
        model.architecture["max_tokens"] = generator.max_tokens
        return
    cut = int((lengths > generator.max_tokens).sum())
    if cut:
        tell(f"{label}: {cut:,} captions are cut to {generator.max_tokens} pieces in training")


def fine_tuned_architecture(
    model: CaptionModel, given: Mapping[str, Any], data: TrainingData, origin: str, *, rehearsed: bool
) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """The model's own architecture with the `given` options applied, and the weights that its encoder starts
    from. Options that do not fit the model's trained weights are refused."""
    architecture = dict(model.architecture)
    encoder_name = model.encoder.rehearsed_as if rehearsed else architecture["encoder"]["name"]
    encoder_class = ENCODERS.find(encoder_name)
    architecture["encoder"], unsettled = encoder_class.options_to_fine_tune(
        architecture["encoder"], given.get("encoder", {})
    )

    conflicts: list[_Conflict] = []
    for key, wanted in {**given, "encoder": unsettled}.items():
        if key == "max_tokens":
            architecture[key] = wanted
        elif key in DEFAULT_PARTS:
            changeable = {name: wanted[name] for name in _OPTIONS_OF_TRAINING if name in wanted}
            architecture[key] = architecture[key] | changeable
            conflicts += _conflicts_of_part(key, architecture[key], wanted, model, data)
        elif architecture[key] != wanted:
            conflicts.append(_Conflict(key, architecture[key], wanted))
    if conflicts:
        listed = "".join(f"\n  {conflict}" for conflict in conflicts)
        raise DivcapError(
            f"{origin}: model.init_from keeps its weights, which these settings do not fit:{listed}\n"
            "Leave them out, or train a new model without model.init_from"
        )

    options, weights = encoder_class.fine_tuned_from(model.encoder, _options(architecture["encoder"]), data)
    architecture["encoder"] = {"name": encoder_name, **options}
    return architecture, weights


def _options(part: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in part.items() if name != "name"}


def _conflicts_of_part(
    part: str, own: Mapping[str, Any], wanted: Mapping[str, Any], model: CaptionModel, data: TrainingData
) -> list[_Conflict]:
    if wanted.get("name", own["name"]) != own["name"]:
        return [_Conflict(f"{part}.name", own["name"], wanted["name"])]
    differing = [name for name, value in wanted.items() if own.get(name) != value]
    if part == "encoder":
        harmless = _options_naming_its_weights(differing, model, wanted, data)
        differing = [name for name in differing if name not in harmless]
    return [_Conflict(f"{part}.{name}", own.get(name), wanted[name]) for name in differing]


def _options_naming_its_weights(
    differing: list[str], model: CaptionModel, wanted: Mapping[str, Any], data: TrainingData
) -> list[str]:
    """Those of the `differing` encoder options that only say where the model's present weights came from.

    A model does not store where its encoder's weights came from. An option that names the same source
    again, such as `weights: panns`, changes nothing."""
    own = model.architecture["encoder"]
    unstored = [name for name in differing if own.get(name) is None]
    if not unstored:
        return []
    options, pretrained = ENCODERS.find(own["name"]).initial(data, **_options(wanted))
    if pretrained is None:  # The options ask for random weights.
        was_pretrained = model.training_facts.get("started from") == STARTED_FROM_DEFAULT_WEIGHTS
        is_same_source = not was_pretrained
    else:
        weights = model.encoder.state_dict()
        is_same_source = all(
            key in weights and torch.equal(weights[key], weight) for key, weight in pretrained.items()
        )
    if not is_same_source:
        return []
    # `initial` removes the options that only say where to find weights. Any that it leaves would change the
    # encoder itself.
    return [name for name in unstored if options.get(name) is None]
