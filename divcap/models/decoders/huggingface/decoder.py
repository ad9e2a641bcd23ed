"""A language model as the decoder. A causal one reads the frames as a prefix, and the decoder of an
encoder-decoder one reads them by cross-attention."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.errors import DivcapError
from divcap.files.hub import import_hf
from divcap.models.decoders.huggingface.loading import CAUSAL, build_network, read_pretrained
from divcap.models.interfaces import Decoder, Memory, TrainingData
from divcap.registry import register_decoder
from divcap.text.pieces import Pieces
from divcap.text.vocabulary import Vocabulary

_RATE_SCALES = {"whole": 0.1, "lora": 1.0, "frozen": 1.0}
"""Pretrained weights learn more slowly than new ones, or they lose what they knew."""
_OPTIONS = ("model", "train", "lora_rank", "max_frames", "restrict_output", "dropout")


@dataclass
class _Cache:
    frames: Tensor
    """(rows, frames, width), joined with z."""
    visible: Tensor
    """(rows, frames)"""
    rows: Tensor | None = None
    """The rows that the next step wants. Waiting for it lets beams share the work on the frames."""
    past: Any = None
    steps: int = 0


def pooled(frames: Tensor, padding: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """Each clip's visible frames, averaged in order into at most `most`, and which of those exist."""
    counts = (~padding).sum(dim=1, keepdim=True)
    groups = ((~padding).cumsum(dim=1) - 1) * counts.clamp(max=most) // counts
    places = torch.arange(min(most, frames.shape[1]), device=frames.device)
    members = (groups[:, None] == places[:, None]) & ~padding[:, None]
    sizes = members.sum(dim=2, keepdim=True)
    return (members / sizes.clamp(min=1)).to(frames.dtype) @ frames, sizes[..., 0] > 0


def _check(train: object, **counts: object) -> None:
    if str(train) not in _RATE_SCALES:
        raise DivcapError(f"the decoder's train is {train!r}; choose {', '.join(_RATE_SCALES)}")
    for name, count in counts.items():
        if type(count) is not int or count < 1:
            raise DivcapError(f"the decoder's {name} is {count!r}, and must be a whole number from 1")


