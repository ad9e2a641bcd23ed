"""What a report calls its scores, its curves and its systems."""

from collections.abc import Iterable

from divcap.metrics.display import COLUMNS
from experiments.report.rows import SHUFFLED

SHUFFLED_NOTE = (
    "The shuffled score is the mean CIDEr-D of the same captions, each clip's given to another clip."
)
_SCORES = COLUMNS | {SHUFFLED: ("Shuffled", "Mean CIDEr-D when each clip is given another clip's captions")}
_TERMS = {
    "Starting model": "The model that fine-tuning began from",
    "MLE": "Trained by maximum likelihood: to predict the next word of the reference captions",
    "C-GAN": "A conditional GAN: the MLE model, trained further against critics that judge its captions",
    "self-critical": "The MLE model, trained further on rewards, with no adversary",
    "λ": "The critics' share of the reward. The rest is CIDEr",
    "set reward": "A clip's captions are rewarded as a set, so that they differ",
    "beams": "The best results of a beam search",
    "noise": "One beam search for each caption, each nudged by its own random noise",
    "greedy": "The likeliest word at each step, with random noise for each caption",
    "σ": "The strength of that noise",
    "samples": "Words are drawn at random, more boldly at a higher temperature T",
    "selection": "A set is chosen from many samples. The number, from 0 to 1, is its diversity",
    "no repeats": "A caption may not repeat three words in a row",
}
_CURVES = {
    "reward/total": "Total reward",
    "reward/cider": "CIDEr reward",
    "accuracy/naturalness": "Discriminator's accuracy",
    "entropy": "Entropy of the next word",
    "val/coverage": "Coverage on validation",
    "val/cider_d_mean": "Mean CIDEr-D on validation",
    "val/mbleu_4": "mBLEU-4 on validation",
}


def score_heading(key: str) -> str:
    """A score that has no heading, such as a plugin's, goes by its key."""
    return _SCORES[key][0] if key in _SCORES else key


def score_meaning(key: str) -> str:
    return _SCORES[key][1] if key in _SCORES else ""


def terms_in(names: Iterable[str]) -> dict[str, str]:
    text = " ".join(names)
    return {term: meaning for term, meaning in _TERMS.items() if term in text}


def curve_title(key: str) -> str:
    """A plugin's `reward/word_count` is the "Word count reward"."""
    if key in _CURVES:
        return _CURVES[key]
    kind, _, name = key.partition("/")
    words = f"{name} {kind}".replace("_", " ").strip()
    return words[:1].upper() + words[1:]
