"""The networks that judge captions: the discriminator and the semantic evaluator."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence

from divcap.models.generator import real_tokens
from divcap.text.vocabulary import EOS


class CaptionReader(nn.Module):
    """A single-layer GRU's state at each token, with the mask of real tokens."""

    def __init__(self, vocabulary_size: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, width)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.gru = nn.GRU(width, width, batch_first=True)

    def forward(self, captions: Tensor) -> tuple[Tensor, Tensor]:
        # cuDNN refuses a backward pass in eval mode, and a single layer has no dropout to turn off.
        self.gru.train()
        states, _ = self.gru(self.embedding(captions.flatten(0, -2)))
        return states.unflatten(0, captions.shape[:-1]), real_tokens(captions)

    def last_state(self, captions: Tensor) -> Tensor:
        """The state after each caption's end token. Packing skips the padding, about half of a batch."""
        self.gru.train()
        rows = captions.flatten(0, -2)
        lengths = real_tokens(rows).sum(dim=1).cpu()
        words = pack_padded_sequence(rows, lengths, batch_first=True, enforce_sorted=False)
        _, state = self.gru(words._replace(data=self.embedding(words.data)))
        return state[0].unflatten(0, captions.shape[:-1])


class Discriminator(nn.Module):
    """The logit that a person wrote a caption."""

    def __init__(self, vocabulary_size: int, *, width: int = 128) -> None:
        super().__init__()
        self.options = {"width": width}
        self.reader = CaptionReader(vocabulary_size, width)
        self.verdict = nn.Linear(width, 1)

    def forward(self, captions: Tensor) -> Tensor:
        return self.verdict(self.reader.last_state(captions)).squeeze(-1).float()


class SemanticEvaluator(nn.Module):
    """The cosine between a clip (a CNN over the encoder's frames) and a caption (a GRU)."""

    def __init__(
        self, vocabulary_size: int, frame_width: int, *, width: int = 128, dropout: float = 0.2
    ) -> None:
        super().__init__()
        self.options = {"width": width, "dropout": dropout}
        self.norm = nn.LayerNorm(frame_width)
        self.reduce = nn.Linear(frame_width, width)
        self.convolution = nn.Conv1d(width, width, kernel_size=3, padding=1)
        self.clip_head = nn.Linear(width, width)
        self.reader = CaptionReader(vocabulary_size, width)
        self.caption_head = nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)

    def embed_clips(self, frames: Tensor, padding: Tensor) -> Tensor:
        is_padding = padding[..., None]
        states = self.reduce(self.dropout(self.norm(frames))).masked_fill(is_padding, 0)
        from_neighbours = self.convolution(states.transpose(1, 2)).transpose(1, 2)
        states = F.relu(states + from_neighbours).masked_fill(is_padding, 0)
        mean = states.sum(dim=1) / (~is_padding).sum(dim=1)
        pooled = mean + states.amax(dim=1)
        return F.normalize(self.clip_head(self.dropout(pooled)).float(), dim=-1)

    def embed_captions(self, captions: Tensor) -> Tensor:
        states, real = self.reader(captions)
        pooled = states.masked_fill(~real[..., None], 0).sum(dim=-2) / real.sum(dim=-1, keepdim=True)
        return F.normalize(self.caption_head(self.dropout(pooled)).float(), dim=-1)

    def forward(self, frames: Tensor, padding: Tensor, captions: Tensor) -> Tensor:
        return (self.embed_clips(frames, padding)[:, None] * self.embed_captions(captions)).sum(dim=-1)

    def pairing_loss(
        self, frames: Tensor, padding: Tensor, captions: Tensor, clip_ids: Tensor, temperature: float = 0.1
    ) -> tuple[Tensor, Tensor]:
        """Cross-entropy of finding each caption's clip among the batch's clips, and how often it is found."""
        present = captions[..., 0] != EOS
        owners = present.nonzero()[:, 0]
        logits = self.embed_captions(captions[present]) @ self.embed_clips(frames, padding).T / temperature
        # A clip that is in the batch twice is not its own negative.
        twins = (clip_ids[:, None] == clip_ids).fill_diagonal_(False)
        logits = logits.float().masked_fill(twins[owners], -torch.inf)
        accuracy = (logits.argmax(dim=1) == owners).float().mean()
        return F.cross_entropy(logits, owners), accuracy
