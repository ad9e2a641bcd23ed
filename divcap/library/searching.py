"""Ranks the files of a catalog, as it was at one moment, by a query or by an example."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from divcap.library.filling import descriptions_of
from divcap.library.index import SoundIndex
from divcap.library.likeness import SoundSpace
from divcap.library.rows import CAPTION, CAT_ID, FROM_MODEL, FROM_USER, SOURCE, STATUS, CatalogRow, tidy
from divcap.library.sentences import SentenceEncoder
from divcap.library.table import CatalogTable
from divcap.library.wording import WordingIndex

_FEEDBACK_FILES = 20
_FEEDBACK_TEMPERATURE = 0.1
_SHARE_OF_FEEDBACK = 0.4
"""Part of a file's score is its likeness in sound to the query's best hits, because its own captions may be
wrong. The hits are weighed by a softmax of their scores."""


@dataclass(frozen=True)
class SearchResult:
    file_name: str
    """As in the catalog."""
    score: float
    """At most 1. It orders the results of one search, and is not a probability."""
    caption: str
    caption_source: str
    """`model`, `user`, `earlier catalog`, or the name of the corrected file that the caption came from."""
    cat_id: str
    """In the Universal Category System. It is blank where the model is doubtful."""
    seconds: float | None


class CatalogSnapshot:
    """A table and its index, read into memory."""

    def __init__(self, table: CatalogTable, index: SoundIndex) -> None:
        self.descriptions = descriptions_of(table.rows, index)
        self.rows = [row for row in table.rows if row.fingerprint in self.descriptions and not row[STATUS]]
        """The rows of the files that a search can find. Arrays of scores come in this order."""
        self.places_by_name: dict[str, int] = {}
        for place, row in enumerate(self.rows):
            self.places_by_name.setdefault(row.name, place)
        self.absent_rows = [row for row in table.rows if row[STATUS]]
        self.space = SoundSpace(self.descriptions, index)
        places = [self.space.places.get(row.fingerprint, -1) for row in self.rows]
        self._places_in_space = np.array(places, int)
        self._has_embedding = self._places_in_space >= 0
        self.wording: WordingIndex | None = None

    def read_wording(self, encoder: SentenceEncoder, index: SoundIndex) -> None:
        """Searching by words needs this step, and searching by example does not."""
        self.wording = WordingIndex(self.rows, self.descriptions, encoder, index)

    def by_words(self, query: str, count: int) -> list[SearchResult]:
        if self.wording is None:  # There is no file to read about.
            return []
        scores = self.wording.scores(query)
        hits = np.argsort(-scores, kind="stable")[:_FEEDBACK_FILES]
        weights = np.exp(scores[hits] / _FEEDBACK_TEMPERATURE)
        weights = (weights / weights.sum()).astype(np.float32)
        audible = self._has_embedding[hits]
        typical_hit = weights[audible] @ self.space.blended[self._places_in_space[hits[audible]]]
        # A file without an embedding, such as a silent one, is judged by its words alone.
        likeness = self._for_rows(self.space.blended @ typical_hit, otherwise=scores)
        return self._best((1 - _SHARE_OF_FEEDBACK) * scores + _SHARE_OF_FEEDBACK * likeness, count)

    def by_likeness(self, likeness: np.ndarray, count: int, leave_out: Collection[str]) -> list[SearchResult]:
        """`likeness` has a value for each sound of `space`, and `leave_out` holds names."""
        scores = self._for_rows(likeness, otherwise=np.full(len(self.rows), -np.inf))
        return self._best(scores, count, leave_out)

    def _for_rows(self, values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        """Give each row the value of its sound in `space`. A row with no embedding gets `otherwise`."""
        result = otherwise.copy()
        result[self._has_embedding] = values[self._places_in_space[self._has_embedding]]
        return result

    def _best(self, scores: np.ndarray, count: int, leave_out: Collection[str] = ()) -> list[SearchResult]:
        results: dict[str, SearchResult] = {}
        for place in np.argsort(-scores, kind="stable"):
            if len(results) == count or not np.isfinite(scores[place]):
                break
            row = self.rows[place]
            if row.name not in leave_out:
                results.setdefault(row.name, self.result_for(row, float(scores[place])))
        return list(results.values())

    def result_for(self, row: CatalogRow, score: float = 0.0) -> SearchResult:
        """The row as a result, with any edit that was saved since the last update."""
        description = self.descriptions[row.fingerprint]
        caption = tidy(row[CAPTION])
        if row.correction:
            source = FROM_USER
        elif caption and row[SOURCE] not in ("", FROM_USER):
            source = row[SOURCE]
        else:
            source = FROM_MODEL
        if not caption:
            caption = description.captions[0]
        seconds = None if description.seconds is None else round(description.seconds, 3)
        return SearchResult(row.name, round(score, 3), caption, source, row[CAT_ID], seconds)
