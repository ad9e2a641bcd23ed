"""What differs between the Hugging Face architectures: preprocessing, window, and which frames are sound."""

import inspect
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.errors import DivcapError
from divcap.files.hub import architecture_options, import_hf

_WINDOWS_AT_ONCE = {"cpu": 1, "cuda": 32}
"""A window is already a thousand tokens, so on a CPU more of them only cost memory."""


class Family:
    """One architecture's network and feature extractor, built from JSON."""

    prefix: ClassVar[str]
    """How the name of transformers' model class for it begins."""
    extractor_prefix: ClassVar[str]
    """The same, for its feature extractor."""
    attention: ClassVar[str] = "sdpa"
    forced: ClassVar[dict[str, Any]] = {}
    """Settings that divcap overrides."""
    audio_part: ClassVar[str] = ""
    """The submodule that encodes audio, or "" for the whole model."""
    renamed: ClassVar[dict[str, str] | None] = None
    """Patterns in a checkpoint's names, and their replacements."""

    width: int
    window: int
    """The most samples that the network reads at once."""
    steps: int
    """The length of such a window once it is prepared."""
    shortest = 1
    """The fewest samples that give a frame."""

    def __init__(self, config: Mapping[str, Any], preprocessor: Mapping[str, Any]) -> None:
        self.config = self.configuration(config)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "At least one mel filter")  # True of the published AST too.
            self.extractor = self.extractor_class()(**self.extractor_options(preprocessor))
        self.sample_rate: int = self.extractor.sampling_rate
        self.network = self._build()
        self.windows_at_once: int | None = None
        """How many windows the network reads in one batch. By default it depends on the device."""

    @classmethod
    def model_class(cls) -> Any:
        return getattr(import_hf(), f"{cls.prefix}Model")

    @classmethod
    def extractor_class(cls) -> Any:
        return getattr(import_hf(), f"{cls.extractor_prefix}FeatureExtractor")

    @classmethod
    def config_options(cls, config: Mapping[str, Any]) -> dict[str, Any]:
        return architecture_options(cls.model_class().config_class, config) | cls.forced

    @classmethod
    def configuration(cls, config: Mapping[str, Any]) -> Any:
        return cls.model_class().config_class(**cls.config_options(config), attn_implementation=cls.attention)

    @classmethod
    def extractor_options(cls, preprocessor: Mapping[str, Any]) -> dict[str, Any]:
        parameters = inspect.signature(cls.extractor_class()).parameters.values()
        defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        defaults.pop("dither", None)  # It would add random noise to the samples.
        return {name: preprocessor.get(name, default) for name, default in defaults.items()}

    def _build(self) -> nn.Module:
        return self.model_class()(self.config)

    def _extract(self, samples: Tensor) -> Tensor:
        features = self.extractor(samples.numpy(), sampling_rate=self.sample_rate)
        return torch.tensor(features[self.extractor.model_input_names[0]][0], dtype=torch.float32)

    def _require_same(self, what: str, extractor: int, network: int) -> None:
        if extractor != network:
            raise DivcapError(f"the preprocessor gives {extractor} {what}, and the model reads {network}")

    def prepare(self, samples: Tensor) -> Tensor:
        """One window's samples -> (at most `steps`, ...)."""
        raise NotImplementedError

    def encode(self, windows: Sequence[Tensor]) -> list[Tensor]:
        """Prepared windows -> each one's (frames, width), without the frames of padding."""
        raise NotImplementedError


