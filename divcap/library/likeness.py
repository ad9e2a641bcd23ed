"""Which of a library's sounds are alike, by the tagger's embeddings."""

import hashlib
from collections.abc import Mapping

import numpy as np
from scipy import sparse

from divcap.library.index import SoundIndex
from divcap.text.captions import FileDescription

NEIGHBOURS = 8
_SHARPNESS = 3
"""A neighbour counts by its cosine to this power, so that only close ones count for much."""
_COSINES_AT_ONCE = 2**23


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Zero vectors stay zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def _closeness(cosines: np.ndarray) -> np.ndarray:
    return np.maximum(cosines, 0) ** _SHARPNESS


class SoundSpace:
    """The sounds that have an embedding, each joined to its nearest neighbours.

    Copies of a file are one sound. A sound's vector is the square root of its embedding, less the library's
    mean, at unit length.
    """

    def __init__(self, descriptions: Mapping[str, FileDescription], index: SoundIndex) -> None:
        embeddings = {
            fingerprint: descriptions[fingerprint].embedding
            for fingerprint in sorted(descriptions)
            if descriptions[fingerprint].embedding is not None
        }
        self.places = {fingerprint: place for place, fingerprint in enumerate(embeddings)}
        """Each sound's row in the arrays, by its fingerprint."""
        stored = np.array(list(embeddings.values())) if embeddings else np.zeros((0, 1))
        roots = _signed_roots(stored)
        # With the exact mean, the two sounds of a tiny library would be opposites however similar they are.
        # Dividing by one more avoids that, and makes no difference in a large library.
        self._mean = roots.sum(axis=0) / np.float32(len(roots) + 1)
        self.vectors = unit_length(roots - self._mean)

        digest = hashlib.sha256(stored.data).hexdigest() if embeddings else ""
        neighbours = index.neighbours(digest)
        if neighbours is None:
            neighbours = _nearest_neighbours(self.vectors)
            index.cache_neighbours(digest, neighbours)
        self.graph = _weighted_graph(self.vectors, neighbours)
        """Row i holds the closeness of sound i to each of its neighbours."""
        self.blended = unit_length(self.vectors + self.graph @ self.vectors)
        """Each vector blended with its neighbours', which says more of its kind and less of the one take."""

    def likeness_to_member(self, fingerprint: str) -> np.ndarray:
        """How like one of the library's sounds each of its sounds is."""
        place = self.places[fingerprint]
        return self._likeness(self.vectors[place], self.blended[place])

    def likeness_to_embedding(self, embedding: np.ndarray) -> np.ndarray:
        """How like a sound from outside the library each of its sounds is."""
        vector = unit_length(_signed_roots(embedding) - self._mean)
        cosines = self.vectors @ vector
        nearest = np.argsort(-cosines)[:NEIGHBOURS]
        blended = unit_length(vector + _closeness(cosines[nearest]) @ self.vectors[nearest])
        return self._likeness(vector, blended)

    def _likeness(self, vector: np.ndarray, blended: np.ndarray) -> np.ndarray:
        """The mean of two cosines: the blended one finds the same kind, and the plain one the same take."""
        return (self.vectors @ vector + self.blended @ blended) / 2


def _signed_roots(embeddings: np.ndarray) -> np.ndarray:
    """Square roots, so that a few strong channels do not decide the cosine. YAMNet's are never negative."""
    values = embeddings.astype(np.float32)
    roots = np.sqrt(np.abs(values))
    return np.copysign(roots, values, out=roots)


def _nearest_neighbours(vectors: np.ndarray) -> np.ndarray:
    """The places of each vector's nearest others, found in blocks so that memory stays small."""
    count = min(NEIGHBOURS, max(len(vectors) - 1, 0))
    neighbours = np.zeros((len(vectors), count), np.int32)
    if count == 0:
        return neighbours
    block_size = max(1, _COSINES_AT_ONCE // len(vectors))
    for start in range(0, len(vectors), block_size):
        cosines = vectors[start : start + block_size] @ vectors.T
        rows = np.arange(len(cosines))
        cosines[rows, start + rows] = -np.inf
        for rank in range(count):  # For so few, this is faster than partitioning each row.
            nearest = cosines.argmax(axis=1)
            neighbours[start + rows, rank] = nearest
            cosines[rows, nearest] = -np.inf
    return neighbours


def _weighted_graph(vectors: np.ndarray, neighbours: np.ndarray) -> sparse.csr_array:
    size = len(vectors)
    count = neighbours.size // max(size, 1)
    neighbours = neighbours.reshape(size, count)
    cosines = np.zeros((size, count), np.float32)
    for rank in range(count):
        cosines[:, rank] = np.einsum("ij,ij->i", vectors, vectors[neighbours[:, rank]])
    sources = np.repeat(np.arange(size), count)
    return sparse.csr_array((_closeness(cosines).ravel(), (sources, neighbours.ravel())), shape=(size, size))
