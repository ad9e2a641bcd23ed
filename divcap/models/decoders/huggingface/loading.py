"""A pretrained language model as JSON and tensors, with its embeddings in the order of divcap's tokens."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from divcap.errors import DivcapError
from divcap.files.hub import architecture_options, import_hf, load_pretrained, reading_model
from divcap.models.decoders.huggingface.tokenizer import TOKENIZER_FILES, read_tokenizer, writable_pieces
from divcap.text.pieces import spell

CAUSAL = ("gpt2", "llama", "qwen2")
ENCODER_DECODER = ("t5", "bart")
_NEEDED_FILES = (["config.json"], TOKENIZER_FILES)


def _config_class(model_type: object) -> Any:
    if model_type not in (*CAUSAL, *ENCODER_DECODER):
        known = ", ".join(CAUSAL + ENCODER_DECODER)
        raise DivcapError(f"its model_type is {model_type!r}; a decoder must be one of {known}")
    return import_hf().CONFIG_MAPPING[model_type]


def build_network(config: Mapping[str, Any], tokens: int, dropout: float | None = None) -> Any:
    """The layers that write, with no output layer and no text encoder. `dropout` replaces their rates."""
    if dropout is not None and not (isinstance(dropout, int | float) and 0 <= dropout < 1):
        raise DivcapError(f"the decoder's dropout is {dropout!r}, and must be from 0 to under 1")
    config_class = _config_class(config.get("model_type"))
    options = architecture_options(config_class, config)
    options["vocab_size"] = tokens
    for key in options:
        if key.endswith("_token_id"):  # The tokens are renumbered.
            options[key] = None
        elif key == "decoder_layerdrop":  # A skipped layer would leave DDP waiting for its gradient.
            options[key] = 0.0
        elif dropout is not None and ("dropout" in key or key.endswith("_pdrop")):
            options[key] = float(dropout)
    network = import_hf().AutoModel.from_config(config_class(**options))
    return network.decoder if config["model_type"] in ENCODER_DECODER else network


def read_pieces(name: str) -> tuple[Any, list[int]]:
    """The model's tokenizer and every piece that it can write. The weights are not read."""
    with reading_model(name, "language", _NEEDED_FILES) as (source, _):
        _, config = _read_config(source)
        return _read_pieces(source, config)


def read_pretrained(name: str, words: Sequence[str] | None) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The decoder's options and weights. With `words`, it keeps only the pieces that spell them."""
    with (
        reading_model(name, "language", _NEEDED_FILES) as (source, on_hub),
        torch.random.fork_rng(devices=[]),
    ):
        written, config = _read_config(source)
        tokenizer, kept = _read_pieces(source, config)
        model = _read_model(source, written, config)
    if words is not None:
        needed = {piece for spelling in spell(tokenizer, words) for piece in spelling}
        kept = [piece for piece in kept if piece in needed]

    end = _end_piece(config)
    start = _start_piece(written, config)
    # BART was pretrained to read </s> <s> before its first word, and its config names only the </s>.
    leading_end = (
        config["model_type"] == "bart" and start == end and config["bos_token_id"] not in (None, end)
    )
    if leading_end:
        start = config["bos_token_id"]
    unknown = end  # <unk> is only ever read, and begins as a copy of the end token.
    weights = _decoder_weights(model, [end, *kept, unknown, start])

    scales_states = getattr(model.config, "scale_decoder_outputs", False)
    options = {
        "model": on_hub,
        "config": config | {"transformers_version": import_hf().__version__},
        "own_head": "own_head.weight" in weights,
        "state_scale": model.get_output_embeddings().weight.shape[1] ** -0.5 if scales_states else 1,
        "leading_end": leading_end,
        "pieces": kept,
        "tokenizer": tokenizer.to_str(),
    }
    return json.loads(json.dumps(options)), weights


def _read_config(source: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """config.json as it is written, and the architecture's settings as transformers understands them. Its
    class derives some settings from others, and knows their older names."""
    written, _ = import_hf().PretrainedConfig.get_config_dict(source)
    config_class = _config_class(written.get("model_type"))
    return written, architecture_options(config_class, config_class.from_dict(dict(written)).to_dict())


def _read_pieces(source: str, config: Mapping[str, Any]) -> tuple[Any, list[int]]:
    tokenizer = read_tokenizer(source, config["vocab_size"])
    return tokenizer, writable_pieces(tokenizer, config["vocab_size"], _end_piece(config))


def _read_model(source: str, written: Mapping[str, Any], config: dict[str, Any]) -> Any:
    transformers = import_hf()
    causal = config["model_type"] in CAUSAL
    model_class = transformers.AutoModelForCausalLM if causal else transformers.AutoModelForSeq2SeqLM
    tied = written.get("tie_word_embeddings", config["tie_word_embeddings"])
    config_class = _config_class(config["model_type"])
    return load_pretrained(model_class, source, config_class(**config | {"tie_word_embeddings": tied}))


def _end_piece(config: Mapping[str, Any]) -> int:
    end = config["eos_token_id"]
    if isinstance(end, list):  # A chat model has several.
        end = end[0]
    if end is None or end >= config["vocab_size"]:
        raise DivcapError(
            f"its eos_token_id is {end}, and must be one of its {config['vocab_size']:,} tokens"
        )
    return end


def _start_piece(written: Mapping[str, Any], config: Mapping[str, Any]) -> int:
    usual = "bos_token_id" if config["model_type"] in CAUSAL else "pad_token_id"
    for piece in (written.get("decoder_start_token_id"), config.get(usual)):
        if piece is not None and piece < config["vocab_size"]:
            return piece
    return _end_piece(config)


def _decoder_weights(model: Any, rows: list[int]) -> dict[str, Tensor]:
    """`rows` has the pretrained model's piece for each of divcap's tokens."""
    network = model.base_model if model.config.model_type in CAUSAL else model.get_decoder()
    embeddings = network.get_input_embeddings().weight
    weights = {}
    for key, value in network.state_dict(keep_vars=True).items():
        weights[f"network.{key}"] = value.detach()[rows] if value is embeddings else value.detach()
    head = model.get_output_embeddings().weight
    if not torch.equal(embeddings, head):
        weights["own_head.weight"] = head.detach()[rows]
    return weights
