"""A pretrained Hugging Face audio model, as JSON and tensors."""

import json
from typing import Any

import torch
from torch import Tensor

from divcap.files.hub import import_hf, load_pretrained, reading_model
from divcap.models.encoders.huggingface.families import find_family

_FILES = (["config.json"], ["preprocessor_config.json", "processor_config.json"])
"""A model must have one file of each list."""


def read_pretrained(name: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The encoder's options, and the weights of the part that encodes audio."""
    transformers = import_hf()
    with reading_model(name, "audio", _FILES) as (source, on_hub), torch.random.fork_rng(devices=[]):
        config = transformers.PretrainedConfig.get_config_dict(source)[0]
        family = find_family(config.get("model_type"))
        extractor = family.extractor_class().get_feature_extractor_dict(source)[0]
        preprocessor = family.extractor_options(extractor)
        with torch.device("meta"):
            family(config, preprocessor)  # Refuses a preprocessor that does not fit, before any download.
        model = load_pretrained(
            family.model_class(),
            source,
            family.configuration(config),
            family.audio_part,
            key_mapping=family.renamed,
        )
    # Weights are named as this version names them.
    config = {**family.config_options(config), "transformers_version": transformers.__version__}
    options = json.loads(json.dumps({"model": on_hub, "config": config, "preprocessor": preprocessor}))
    return options, model.get_submodule(family.audio_part).state_dict()
