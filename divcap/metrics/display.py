"""What scores are called, and how they are printed."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from divcap.metrics.bootstrap import Difference
from divcap.text.grids import aligned

COLUMNS = {
    "bleu_4": ("BLEU-4", "How much of the first caption's wording is in the references"),
    "cider_d": ("CIDEr-D", "How well each clip's first caption agrees with the references"),
    "cider_d_mean": ("Mean CIDEr-D", "The same, averaged over all of a clip's captions"),
    "coverage": ("Coverage", "How well the set of captions says what each of the references says"),
    "retrieval_at_10": (
        "Retrieval@10",
        "How often a caption, as a query, finds its clip among the first ten",
    ),
    "meteor": ("METEOR", "The first caption's match with the references, allowing synonyms"),
    "spider": ("SPIDEr", "The mean of CIDEr-D and SPICE"),
    "vocab_size": ("Vocabulary", "Different words in all captions"),
    "mbleu_4": ("mBLEU-4", "How much wording a clip's captions share; lower is more diverse"),
    "diverse_cider": ("Diverse CIDEr", "Mean CIDEr-D × (1 − mBLEU-4), which wrong captions can raise"),
    "gain_over_noise": ("Gain over noise", "Mean CIDEr-D, less the MLE model's at the same mBLEU-4"),
    "div_1": ("Div-1", "Different words in a clip's captions, over their length"),
    "div_2": ("Div-2", "Different pairs of words in a clip's captions, over their length"),
    "self_bleu": ("Self-BLEU", "How much wording different clips' captions share; lower is more diverse"),
    "novel_share": ("Novel", "The share of captions that are not in the training set"),
    "broken_share": ("Broken", "The share of captions that are empty, stop short, loop or are word salad"),
    "flawed_share": ("Flawed", "The judge's estimate of the ungrammatical, senseless or repetitive share"),
    "caption_quality_mean": ("Mean quality", "Nearness in meaning to the references, with a flaw penalty"),
    "fense": ("FENSE", "The first caption's similarity to the references, less a penalty for errors"),
    "spider_fl": ("SPIDEr-FL", "SPIDEr, less the same penalty"),
    "mean_length": ("Length", "Words in a caption"),
}
"""Each score's heading and meaning, on the page and in tables."""

_MINOR_KEYS = frozenset(
    {"bleu_1", "bleu_2", "bleu_3", "mbleu_1", "mbleu_2", "mbleu_3", "rouge_l", "cider_d_best"}
    | {"self_bleu_all", "duplicate_share", "mean_length"}
    | {"meteor", "spice", "spider_max", "sentence_similarity", "caption_quality"}
)
ABSENT = "-"
_ABSENT_IN_A_PAPER = "–"
_DECIMALS = {"vocab_size": 0, "mean_length": 2}


def shown_keys(scores: Iterable[Mapping[str, float]]) -> list[str]:
    """The main scores that any system has, in the order of `COLUMNS`, and then those that plugins added."""
    present = []
    for key in dict.fromkeys(chain.from_iterable(scores)):
        is_of_one_data_set = "/" in key
        if key not in _MINOR_KEYS and not is_of_one_data_set:
            present.append(key)
    return [key for key in COLUMNS if key in present] + [key for key in present if key not in COLUMNS]


def heading(key: str) -> str:
    return COLUMNS[key][0] if key in COLUMNS else key


def format_score(key: str, value: float | None, sign: str = "") -> str:
    """With `sign="+"`, a positive number shows its sign too."""
    if value is None or math.isnan(value):
        return ABSENT
    decimals = _DECIMALS.get(key, 4)
    return f"{value:{sign}.{decimals}f}"


def paper_score(key: str, value: float | None, sign: str = "") -> str:
    if value is None or math.isnan(value):
        return _ABSENT_IN_A_PAPER
    decimals = 0 if key == "vocab_size" else 3
    return f"{value:{sign}.{decimals}f}"


def format_interval(key: str, interval: Difference | None) -> str:
    if interval is None:
        return ABSENT
    return f"[{format_score(key, interval.low, '+')}, {format_score(key, interval.high, '+')}]"


def paper_interval(key: str, interval: Difference | None) -> str:
    if interval is None:
        return _ABSENT_IN_A_PAPER
    return f"[{paper_score(key, interval.low, '+')}, {paper_score(key, interval.high, '+')}]"


def format_table(rows: Mapping[str, Mapping[str, float]], keys: Sequence[str]) -> str:
    """A header, then one line for each system. A score that a system lacks is a dash."""
    lines = [["system", *keys]]
    for name, scores in rows.items():
        cells = [format_score(key, scores.get(key)) for key in keys]
        lines.append([name, *cells])
    return aligned(lines)


def format_scores(scores: Mapping[str, float]) -> str:
    """One system: a line for each score."""
    return aligned([[key, format_score(key, value)] for key, value in scores.items()])
