"""Stage 1: the generator learns from human captions by maximum likelihood, with z = 0."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from datamodules.base import CaptionDataModule
from datamodules.batches import Batch, encode_captions
from divcap.errors import DivcapError
from divcap.messages import tell
from divcap.models.caption_model import CaptionModel, architecture_plugins
from divcap.models.decoding_options import Beam, Decoding
from divcap.models.generator import real_tokens
from divcap.models.output import TiedOutput, WordShares
from divcap.models.storage import open_model
from divcap.registry import ENCODERS
from divcap.rewards.interfaces import EncodedBatch
from divcap.text.cider import DocumentFrequencies
from divcap.text.vocabulary import Vocabulary
from divcap.text.warnings import caption_warnings, fitted_max_tokens
from lightning_modules.architecture import (
    DEFAULT_ARCHITECTURE,
    STARTED_FROM_DEFAULT_WEIGHTS,
    fine_tuned_architecture,
    fit_to_pieces,
    model_to_fine_tune,
    new_architecture,
)
from lightning_modules.clip_smoothing import ClipSmoothing
from lightning_modules.rehearsal import Rehearsal
from lightning_modules.stage import Values
from lightning_modules.training import TRAINING_ARGS, Optimization, Schedule, TrainingModule, require_range
from lightning_modules.writable_words import writable_vocabulary

_DEFAULT_REHEARSAL = 3.0


def _texts(data: CaptionDataModule) -> list[str]:
    return [caption for clip in data.clips("train") for caption in clip.captions]


class MLECaptionModule(TrainingModule):
    __doc__ = f"""Maximum-likelihood training of the generator.

    Args:
        encoder: The encoder's `name` and options. By default CNN10, with the PANNs weights.
        decoder: The decoder's `name` and options. By default the Transformer.
        freeze_encoder: Keep the encoder as it is, and cache its frames.
        noise_width: The dimensions of z. By default 64.
        max_tokens: The longest caption, with its end token. By default it is fitted to the training
            captions: at least 30, and at most 200.
        tie_embeddings: The output layer's weights are the word embeddings. By default they are not.
        min_word_count: Rarer words become `<unk>`.
        label_smoothing: Of the cross-entropy.
        clip_smoothing: The share of a content word's target that goes to the other words used for its clip.
        rarity_boost: Raises each word's logit by this many times its inverse document frequency.
        decoder_learning_rate: The decoder's own peak rate. By default it is `learning_rate`, or a tenth of
            that for a pretrained decoder that is trained whole.
        encoder_learning_rate: The encoder's own peak rate, if it is not frozen.
        init_from: A model to fine-tune: `builtin`, a folder, a checkpoint or a Hugging Face `owner/name`.
            It gains the new words, and keeps its decoding, styles and architecture. Of the last, only
            `max_tokens`, dropout and SpecAugment can be changed.
        rehearsal: With `init_from`, the weight of the loss that keeps what the model knew. By default it is
            3 for a model that can be rehearsed, as the built-in one can. 0 turns it off.
        {TRAINING_ARGS}
    """

    stage = "mle"
    default_decoding: Decoding | None = Beam()

    def __init__(
        self,
        *,
        encoder: dict[str, Any] | None = None,
        decoder: dict[str, Any] | None = None,
        freeze_encoder: bool = True,
        noise_width: int | None = None,
        max_tokens: int | None = None,
        tie_embeddings: bool | None = None,
        min_word_count: int = 1,
        label_smoothing: float = 0.1,
        clip_smoothing: float = 0.0,
        rarity_boost: float = 0.0,
        decoder_learning_rate: float | None = None,
        encoder_learning_rate: float | None = None,
        init_from: str | None = None,
        rehearsal: float | None = None,
        learning_rate: float = 1e-3,
        schedule: Schedule = "constant",
        warmup_epochs: float = 0.0,
        weight_decay: float = 0.0,
        gradient_clip_val: float | None = 2.0,
        accumulate_grad_batches: int = 1,
        frame_masking: bool = True,
        frame_dropout: float = 0.0,
        seed: int = 0,
        decoding: dict[str, Any] | None = None,
        metrics: list[str] | None = None,
    ) -> None:
        optimization = Optimization(
            learning_rate, schedule, warmup_epochs, weight_decay, gradient_clip_val, accumulate_grad_batches
        )
        if init_from:
            self.default_decoding = None
        super().__init__(optimization, frame_masking, frame_dropout, seed, decoding, metrics)
        require_range("label_smoothing", label_smoothing, 0, 1)
        require_range("clip_smoothing", clip_smoothing, 0, 1 - label_smoothing)
        require_range("rarity_boost", rarity_boost, 0, 1)
        options = {
            "encoder": encoder,
            "decoder": decoder,
            "noise_width": noise_width,
            "max_tokens": max_tokens,
            "tie_embeddings": tie_embeddings,
        }
        self.given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        self.architecture = new_architecture(self.given)
        require_range("noise_width", self.architecture["noise_width"], 1)
        require_range("max_tokens", self.architecture["max_tokens"], 2, 1000)
        self.trains_encoder = not freeze_encoder
        self.init_from = init_from
        if rehearsal:
            require_range("rehearsal", rehearsal, 0)
            if not init_from:
                raise DivcapError("model.rehearsal keeps what a model knew, so it needs model.init_from")
        self.rehearsal_weight = rehearsal
        self._rehearsal: Rehearsal | None = None
        self.min_word_count = min_word_count
        self.label_smoothing = label_smoothing
        self.clip_share = clip_smoothing
        self.clip_smoothing: ClipSmoothing | None = None
        self.rarity_boost = rarity_boost
        self.give_rates(decoder=decoder_learning_rate, encoder=encoder_learning_rate)

    def prepare_data(self) -> None:
        if not self.init_from and not hasattr(self, "model"):
            options = dict(self.architecture["encoder"])
            ENCODERS.find(options.pop("name", None)).download(self.data, **options)

    def max_tokens_for(self, data: CaptionDataModule, least: int = DEFAULT_ARCHITECTURE["max_tokens"]) -> int:
        if "max_tokens" in self.given:
            return self.given["max_tokens"]
        return fitted_max_tokens(_texts(data), least)

    def deciding(self, settings: dict[str, Any], data: CaptionDataModule) -> dict[str, Any]:
        """Adds the architecture to the settings that decide the result. For a new model, an option that the
        user did not give is recorded with its default. With `init_from`, such an option is left out."""
        options = {f"model.{key}": value for key, value in self.architecture.items()}
        fitted = {"max_tokens": self.max_tokens_for(data)}
        if self.init_from:
            settings = {key: value for key, value in settings.items() if key not in options or value}
            return super().deciding(settings, data) | {"architecture": self.given | fitted}
        plugins = architecture_plugins(self.architecture)
        return super().deciding(settings, data) | options | plugins | {"architecture": fitted}

    def restore(self, checkpoint: Mapping[str, Any], path: Path) -> None:
        fixed = []
        for key, value in self.given.items():
            if value != checkpoint["hyper_parameters"].get(key) and value != self.model.architecture[key]:
                fixed.append(key)
        if fixed:
            raise DivcapError(
                f"{path}: fixes the model's {' and '.join(fixed)}. Pass it as init_from instead"
            )

    def build(self, data: CaptionDataModule) -> None:
        if self._restored:
            self._read_captions(data, self.model.vocabulary, self.model.generator.max_tokens)
        elif self.init_from:
            self.model = self._model_to_fine_tune(data, self._earlier_model())
        else:
            self.model = self._new_model(data)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """If the checkpoint's pretrained decoder tokenized or started captions differently from the one that
        was just built, use the checkpoint's model instead, since its weights were trained that way."""
        if "model" in checkpoint and self.trainer.ckpt_path is not None:
            stored = checkpoint["model"]["architecture"]["decoder"]
            built = self.model.architecture["decoder"]
            if _text_conventions(stored) != _text_conventions(built):
                self.model = open_model(Path(self.trainer.ckpt_path))
                self._take_decoding()
                self.setup("fit" if self.trainer.state.fn == "fit" else "test")
        super().on_load_checkpoint(checkpoint)

    def _earlier_model(self) -> CaptionModel:
        return open_model(model_to_fine_tune(str(self.init_from)))

    def _read_captions(
        self, data: CaptionDataModule, vocabulary: Vocabulary, max_tokens: int
    ) -> tuple[Tensor, DocumentFrequencies]:
        """The training captions' tokens and n-gram frequencies. This also sets `clip_smoothing` and `boost`,
        which the loss uses and which are computed from those captions."""
        for warning in caption_warnings(_texts(data), max_tokens):
            tell(f"{data.label}: {warning}")
        tokens, owners = encode_captions(data.clips("train"), vocabulary, max_tokens)
        counted = np.array([not clip.is_copy for clip in data.clips("train")])[owners]
        frequencies = DocumentFrequencies.of(tokens[counted], owners[counted])
        if self.clip_share:
            self.clip_smoothing = ClipSmoothing(tokens, owners, vocabulary.output_size, self.clip_share)
        rarity = frequencies.rarity(np.arange(vocabulary.output_size))
        self.boost = torch.from_numpy(self.rarity_boost * rarity).float()
        return torch.from_numpy(tokens), frequencies

    def _new_model(self, data: CaptionDataModule) -> CaptionModel:
        vocabulary = Vocabulary.from_captions(_texts(data), min_count=self.min_word_count)
        vocabulary = writable_vocabulary(vocabulary, self.architecture["decoder"], _texts(data), data.label)
        max_tokens = self.max_tokens_for(data)
        tokens, frequencies = self._read_captions(data, vocabulary, max_tokens)
        architecture: dict[str, Any] = self.architecture | {"max_tokens": max_tokens}
        model = CaptionModel.initial(data, vocabulary, frequencies, **architecture, styles=data.styles)
        if model.generator.pieces:
            self._fit_to_pieces(model, tokens, data)
        else:
            output = model.generator.output
            if isinstance(output, TiedOutput):
                output.start_from_counts(tokens[real_tokens(tokens)].bincount(minlength=len(vocabulary)))
            output.bias.data += self.boost

        is_random = self.architecture["encoder"].get("weights") == "random"
        start = "random encoder weights" if is_random else STARTED_FROM_DEFAULT_WEIGHTS
        model.training_facts = self._training_facts(data, start, "maximum likelihood", [data.terms])
        return model

    def _model_to_fine_tune(self, data: CaptionDataModule, earlier: CaptionModel) -> CaptionModel:
        if self.rehearsal_weight and not earlier.encoder.rehearsed_as:
            raise DivcapError(
                f"{self.init_from}: model.rehearsal needs an encoder that can simulate clips, as `classes` "
                f"can, and this model's is `{earlier.architecture['encoder']['name']}`"
            )
        rehearsed = self._rehearses(earlier)
        architecture, encoder_weights = fine_tuned_architecture(
            earlier, self.given, data, str(self.init_from), rehearsed=rehearsed
        )
        architecture["max_tokens"] = self.max_tokens_for(data, architecture["max_tokens"])
        known_words = earlier.vocabulary.words
        vocabulary = Vocabulary.from_captions(_texts(data), min_count=self.min_word_count, known=known_words)
        vocabulary = writable_vocabulary(vocabulary, architecture["decoder"], _texts(data), data.label)
        tokens, frequencies = self._read_captions(data, vocabulary, architecture["max_tokens"])
        if rehearsed:
            # Keep the earlier counts too, so that the `select` decoding still knows which old words are rare.
            frequencies = frequencies.joined(earlier.frequencies)
        model = earlier.with_vocabulary(vocabulary, frequencies, data.styles, architecture, encoder_weights)
        if model.generator.pieces:
            self._fit_to_pieces(model, tokens, data)

        start = f"a model trained on {earlier.training_facts.get('data', 'other data')}"
        method = "maximum likelihood, with rehearsal" if rehearsed else "maximum likelihood"
        terms = [data.terms, earlier.training_facts.get("terms", "")]
        model.training_facts = self._training_facts(data, start, method, terms)
        return model

    def _rehearses(self, model: CaptionModel) -> bool:
        return bool(self.init_from and model.encoder.rehearsed_as) and self.rehearsal_weight != 0

    def _fit_to_pieces(self, model: CaptionModel, tokens: Tensor, data: CaptionDataModule) -> None:
        if self.rarity_boost:
            raise DivcapError("model.rarity_boost needs a decoder that writes words, and not pieces")
        fit_to_pieces(model, tokens, self.given, data.label)

    def _training_facts(
        self, data: CaptionDataModule, start: str, method: str, terms: list[str]
    ) -> dict[str, Any]:
        """What the model card says."""
        facts = {
            "data": data.label,
            "training clips": sum(not clip.is_copy for clip in data.clips("train")),
            "started from": start,
            "encoder in training": "trained" if self.trains_encoder else "frozen",
            "method": method,
        }
        if any(terms):
            facts["terms"] = "; ".join(text for text in terms if text)
        if data.caveat:
            facts["caveat"] = data.caveat
        return facts

    def trained_parts(self) -> list[nn.Module]:
        if self.trains_encoder:
            return [self.model]
        if self.model.style_offsets is None:
            return [self.model.generator]
        return [nn.ModuleList([self.model.generator, self.model.style_offsets])]

    def on_train_start(self) -> None:
        super().on_train_start()
        if self._rehearses(self.model):
            # The teacher is built anew, because a resumed stage's model has already been trained.
            earlier = self._earlier_model()
            teacher = self._teacher(earlier)
            self._rehearsal = Rehearsal(teacher.to(self.device), earlier.generator.output.out_features)

    def _teacher(self, earlier: CaptionModel) -> CaptionModel:
        """A copy of the earlier model that has this model's vocabulary, styles and architecture, so that the
        two can be compared token by token."""
        model = self.model
        encoder_weights = model.encoder.state_dict() | dict(earlier.encoder.named_parameters())
        return earlier.with_vocabulary(
            model.vocabulary, model.frequencies, model.styles, model.architecture, encoder_weights
        )

    def _cross_entropy(
        self, clips: EncodedBatch, label_smoothing: float, related: WordShares | None = None
    ) -> tuple[Tensor, Tensor]:
        generator = self.model.generator
        memory = generator.join_without_noise(clips.frames, clips.padding, clips.captions.shape[1])
        boost = self.boost.to(self.device) if self.rarity_boost else None
        return generator.cross_entropy(clips.captions, memory, label_smoothing, related, boost)

    def training_step(self, batch: Batch, batch_idx: int) -> Values:
        related = self.clip_smoothing(batch.captions, batch.clip_ids) if self.clip_smoothing else None
        total, tokens = self._cross_entropy(self.encode_for_training(batch), self.label_smoothing, related)
        # DDP averages over ranks, so this scaling gives the mean over the tokens of all the ranks' batches.
        loss = total * self.trainer.world_size / self.sum_over_ranks(tokens)
        if self._rehearsal is None:
            self.update(loss)
            return self.logged({"loss": loss})
        drift = self._rehearsal.loss(self.model)
        weight = _DEFAULT_REHEARSAL if self.rehearsal_weight is None else self.rehearsal_weight
        self.update(loss + weight * drift)
        return self.logged({"loss": loss, "rehearsal_loss": drift})

    def validation_step(self, batch: Batch, batch_idx: int) -> Values:
        clips = self.encode(batch)
        total, tokens = self._cross_entropy(clips, 0.0)
        return {"loss": total / tokens, **self.caption(clips, batch)}


def _text_conventions(decoder: Mapping[str, Any]) -> tuple[str | None, bool]:
    """The options of a pretrained decoder that change its captions without changing its weights' shapes."""
    return decoder.get("tokenizer"), decoder.get("leading_end", False)
