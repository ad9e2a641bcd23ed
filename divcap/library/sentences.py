"""What texts mean, as the vectors of the sentence model that the metrics use."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from divcap.bars import progress_bar
from divcap.errors import DivcapError
from divcap.files.hub import import_hf
from divcap.library.index import VECTOR_TYPE, SoundIndex
from divcap.library.likeness import unit_length
from divcap.messages import tell
from divcap.metrics.external.hub import exact_inference
from divcap.metrics.external.sentences import SENTENCE_MODEL

_MAX_TOKENS = 256
_TEXTS_IN_A_BATCH = 128


class SentenceEncoder:
    def __init__(self) -> None:
        self._tokenizer: Any = None
        self._network: Any = None

    def load(self) -> None:
        """Download the model if this computer lacks it. `encode` needs this call first."""
        if self._network is not None:
            return
        import_hf()
        try:
            SENTENCE_MODEL.find()
        except DivcapError:
            tell(f"Downloading the sentence model {SENTENCE_MODEL.name} (91 MB), which searching needs.")
            SENTENCE_MODEL.install()
        self._tokenizer = SENTENCE_MODEL.load("AutoTokenizer")
        self._network = SENTENCE_MODEL.network()
        self.encode(["a first text, which takes far longer than later ones"])

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """For each text, the mean of its tokens' states, at unit length."""
        batch = self._tokenizer(
            texts, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
        )
        with exact_inference():
            states = self._network(**batch).last_hidden_state * batch["attention_mask"][..., None]
        return unit_length(states.sum(dim=1).numpy())

    def encode_once(self, texts: Sequence[str], index: SoundIndex) -> np.ndarray:
        """`encode`, for the texts of a catalog, whose vectors its index keeps."""
        vectors = index.sentence_vectors(set(texts))
        # Texts of one length make batches with little padding.
        new = sorted((text for text in texts if text not in vectors), key=lambda text: (len(text), text))
        batches = [new[start : start + _TEXTS_IN_A_BATCH] for start in range(0, len(new), _TEXTS_IN_A_BATCH)]
        for batch in progress_bar(batches, "Reading the captions", unit="batch", delay=1):
            encoded = dict(zip(batch, self.encode(batch).astype(VECTOR_TYPE), strict=True))
            index.cache_sentence_vectors(encoded)
            vectors |= encoded
        return np.array([vectors[text] for text in texts], np.float32)
