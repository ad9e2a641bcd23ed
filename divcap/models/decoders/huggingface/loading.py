"""A pretrained language model as JSON and tensors, with its embeddings in the order of divcap's tokens."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from divcap.errors import DivcapError
from divcap.files.hub import architecture_options, import_hf, load_pretrained, reading_model
from divcap.text.pieces import spell

CAUSAL, ENCODER_DECODER = ("gpt2", "llama", "qwen2"), ("t5", "bart")
_FILES = (["config.json"], ["tokenizer.json"])
_FORCED = {"pad_token_id": None, "decoder_layerdrop": 0.0}
"""Tokens are renumbered, and a layer that is skipped would leave DDP waiting for its gradient."""


def _config_class(model_type: object) -> Any:
    if model_type not in (*CAUSAL, *ENCODER_DECODER):
        known = ", ".join(CAUSAL + ENCODER_DECODER)
        raise DivcapError(f"its model_type is {model_type!r}; a decoder must be one of {known}")
    return import_hf().CONFIG_MAPPING[model_type]


def build_network(config: Mapping[str, Any], tokens: int, dropout: float | None = None) -> Any:
    """The layers that write, with no output layer and no text encoder. `dropout` replaces their rates."""
    config_class = _config_class(config.get("model_type"))
    options = architecture_options(config_class, config) | {"vocab_size": tokens}
    options |= dict.fromkeys(key for key in options if key.endswith("_token_id"))
    options |= {key: value for key, value in _FORCED.items() if key in options}
    if dropout is not None:
        if not isinstance(dropout, int | float) or not 0 <= dropout < 1:
            raise DivcapError(f"the decoder's dropout is {dropout!r}, and must be from 0 to under 1")
        options |= {key: float(dropout) for key in options if "dropout" in key or key.endswith("_pdrop")}
    network = import_hf().AutoModel.from_config(config_class(**options))
    return network.decoder if config["model_type"] in ENCODER_DECODER else network


def read_pretrained(name: str, words: Sequence[str] | None) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The decoder's options and weights. With `words`, it keeps only the pieces that spell them."""
    transformers = import_hf()
    with reading_model(name, "language", _FILES) as (source, on_hub), torch.random.fork_rng(devices=[]):
        found = transformers.PretrainedConfig.get_config_dict(source)[0]
        config_class, causal = _config_class(found.get("model_type")), found["model_type"] in CAUSAL
        # The class derives some settings from others, and knows their older names.
        options = architecture_options(config_class, config_class.from_dict(dict(found)).to_dict())
        tied = {"tie_word_embeddings": found.get("tie_word_embeddings", options["tie_word_embeddings"])}
        path = transformers.utils.cached_file(source, "tokenizer.json")
        tokenizer = import_hf("tokenizers").Tokenizer.from_file(path)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        model_class = transformers.AutoModelForCausalLM if causal else transformers.AutoModelForSeq2SeqLM
        model = load_pretrained(model_class, source, config_class(**options | tied))

    end = options["eos_token_id"][0] if isinstance(options["eos_token_id"], list) else options["eos_token_id"]
    starts = (found.get("decoder_start_token_id"), options.get("bos_token_id" if causal else "pad_token_id"))
    start = next(each for each in (*starts, end) if each is not None)
    special = {piece for piece, token in tokenizer.get_added_tokens_decoder().items() if token.special}
    used = (
        tokenizer.get_vocab().values() if words is None else (p for w in spell(tokenizer, words) for p in w)
    )
    kept = sorted(set(used) - special - {end})
    rows = [end, *kept, end, start]  # <unk> is only ever read, and starts as the end token.

    network = model.base_model if causal else model.get_decoder()
    embeddings, head = network.get_input_embeddings().weight, model.get_output_embeddings().weight
    weights = {
        f"network.{key}": (value[rows] if value is embeddings else value).detach()
        for key, value in network.state_dict(keep_vars=True).items()
    }
    if not torch.equal(embeddings, head):
        weights["own_head.weight"] = head.detach()[rows]
    described = {
        "model": on_hub,
        "config": options | {"transformers_version": transformers.__version__},
        "own_head": "own_head.weight" in weights,
        "state_scale": head.shape[1] ** -0.5 if getattr(model.config, "scale_decoder_outputs", False) else 1,
        "pieces": kept,
        "tokenizer": tokenizer.to_str(),
    }
    return json.loads(json.dumps(described)), weights
