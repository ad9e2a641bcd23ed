"""The scores that need neither Java nor a model, for a corpus and for each of its clips."""

from collections.abc import Callable, Collection, Iterable
from functools import partial

import numpy as np

from divcap.errors import DivcapError, name_some
from divcap.metrics.bleu import bleu
from divcap.metrics.corpus import Captions, Corpus
from divcap.metrics.diversity import Slot, TrainingCaptions
from divcap.metrics.tokenizer import Tokenizer

METRICS = (
    "bleu",
    "rouge_l",
    "cider_d",
    "coverage",
    "retrieval_at_10",
    "mbleu",
    "div",
    "diverse_cider",
    "self_bleu",
    "novel_share",
    "vocab_size",
    "duplicate_share",
    "broken_share",
    "mean_length",
)
"""What `only` chooses from. "bleu", "cider_d", "mbleu", "div" and "self_bleu" each give several keys."""

NEED_REFERENCES = frozenset(["bleu", "rouge_l", "cider_d", "coverage", "retrieval_at_10", "diverse_cider"])

BLEU_ORDERS = (1, 2, 3, 4)

Estimator = Callable[[np.ndarray], np.ndarray]
"""How often each clip counts, as (draws, clips) weights → the corpus score of each draw."""


def score_captions(
    predictions: Captions,
    references: Captions,
    *,
    only: Collection[str] = METRICS,
    tokenizer: Tokenizer | None = None,
    training_captions: Iterable[str] | None = None,
) -> dict[str, float]:
    """Corpus scores. Each clip's best caption comes first.

    The scores of a set need a clip with several captions, and `novel_share` needs `training_captions`.
    """
    unknown = sorted(set(only) - set(METRICS))
    if unknown:
        raise DivcapError(f"unknown metrics {name_some(unknown)}; choose from {', '.join(METRICS)}")
    needed_references = references if NEED_REFERENCES.intersection(only) else None
    return score_corpus(Corpus(predictions, needed_references, tokenizer, training_captions), only)


def score_corpus(corpus: Corpus, only: Collection[str] = METRICS) -> dict[str, float]:
    scores: dict[str, float] = {}
    for metric in METRICS:
        if metric not in only:
            continue
        if metric == "vocab_size":
            scores[metric] = corpus.vocabulary_size()
        elif metric == "self_bleu":
            scores |= _self_bleu(corpus)
        elif metric == "duplicate_share":
            scores[metric] = float(corpus.duplicates().mean())
        else:
            for key, estimator in estimators(corpus, metric).items():
                scores[key] = of_all_clips(estimator, corpus.clips)
    return scores


def _self_bleu(corpus: Corpus) -> dict[str, float]:
    if corpus.clips == 1:
        return {}
    scores = {"self_bleu": float(corpus.self_bleu.scores.mean())}
    if corpus.has_sets:
        scores["self_bleu_all"] = float(corpus.self_bleu_sums.sum() / corpus.sizes.sum())
    return scores


def score_clips(
    predictions: Captions,
    references: Captions,
    *,
    tokenizer: Tokenizer | None = None,
    training_captions: Iterable[str] | None = None,
) -> dict[str, np.ndarray]:
    """Each clip's scores. BLEU and mBLEU are sentence-level here, so their mean is not the corpus score."""
    return score_each_clip(Corpus(predictions, references, tokenizer, training_captions))


def score_each_clip(corpus: Corpus) -> dict[str, np.ndarray]:
    sentence_bleu = bleu(corpus.bleu_statistics)
    scores = {f"bleu_{n}": sentence_bleu[:, n - 1] for n in BLEU_ORDERS}
    scores["rouge_l"] = corpus.rouge
    scores |= corpus.cider()
    scores["coverage"] = corpus.coverage
    scores["retrieval_at_10"] = corpus.retrieval
    if corpus.has_sets:
        scores |= {f"mbleu_{n}": corpus.mutual_bleu(n) for n in BLEU_ORDERS}
        scores |= corpus.distinct_shares
        scores["diverse_cider"] = scores["cider_d_mean"] * (1 - scores["mbleu_4"])
    if corpus.clips > 1:
        scores["self_bleu"] = corpus.self_bleu.scores
        if corpus.has_sets:
            scores["self_bleu_all"] = corpus.self_bleu_sums / corpus.sizes
    if corpus.has_training_captions:
        scores["novel_share"] = corpus.novel_counts / corpus.sizes
    scores["duplicate_share"] = corpus.duplicates()
    scores["broken_share"] = corpus.broken_counts / corpus.sizes
    scores["mean_length"] = corpus.word_counts / corpus.sizes
    return scores


