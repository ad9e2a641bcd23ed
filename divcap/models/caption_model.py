"""Everything that captioning needs, as one module."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from divcap.errors import DivcapError
from divcap.models.critics import SemanticEvaluator
from divcap.models.decoding_options import Beam, Decoding
from divcap.models.generator import Generator
from divcap.models.interfaces import Encoder, TrainingData
from divcap.models.weights import load_strictly
from divcap.registry import DECODERS, ENCODERS, Registry
from divcap.text.cider import DocumentFrequencies
from divcap.text.vocabulary import Vocabulary


def _with_defaults(registry: Registry, spec: Mapping[str, Any]) -> dict[str, Any]:
    """Fill in every default, so that a stored model is built the same way even if the defaults change."""
    parameters = inspect.signature(registry.find(spec.get("name"))).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    return {"name": spec["name"], **defaults, **spec}


def _initial(
    registry: Registry, spec: Mapping[str, Any], *arguments: Any
) -> tuple[dict[str, Any], dict[str, Tensor] | None]:
    """Turn a config's `spec` of an encoder or a decoder into the name and options that a model stores.
    The second result is the part's pretrained weights, if it has any."""
    options = dict(spec)
    name = options.pop("name", None)
    options, pretrained = registry.find(name).initial(*arguments, **options)
    return {"name": name, **options}, pretrained


def _load_pretrained(part: nn.Module, spec: Mapping[str, Any], weights: dict[str, Tensor] | None) -> None:
    if weights is not None:
        load_strictly(part, weights, origin=spec.get("weights", f"the pretrained {spec['name']}"))


def encoder_plugins(spec: Mapping[str, Any]) -> dict[str, str]:
    name = spec.get("name")
    return ENCODERS.fingerprint(name) | ENCODERS.find(name).plugins(spec)


def architecture_plugins(architecture: Mapping[str, Any]) -> dict[str, str]:
    return encoder_plugins(architecture["encoder"]) | DECODERS.fingerprint(
        architecture["decoder"].get("name")
    )


class CaptionModel(nn.Module):
    def __init__(
        self,
        vocabulary: Vocabulary,
        frequencies: DocumentFrequencies,
        *,
        encoder: Mapping[str, Any],
        decoder: Mapping[str, Any],
        noise_width: int = 64,
        max_tokens: int = 30,
        tie_embeddings: bool = False,
        styles: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.frequencies = frequencies
        self.architecture: dict[str, Any] = {
            "encoder": _with_defaults(ENCODERS, encoder),
            "decoder": _with_defaults(DECODERS, decoder),
            "noise_width": noise_width,
            "max_tokens": max_tokens,
            "tie_embeddings": tie_embeddings,
            "styles": list(styles),
        }
        self.encoder: Encoder = ENCODERS.build(encoder)
        self.generator = Generator(
            vocabulary,
            self.encoder.width,
            decoder=decoder,
            noise_width=noise_width,
            max_tokens=max_tokens,
            tie_embeddings=tie_embeddings,
        )
        self.styles = list(styles)
        """The names of the caption styles that the model can write. The first is the default."""
        self.style_offsets: nn.Embedding | None = None
        if styles:
            zeros = torch.zeros(len(styles), self.encoder.width)
            self.style_offsets = nn.Embedding.from_pretrained(zeros, freeze=False)
        self.semantic: SemanticEvaluator | None = None
        self.decoding: Decoding = Beam()
        self.training_facts: dict[str, Any] = {}
        """What the model card says about the data and the stages."""

    @classmethod
    def initial(
        cls,
        data: TrainingData,
        vocabulary: Vocabulary,
        frequencies: DocumentFrequencies,
        *,
        encoder: Mapping[str, Any],
        decoder: Mapping[str, Any],
        **architecture: Any,
    ) -> "CaptionModel":
        """A model to train, with its pretrained weights in place."""
        for_encoder, encoder_weights = _initial(ENCODERS, encoder, data)
        for_decoder, decoder_weights = _initial(DECODERS, decoder, data, vocabulary)
        model = cls(vocabulary, frequencies, encoder=for_encoder, decoder=for_decoder, **architecture)
        _load_pretrained(model.encoder, encoder, encoder_weights)
        _load_pretrained(model.generator.decoder, decoder, decoder_weights)
        return model

    def decode_with(self, given: Mapping[str, Any]) -> None:
        """Update the model's decoding options. `given` may be a few options, or a whole stored decoding."""
        self.decoding = self.decoding.changed(given)

    def style_id(self, style: str | None) -> int:
        if style is not None and style not in self.styles:
            known = f"choose {' or '.join(self.styles)}" if self.styles else "it has only one way of writing"
            raise DivcapError(f"this model has no style {style!r}; {known}")
        return 0 if style is None else self.styles.index(style)

    def in_style(self, frames: Tensor, style_ids: Sequence[int] | None) -> Tensor:
        """The generator is told a clip's style by an offset to each of its frames."""
        if self.style_offsets is None:
            return frames
        ids = torch.tensor(style_ids if style_ids else [0], device=frames.device)
        return frames + self.style_offsets(ids)[:, None]

    def with_vocabulary(
        self,
        vocabulary: Vocabulary,
        frequencies: DocumentFrequencies,
        styles: Sequence[str] = (),
        changes: Mapping[str, Any] | None = None,
        encoder_weights: Mapping[str, Tensor] | None = None,
    ) -> "CaptionModel":
        """A copy to fine-tune, which keeps the decoding.

        Args:
            vocabulary: Must begin with this model's words. The further words start untrained.
            styles: Placed before the model's own styles. A new style starts as a copy of the default one.
            changes: Changes to the architecture. They must leave the shapes of the weights as they are.
            encoder_weights: Used in place of this model's encoder weights, if `changes` replaces the encoder.
        """
        styles = list(dict.fromkeys([*styles, *self.styles]))
        architecture: dict[str, Any] = {**self.architecture, **(changes or {}), "styles": styles}
        grown = CaptionModel(vocabulary, frequencies, **architecture)
        grown.decoding = self.decoding
        if encoder_weights is None:
            encoder_weights = self.encoder.state_dict()
        grown.encoder.load_state_dict(encoder_weights)
        _copy_known_rows(self.generator, grown.generator, self.vocabulary, vocabulary)
        if self.semantic is not None and getattr(self.decoding, "semantic_weight", None):
            options: dict[str, Any] = self.semantic.options
            grown.semantic = SemanticEvaluator(len(vocabulary), grown.encoder.width, **options)
            _copy_known_rows(self.semantic, grown.semantic, self.vocabulary, vocabulary)
        if self.style_offsets is not None and grown.style_offsets is not None:
            rows = [self.styles.index(style) if style in self.styles else 0 for style in styles]
            grown.style_offsets.load_state_dict({"weight": self.style_offsets.weight[rows]})
        return grown


def _copy_known_rows(old: nn.Module, new: nn.Module, old_words: Vocabulary, new_words: Vocabulary) -> None:
    """Copy every weight from `old` to `new`. In a weight that has a row for each word, the rows of the new
    words keep their initial values."""
    known = old_words.output_size
    old_weights = old.state_dict()
    for key, weight in new.state_dict().items():
        old_weight = old_weights[key]
        if weight.shape == old_weight.shape:
            weight.copy_(old_weight)
            continue
        weight[:known] = old_weight[:known]
        if len(weight) == len(new_words):
            weight[-2:] = old_weight[-2:]  # <unk> and <sos> stay last.
