"""Gives each correction to the sounds that are like the corrected one.

This is label propagation (Zhu and Ghahramani, 2002) on the graph of nearest neighbours. Picture a walk that
starts at a sound and steps from neighbour to neighbour. At each sound it may stop, the more likely the surer
the model is of that sound's caption. It always stops at a sound whose caption the user wrote. A sound takes a
correction if enough of its walks end at corrected sounds, and it takes the one at which most of them end.
"""

from collections.abc import Collection, Mapping

import numpy as np
from scipy import sparse

from divcap.library.likeness import SoundSpace
from divcap.text.captions import DOUBTFUL, FileDescription

_ONE_SIDED_SHARE = 0.1
"""What an edge counts for when only one of its two sounds has the other among its neighbours."""
_LEAST_STOPPING_WEIGHT = 0.05
_STOPPING_WEIGHT_OF_A_SURE_CAPTION = 0.3
"""A walk chooses between stopping and each edge in proportion to their weights. An edge weighs at most 1."""
_SHARE_NEEDED = 0.3
"""The share of a sound's walks that must end at corrected sounds."""
_STEPS = 30
_NEGLIGIBLE_SHARE = 0.001
"""Smaller shares are dropped, so that thousands of corrections need little memory."""


def spread_corrections(
    space: SoundSpace,
    descriptions: Mapping[str, FileDescription],
    corrected: Collection[str],
    confirmed: Collection[str] = (),
) -> dict[str, str]:
    """For each sound that takes a correction, the corrected sound that gives it. All are fingerprints.

    A `confirmed` sound is one for which the user insists on the model's caption. It stops a spread.
    """
    sources = sorted(fingerprint for fingerprint in corrected if fingerprint in space.places)
    if not sources:
        return {}
    steps = _step_chances(space, descriptions, ends={*corrected, *confirmed})
    source_places = [space.places[fingerprint] for fingerprint in sources]
    at_sources = sparse.csr_array(
        (np.ones(len(sources), np.float32), (source_places, range(len(sources)))),
        shape=(len(space.places), len(sources)),
    )

    # shares[i, j] is the share of sound i's walks that have ended at source j. The totals over the sources
    # are kept apart, so that they include the small shares that are dropped.
    shares = at_sources
    total_shares = at_sources.sum(axis=1)
    for _ in range(_STEPS):
        total_shares = steps @ total_shares + at_sources.sum(axis=1)
        shares = steps @ shares + at_sources
        shares.data[shares.data < _NEGLIGIBLE_SHARE] = 0
        shares.eliminate_zeros()

    takes_one = (total_shares >= _SHARE_NEEDED) & (shares.sum(axis=1) > 0)
    strongest = shares.argmax(axis=1)
    return {
        fingerprint: sources[strongest[place]]
        for fingerprint, place in space.places.items()
        if takes_one[place]
    }


def _step_chances(
    space: SoundSpace, descriptions: Mapping[str, FileDescription], ends: Collection[str]
) -> sparse.csr_array:
    """The chance that a walk at each sound steps to each other sound. No walk leaves one of the `ends`."""
    mutual = space.graph.minimum(space.graph.T)
    one_sided = space.graph.maximum(space.graph.T) - mutual
    edges = mutual + _ONE_SIDED_SHARE * one_sided

    stated = (descriptions[fingerprint].confidence for fingerprint in space.places)
    confidences = np.array([DOUBTFUL if confidence is None else confidence for confidence in stated])
    stopping_weights = _LEAST_STOPPING_WEIGHT + _STOPPING_WEIGHT_OF_A_SURE_CAPTION * confidences**2
    scales = 1 / (edges.sum(axis=1) + stopping_weights)
    end_places = [place for fingerprint, place in space.places.items() if fingerprint in ends]
    scales[end_places] = 0
    return sparse.csr_array(sparse.diags_array(scales) @ edges, dtype=np.float32)
