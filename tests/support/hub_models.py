"""The hub's real models, and a tiny BERT that stands in for those that tests cannot have."""

import pytest

from divcap.errors import DivcapError

WORDS = ["a", "and", "dog", "barks", "rain", "falls"]


def installed(model):
    """Its folder, once it is in the cache."""
    try:
        return model.find()
    except DivcapError:
        try:
            model.install()
        except DivcapError as error:
            pytest.skip(str(error))
    return model.find()


def tiny_bert(cache, name):
    """Puts it into a Hugging Face cache under `name`."""
    import torch

    transformers = pytest.importorskip("transformers")
    home = cache / f"models--{name.replace('/', '--')}"
    (home / "refs").mkdir(parents=True)
    (home / "refs/main").write_text("0" * 40)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    tokenizer = transformers.BertTokenizer(vocab={token: place for place, token in enumerate(tokens)})
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    torch.manual_seed(0)
    network = transformers.BertModel(
        transformers.BertConfig(vocab_size=len(tokens), initializer_range=1.0, **sizes)
    )
    for part in (tokenizer, network):
        part.save_pretrained(home / "snapshots" / ("0" * 40))
    return tokenizer, network.eval()
