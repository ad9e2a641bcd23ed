"""Signs of a broken caption, found on token ids. The last axis of `tokens` runs along a caption."""

import numpy as np

from divcap.text.ngrams import pack_ngrams
from divcap.text.vocabulary import EOS, Vocabulary
from divcap.text.words import DANGLING_WORDS, stops_short_or_loops

_JOINING_WORDS = ("and", "while", "as", "with", "followed", "then")
_SHORTEST_CLAUSE = 2


def word_counts(tokens: np.ndarray) -> np.ndarray:
    return (tokens != EOS).sum(axis=-1)


def repeats_ngram(tokens: np.ndarray, order: int) -> np.ndarray:
    return _has_repeats(pack_ngrams(tokens)[..., order - 1, :])


def repeats_stem(tokens: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    return _has_repeats(vocabulary.stems[tokens])


def _has_repeats(codes: np.ndarray) -> np.ndarray:
    """Whether any code but 0 occurs twice in a caption."""
    ordered = np.sort(codes, axis=-1)
    equals_previous = ordered[..., 1:] == ordered[..., :-1]
    return (equals_previous & (ordered[..., 1:] != 0)).any(axis=-1)


def before_repeat(tokens: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """Each caption up to the clause in which it first repeats a stem.

    "a dog barks and dogs bark" becomes "a dog barks". A caption with no such clause stays whole.
    """
    places = np.arange(tokens.shape[-1])
    stems = vocabulary.stems[tokens]
    has_same_stem = stems[:, :, None] == stems[:, None, :]
    is_repeat = np.tril(has_same_stem, -1).any(axis=2) & (stems != 0)
    first_repeat = is_repeat.argmax(axis=1, keepdims=True)  # 0 in a caption that has none

    # The cut is at the last joining word before the first repeat.
    joining_ids = [vocabulary.ids[word] for word in _JOINING_WORDS if word in vocabulary.ids]
    can_cut = np.isin(tokens, joining_ids) & (places < first_repeat)
    cut = np.where(can_cut, places, 0).max(axis=1, keepdims=True)
    return np.where((cut >= _SHORTEST_CLAUSE) & (places >= cut), EOS, tokens)


def dangles(tokens: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """Whether a caption is empty, or ends in a word such as "and"."""
    last_place = np.maximum(word_counts(tokens) - 1, 0)
    last_token = np.take_along_axis(tokens, last_place[..., None], axis=-1)[..., 0]
    dangling_ids = [vocabulary.ids[word] for word in DANGLING_WORDS if word in vocabulary.ids]
    return np.isin(last_token, [EOS, *dangling_ids])


def broken_captions(tokens: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """The captions that decoding avoids: those that are empty, stop short or loop.

    `broken_share` also counts word salad. Adding that here would change the captions of stored models.
    """
    rows = tokens.reshape(-1, tokens.shape[-1]).tolist()
    is_broken = [stops_short_or_loops(vocabulary.decode(row).split()) for row in rows]
    return np.array(is_broken).reshape(tokens.shape[:-1])


def flaw_rates(tokens: np.ndarray, vocabulary: Vocabulary) -> dict[str, float]:
    """The early signs of a gamed reward."""
    return {
        "length": float(word_counts(tokens).mean()),
        "repeated_bigram": float(repeats_ngram(tokens, 2).mean()),
        "dangling_end": float(dangles(tokens, vocabulary).mean()),
    }
