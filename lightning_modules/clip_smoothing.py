"""Label smoothing towards the words that people used for the same clip."""

import numpy as np
import torch
from torch import Tensor

from divcap.models.output import WordShares
from divcap.text.vocabulary import EOS

_MOST_WORDS = 40
"""At most this many words are kept for each clip."""
_MOST_COUNTED = 3
"""A word that a clip's captions use more often than this gains no more weight."""
_LEAST_RARITY = 1.5
"""As an inverse document frequency: a content word is in the captions of under 22% of the clips."""


class ClipSmoothing:
    """Where the target is a content word, `share` of its probability is spread over the words of all the
    clip's captions, in proportion to their tf-idf.

    Other targets are not smoothed, because samples would then lose their grammar. Words that the caption has
    already used get no share, because the generator would then learn to repeat itself.

    `tokens` holds every training caption, and `clips` each one's clip. `unknown` is the id of <unk>.
    """

    def __init__(self, tokens: np.ndarray, clips: np.ndarray, unknown: int, share: float) -> None:
        clip_count = int(clips.max()) + 1
        # Count each (clip, word) pair, as one integer. The pairs come out sorted by clip.
        is_word = (tokens != EOS) & (tokens != unknown)
        pairs, counts = np.unique((clips[:, None] * unknown + tokens)[is_word], return_counts=True)
        owners, words = np.divmod(pairs, unknown)
        rarity = np.log(clip_count / np.bincount(words)[words])
        weights = np.minimum(counts, _MOST_COUNTED) * rarity

        # Keep each clip's heaviest words, in a table with a row for each clip.
        heaviest_first = np.lexsort((-weights, owners))
        rank_in_clip = np.arange(len(pairs)) - np.searchsorted(owners, owners)
        is_kept = rank_in_clip < _MOST_WORDS
        chosen = heaviest_first[is_kept]
        cells = (owners[is_kept], rank_in_clip[is_kept])
        self._words = np.zeros((clip_count, _MOST_WORDS), np.int64)
        self._words[cells] = words[chosen]
        self._weights = np.zeros(self._words.shape, np.float32)
        self._weights[cells] = weights[chosen]

        self._shares = np.zeros(unknown + 1, np.float32)
        """For each word, how much of its target it gives away."""
        self._shares[words[rarity > _LEAST_RARITY]] = share

    def __call__(self, captions: Tensor, clip_ids: Tensor) -> WordShares:
        """(clips, captions, tokens) -> (clips, captions, tokens, words)."""
        tokens = captions.cpu().numpy()
        clips = clip_ids.cpu().numpy()[:, None, None]
        words = torch.from_numpy(self._words[clips])

        is_this_token = (torch.from_numpy(tokens)[..., None] == words).int()
        was_said_before = is_this_token.cumsum(dim=2) > is_this_token
        weights = torch.where(was_said_before, 0.0, torch.from_numpy(self._weights[clips]))
        weights /= weights.sum(dim=-1, keepdim=True).clamp(min=1e-9)
        shares = weights * torch.from_numpy(self._shares[tokens])[..., None]
        return WordShares(words.to(captions.device).expand_as(shares), shares.to(captions.device))
