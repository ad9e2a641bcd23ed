"""Label smoothing towards the words that people used for the same clip."""

import numpy as np
import torch
from torch import Tensor

from divcap.models.output import WordShares
from divcap.text.vocabulary import EOS

_MOST_WORDS, _MOST_COUNTED = 40, 3
_LEAST_RARITY = 1.5
"""As an inverse document frequency: a content word is in the captions of under 22% of the clips."""


class ClipSmoothing:
    """Where a caption has a content word, `share` of the target goes to the clip's words, by tf-idf.
    Other places are left alone, or samples lose their grammar; and so are words that the caption has
    already said, or the generator learns to repeat itself.

    `tokens` holds every training caption, and `clips` each one's clip. `unknown` is the id of <unk>.
    """

    def __init__(self, tokens: np.ndarray, clips: np.ndarray, unknown: int, share: float) -> None:
        count = int(clips.max()) + 1
        keys = (clips[:, None] * unknown + tokens)[(tokens != EOS) & (tokens != unknown)]
        pairs, counts = np.unique(keys, return_counts=True)
        owners, words = np.divmod(pairs, unknown)
        rarity = np.log(count / np.bincount(words)[words])
        weights = np.minimum(counts, _MOST_COUNTED) * rarity
        ranks = np.arange(len(pairs)) - np.searchsorted(owners, owners)
        kept = ranks < _MOST_WORDS
        places, chosen = (owners[kept], ranks[kept]), np.lexsort((-weights, owners))[kept]
        self._words = np.zeros((count, _MOST_WORDS), np.int64)
        self._weights = np.zeros(self._words.shape, np.float32)
        self._words[places], self._weights[places] = words[chosen], weights[chosen]
        self._shares = np.zeros(unknown + 1, np.float32)
        self._shares[words[rarity > _LEAST_RARITY]] = share

    def __call__(self, captions: Tensor, clip_ids: Tensor) -> WordShares:
        """(clips, captions, tokens) -> (clips, captions, tokens, words)."""
        tokens, clips = captions.cpu().numpy(), clip_ids.cpu().numpy()[:, None, None]
        words = torch.from_numpy(self._words[clips])
        here = torch.from_numpy(tokens)[..., None] == words
        weights = torch.from_numpy(self._weights[clips]) * (here.cumsum(dim=2) == here)
        weights /= weights.sum(dim=-1, keepdim=True).clamp(min=1e-9)
        shares = weights * torch.from_numpy(self._shares[tokens])[..., None]
        return WordShares(words.to(captions.device).expand_as(shares), shares.to(captions.device))
