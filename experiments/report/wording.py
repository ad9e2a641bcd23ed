"""What a report calls its scores, its curves and its systems."""

from collections.abc import Iterable

COLUMNS = {
    "bleu_4": ("BLEU-4", "How much of the first caption's wording is in the references"),
    "cider_d": ("CIDEr-D", "How well each clip's first caption agrees with the references"),
    "cider_d_mean": ("Mean CIDEr-D", "The same, averaged over all of a clip's captions"),
    "meteor": ("METEOR", "The first caption's match with the references, allowing synonyms"),
    "spider": ("SPIDEr", "The mean of CIDEr-D and SPICE"),
    "vocab_size": ("Vocabulary", "Different words in all captions"),
    "mbleu_4": ("mBLEU-4", "How much wording a clip's captions share; lower is more diverse"),
    "diverse_cider": ("Diverse CIDEr", "Mean CIDEr-D × (1 − mBLEU-4): accuracy and diversity in one number"),
    "gain_over_noise": ("Gain over noise", "Mean CIDEr-D, less the MLE model's at the same mBLEU-4"),
    "div_1": ("Div-1", "Different words in a clip's captions, over their length"),
    "div_2": ("Div-2", "Different pairs of words in a clip's captions, over their length"),
    "broken_share": ("Broken", "The share of captions that are empty, repeat themselves or stop short"),
    "flawed_share": ("Flawed", "The judge's estimate of the ungrammatical, senseless or repetitive share"),
    "caption_quality_mean": ("Mean quality", "Nearness in meaning to the references, with a flaw penalty"),
    "fense": ("FENSE", "The first caption's similarity to the references, less a penalty for errors"),
    "spider_fl": ("SPIDEr-FL", "SPIDEr, less the same penalty"),
    "mean_length": ("Length", "Words in a caption"),
}
"""Each score's heading and meaning, on the page and in tables."""

_TERMS = {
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
    "val/cider_d_mean": "Mean CIDEr-D on validation",
    "val/mbleu_4": "mBLEU-4 on validation",
}


def terms_in(names: Iterable[str]) -> dict[str, str]:
    text = " ".join(names)
    return {term: meaning for term, meaning in _TERMS.items() if term in text}


def curve_title(key: str) -> str:
    """A plugin's `reward/word_count` is the "Word count reward"."""
    kind, _, name = key.partition("/")
    words = f"{name} {kind}".replace("_", " ").strip()
    return _CURVES.get(key, words[:1].upper() + words[1:])