def copied_share(predictions: Captions, training_captions: Iterable[str]) -> float:
    """The share of all predicted captions that are, word for word, a training caption."""
    training = TrainingCaptions(training_captions)
    captions = [caption for clip in predictions for caption in clip]
    if not captions:
        raise DivcapError("there are no captions to score")
    return sum(map(training.has, captions)) / len(captions)


def estimators(corpus: Corpus, metric: str) -> dict[str, Estimator]:
    """The keys of a metric that can be worked out from sums over clips, and so can have an interval."""
    match metric:
        case "bleu":
            return {f"bleu_{n}": partial(_corpus_bleu, corpus.bleu_statistics, n) for n in BLEU_ORDERS}
        case "rouge_l":
            return {metric: mean_estimator(corpus.rouge)}
        case "cider_d":
            return {key: mean_estimator(scores) for key, scores in corpus.cider().items()}
        case "coverage":
            return {metric: mean_estimator(corpus.coverage)}
        case "retrieval_at_10":
            return {metric: mean_estimator(corpus.retrieval)}
        case "mbleu" if corpus.has_sets:
            return {f"mbleu_{n}": partial(_mutual_bleu, corpus.slots, n) for n in BLEU_ORDERS}
        case "div" if corpus.has_sets:
            return {key: mean_estimator(scores) for key, scores in corpus.distinct_shares.items()}
        case "diverse_cider" if corpus.has_sets:
            cider = mean_estimator(corpus.cider()["cider_d_mean"])
            return {metric: lambda weights: cider(weights) * (1 - _mutual_bleu(corpus.slots, 4, weights))}
        case "self_bleu" if corpus.clips > 1:
            # These are jackknife pseudo-values: their mean is the score, and their spread gives its error.
            gifts = corpus.self_bleu.gifts()
            return {metric: mean_estimator(corpus.self_bleu.scores + gifts - gifts.mean())}
        case "novel_share" if corpus.has_training_captions:
            return {metric: _ratio_estimator(corpus.novel_counts, corpus.sizes)}
        case "broken_share":
            return {metric: _ratio_estimator(corpus.broken_counts, corpus.sizes)}
        case "mean_length":
            return {metric: _ratio_estimator(corpus.word_counts, corpus.sizes)}
    return {}


def of_all_clips(estimator: Estimator, clips: int) -> float:
    """The score when every clip counts once."""
    return float(estimator(np.ones((1, clips)))[0])


def mean_estimator(scores: np.ndarray) -> Estimator:
    return _ratio_estimator(scores, np.ones(len(scores)))


def _ratio_estimator(numerators: np.ndarray, denominators: np.ndarray) -> Estimator:
    return lambda weights: (weights @ numerators) / (weights @ denominators)


def _corpus_bleu(statistics: np.ndarray, n: int, weights: np.ndarray) -> np.ndarray:
    return bleu(weights @ statistics)[:, n - 1]


def _mutual_bleu(slots: list[Slot], n: int, weights: np.ndarray) -> np.ndarray:
    """The mean over the slots that a draw has, or NaN if it has none."""
    total = np.zeros(len(weights))
    slots_drawn = np.zeros(len(weights))
    for slot in slots:
        has_every_clip = len(slot.clips) == weights.shape[1]
        slot_weights = weights if has_every_clip else weights[:, slot.clips]
        is_drawn = slot_weights.any(axis=1)
        total[is_drawn] += slot.mutual_bleu(n, slot_weights)[is_drawn]
        slots_drawn[is_drawn] += 1
    return total / np.where(slots_drawn > 0, slots_drawn, np.nan)
