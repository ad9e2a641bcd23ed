"""A pretrained language model's tokenizer, made to spell single words in pieces that the model has."""

import json
from typing import Any

from divcap.files.hub import import_hf

TOKENIZER_FILES = ("tokenizer.json", "vocab.json", "tokenizer.model", "spiece.model")
"""A model's folder needs one of these."""


def read_tokenizer(source: str, embeddings: int) -> Any:
    """A `tokenizers.Tokenizer`. `embeddings` is how many pieces the model has embeddings for."""
    description = json.loads(_tokenizer_in(source).to_str())
    description["padding"] = None
    description["truncation"] = None
    description["normalizer"] = _without_prefix(description["normalizer"])
    # A token may have been added with no embedding. Without it, its text is spelled as any other is.
    description["added_tokens"] = [each for each in description["added_tokens"] if each["id"] < embeddings]
    return import_hf("tokenizers").Tokenizer.from_str(json.dumps(description))


def writable_pieces(tokenizer: Any, embeddings: int, end: int) -> list[int]:
    """Every piece that a caption may hold, in order."""
    special = {piece for piece, token in tokenizer.get_added_tokens_decoder().items() if token.special}
    pieces = set(tokenizer.get_vocab().values()) - special - {end}
    return sorted(piece for piece in pieces if piece < embeddings)


def _tokenizer_in(source: str) -> Any:
    transformers = import_hf()
    try:
        path = transformers.utils.cached_file(source, "tokenizer.json")
    except OSError:  # Older models were saved with a vocabulary and its merges, or a SentencePiece model.
        return transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False).backend_tokenizer
    return import_hf("tokenizers").Tokenizer.from_file(path)


def _without_prefix(normalizer: dict[str, Any] | None) -> dict[str, Any] | None:
    """Llama 2's tokenizers put a space before any text. A word is spelled with its space already, so the
    second one would become a piece of its own."""
    if normalizer is None or normalizer["type"] == "Prepend":
        return None
    if normalizer["type"] == "Sequence":
        steps = [_without_prefix(step) for step in normalizer["normalizers"]]
        return normalizer | {"normalizers": [step for step in steps if step is not None]}
    return normalizer
