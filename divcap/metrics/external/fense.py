"""The two published models of FENSE (Zhou et al., 2022). SPIDEr-FL shares its error detector."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from divcap.errors import DivcapError
from divcap.metrics.external.hub import TOKENIZER_FILES, HubModel, exact_inference
from divcap.metrics.external.java import INSTALL, metrics_folder

FENSE_MODEL = HubModel("sentence-transformers/paraphrase-TinyBERT-L6-v2")
DETECTOR_BASE = HubModel("google-bert/bert-base-uncased", TOKENIZER_FILES)
"""The detector's file has every weight, but neither the architecture nor the tokenizer."""
DETECTOR_URL = (
    "https://github.com/blmoistawinde/fense/releases/download/V0.1/echecker_clotho_audiocaps_base.ckpt"
)
DETECTOR_CHECKSUM = "sha256:1a719f090af70614bbdb9f9437530b7e133c48cfa4a58d964de0d47fc974a2fa"

_THRESHOLD, _PENALISED = 0.9, 0.1
_MAX_TOKENS, _BATCH = 64, 64


def detector_path() -> Path:
    return metrics_folder() / "fense" / DETECTOR_URL.rpartition("/")[2]


def find_detector() -> Path:
    DETECTOR_BASE.find()
    if not detector_path().is_file():
        raise DivcapError(f"needs FENSE's error detector; {INSTALL}")
    return detector_path()


def _load_detector() -> Any:
    path, config = find_detector(), DETECTOR_BASE.load("AutoConfig")
    import torch
    from transformers import AutoModel

    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
        verdicts = torch.nn.Linear(config.hidden_size, stored["num_classes"])
        detector = torch.nn.ModuleDict({"encoder": AutoModel.from_config(config), "clf": verdicts})
        stored["state_dict"].pop("encoder.embeddings.position_ids", None)  # Older transformers saved it.
        detector.load_state_dict(stored["state_dict"])
    except Exception as error:  # A damaged archive fails in many ways.
        raise DivcapError(
            f"{path}: damaged, or not FENSE's error detector; delete it and {INSTALL}"
        ) from error
    return detector.eval()


def fluency_factors(captions: Sequence[str]) -> np.ndarray:
    """What FENSE and SPIDEr-FL multiply each caption's score by: 0.1 where the detector finds an error."""
    detector, tokenizer = _load_detector(), DETECTOR_BASE.load("AutoTokenizer")
    chances = []
    with exact_inference():
        for start in range(0, len(captions), _BATCH):
            # As its authors prepare a caption: "high-pitched" becomes "highpitched".
            chosen = [re.sub(r"[^\w\s]", "", text).lower() for text in captions[start : start + _BATCH]]
            batch = tokenizer(
                chosen, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
            )
            # The last output stands for an error of any kind.
            logits = detector["clf"](detector["encoder"](**batch).last_hidden_state[:, 0])[:, -1]
            chances += logits.sigmoid().tolist()
    return np.where(np.array(chances) > _THRESHOLD, _PENALISED, 1.0)
