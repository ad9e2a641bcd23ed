"""A random language model of distilgpt2's shape, as transformers runs it and as divcap's decoder."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from benchmarks.workload import Workload
from divcap.files.hub import import_hf
from divcap.models.decoders.huggingface.loading import read_pretrained
from divcap.models.generator import Generator
from divcap.text.vocabulary import EOS, Vocabulary

STEPS = 14
"""The pieces in a caption of 11 to 12 words. Neither side may stop sooner."""


def language_models(workload: Workload) -> tuple[Generator, Any]:
    """divcap's generator and transformers' model, with the same weights and token ids."""
    transformers = import_hf()
    tokenizers = import_hf("tokenizers")
    size = workload.size
    config = transformers.GPT2Config(
        vocab_size=size.pieces,
        n_embd=size.language_width,
        n_layer=6,
        initializer_range=size.language_width**-0.5,
        bos_token_id=EOS,
        eos_token_id=EOS,
    )
    torch.manual_seed(0)
    theirs = transformers.GPT2LMHeadModel(config)
    with TemporaryDirectory() as folder:
        theirs.save_pretrained(folder)
        pieces = tokenizers.models.WordLevel({f"p{number}": number for number in range(size.pieces)})
        tokenizers.Tokenizer(pieces).save(str(Path(folder, "tokenizer.json")))
        options, weights = read_pretrained(folder, None)
    decoder = {"name": "huggingface", **options}
    ours = Generator(Vocabulary([]), workload.model.encoder.width, decoder=decoder, max_tokens=STEPS)
    ours.decoder.load_state_dict(weights)
    ours.output.bias.data[EOS] = -torch.inf  # So that it never stops early.
    return ours.eval().to(workload.device), theirs.eval().to(workload.device)
