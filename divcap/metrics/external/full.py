"""The metrics that need Java or a model. Nothing here downloads anything.

A scorer is one jar or model, and gives a value for each caption. A metric is made from one or two scorers.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple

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

_NEED_SETS = ("spider_max", "caption_quality_mean")
_READ_EVERY_CAPTION = (*_NEED_SETS, "flawed_share")
"""The other metrics read only each clip's first."""


class _Scorer(NamedTuple):
    find: Callable[[], object]
    """Raises `DivcapError`, with the remedy, if the scorer cannot run."""
    score: Callable[[list[str], list[list[str]]], tuple[float, np.ndarray]]
    """(captions, each one's references) → the score of them all, and each one's."""


def _with_mean(values: np.ndarray) -> tuple[float, np.ndarray]:
    return float(values.mean()), values


_SCORERS = {
    "meteor": _Scorer(find_meteor, score_meteor),
    "spice": _Scorer(find_spice, score_spice),
    "similarity": _Scorer(SENTENCE_MODEL.find, score_similarity),
    "meaning": _Scorer(
        SENTENCE_MODEL.find, lambda captions, references: _with_mean(meanings(captions, references))
    ),
    "flaws": _Scorer(LANGUAGE_MODEL.find, lambda captions, _: _with_mean(flaw_probabilities(captions))),
    "fense_similarity": _Scorer(FENSE_MODEL.find, partial(score_similarity, model=FENSE_MODEL)),
    "fense_errors": _Scorer(find_detector, lambda captions, _: _with_mean(fluency_factors(captions))),
}


@dataclass(frozen=True)
class FullScores:
    """Each metric that was asked for is in `scores` or in `unavailable`.

    The metrics of a clip's set are in neither when every clip has one caption.
    """

    scores: dict[str, float]
    unavailable: dict[str, str]
    """The cause and the remedy."""
    clips: dict[str, np.ndarray] = field(default_factory=dict)
    """Per-clip scores, with the keys of `scores`."""


def choose_metrics(only: Collection[str] | None) -> list[str]:
    if only is None:
        return list(FULL_METRICS)
    unknown = sorted(set(only) - set(FULL_METRICS))
    if unknown:
        raise DivcapError(f"unknown metrics {name_some(unknown)}; choose from {', '.join(FULL_METRICS)}")
    return [metric for metric in FULL_METRICS if metric in only]


def missing_scorers(metrics: Collection[str]) -> dict[str, str]:
    """The cause and remedy for each scorer that these metrics need, and that cannot run."""
    missing = {}
    for name in _scorers_for(metrics):
        try:
            _SCORERS[name].find()
        except DivcapError as error:
            missing[name] = str(error)
    return missing


def unavailable_metrics(only: Collection[str] | None = None) -> dict[str, str]:
    """The cause and remedy for each metric that cannot run. Loads neither torch nor a jar."""
    wanted = choose_metrics(only)
    return _causes_by_metric(missing_scorers(wanted), wanted)


def score_full(
    predictions: Captions,
    references: Captions,
    *,
    only: Collection[str] | None = None,
    tokenizer: Tokenizer | None = None,
) -> FullScores:
    """One metric's failure does not cost the others."""
    corpus = Corpus(predictions, references, tokenizer)
    wanted = [metric for metric in choose_metrics(only) if corpus.has_sets or metric not in _NEED_SETS]
    failures = missing_scorers(wanted)
    possible = [metric for metric in wanted if failures.keys().isdisjoint(NEEDS[metric])]
    scorers_of_every_caption = _scorers_for([metric for metric in possible if metric in _READ_EVERY_CAPTION])

    clip_of_caption = np.arange(corpus.clips).repeat(corpus.sizes)
    totals = {}
    values = {name: np.full(len(clip_of_caption), np.nan) for name in _SCORERS}
    for name in _scorers_for(possible):
        captions, clip_references = _texts_for(name, corpus, predictions, references)
        chosen = np.arange(len(captions)) if name in scorers_of_every_caption else corpus.firsts
        chosen_captions = [captions[place] for place in chosen]
        chosen_references = [clip_references[clip] for clip in clip_of_caption[chosen]]
        try:
            totals[name], values[name][chosen] = _SCORERS[name].score(chosen_captions, chosen_references)
        except DivcapError as error:
            failures[name] = str(error)

    unavailable = _causes_by_metric(failures, wanted)
    by_clip = _by_clip(corpus, values)
    clips = {metric: by_clip[metric] for metric in wanted if metric not in unavailable}
    scores = {metric: float(clip_scores.mean()) for metric, clip_scores in clips.items()}
    # These two are not means over the clips.
    if "meteor" in scores:
        scores["meteor"] = totals["meteor"]
    if "flawed_share" in scores:
        scores["flawed_share"] = totals["flaws"]
    return FullScores(scores, unavailable, clips)


def _texts_for(
    scorer: str, corpus: Corpus, predictions: Captions, references: Captions
) -> tuple[list[str], list[list[str]]]:
    """All the predictions, and each clip's references, in the form that the scorer was made for."""
    if scorer == "fense_errors":
        return list(map(without_markers, chain.from_iterable(predictions))), [[] for _ in references]
    if scorer in ("meteor", "spice"):
        prediction_texts = corpus.prediction_texts
        reference_texts = corpus.reference_texts
    else:
        prediction_texts = [_plain_texts(captions) for captions in predictions]
        reference_texts = [_plain_texts(captions) for captions in references]
    # An unknown word is spelled differently on the two sides, so that it never matches.
    candidates = _with_unknown_as("qzxcandidate", chain.from_iterable(prediction_texts))
    return candidates, [_with_unknown_as("wvkreference", texts) for texts in reference_texts]


def _plain_texts(captions: Iterable[str]) -> list[str]:
    return [plain_text(without_markers(caption)) for caption in captions]


def _with_unknown_as(spelling: str, texts: Iterable[str]) -> list[str]:
    return [text.replace(UNKNOWN_WORD, spelling) for text in texts]


def _by_clip(corpus: Corpus, values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Every metric, from each scorer's value for each caption."""
    firsts = corpus.firsts
    spider = (corpus.caption_ciders + values["spice"]) / 2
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


def _causes_by_metric(failures: dict[str, str], wanted: list[str]) -> dict[str, str]:
    """`failures` holds the cause for each scorer."""
    causes = {}
    for metric in wanted:
        failed = [name for name in NEEDS[metric] if name in failures]
        if not failed:
            continue
        # SPICE's cause is long, so it is given only once.
        if failed[0] == "spice" and "spice" in causes:
            causes[metric] = "needs SPICE: it is made from CIDEr-D and SPICE"
        else:
            causes[metric] = failures[failed[0]]
    return causes
