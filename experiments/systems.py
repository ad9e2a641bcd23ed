"""Names a system for tables and plots, by how it was trained and how it is decoded."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError

_ALONE = {
    "naturalness": "discriminator alone",
    "semantic": "semantic evaluator alone",
    "cider": "CIDEr alone",
}
_DECODINGS = {
    "beam": "beams",
    "noise": "noise σ={sigma:g}",
    "greedy": "greedy σ={sigma:g}",
    "sample": "samples T={temperature:g}",
    "diverse_beam": "diverse beams {beam_penalty:g}",
    "select": "selection {diversity:g}",
}


def takes_steps(config: Mapping[str, Any]) -> bool:
    """Whether the adversarial stage with this config trains at all."""
    trainer = config.get("trainer") or {}
    return trainer.get("max_epochs") != 0 and trainer.get("max_steps") != 0


def describe_training(config: Mapping[str, Any], path: Path) -> str:
    """A short name for the training, from the adversarial stage's config. It is called a GAN only if the
    stage takes steps and the discriminator is one of its rewards."""
    if not takes_steps(config):
        return "MLE"
    try:
        model = config["model"]["init_args"]
        lambda_ = model["lambda_"]
        given = model["reward_weights"] or {}
        from_lambda = {"naturalness": lambda_, "semantic": lambda_, "cider": 1 - lambda_}
        in_use = [name for name, weight in (from_lambda | given).items() if weight]
    except (KeyError, TypeError) as error:
        raise DivcapError(f"{path}: damaged ({error})") from error

    kind = "C-GAN" if "naturalness" in in_use else "self-critical"
    if len(in_use) == 1 and in_use[0] in _ALONE:
        return f"{kind}, {_ALONE[in_use[0]]}"
    if "distinctness" in in_use:
        return f"{kind}, set reward"
    words = [kind, f"λ={lambda_:g}"]
    for name, weight in given.items():
        if weight != from_lambda.get(name):
            words.append(f"{name}={weight or 0:g}")  # A weight of null drops the reward.
    return ", ".join(words)


def describe_decoding(decoding: Mapping[str, Any]) -> str:
    method = decoding.get("method", "beam")
    try:
        words = _DECODINGS[method].format(**decoding)
    except (KeyError, ValueError, TypeError):
        words = str(method)
    if method in ("beam", "noise") and decoding.get("block_repeats"):
        words += ", no repeats"
    return words
