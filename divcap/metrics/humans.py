"""People's scores: each reference is held out in turn, and scored against its clip's other references."""

from collections.abc import Iterable

import numpy as np

from divcap.metrics.cider import Cider
from divcap.metrics.corpus import Captions, Corpus
from divcap.metrics.retrieval import finds_own_clip
from divcap.metrics.scores import BLEU_ORDERS, METRICS, NEED_REFERENCES, score_corpus


def score_humans(references: Captions, *, training_captions: Iterable[str] | None = None) -> dict[str, float]:
    """The references as if they were predictions.

    No human caption is the best, so `cider_d` equals `cider_d_mean`. Clips with one caption have no others
    to be scored against, and are left out of the scores of accuracy.

    Holding a caption out leaves people one fewer than a system has, which matters for two scores.
    In `coverage`, four captions cover the fifth, which compares exactly with a system that writes four.
    In `retrieval_at_10`, each clip is known by four references, and a system's captions search five.
    Where a clip's references are near copies of each other, as many of Clotho's are, both flatter people.
    `self_bleu` and `novel_share` need no references, and are as fair for people as for a system.
    """
    corpus = Corpus(references, None, training_captions=training_captions)
    scores = score_corpus(corpus, set(METRICS) - NEED_REFERENCES)
    if not corpus.has_sets:
        return scores

    has_others = corpus.sizes > 1
    every_caption = np.ones(len(corpus.table.clip), bool)
    coverage = Cider(corpus.table, every_caption).coverage(every_caption)
    cider = float(_held_out_cider(corpus)[has_others].mean())

    accuracy = {f"bleu_{n}": _held_out_bleu(corpus, n) for n in BLEU_ORDERS}
    accuracy["cider_d"] = cider
    accuracy["cider_d_mean"] = cider
    accuracy["coverage"] = float(coverage[has_others].mean())
    accuracy["retrieval_at_10"] = float(_held_out_retrieval(corpus)[has_others].mean())
    accuracy["diverse_cider"] = cider * (1 - scores["mbleu_4"])
    return accuracy | scores


def _held_out_bleu(corpus: Corpus, n: int) -> float:
    of_each_slot = [slot.plain_bleu(n, np.ones((1, len(slot.clips))))[0] for slot in corpus.slots]
    return float(np.mean(of_each_slot))


def _held_out_cider(corpus: Corpus) -> np.ndarray:
    """For each clip, the mean over its captions."""
    table = corpus.table
    has_others = corpus.sizes[table.clip] > 1
    totals = np.zeros(corpus.clips)
    for slot in range(corpus.sizes.max()):
        held_out = (table.slot == slot) & has_others
        totals[table.clip[held_out]] += Cider(table, ~held_out).of_candidates(held_out)
    return totals / corpus.sizes


def _held_out_retrieval(corpus: Corpus) -> np.ndarray:
    """For each clip, the share of its captions that find it. Every clip gives up the same slot at once."""
    found = np.zeros(corpus.clips)
    for slot in range(corpus.sizes.max()):
        clips = np.flatnonzero((corpus.sizes > slot) & (corpus.sizes > 1))
        remaining = [list(captions) for captions in corpus.predictions]
        queries = []
        for clip in clips:
            queries.append(remaining[clip].pop(slot))
        found[clips] += finds_own_clip(queries, clips, remaining)
    return found / corpus.sizes
