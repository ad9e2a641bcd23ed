"""Tiny random language models in the hub's form, whose tokenizers cut most words into several pieces."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from divcap.models.caption_model import CaptionModel
from divcap.text.cider import DocumentFrequencies
from divcap.text.vocabulary import EOS, Vocabulary
from tests.support.tiny_models import CAPTION_CLIPS, CAPTIONS, FRAME_WIDTH

_LLAMA = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
_LLAMA |= {"num_key_value_heads": 1, "max_position_embeddings": 128, "initializer_range": 0.3}
_BART = {"d_model": 16, "max_position_embeddings": 128, "init_std": 0.3, "scale_embedding": True}
for _side in ("encoder", "decoder"):
    _BART |= {f"{_side}_layers": 2, f"{_side}_attention_heads": 2, f"{_side}_ffn_dim": 32}
CONFIGS = {
    "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 128, "initializer_range": 0.3},
    "llama": _LLAMA | {"tie_word_embeddings": False},
    "qwen2": _LLAMA | {"tie_word_embeddings": True},
    "t5": {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2},
    "bart": _BART,
}
PAD, END, START = 0, 1, 2


def _tokenizer(kind):
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    if kind in ("t5", "llama"):
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    else:
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    alphabet, special = list("abcdefghijklmnopqrstuvwxyz'-."), ["<pad>", "</s>", "<s>"]
    trainer = trainers.BpeTrainer(
        vocab_size=60, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(CAPTIONS, trainer)
    if kind == "llama":  # As Llama 2's, which writes the first space itself.
        tokenizer.pre_tokenizer = None
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    return tokenizer


def save_language_model(folder, kind):
    """Returns transformers' own model."""
    transformers = pytest.importorskip("transformers")
    tokenizer = _tokenizer(kind)
    ids = {"pad_token_id": PAD, "eos_token_id": END, "bos_token_id": START}
    causal = kind not in ("t5", "bart")
    if not causal:
        ids["decoder_start_token_id"] = END if kind == "bart" else START
    config = transformers.CONFIG_MAPPING[kind](vocab_size=tokenizer.get_vocab_size(), **CONFIGS[kind], **ids)
    torch.manual_seed(0)
    network = (
        transformers.AutoModelForCausalLM if causal else transformers.AutoModelForSeq2SeqLM
    ).from_config(config)
    network.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return network.eval()


def model_of(folder, *, max_tokens=16, **options):
    torch.manual_seed(0)
    vocabulary = Vocabulary.from_captions(CAPTIONS)
    model = CaptionModel.initial(
        SimpleNamespace(training_sources=lambda: [np.zeros((1, FRAME_WIDTH), np.float32)]),
        vocabulary,
        DocumentFrequencies.of(vocabulary.encode(CAPTIONS, 10), CAPTION_CLIPS),
        encoder={"name": "precomputed", "width": FRAME_WIDTH},
        decoder={"name": "huggingface", "model": str(folder), **options},
        noise_width=4,
        max_tokens=max_tokens,
    )
    with torch.no_grad():
        model.generator.output.bias[EOS] += 1  # Untrained, it hardly ever stops.
    return model.eval()