@register_decoder("huggingface")
class HuggingFaceDecoder(Decoder):
    """`model` only records which hub model the weights began as. It is None for a local folder."""

    def __init__(
        self,
        vocabulary_size: int,
        *,
        config: Mapping[str, Any],
        tokenizer: str,
        pieces: Sequence[int],
        own_head: bool,
        state_scale: float,
        model: str | None = None,
        train: str = "whole",
        lora_rank: int = 8,
        max_frames: int = 32,
        restrict_output: bool = False,
        dropout: float | None = None,
    ) -> None:
        super().__init__()
        _check(train, lora_rank=lora_rank, max_frames=max_frames)
        self.network = build_network(config, len(pieces) + 3, dropout)
        self._tokenizer, self._kept = import_hf("tokenizers").Tokenizer.from_str(tokenizer), pieces
        self.width, self.causal = self.network.config.hidden_size, config["model_type"] in CAUSAL
        self.own_head = nn.Embedding(len(pieces) + 3, self.width) if own_head else None
        self.max_frames, self.state_scale, self.rate_scale = max_frames, state_scale, _RATE_SCALES[train]
        if context := getattr(self.network.config, "max_position_embeddings", None):
            self.most_tokens = context - max_frames * self.causal
        self.requires_grad_(train == "whole")
        if train == "lora":
            peft = import_hf("peft")
            # GPT-2 stores its matrices transposed.
            lora = peft.LoraConfig(
                r=lora_rank,
                lora_alpha=2 * lora_rank,
                target_modules="all-linear",
                fan_in_fan_out=config["model_type"] == "gpt2",
            )
            peft.inject_adapter_in_model(lora, self.network)
        self.train()

    @classmethod
    def initial(
        cls, data: TrainingData, vocabulary: Vocabulary, **options: Any
    ) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """`model` is a name on the Hugging Face hub, or a folder that `save_pretrained` wrote."""
        if not options.get("model") or options.keys() - set(_OPTIONS):
            raise DivcapError(
                f"the decoder 'huggingface' takes `model` and, if you like, {', '.join(_OPTIONS[1:])}, "
                f"as in {{name: huggingface, model: distilbert/distilgpt2}}; it was given {options}"
            )
        counts = {name: options[name] for name in ("lora_rank", "max_frames") if name in options}
        _check(options.get("train", "whole"), **counts)
        if "lora_rank" in options and options.get("train") != "lora":
            raise DivcapError("the decoder's lora_rank needs train: lora")
        words = vocabulary.words if options.get("restrict_output") else None
        found, weights = read_pretrained(str(options["model"]), words)
        if options.get("train") == "lora":  # It moves each matrix into a `base_layer`, beside two new ones.
            fresh = cls(0, **options | found).state_dict()
            weights = {
                key: value if ".lora_" in key else weights[key.replace(".base_layer", "")]
                for key, value in fresh.items()
            }
        return options | found, weights

    def pieces(self, vocabulary: Vocabulary) -> Pieces:
        return Pieces(self._tokenizer, self._kept, vocabulary)

    @property
    def embedding(self) -> nn.Embedding:  # type: ignore[override]
        """The output layer's weights, which most models also read their tokens with."""
        return self.network.get_input_embeddings() if self.own_head is None else self.own_head

    def _joined(self, memory: Memory) -> tuple[Tensor, Tensor]:
        """Each caption's frames and mask."""
        if memory.offsets.shape[2] > 1:
            raise DivcapError("noise_per_step does not work with a pretrained decoder, which reads z once")
        frames, visible = pooled(memory.frames, memory.padding, self.max_frames)
        joined = (frames[:, None] + memory.offsets).flatten(0, 1)
        return joined, visible.repeat_interleave(memory.offsets.shape[1], dim=0)

    def _read(self, tokens: Tensor, cache: _Cache, keep: bool) -> Tensor:
        """The states of (rows, new tokens). A causal model first reads the prefix, unless it has already."""
        if self.causal:
            inputs = self.network.get_input_embeddings()(tokens)
            if cache.past is None:
                inputs = torch.cat([cache.frames.to(inputs.dtype), inputs], dim=1)
            mask = F.pad(cache.visible, (0, cache.steps + tokens.shape[1]), value=True)
            # Padding takes no position, so that a caption does not depend on its batch.
            positions = (mask.cumsum(dim=1) - 1)[:, -inputs.shape[1] :]
            given = {"inputs_embeds": inputs, "attention_mask": mask, "position_ids": positions}
        else:
            given = {
                "input_ids": tokens,
                "encoder_hidden_states": cache.frames,
                "encoder_attention_mask": cache.visible,
            }
        result = self.network(**given, cache=cache.past, use_cache=keep)
        cache.past, cache.steps = result.cache, cache.steps + tokens.shape[1]
        return self.state_scale * result.last_hidden_state[:, -tokens.shape[1] :]

    def forward(self, tokens: Tensor, real: Tensor, memory: Memory) -> Tensor:
        return self._read(tokens.flatten(0, 1), _Cache(*self._joined(memory)), False)[real.flatten(0, 1)]

    def start(self, memory: Memory, max_tokens: int) -> _Cache:
        frames, visible = self._joined(memory)
        # A search's beams, and the captions of one z, begin alike.
        new = F.pad(
            (memory.offsets[:, 1:] != memory.offsets[:, :-1]).flatten(2).any(dim=2), (1, 0), value=True
        )
        return _Cache(frames[new.flatten()], visible[new.flatten()], new.flatten().cumsum(dim=0) - 1)

    def step(self, tokens: Tensor, cache: _Cache) -> Tensor:
        if cache.past is None:  # Every row reads <sos>.
            return self._read(tokens[:1, None].expand(len(cache.frames), 1), cache, True)[cache.rows, 0]
        if (rows := cache.rows) is not None:
            cache.past.reorder_cache(rows)
            cache.frames, cache.visible, cache.rows = cache.frames[rows], cache.visible[rows], None
        return self._read(tokens[:, None], cache, True)[:, 0]

    def select(self, cache: _Cache, rows: Tensor) -> _Cache:
        return replace(cache, rows=rows if cache.rows is None else cache.rows[rows])

    fork = select
