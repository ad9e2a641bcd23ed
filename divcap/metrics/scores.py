"""The scores that need no Java, for a corpus, for each clip, and for the human captions."""

from collections.abc import Callable, Collection, Iterable

import numpy as np

from divcap.errors import DivcapError, name_some
from divcap.metrics.bleu import bleu
from divcap.metrics.cider import cider_d
from divcap.metrics.corpus import Captions, Corpus
from divcap.metrics.tokenizer import Tokenizer
from divcap.text.words import UNKNOWN_WORD, split_words

METRICS = (
    *("bleu", "rouge_l", "cider_d", "mbleu", "div", "diverse_cider"),
    *("vocab_size", "duplicate_share", "broken_share", "mean_length"),
)
"""What `only` chooses from. "bleu", "cider_d", "mbleu" and "div" each give several keys."""

NEED_REFERENCES = frozenset(["bleu", "rouge_l", "cider_d", "diverse_cider"])

Estimator = Callable[[np.ndarray], np.ndarray]
"""How often each clip counts, (draws, clips) → the corpus score of each draw."""


def score_captions(
    predictions: Captions,
    references: Captions,
    *,
    only: Collection[str] = METRICS,
    tokenizer: Tokenizer | None = None,
) -> dict[str, float]:
    """Corpus scores. Each clip's best caption comes first; set metrics need a clip with several."""
    if unknown := sorted(set(only) - set(METRICS)):
        raise DivcapError(f"unknown metrics {name_some(unknown)}; choose from {', '.join(METRICS)}")
    needed = references if NEED_REFERENCES & set(only) else None
    return score_corpus(Corpus(predictions, needed, tokenizer), only)


def score_corpus(corpus: Corpus, only: Collection[str] = METRICS) -> dict[str, float]:
    once = np.ones((1, len(corpus.sizes)))
    scores: dict[str, float] = {}
    for metric in filter(only.__contains__, METRICS):
        if metric == "vocab_size":
            scores[metric] = corpus.vocabulary_size()
        elif metric == "duplicate_share":
            scores[metric] = float(corpus.duplicates().mean())
        else:
            scores |= {key: float(score(once)[0]) for key, score in estimators(corpus, metric).items()}
    return scores


def estimators(corpus: Corpus, metric: str) -> dict[str, Estimator]:
    """The keys of a metric that is a function of sums over clips; nothing for the other metrics."""
    match metric:
        case "bleu":
            everywhere = [(np.arange(len(corpus.sizes)), corpus.bleu_statistics)]
            return {f"bleu_{n}": _slot_bleu(everywhere, n) for n in (1, 2, 3, 4)}
        case "rouge_l":
            return {metric: mean_estimator(corpus.rouge())}
        case "cider_d":
            return {key: mean_estimator(scores) for key, scores in corpus.cider().items()}
        case "mbleu" if corpus.has_sets:
            return {f"mbleu_{n}": _slot_bleu(corpus.slot_statistics, n) for n in (1, 2, 3, 4)}
        case "div" if corpus.has_sets:
            return {key: mean_estimator(scores) for key, scores in corpus.distinct().items()}
        case "diverse_cider" if corpus.has_sets:
            cider = mean_estimator(corpus.cider()["cider_d_mean"])
            overlap = _slot_bleu(corpus.slot_statistics, 4)
            return {metric: lambda weights: cider(weights) * (1 - overlap(weights))}
        case "broken_share":
            return {metric: _ratio(corpus.broken_counts(), corpus.sizes)}
        case "mean_length":
            return {metric: _ratio(corpus.word_counts, corpus.sizes)}
    return {}


def mean_estimator(scores: np.ndarray) -> Estimator:
    return _ratio(scores, np.ones(len(scores)))


def _ratio(above: np.ndarray, below: np.ndarray) -> Estimator:
    return lambda weights: (weights @ above) / (weights @ below)


def _slot_bleu(slots: list[tuple[np.ndarray, np.ndarray]], n: int) -> Estimator:
    """Corpus BLEU of each slot, averaged over the slots that a draw has; NaN if it has none."""

    def estimate(weights: np.ndarray) -> np.ndarray:
        total, present = np.zeros(len(weights)), np.zeros(len(weights))
        for clips, statistics in slots:
            chosen = weights if len(clips) == weights.shape[1] else weights[:, clips]
            drawn = chosen.any(axis=1)
            total += bleu(chosen @ statistics)[:, n - 1] * drawn
            present += drawn
        return total / np.where(present > 0, present, np.nan)

    return estimate


def score_clips(
    predictions: Captions, references: Captions, *, tokenizer: Tokenizer | None = None
) -> dict[str, np.ndarray]:
    """Each clip's scores. BLEU and mBLEU are sentence-level here, so their mean is not the corpus score."""
    corpus = Corpus(predictions, references, tokenizer)
    scores = {f"bleu_{n}": column for n, column in enumerate(bleu(corpus.bleu_statistics).T, 1)}
    scores |= {"rouge_l": corpus.rouge(), **corpus.cider()}
    if corpus.has_sets:
        scores |= {f"mbleu_{n}": column for n, column in enumerate(corpus.mutual_bleu().T, 1)}
        scores |= corpus.distinct()
        scores["diverse_cider"] = scores["cider_d_mean"] * (1 - scores["mbleu_4"])
    return scores | {
        "duplicate_share": corpus.duplicates(),
        "broken_share": corpus.broken_counts() / corpus.sizes,
        "mean_length": corpus.word_counts / corpus.sizes,
    }


def score_humans(references: Captions) -> dict[str, float]:
    """The references as if they were predictions, each scored against its clip's others.

    No human caption is the best, so `cider_d` equals `cider_d_mean`, and BLEU equals mBLEU.
    Clips with one caption have no others, and are left out of those scores.
    """
    corpus = Corpus(references, None)
    scores = score_corpus(corpus, set(METRICS) - NEED_REFERENCES)
    if not corpus.has_sets:
        return scores
    table, in_sets = corpus.table, corpus.sizes > 1
    totals = np.zeros(table.clips)
    for slot in range(corpus.sizes.max()):
        held_out = (table.slot == slot) & in_sets[table.clip]
        totals[table.clip[held_out]] += cider_d(table, held_out, ~held_out)
    cider = float((totals / corpus.sizes)[in_sets].mean())
    bleus = {f"bleu_{n}": scores[f"mbleu_{n}"] for n in (1, 2, 3, 4)}
    ciders = {"cider_d": cider, "cider_d_mean": cider, "diverse_cider": cider * (1 - scores["mbleu_4"])}
    return bleus | ciders | scores


def copied_share(predictions: Captions, training_captions: Iterable[str]) -> float:
    """The share of all predicted captions that are, word for word, a training caption."""
    seen = {" ".join(split_words(caption)) for caption in training_captions}
    captions = [split_words(caption) for clip in predictions for caption in clip]
    if not captions:
        raise DivcapError("there are no captions to score")
    return sum(UNKNOWN_WORD not in words and " ".join(words) in seen for words in captions) / len(captions)