class _SpectrogramFamily(Family):
    """Reads a spectrogram of a fixed size. A last channel, 1 on sound and 0 on padding, carries the mask."""

    steps_per_frame: float

    def _spectrogram(self, samples: Tensor) -> tuple[Tensor, int]:
        """(steps, mels), and how many steps are sound."""
        raise NotImplementedError

    def _frames(self, spectrograms: Tensor, needed: int) -> Tensor:
        """(windows, steps, mels) -> (windows, frames, width). Only the first `needed` frames are read."""
        raise NotImplementedError

    def prepare(self, samples: Tensor) -> Tensor:
        spectrogram, steps_of_sound = self._spectrogram(samples)
        is_sound = torch.arange(self.steps) < steps_of_sound
        return torch.cat([spectrogram, is_sound[:, None]], dim=1)

    def encode(self, windows: Sequence[Tensor]) -> list[Tensor]:
        batch_size = self.windows_at_once
        if batch_size is None:
            batch_size = _WINDOWS_AT_ONCE.get(windows[0].device.type, 8)
        encoded: list[Tensor] = []
        for batch in torch.stack(list(windows)).split(batch_size):
            steps_of_sound = batch[..., -1].count_nonzero(dim=1).tolist()
            counts = [math.ceil(steps / self.steps_per_frame) for steps in steps_of_sound]
            frames = self._frames(batch[..., :-1], max(counts))
            encoded += [window[:count] for window, count in zip(frames, counts, strict=True)]
        return encoded


class Ast(_SpectrogramFamily):
    prefix = "AST"
    extractor_prefix = "AST"

    def _build(self) -> nn.Module:
        config = self.config
        self._require_same("mel bins", self.extractor.num_mel_bins, config.num_mel_bins)
        self._require_same("time steps", self.extractor.max_length, config.max_length)
        # Kaldi's filter bank reads 25 ms of sound every 10 ms.
        self.shortest = int(self.sample_rate * 0.025)
        self.hop = int(self.sample_rate * 0.01)
        self.width = config.hidden_size
        self.steps = config.max_length
        self.window = self.shortest + (self.steps - 1) * self.hop
        self.steps_per_frame = config.time_stride
        self.bands = (config.num_mel_bins - config.patch_size) // config.frequency_stride + 1
        return super()._build()

    def _spectrogram(self, samples: Tensor) -> tuple[Tensor, int]:
        return self._extract(samples), 1 + (len(samples) - self.shortest) // self.hop

    def _frames(self, spectrograms: Tensor, needed: int) -> Tensor:
        patches = self.network(spectrograms).last_hidden_state[:, 2:]  # After the two summary tokens.
        return patches.unflatten(1, (self.bands, -1)).mean(dim=1)


