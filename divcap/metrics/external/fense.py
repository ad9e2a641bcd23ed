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

_ERROR_THRESHOLD = 0.9
_PENALTY_FACTOR = 0.1
_MAX_TOKENS = 64
_BATCH_SIZE = 64


def detector_path() -> Path:
    return metrics_folder() / "fense" / DETECTOR_URL.rpartition("/")[2]


def find_detector() -> Path:
    DETECTOR_BASE.find()
    if not detector_path().is_file():
        raise DivcapError(f"needs FENSE's error detector; {INSTALL}")
    return detector_path()


def _load_detector() -> Any:
    path = find_detector()
    config = DETECTOR_BASE.load("AutoConfig")
    import torch
    from transformers import AutoModel

    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
        classifier = torch.nn.Linear(config.hidden_size, stored["num_classes"])
        detector = torch.nn.ModuleDict({"encoder": AutoModel.from_config(config), "clf": classifier})
        stored["state_dict"].pop("encoder.embeddings.position_ids", None)  # Older transformers saved it.
        detector.load_state_dict(stored["state_dict"])
    except Exception as error:  # A damaged archive fails in many ways.
        raise DivcapError(
            f"{path}: damaged, or not FENSE's error detector; delete it and {INSTALL}"
        ) from error
    return detector.eval()


def fluency_factors(captions: Sequence[str]) -> np.ndarray:
    """What FENSE and SPIDEr-FL multiply each caption's score by: 0.1 where the detector finds an error."""
    detector = _load_detector()
    tokenizer = DETECTOR_BASE.load("AutoTokenizer")
    # As its authors prepare a caption: "high-pitched" becomes "highpitched".
    prepared = [re.sub(r"[^\w\s]", "", caption).lower() for caption in captions]
    chances = []
    with exact_inference():
        for start in range(0, len(prepared), _BATCH_SIZE):
            texts = prepared[start : start + _BATCH_SIZE]
            batch = tokenizer(
                texts, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
            )
            first_states = detector["encoder"](**batch).last_hidden_state[:, 0]
            # The last output stands for an error of any kind.
            logits = detector["clf"](first_states)[:, -1]
            chances += logits.sigmoid().tolist()
    return np.where(np.array(chances) > _ERROR_THRESHOLD, _PENALTY_FACTOR, 1.0)
