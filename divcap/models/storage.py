"""Saves and loads a model's folder and a discriminator's folder.

Both hold safetensors and JSON. They use no pickle, and refer to no file outside the folder.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from divcap import __version__
from divcap.errors import DivcapError
from divcap.files.atomic import atomic_folder, write_json, write_text
from divcap.files.formats import CHECKPOINT_VERSION, check_format_version
from divcap.files.migrations.models import upgrade_checkpoint, upgrade_model
from divcap.listening.phrases import naming_stems
from divcap.models.caption_model import CaptionModel
from divcap.models.critics import Discriminator, SemanticEvaluator
from divcap.models.weights import load_strictly, read_checkpoint, read_tensors, write_tensors
from divcap.text.card import model_card
from divcap.text.cider import DocumentFrequencies
from divcap.text.vocabulary import Vocabulary

FORMAT_VERSION = 4
_DISCRIMINATOR_VERSION = 1
MODEL_FILES = ("model.json", "weights.safetensors", "ngrams.safetensors")
TRAINED_SOUNDS = "trained_sounds.txt"
"""A model's folder may also list the sounds that it was trained on, so that no later test uses them."""


@contextmanager
def _description(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the content of a JSON description. An error in the block is reported as a fault of that file."""
    if not path.is_file():
        inner = path.parent / "model"
        hint = f"; did you mean {inner}?" if (inner / path.name).is_file() else ""
        raise DivcapError(f"{path.parent}: not a {path.stem} folder: it has no {path.name}{hint}")
    with _blaming(path):
        description = json.loads(path.read_bytes())
        check_format_version(description, FORMAT_VERSION, path)
        yield description


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Turn an error that is raised in the block into one message that names the file."""
    try:
        yield
    except DivcapError as error:
        own_files = tuple(f"{path.parent / name}:" for name in (path.name, *MODEL_FILES))
        if str(error).startswith(own_files):  # It already names the file at fault.
            raise
        raise DivcapError(f"{path}: {error}") from error
    except OSError as error:
        raise DivcapError(f"{path}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError, ArithmeticError) as error:
        raise DivcapError(f"{path}: damaged ({type(error).__name__}: {error})") from error


def describe(model: CaptionModel) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """All of a model but its weights: plain values, and its n-grams."""
    description = {
        "format_version": FORMAT_VERSION,
        "divcap_version": __version__,
        "input": model.encoder.input_kind,
        "architecture": model.architecture,
        "semantic_evaluator": None if model.semantic is None else model.semantic.options,
        "decoding": asdict(model.decoding),
        "decoding_presets": model.decoding.all_presets(),
        "training": model.training_facts,
        "ngram_clips": model.frequencies.clips,
        "tokenizer": "pieces" if model.generator.pieces else "words",
        "vocabulary": model.vocabulary.words,
    }
    ngrams = {
        "ngrams": torch.from_numpy(model.frequencies.ngrams.view(np.int64)),
        "counts": torch.from_numpy(model.frequencies.counts),
    }
    plain_copy = json.loads(json.dumps(description))
    return plain_copy, ngrams


def save_model(model: CaptionModel, folder: Path, scores: dict[str, Any] | None = None) -> None:
    description, ngrams = describe(model)
    with atomic_folder(folder) as draft:
        write_json(draft / "model.json", description)
        write_tensors(draft / "weights.safetensors", model.state_dict())
        write_tensors(draft / "ngrams.safetensors", ngrams)
        write_text(draft / "README.md", model_card(description, scores))


def _holds_ngrams(tensors: dict[str, Tensor]) -> bool:
    types = {key: value.dtype for key, value in tensors.items()}
    if types != {"ngrams": torch.int64, "counts": torch.int32}:
        return False
    shape = tensors["ngrams"].shape
    return len(shape) == 1 and shape[0] > 0 and tensors["counts"].shape == shape


def _frequencies(tensors: dict[str, Tensor], clips: int, path: Path) -> DocumentFrequencies:
    if not _holds_ngrams(tensors):
        raise DivcapError(f"{path}: does not hold n-grams and their counts")
    return DocumentFrequencies(tensors["ngrams"].numpy().view(np.uint64), tensors["counts"].numpy(), clips)


def _build(description: dict[str, Any], ngrams: dict[str, Tensor], origin: Path) -> CaptionModel:
    if description["tokenizer"] not in ("words", "pieces"):
        raise DivcapError(f"unknown tokenizer {description['tokenizer']!r}")
    if not all(isinstance(word, str) for word in description["vocabulary"]):
        raise ValueError("the vocabulary is not a list of words")
    if description["ngram_clips"] < 1:
        raise ValueError("ngram_clips is not positive")
    json.dumps(description["architecture"], allow_nan=False)  # NaN would pass the layers' range checks.
    vocabulary = Vocabulary(description["vocabulary"])
    frequencies = _frequencies(ngrams, description["ngram_clips"], origin)
    with torch.random.fork_rng(devices=[]):
        model = CaptionModel(vocabulary, frequencies, **description["architecture"])
        options = description["semantic_evaluator"]
        if options is not None:
            model.semantic = SemanticEvaluator(len(vocabulary), model.encoder.width, **options)
    model.decode_with(description["decoding"])
    presets = {method: dict(options) for method, options in description["decoding_presets"].items()}
    model.decoding = replace(model.decoding, presets=presets)
    model.training_facts = dict(description["training"])
    return model.eval()


def load_model(folder: Path) -> CaptionModel:
    ngrams = folder / "ngrams.safetensors"
    with _description(folder / "model.json") as description:
        model = _build(upgrade_model(description, naming_stems), read_tensors(ngrams), ngrams)
    weights = folder / "weights.safetensors"
    load_strictly(model, read_tensors(weights), weights)
    return model


def open_checkpoint(path: Path) -> dict[str, Any]:
    """Read one of divcap's own checkpoints, and upgrade it to the current format."""
    checkpoint = read_checkpoint(path)
    check_format_version(checkpoint, CHECKPOINT_VERSION, path)
    if "model" in checkpoint:
        check_format_version(checkpoint["model"], FORMAT_VERSION, path)
    with _blaming(path):
        return upgrade_checkpoint(checkpoint, naming_stems)


def model_in_checkpoint(checkpoint: dict[str, Any], path: Path) -> CaptionModel:
    """`checkpoint` is what `open_checkpoint` gave for `path`."""
    if "model" not in checkpoint:
        raise DivcapError(
            f"{path}: this checkpoint holds weights alone. It still resumes its run; "
            "to caption, name the stage's model/ folder"
        )
    with _blaming(path):
        model = _build(checkpoint["model"], checkpoint["ngrams"], path)
        state = checkpoint["state_dict"].items()
        weights = {key.removeprefix("model."): value for key, value in state if key.startswith("model.")}
    load_strictly(model, weights, path)
    return model


def open_model(path: Path) -> CaptionModel:
    """Load a model from a model folder or from a checkpoint."""
    if path.is_file():
        return model_in_checkpoint(open_checkpoint(path), path)
    return load_model(path)


def save_discriminator(discriminator: Discriminator, folder: Path) -> None:
    with atomic_folder(folder) as draft:
        write_json(
            draft / "discriminator.json",
            {"format_version": _DISCRIMINATOR_VERSION, "options": discriminator.options},
        )
        write_tensors(draft / "weights.safetensors", discriminator.state_dict())


def load_discriminator(folder: Path, vocabulary: Vocabulary) -> Discriminator:
    with _description(folder / "discriminator.json") as description:
        discriminator = Discriminator(len(vocabulary), **description["options"])
    weights = folder / "weights.safetensors"
    load_strictly(discriminator, read_tensors(weights), weights)
    return discriminator
