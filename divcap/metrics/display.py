"""What scores are called, and how they are printed."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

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
    "broken_share": ("Broken", "The share of captions that are empty, repeat themselves or stop short"),
    "flawed_share": ("Flawed", "The judge's estimate of the ungrammatical, senseless or repetitive share"),
    "caption_quality_mean": ("Mean quality", "Nearness in meaning to the references, with a flaw penalty"),
    "fense": ("FENSE", "The first caption's similarity to the references, less a penalty for errors"),
    "spider_fl": ("SPIDEr-FL", "SPIDEr, less the same penalty"),
    "mean_length": ("Length", "Words in a caption"),
}
"""Each score's heading and meaning, on the page and in tables."""
_MINOR = re.compile(
    r"m?bleu_[123]|rouge_l|cider_d_best|duplicate_share|mean_length|meteor|spice|sentence_similarity|.*/.*"
    r"|caption_quality|spider_max|self_bleu_all"
)
ABSENT = "-"
_DECIMALS = {"vocab_size": 0, "mean_length": 2}


def shown_keys(scores: Iterable[dict[str, float]]) -> list[str]:
    """The main metrics, and those that plugins added."""
    present = dict.fromkeys(key for each in scores for key in each if not _MINOR.fullmatch(key))
    return [key for key in {**COLUMNS, **present} if key in present]


def heading(key: str) -> str:
    return COLUMNS[key][0] if key in COLUMNS else key


def format_score(key: str, value: float | None, sign: str = "") -> str:
    return ABSENT if value is None or math.isnan(value) else f"{value:{sign}.{_DECIMALS.get(key, 4)}f}"


def paper_score(key: str, value: float | None, sign: str = "") -> str:
    return "–" if value is None else f"{value:{sign}.{0 if key == 'vocab_size' else 3}f}"


def format_table(rows: Mapping[str, Mapping[str, float]], keys: Sequence[str]) -> str:
    """A header, then one line for each system. A score that a system lacks is a dash."""
    body = [[name, *(format_score(key, row.get(key)) for key in keys)] for name, row in rows.items()]
    return aligned([["system", *keys], *body])


def format_scores(scores: Mapping[str, float]) -> str:
    """One system: a line for each score."""
    return aligned([[key, format_score(key, value)] for key, value in scores.items()])


def format_interval(key: str, interval: Difference | None) -> str:
    if interval is None:
        return ABSENT
    return f"[{format_score(key, interval.low, '+')}, {format_score(key, interval.high, '+')}]"
