"""Choosing a set of captions that agree with the other candidates and differ from each other."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from divcap.models.interfaces import Cue
from divcap.text.cider import CiderReferences, DocumentFrequencies, totals_against_others
from divcap.text.ngrams import pack_ngrams
from divcap.text.vocabulary import Vocabulary

_CONTENT_RARITY = 1.0
_MOST_FOR_ALL_PAIRS = 400
# These are in CIDEr-D's units, at diversity 0.5, and were tuned on tagged Clotho's validation split.
_OVERLAP_PENALTY = 0.65
_REPEAT_PENALTY = 0.1


def consensus(candidates: np.ndarray, frequencies: DocumentFrequencies) -> np.ndarray:
    """Each candidate's mean CIDEr-D against the others, which stand in for references."""
    if len(candidates) > _MOST_FOR_ALL_PAIRS:
        return totals_against_others(candidates, frequencies) / (len(candidates) - 1)
    one_clip = np.zeros(len(candidates), dtype=np.int64)
    pairs = CiderReferences(candidates, one_clip, frequencies).score_pairs(candidates, one_clip)
    return (pairs.sum(axis=1) - pairs.diagonal()) / (len(candidates) - 1)


def gist(candidates: np.ndarray, vocabulary: Vocabulary, frequencies: DocumentFrequencies) -> np.ndarray:
    """Each candidate's mean cosine to the others, as bags of content stems. CIDEr-D mostly rewards shared
    phrasing; this rewards naming what is likely to be there, in any form of the word."""
    stems, columns = np.unique(vocabulary.stems[candidates], return_inverse=True)
    bags = np.zeros((len(candidates), len(stems)))
    bags[np.arange(len(candidates))[:, None], columns.reshape(candidates.shape)] = (
        frequencies.rarity(candidates) ** 0.5
    )
    bags *= stems != 0
    bags /= np.maximum(np.linalg.norm(bags, axis=1, keepdims=True), 1e-9)
    return ((bags.sum(axis=0) - bags) * bags).sum(axis=1) / (len(candidates) - 1)


def named_strengths(candidates: np.ndarray, cues: Sequence[Cue], vocabulary: Vocabulary) -> np.ndarray:
    """(candidates, cues): a cue's strength where the candidate names it, however often."""
    strengths = np.zeros((len(vocabulary), len(cues)))
    for place, (stems, strength) in enumerate(cues):
        strengths[vocabulary.ids_of(stems), place] = strength
    return strengths[candidates].max(axis=1)


def wording_bonus(
    candidates: np.ndarray, frequencies: DocumentFrequencies, diversity: float, rarity_weight: float = 0.4
) -> np.ndarray:
    """Consensus favours common words and does not mind repeats. So a caption earns a little for its rarest
    word, and loses a little for each content word that it says again. Past the middle of the dial the first
    stops growing, because it would buy words that do not belong."""
    words = np.sort(candidates, axis=1)
    rarity = frequencies.rarity(words)
    rarest = rarity.max(axis=1) / np.log(max(2, frequencies.clips))
    repeats = ((words[:, 1:] == words[:, :-1]) & (rarity[:, 1:] > _CONTENT_RARITY)).sum(axis=1)
    return rarity_weight * min(1, 2 * diversity) * rarest**2 - _REPEAT_PENALTY * repeats


def select_set(
    candidates: np.ndarray,
    quality: np.ndarray,
    allowed: np.ndarray,
    count: int,
    diversity: float,
    for_first: np.ndarray | float = 0.0,
) -> list[int]:
    """Pick one at a time: the best quality, less a penalty for the share of its 3- and 4-grams that the
    picked ones have. Copies of a picked caption, and captions that are not `allowed`, come last. `for_first`
    adds to the quality in the first pick."""
    ngrams = pack_ngrams(candidates)[:, 2:]
    sizes = np.maximum((ngrams != 0).sum(axis=-1), 1)
    holders, orders = np.nonzero(ngrams)[:2]
    # A pick touches only the candidates that share an n-gram with it, and each n-gram only once.
    unused = _places_by_value(ngrams[ngrams != 0].tolist())
    copies = _places_by_value(caption.tobytes() for caption in candidates)
    repeated = np.zeros(sizes.shape, dtype=np.int64)
    merit = quality - 1e4 * ~allowed
    penalty = _OVERLAP_PENALTY * 1.2 * diversity / (1.1 - diversity)  # At 1, difference outweighs quality.
    worth = merit.copy()
    picked: list[int] = []
    for _ in range(count):
        picked.append(best := int(np.argmax(worth if picked else worth + for_first)))
        same = copies[candidates[best].tobytes()]
        merit[same] -= 1e5
        used = [place for ngram in ngrams[best].ravel().tolist() for place in unused.pop(ngram, ())]
        np.add.at(repeated, (holders[used], orders[used]), 1)
        touched = np.concatenate([same, holders[used]])
        worth[touched] = merit[touched] - penalty * (repeated[touched] / sizes[touched]).mean(axis=-1)
    return picked


def _places_by_value(values: Iterable[Hashable]) -> dict[Hashable, list[int]]:
    places = defaultdict(list)
    for place, value in enumerate(values):
        places[value].append(place)
    return places
