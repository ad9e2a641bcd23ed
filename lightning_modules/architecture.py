"""The architecture of the model that the MLE stage trains: a new one's, or that of one to fine-tune."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from divcap.captioner import BUILT_IN_MODEL, find_model
from divcap.errors import DivcapError
from divcap.messages import tell
from divcap.models.caption_model import CaptionModel
from divcap.models.generator import real_tokens
from divcap.models.interfaces import TrainingData
from divcap.registry import ENCODERS

DEFAULT_PARTS: dict[str, Any] = {
    "encoder": {"name": "cnn10", "weights": "panns"},
    "decoder": {"name": "transformer"},
}
DEFAULT_ARCHITECTURE = DEFAULT_PARTS | {"noise_width": 64, "max_tokens": 30, "tie_embeddings": False}
PRETRAINED_ENCODER = "the encoder's defaults"
_OF_TRAINING = ("dropout", "attention_dropout", "spec_augment")
"""The options of a part that leave the meaning of its weights as it is."""


def model_to_fine_tune(init_from: str) -> Path:
    """`builtin` always means the built-in model, so a folder of that name is `./builtin`."""
    return BUILT_IN_MODEL if init_from == "builtin" else find_model(init_from)


def new_architecture(given: Mapping[str, Any]) -> dict[str, Any]:
    """Options for a part with no `name` are the default part's."""
    nameless = {
        part: default | given[part]
        for part, default in DEFAULT_PARTS.items()
        if part in given and "name" not in given[part]
    }
    return DEFAULT_ARCHITECTURE | dict(given) | nameless


def fit_to_pieces(model: CaptionModel, captions: torch.Tensor, given: Mapping[str, Any], label: str) -> None:
    """What can only be settled once a pretrained decoder is there. `max_tokens` counts its pieces."""
    generator = model.generator
    tied = not model.architecture["decoder"].get("own_head")
    if given.get("tie_embeddings", tied) != tied:
        raise DivcapError(
            f"this decoder was pretrained with tie_embeddings {str(tied).lower()}; "
            "set model.tie_embeddings to that, or to null"
        )
    model.architecture["tie_embeddings"] = tied
    lengths = real_tokens(generator.tokens(captions)).sum(dim=-1)
    if "max_tokens" not in given:
        generator.limit_to(max(generator.max_tokens, int(lengths.max())))
        model.architecture["max_tokens"] = generator.max_tokens
    elif cut := int((lengths > generator.max_tokens).sum()):
        tell(f"{label}: {cut:,} captions are cut to {generator.max_tokens} pieces in training")


def fine_tuned_architecture(
    model: CaptionModel, given: Mapping[str, Any], data: TrainingData, origin: str
) -> dict[str, Any]:
    """The model's own, with what was given. What its weights cannot follow is refused."""
    architecture, conflicts = dict(model.architecture), []
    encoder = architecture["encoder"]
    settle = ENCODERS.find(encoder["name"]).options_to_fine_tune
    architecture["encoder"], unsettled = settle(encoder, given.get("encoder", {}))
    given = {**given, "encoder": unsettled}
    for key, wanted in given.items():
        own = architecture[key]
        if key == "max_tokens":
            architecture[key] = wanted
        elif key not in DEFAULT_PARTS:
            conflicts += [(key, own, wanted)] * (own != wanted)
        elif wanted.get("name", own["name"]) != own["name"]:
            conflicts.append((f"{key}.name", own["name"], wanted["name"]))
        else:
            architecture[key] = own | {name: wanted[name] for name in _OF_TRAINING if name in wanted}
            changed = [name for name, value in wanted.items() if architecture[key].get(name) != value]
            if key == "encoder":
                changed = _without_its_origin(changed, model, wanted, data)
            conflicts += [(f"{key}.{name}", own.get(name), wanted[name]) for name in changed]
    if conflicts:
        listed = "".join(
            f"\n  model.{key}: {'its own' if own is None else own} there, {wanted} now"
            for key, own, wanted in conflicts
        )
        raise DivcapError(
            f"{origin}: model.init_from keeps its weights, which these settings do not fit:{listed}\n"
            "Leave them out, or train a new model without model.init_from"
        )
    return architecture


def _without_its_origin(
    changed: list[str], model: CaptionModel, wanted: Mapping[str, Any], data: TrainingData
) -> list[str]:
    """A model does not store where its encoder's weights came from. Naming that again changes nothing."""
    own = model.architecture["encoder"]
    if not (unstored := [name for name in changed if own.get(name) is None]):
        return changed
    options = {name: value for name, value in wanted.items() if name != "name"}
    options, pretrained = ENCODERS.find(own["name"]).initial(data, **options)
    if pretrained is None:
        same = model.training_facts.get("started from") != PRETRAINED_ENCODER
    else:
        weights = model.encoder.state_dict()
        same = all(key in weights and torch.equal(weights[key], each) for key, each in pretrained.items())
    return [name for name in changed if name not in unstored or options.get(name) is not None or not same]
