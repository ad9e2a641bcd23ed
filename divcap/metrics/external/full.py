"""The metrics that need Java or a model. Nothing here downloads anything."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from divcap.errors import DivcapError, name_some
from divcap.metrics.corpus import Captions, Corpus
from divcap.metrics.external.fense import FENSE_MODEL, find_detector, fluency_factors
from divcap.metrics.external.meteor import find_meteor, score_meteor
from divcap.metrics.external.sentences import SENTENCE_MODEL, score_similarity
from divcap.metrics.external.spice import find_spice, score_spice
from divcap.metrics.judge.flaws import flaw_probabilities
from divcap.metrics.judge.quality import joined, meanings
from divcap.metrics.judge.reading import LANGUAGE_MODEL
from divcap.metrics.tokenizer import Tokenizer, plain_text
from divcap.text.markers import without_markers
from divcap.text.words import UNKNOWN_WORD

NEEDS = {
    "meteor": ("meteor",),
    "spice": ("spice",),
    "spider": ("spice",),
    "spider_max": ("spice",),
    "spider_fl": ("spice", "fense_errors"),
    "fense": ("fense_similarity", "fense_errors"),
    "sentence_similarity": ("similarity",),
    "flawed_share": ("flaws",),
    "caption_quality": ("meaning", "flaws"),
    "caption_quality_mean": ("meaning", "flaws"),
}
"""The scorers that each metric is made from."""
FULL_METRICS = tuple(NEEDS)
JUDGE_METRICS = ("flawed_share", "caption_quality", "caption_quality_mean")

_OF_SETS = ("spider_max", "caption_quality_mean")
_OF_EVERY_CAPTION = (*_OF_SETS, "flawed_share")
_NO_SPICE = "needs SPICE: it is made from CIDEr-D and SPICE"

Scored = tuple[float, np.ndarray]
Scorer = Callable[[list[str], list[list[str]]], Scored]


def _with_mean(values: np.ndarray) -> Scored:
    return float(values.mean()), values


# For each: what checks that it can run, and what runs it.
_SCORERS: dict[str, tuple[Callable[[], object], Scorer]] = {
    "meteor": (find_meteor, score_meteor),
    "spice": (find_spice, score_spice),
    "similarity": (SENTENCE_MODEL.find, score_similarity),
    "meaning": (SENTENCE_MODEL.find, lambda own, others: _with_mean(meanings(own, others))),
    "flaws": (LANGUAGE_MODEL.find, lambda own, _: _with_mean(flaw_probabilities(own))),
    "fense_similarity": (FENSE_MODEL.find, partial(score_similarity, model=FENSE_MODEL)),
    "fense_errors": (find_detector, lambda own, _: _with_mean(fluency_factors(own))),
}


@dataclass(frozen=True)
class FullScores:
    """Each metric that was asked for is in `scores` or in `unavailable`, but those of sets need sets."""

    scores: dict[str, float]
    unavailable: dict[str, str]
    """The cause and the remedy."""
    clips: dict[str, np.ndarray] = field(default_factory=dict)
    """Per-clip scores, with the keys of `scores`."""


def choose_metrics(only: Collection[str] | None) -> list[str]:
    if unknown := sorted(set(only or ()) - set(FULL_METRICS)):
        raise DivcapError(f"unknown metrics {name_some(unknown)}; choose from {', '.join(FULL_METRICS)}")
    return [metric for metric in FULL_METRICS if only is None or metric in only]


def missing_scorers(metrics: Collection[str]) -> dict[str, str]:
    missing = {}
    for name in _scorers_for(metrics):
        try:
            _SCORERS[name][0]()
        except DivcapError as error:
            missing[name] = str(error)
    return missing


def unavailable_metrics(only: Collection[str] | None = None) -> dict[str, str]:
    """The cause and remedy for each metric that cannot run. Loads neither torch nor a jar."""
    wanted = choose_metrics(only)
    return _reported(missing_scorers(wanted), wanted)


def score_full(
    predictions: Captions,
    references: Captions,
    *,
    only: Collection[str] | None = None,
    tokenizer: Tokenizer | None = None,
) -> FullScores:
    """One metric's failure does not cost the others."""
    corpus = Corpus(predictions, references, tokenizer)
    wanted = [metric for metric in choose_metrics(only) if corpus.has_sets or metric not in _OF_SETS]
    failures = missing_scorers(wanted)
    possible = [metric for metric in wanted if failures.keys().isdisjoint(NEEDS[metric])]
    for_all = _scorers_for([metric for metric in possible if metric in _OF_EVERY_CAPTION])
    owners = np.arange(len(references)).repeat(corpus.sizes)
    totals, values = {}, {name: np.full(len(owners), np.nan) for name in _SCORERS}
    for name in _scorers_for(possible):
        captions, others = _texts_for(name, corpus, predictions, references)
        chosen = np.arange(len(captions)) if name in for_all else corpus.firsts
        try:
            totals[name], values[name][chosen] = _SCORERS[name][1](
                [captions[place] for place in chosen], [others[clip] for clip in owners[chosen]]
            )
        except DivcapError as error:
            failures[name] = str(error)
    unavailable, every = _reported(failures, wanted), _by_clip(corpus, values)
    clips = {metric: every[metric] for metric in wanted if metric not in unavailable}
    # These two are not means over the clips.
    special = {"meteor": totals.get("meteor", np.nan), "flawed_share": totals.get("flaws", np.nan)}
    scores = {metric: float(special.get(metric, each.mean())) for metric, each in clips.items()}
    return FullScores(scores, unavailable, clips)