class Clap(_SpectrogramFamily):
    prefix = "ClapAudio"
    extractor_prefix = "Clap"
    attention = "eager"
    renamed: ClassVar[dict[str, str] | None] = {r"^audio_model\.": ""}

    @classmethod
    def config_options(cls, config: Mapping[str, Any]) -> dict[str, Any]:
        return super().config_options(config.get("audio_config", config))

    def _build(self) -> nn.Module:
        config = self.config
        self._require_same("mel bins", self.extractor.feature_size, config.num_mel_bins)
        self.width = config.patch_embeds_hidden_size * 2 ** (len(config.depths) - 1)
        self.window = self.extractor.nb_max_samples
        self.steps = self.window // self.extractor.hop_length + 1
        # The spectrogram is stretched to this many columns, and each stage after the first halves them.
        columns = config.spec_size * (config.spec_size // config.num_mel_bins)
        stride = config.patch_stride if isinstance(config.patch_stride, int) else config.patch_stride[1]
        frames = columns // stride // 2 ** (len(config.depths) - 1)
        self.steps_per_frame = self.steps / frames
        return super()._build()

    def _spectrogram(self, samples: Tensor) -> tuple[Tensor, int]:
        # A short window is filled with repeats of itself, which count as padding.
        return self._extract(samples)[0], len(samples) // self.extractor.hop_length + 1

    def _frames(self, spectrograms: Tensor, needed: int) -> Tensor:
        # Fusion is for sounds longer than the window, and a window never is.
        longer = spectrograms.new_zeros(len(spectrograms), 1, dtype=torch.bool)
        maps = self.network(spectrograms[:, None], is_longer=longer).last_hidden_state
        return maps.mean(dim=2).transpose(1, 2)


class Whisper(_SpectrogramFamily):
    prefix = "Whisper"
    extractor_prefix = "Whisper"
    forced: ClassVar[dict[str, Any]] = {"decoder_layers": 0, "encoder_layerdrop": 0.0}
    audio_part = "encoder"
    steps_per_frame = 2

    def _build(self) -> nn.Module:
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        self._require_same("mel bins", self.extractor.feature_size, self.config.num_mel_bins)
        self._require_same("time steps", self.extractor.nb_max_frames, 2 * self.config.max_source_positions)
        self.width = self.config.d_model
        self.window = self.extractor.n_samples
        self.steps = self.extractor.nb_max_frames
        return WhisperEncoder(self.config)

    def _spectrogram(self, samples: Tensor) -> tuple[Tensor, int]:
        return self._extract(samples).T, math.ceil(len(samples) / self.extractor.hop_length)

    def _frames(self, spectrograms: Tensor, needed: int) -> Tensor:
        network: Any = self.network
        if network.training:
            return network(spectrograms.mT).last_hidden_state
        # Sound attends to the padding, so only the last layer can leave the padding's frames out.
        states = F.gelu(network.conv2(F.gelu(network.conv1(spectrograms.mT)))).mT
        states = states + network.embed_positions.weight
        for layer in network.layers:
            states = _whisper_layer(layer, states, needed if layer is network.layers[-1] else None)
        return network.layer_norm(states)


def _whisper_layer(layer: Any, states: Tensor, needed: int | None) -> Tensor:
    """The first `needed` frames of a layer's output, without dropout."""
    attention = layer.self_attn

    def by_head(projected: Tensor) -> Tensor:
        return projected.unflatten(2, (attention.num_heads, -1)).transpose(1, 2)

    normed = layer.self_attn_layer_norm(states)
    query = by_head(attention.q_proj(normed[:, :needed]))
    key = by_head(attention.k_proj(normed))
    value = by_head(attention.v_proj(normed))
    attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
    states = states[:, :needed] + attention.out_proj(attended)
    return states + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(states))))


class Wav2Vec2(Family):
    prefix = "Wav2Vec2"
    extractor_prefix = "Wav2Vec2"
    # Its masking draws from NumPy's global state, and a dropped layer would stall DDP.
    forced: ClassVar[dict[str, Any]] = {"mask_time_prob": 0.0, "mask_feature_prob": 0.0, "layerdrop": 0.0}

    def _build(self) -> nn.Module:
        config = self.config
        self.width = config.output_hidden_size if config.add_adapter else config.hidden_size
        # It has no limit, but attention grows quadratically.
        self.window = 20 * self.sample_rate
        self.steps = self.window
        # One frame's receptive field, worked back from the last convolution to the first.
        for kernel, stride in zip(config.conv_kernel[::-1], config.conv_stride[::-1], strict=True):
            self.shortest = (self.shortest - 1) * stride + kernel
        return super()._build()

    def prepare(self, samples: Tensor) -> Tensor:
        return self._extract(samples)

    def encode(self, windows: Sequence[Tensor]) -> list[Tensor]:
        # One at a time: group norm would count a batch's padding, whatever the attention mask says.
        return [self.network(window[None]).last_hidden_state[0] for window in windows]


_FAMILIES: dict[object, type[Family]] = {
    "audio-spectrogram-transformer": Ast,
    "clap": Clap,
    "clap_audio_model": Clap,
    "wav2vec2": Wav2Vec2,
    "whisper": Whisper,
}


def find_family(model_type: object) -> type[Family]:
    if model_type not in _FAMILIES:
        raise DivcapError(
            f"its model_type is {model_type!r}, and divcap reads AST, CLAP, Whisper and wav2vec2. "
            "For another model, save its frames and use the encoder 'precomputed'"
        )
    return _FAMILIES[model_type]
