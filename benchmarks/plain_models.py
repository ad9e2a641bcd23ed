"""The paper's networks from stock PyTorch layers, holding the weights of divcap's."""

import math
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.models.decoders.transformer import TransformerDecoder, sinusoids
from divcap.models.encoders.panns import Cnn10
from divcap.models.generator import Generator


def _stock_layer_weights(ours: dict[str, Tensor]) -> dict[str, Tensor]:
    """One of divcap's decoder layers, as the state dict of an `nn.TransformerDecoderLayer`."""
    our_prefixes = {
        "self_attn.in_proj_": "self_qkv.",
        "self_attn.out_proj.": "self_out.",
        "multihead_attn.out_proj.": "cross_out.",
        "linear1.": "expand.",
        "linear2.": "contract.",
        "norm1.": "norms.0.",
        "norm2.": "norms.1.",
        "norm3.": "norms.2.",
    }
    stock = {}
    for stock_prefix, our_prefix in our_prefixes.items():
        for kind in ("weight", "bias"):
            stock[stock_prefix + kind] = ours[our_prefix + kind]
    projections = [ours[f"cross_{part}.weight"] for part in ("query", "key", "value")]
    stock["multihead_attn.in_proj_weight"] = torch.cat(projections)
    # A key bias changes nothing, and a value bias is part of the output's, so divcap has neither.
    query_bias = ours["cross_query.bias"]
    stock["multihead_attn.in_proj_bias"] = F.pad(query_bias, (0, 2 * len(query_bias)))
    return stock


class PlainGenerator(nn.Module):
    """`nn.TransformerDecoder` over [frames; z]. Time comes first in its tensors, as in the stock layers."""

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        ours = generator.decoder
        assert isinstance(ours, TransformerDecoder)
        self.start_token = generator.start_token
        self.max_tokens = generator.max_tokens
        layers = [_stock_layer_weights(layer.state_dict()) for layer in ours.layers]
        layer = nn.TransformerDecoderLayer(
            ours.width, ours.heads, len(layers[0]["linear1.bias"]), activation="gelu"
        )
        self.decoder = nn.TransformerDecoder(layer, len(layers))
        for stock, weights in zip(self.decoder.layers, layers, strict=True):
            stock.load_state_dict(weights)
        self.adapter = deepcopy(generator.adapter)
        self.embedding = deepcopy(ours.embedding)
        self.output = deepcopy(generator.output)
        self.joined = nn.Linear(ours.width + generator.noise_width, ours.width)
        weight = torch.cat([generator.frame_weight, generator.noise_weight], dim=1)
        self.joined.load_state_dict({"weight": weight, "bias": generator.join_bias})
        self.positions = nn.Buffer(sinusoids(self.max_tokens, ours.width, weight.device)[:, None])
        self.to(weight.device).eval()

    def join(self, frames: Tensor, noise: Tensor) -> Tensor:
        """(clips, frames, channels) and (clips, noise width) -> (frames, clips, width)."""
        repeated = noise[:, None].expand(-1, frames.shape[1], -1)
        return self.joined(torch.cat([self.adapter(frames), repeated], dim=-1)).transpose(0, 1)

    def forward(self, prefixes: Tensor, memory: Tensor, padding: Tensor | None = None) -> Tensor:
        """(clips, steps) -> (steps, clips, width), the states that `output` reads."""
        steps = prefixes.shape[1]
        states = self.embedding(prefixes.T) * math.sqrt(memory.shape[-1]) + self.positions[:steps]
        causal = nn.Transformer.generate_square_subsequent_mask(steps, device=prefixes.device)
        return self.decoder(states, memory, causal, memory_key_padding_mask=padding, tgt_is_causal=True)


def _in_default_layout(tensor: Tensor) -> Tensor:
    """`contiguous` would leave a tensor with one channel marked as channels-last."""
    return tensor.flatten().view(tensor.shape)


class PlainCnn(nn.Module):
    """A frozen PANNs encoder: convolution, batch norm and ReLU, one after another."""

    def __init__(self, encoder: Cnn10) -> None:
        super().__init__()
        self.bn0 = deepcopy(encoder.bn0)
        self.layers = nn.Sequential()
        for index in range(encoder.blocks):
            block = encoder.get_submodule(f"conv_block{index + 1}")
            for number in (1, 2):
                conv = deepcopy(block.get_submodule(f"conv{number}"))
                norm = deepcopy(block.get_submodule(f"bn{number}"))
                self.layers.extend([conv, norm, nn.ReLU(inplace=True)])
            if index < encoder.pooled_blocks:
                self.layers.append(nn.AvgPool2d(2))
        for weight in self.parameters():
            weight.data = _in_default_layout(weight.data)
        self.eval()

    def forward(self, log_mels: Tensor) -> Tensor:
        """(clips, time, mels) -> (clips, frames, channels)."""
        maps = self.bn0(log_mels[:, None].transpose(1, 3)).transpose(1, 3)
        return self.layers(_in_default_layout(maps)).mean(dim=3).transpose(1, 2)
