"""How well a query fits all that is written of each file: its captions, classes, correction and name."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from scipy import sparse

from divcap.library.index import SoundIndex
from divcap.library.likeness import unit_length
from divcap.library.rows import CAPTION, MODEL_CAPTION, CatalogRow, tidy
from divcap.library.sentences import SentenceEncoder
from divcap.text.captions import FileDescription
from divcap.text.words import sense_stems, split_words

_SHARE_OF_WORDS = 0.3
"""The share of the score that is for having the query's very words. The sentence model alone takes
"firecrackers" for "fire crackling", and misses rare names."""
_TRUST_IN_THE_USER = 0.75
_TRUST_IN_A_SPREAD = 0.6
"""The share of a file's meaning that its correction gives. The model's captions and classes give the rest."""
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)|[_-]")
_LEAST_LETTERS = 3


def _words(text: str) -> list[str]:
    """File names run their words together, as in "doorSlam_take7"."""
    return split_words(_WORD_BREAK.sub(" ", text))


@lru_cache(maxsize=2**17)
def _stems(text: str) -> frozenset[str]:
    return frozenset(sense_stems(_words(text)))


def _name_as_phrase(name: str) -> str:
    """The words of a file's name and folders, without the suffix, numbers and stray letters."""
    words = _words(re.sub(r"\.\w{1,4}$", "", name))
    meaningful = [word for word in words if len(word) >= _LEAST_LETTERS or not word.isascii()]
    return " ".join(word for word in meaningful if not word.isdecimal())


def _correction_and_trust(row: CatalogRow) -> tuple[str, float]:
    if row.correction:
        return row.correction, _TRUST_IN_THE_USER
    caption = tidy(row[CAPTION])
    if caption and caption != tidy(row[MODEL_CAPTION]):
        return caption, _TRUST_IN_A_SPREAD
    return "", 0.0


class WordingIndex:
    """Scores a query against each of `rows`, by its meaning and by its words."""

    def __init__(
        self,
        rows: Sequence[CatalogRow],
        descriptions: Mapping[str, FileDescription],
        encoder: SentenceEncoder,
        index: SoundIndex,
    ) -> None:
        self._encoder = encoder
        sounds = [descriptions[row.fingerprint] for row in rows]
        corrections = [_correction_and_trust(row) for row in rows]
        trust = np.array([[share] for _, share in corrections], np.float32)

        # Many files share their texts, so each different text is numbered and encoded once.
        caption_weights = [_caption_weights(sound) for sound in sounds]
        class_weights = [_class_weights(sound) for sound in sounds]
        correction_weights = [{correction: 1.0} for correction, _ in corrections]
        name_weights = [{_name_as_phrase(row.name): 1.0} for row in rows]
        texts = _number_texts(caption_weights + class_weights + correction_weights + name_weights)
        captions = _files_by_texts(caption_weights, texts)
        classes = _files_by_texts(class_weights, texts)
        corrected = _files_by_texts(correction_weights, texts)
        names = _files_by_texts(name_weights, texts)

        vectors = encoder.encode_once(list(texts), index)
        by_the_model = unit_length(unit_length(captions @ vectors) + unit_length(classes @ vectors))
        self._meanings = unit_length((1 - trust) * by_the_model + trust * (corrected @ vectors))
        self._name_meanings = names @ vectors

        # The words of the user's own caption count fully, and those of a spread one a little less.
        model_words = (captions + classes).multiply(1 - trust)
        self._text_weights = sparse.csc_array(model_words + corrected.multiply(trust / _TRUST_IN_THE_USER))
        self._texts_with_stem = _places_by_stem(list(texts))
        self._names_with_stem = _places_by_stem([row.name for row in rows])

    def scores(self, query: str) -> np.ndarray:
        [vector] = self._encoder.encode([query])
        meaning = np.maximum(self._meanings @ vector, self._name_meanings @ vector)
        presences = [self._presence(stem) for stem in _stems(query)]
        has_every_word = np.min(presences, axis=0) if presences else 0
        return (1 - _SHARE_OF_WORDS) * meaning + _SHARE_OF_WORDS * has_every_word

    def _presence(self, stem: str) -> np.ndarray:
        """From 0 to 1 for each file: how much of what is written of it has the stem."""
        presence = self._text_weights[:, self._texts_with_stem.get(stem, [])].sum(axis=1)
        presence[self._names_with_stem.get(stem, [])] = 1
        return np.minimum(presence, 1)


def _caption_weights(sound: FileDescription) -> dict[str, float]:
    return {caption: sound.captions.count(caption) / len(sound.captions) for caption in sound.captions}


def _class_weights(sound: FileDescription) -> dict[str, float]:
    """Each class's score, as a share of the best."""
    return {each["label"]: each["score"] / sound.heard[0]["score"] for each in sound.heard if each["score"]}


def _number_texts(weights: Sequence[Mapping[str, float]]) -> dict[str, int]:
    different = dict.fromkeys(chain.from_iterable(weights))
    different.pop("", None)
    return {text: number for number, text in enumerate(different)}


def _files_by_texts(weights: Sequence[Mapping[str, float]], texts: Mapping[str, int]) -> sparse.csr_array:
    """A matrix with the weight that each file gives each text."""
    values = []
    rows = []
    columns = []
    for row, weighted in enumerate(weights):
        for text, weight in weighted.items():
            if text:
                values.append(weight)
                rows.append(row)
                columns.append(texts[text])
    return sparse.csr_array((values, (rows, columns)), shape=(len(weights), len(texts)), dtype=np.float32)


def _places_by_stem(texts: Sequence[str]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for place, text in enumerate(texts):
        for stem in _stems(text):
            places[stem].append(place)
    return dict(places)