def _texts_for(
    scorer: str, corpus: Corpus, predictions: Captions, references: Captions
) -> tuple[list[str], list[list[str]]]:
    """All the predictions, and each clip's references, in the form that the scorer was made for."""
    if scorer == "fense_errors":
        return [without_markers(text) for clip in predictions for text in clip], [[] for _ in references]
    own, others = corpus.prediction_texts, corpus.reference_texts
    if scorer not in ("meteor", "spice"):
        own, others = (
            [[plain_text(without_markers(text)) for text in clip] for clip in table]
            for table in (predictions, references)
        )
    # An unknown word is spelled differently on the two sides, so that it never matches.
    return (
        [text.replace(UNKNOWN_WORD, "qzxcandidate") for clip in own for text in clip],
        [[text.replace(UNKNOWN_WORD, "wvkreference") for text in clip] for clip in others],
    )


def _by_clip(corpus: Corpus, values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Every metric, from each scorer's value for each caption."""
    firsts, spider = corpus.firsts, (corpus.caption_ciders + values["spice"]) / 2
    quality = joined(values["meaning"], values["flaws"])
    return {
        "meteor": values["meteor"][firsts],
        "spice": values["spice"][firsts],
        "spider": spider[firsts],
        "spider_max": np.fmax.reduceat(spider, firsts),
        "spider_fl": (spider * values["fense_errors"])[firsts],
        "fense": (values["fense_similarity"] * values["fense_errors"])[firsts],
        "sentence_similarity": values["similarity"][firsts],
        "flawed_share": np.add.reduceat(values["flaws"], firsts) / corpus.sizes,
        "caption_quality": quality[firsts],
        "caption_quality_mean": np.add.reduceat(quality, firsts) / corpus.sizes,
    }


def _scorers_for(metrics: Collection[str]) -> list[str]:
    return list(dict.fromkeys(name for metric in metrics for name in NEEDS[metric]))


def _reported(failures: dict[str, str], wanted: list[str]) -> dict[str, str]:
    causes = {}
    for metric in wanted:
        if name := next(filter(failures.__contains__, NEEDS[metric]), None):
            said = name == "spice" != metric and "spice" in wanted
            causes[metric] = _NO_SPICE if said else failures[name]
    return causes
