"""A system's true name: how it was trained, and how it is decoded."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError

_ALONE = {
    "naturalness": "discriminator alone",
    "semantic": "semantic evaluator alone",
    "cider": "CIDEr alone",
}


def takes_steps(config: Mapping[str, Any]) -> bool:
    """Whether the adversarial stage with this config trains at all."""
    trainer = config.get("trainer") or {}
    return trainer.get("max_epochs") != 0 and trainer.get("max_steps") != 0


def describe_training(config: Mapping[str, Any], path: Path) -> str:
    """From the adversarial stage's config. It is a GAN only if a critic is a reward and steps are taken."""
    try:
        if not takes_steps(config):
            return "MLE"
        model = config["model"]["init_args"]
        lambda_, given = model["lambda_"], model["reward_weights"] or {}
        papers = {"naturalness": lambda_, "semantic": lambda_, "cider": 1 - lambda_}
        weights = {name: weight for name, weight in (papers | given).items() if weight}
    except (KeyError, TypeError) as error:
        raise DivcapError(f"{path}: damaged ({error})") from error
    kind = "C-GAN" if "naturalness" in weights else "self-critical"
    if len(weights) == 1 and weights.keys() <= _ALONE.keys():
        return f"{kind}, {_ALONE[next(iter(weights))]}"
    if weights == {name: weight for name, weight in papers.items() if weight}:
        return f"C-GAN, λ={lambda_:g}"
    return f"{kind}, {'set reward' if 'distinctness' in weights else ' + '.join(weights)}"


def describe_decoding(decoding: Mapping[str, Any]) -> str:
    method = decoding.get("method", "beam")
    templates = {
        "beam": "beams",
        "noise": "noise σ={sigma:g}",
        "greedy": "greedy σ={sigma:g}",
        "sample": "samples T={temperature:g}",
        "diverse_beam": "diverse beams {beam_penalty:g}",
        "select": "selection {diversity:g}",
    }
    try:
        words = templates[method].format(**decoding)
    except (KeyError, ValueError, TypeError):
        words = str(method)
    searches = method in ("beam", "noise")
    return words + ", no repeats" * bool(searches and decoding.get("block_repeats"))
