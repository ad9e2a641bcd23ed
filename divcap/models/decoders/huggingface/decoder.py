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
from divcap.models.decoders.huggingface.loading import CAUSAL, build_network, read_pieces, read_pretrained
from divcap.models.interfaces import Decoder, Memory, TrainingData
from divcap.registry import register_decoder
from divcap.text.pieces import Pieces, unspellable
from divcap.text.vocabulary import EOS, Vocabulary

_RATE_SCALES = {"whole": 0.1, "lora": 1.0, "frozen": 1.0}
"""Pretrained weights learn more slowly than new ones, or they lose what they knew."""
_OPTIONAL = ("train", "lora_rank", "max_frames", "restrict_output", "dropout")
"""What a config may give, besides `model`."""
_OTHER_TOKENS = 3
"""<eos>, <unk> and <sos>."""


@dataclass
class _Cache:
    frames: Tensor
    """(rows, frames, width), joined with z."""
    visible: Tensor
    """(rows, frames)"""
    rows: Tensor | None = None
    """The rows that the next step wants. Waiting for it lets beams share the work on the frames."""
    past: Any = None
    """transformers' own cache of keys and values."""
    steps: int = 0


def pooled(frames: Tensor, padding: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """Each clip's visible frames, averaged in order into at most `most`, and which of those exist."""
    visible = ~padding
    counts = visible.sum(dim=1, keepdim=True)
    place_of_frame = (visible.cumsum(dim=1) - 1) * counts.clamp(max=most) // counts
    places = torch.arange(min(most, frames.shape[1]), device=frames.device)
    members = (place_of_frame[:, None] == places[:, None]) & visible[:, None]  # (clips, places, frames)
    sizes = members.sum(dim=2, keepdim=True)
    shares = (members / sizes.clamp(min=1)).to(frames.dtype)
    return shares @ frames, sizes[..., 0] > 0


def _check_values(train: object, **counts: object) -> None:
    if str(train) not in _RATE_SCALES:
        raise DivcapError(f"the decoder's train is {train!r}; choose {', '.join(_RATE_SCALES)}")
    for name, count in counts.items():
        if type(count) is not int or count < 1:
            raise DivcapError(f"the decoder's {name} is {count!r}, and must be a whole number from 1")


def _check_config(options: Mapping[str, Any]) -> None:
    """A config's options, before any download."""
    if not options.get("model") or options.keys() - {"model", *_OPTIONAL}:
        raise DivcapError(
            f"the decoder 'huggingface' takes `model` and, if you like, {', '.join(_OPTIONAL)}, "
            f"as in {{name: huggingface, model: distilbert/distilgpt2}}; it was given {options}"
        )
    counts = {name: options[name] for name in ("lora_rank", "max_frames") if name in options}
    _check_values(options.get("train", "whole"), **counts)
    if "lora_rank" in options and options.get("train") != "lora":
        raise DivcapError("the decoder's lora_rank needs train: lora")


@register_decoder("huggingface")
class HuggingFaceDecoder(Decoder):
    """`model` only records which hub model the weights began as. It is None for a local folder.
    With `leading_end`, the network reads the end token before the start token, as BART's does."""

    def __init__(
        self,
        vocabulary_size: int,
        *,
        config: Mapping[str, Any],
        tokenizer: str,
        pieces: Sequence[int],
        own_head: bool,
        state_scale: float,
        leading_end: bool = False,
        model: str | None = None,
        train: str = "whole",
        lora_rank: int = 8,
        max_frames: int = 32,
        restrict_output: bool = False,
        dropout: float | None = None,
    ) -> None:
        super().__init__()
        _check_values(train, lora_rank=lora_rank, max_frames=max_frames)
        tokens = len(pieces) + _OTHER_TOKENS
        self.network = build_network(config, tokens, dropout)
        self._tokenizer = import_hf("tokenizers").Tokenizer.from_str(tokenizer)
        self._kept = pieces
        self.width = self.network.config.hidden_size
        self.causal = config["model_type"] in CAUSAL
        self.own_head = nn.Embedding(tokens, self.width) if own_head else None
        self.max_frames = max_frames
        self.state_scale = state_scale
        self.leading_end = leading_end
        self.rate_scale = _RATE_SCALES[train]
        if context := getattr(self.network.config, "max_position_embeddings", None):
            self.most_tokens = context
            if self.causal:
                self.most_tokens -= max_frames
            if leading_end:
                self.most_tokens -= 1
        self.requires_grad_(train == "whole")
        if train == "lora":
            self._add_lora(lora_rank)
        self.train()

    def _add_lora(self, rank: int) -> None:
        peft = import_hf("peft")
        is_transposed = self.network.config.model_type == "gpt2"  # That is how it stores its matrices.
        lora = peft.LoraConfig(
            r=rank, lora_alpha=2 * rank, target_modules="all-linear", fan_in_fan_out=is_transposed
        )
        peft.inject_adapter_in_model(lora, self.network)

    @classmethod
    def initial(
        cls, data: TrainingData, vocabulary: Vocabulary, **options: Any
    ) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """`model` is a name on the Hugging Face hub, or a folder that `save_pretrained` wrote."""
        _check_config(options)
        words = vocabulary.words if options.get("restrict_output") else None
        found, pretrained = read_pretrained(str(options["model"]), words)
        options |= found
        if options.get("train") != "lora":
            return options, pretrained
        # LoRA moves each matrix into a `base_layer`, beside two new ones.
        weights = cls(0, **options).state_dict()
        for key in weights:
            if ".lora_" not in key:
                weights[key] = pretrained[key.replace(".base_layer", "")]
        return options, weights

    @classmethod
    def unwritable_words(cls, words: Sequence[str], **options: Any) -> list[str]:
        if "tokenizer" in options:  # They are a stored model's options.
            tokenizer = import_hf("tokenizers").Tokenizer.from_str(options["tokenizer"])
            return unspellable(tokenizer, options["pieces"], words)
        _check_config(options)
        tokenizer, pieces = read_pieces(str(options["model"]))
        return unspellable(tokenizer, pieces, words)

    def pieces(self, vocabulary: Vocabulary) -> Pieces:
        return Pieces(self._tokenizer, self._kept, vocabulary)

    @property
    def embedding(self) -> nn.Embedding:  # type: ignore[override]
        """The output layer's weights, which most models also read their tokens with."""
        return self.network.get_input_embeddings() if self.own_head is None else self.own_head

    def _joined(self, memory: Memory) -> tuple[Tensor, Tensor]:
        """Each caption's frames and mask."""
        _, captions, noise_steps, _ = memory.offsets.shape
        if noise_steps > 1:
            raise DivcapError("noise_per_step does not work with a pretrained decoder, which reads z once")
        frames, visible = pooled(memory.frames, memory.padding, self.max_frames)
        joined = (frames[:, None] + memory.offsets).flatten(0, 1)
        return joined, visible.repeat_interleave(captions, dim=0)

    def _causal_inputs(self, tokens: Tensor, cache: _Cache) -> dict[str, Tensor]:
        inputs = self.network.get_input_embeddings()(tokens)
        if cache.past is None:
            inputs = torch.cat([cache.frames.to(inputs.dtype), inputs], dim=1)
        mask = F.pad(cache.visible, (0, cache.steps + tokens.shape[1]), value=True)
        # Padding takes no position, so that a caption does not depend on its batch.
        positions = (mask.cumsum(dim=1) - 1)[:, -inputs.shape[1] :]
        return {"inputs_embeds": inputs, "attention_mask": mask, "position_ids": positions}

    def _cross_attention_inputs(self, tokens: Tensor, cache: _Cache) -> dict[str, Tensor]:
        if self.leading_end and cache.past is None:
            tokens = F.pad(tokens, (1, 0), value=EOS)
        return {
            "input_ids": tokens,
            "encoder_hidden_states": cache.frames,
            "encoder_attention_mask": cache.visible,
        }

    def _read(self, tokens: Tensor, cache: _Cache, *, use_cache: bool) -> Tensor:
        """The states of (rows, new tokens). The first call also reads whatever comes before <sos>."""
        make_inputs = self._causal_inputs if self.causal else self._cross_attention_inputs
        result = self.network(**make_inputs(tokens, cache), cache=cache.past, use_cache=use_cache)
        cache.past = result.cache
        cache.steps += tokens.shape[1]
        return self.state_scale * result.last_hidden_state[:, -tokens.shape[1] :]

    def forward(self, tokens: Tensor, real: Tensor, memory: Memory) -> Tensor:
        frames, visible = self._joined(memory)
        states = self._read(tokens.flatten(0, 1), _Cache(frames, visible), use_cache=False)
        return states[real.flatten(0, 1)]

    def start(self, memory: Memory, max_tokens: int) -> _Cache:
        """Neighbouring rows with the same z, such as a search's beams, share their first step."""
        frames, visible = self._joined(memory)
        differs_from_last = (memory.offsets[:, 1:] != memory.offsets[:, :-1]).flatten(2).any(dim=2)
        is_new = F.pad(differs_from_last, (1, 0), value=True).flatten()
        return _Cache(frames[is_new], visible[is_new], rows=is_new.cumsum(dim=0) - 1)

    def step(self, tokens: Tensor, cache: _Cache) -> Tensor:
        if cache.past is None:
            starts = tokens[:1, None].expand(len(cache.frames), 1)  # Every row reads <sos>.
            return self._read(starts, cache, use_cache=True)[cache.rows, 0]
        if cache.rows is not None:
            cache.past.reorder_cache(cache.rows)
            cache.frames = cache.frames[cache.rows]
            cache.visible = cache.visible[cache.rows]
            cache.rows = None
        return self._read(tokens[:, None], cache, use_cache=True)[:, 0]

    def select(self, cache: _Cache, rows: Tensor) -> _Cache:
        return replace(cache, rows=rows if cache.rows is None else cache.rows[rows])

    fork = select
