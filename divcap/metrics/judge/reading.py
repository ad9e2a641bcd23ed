"""A language model reads captions. Those that begin alike are read once, until they part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from divcap.metrics.external.hub import HubModel, exact_inference

LANGUAGE_MODEL = HubModel("HuggingFaceTB/SmolLM2-135M")
OPENING = "Descriptions of sound recordings:\n"

_LAYER = 20  # Of 30. It told flaws better than layer 12 did.
_MAX_WORDS = 60
_TOKENS_AT_ONCE = 384


@dataclass(frozen=True)
class Reading:
    """One caption, token by token. The last token is its full stop."""

    log_probabilities: np.ndarray
    entropies: np.ndarray
    """Of the prediction for each token."""
    states: np.ndarray
    """(tokens, width)"""


def as_sentence(words: Sequence[str]) -> str:
    return " ".join(words[:_MAX_WORDS]).capitalize() + "."


def _read_tree(network: Any, rows: Sequence[tuple[int, ...]], skipped: int) -> Iterator[Reading]:
    """Each distinct beginning is one position, which attends to its own ancestors alone."""
    import torch

    beginnings = list(dict.fromkeys(row[:end] for row in rows for end in range(1, len(row) + 1)))
    places = {beginning: place for place, beginning in enumerate(beginnings)}
    parents = [places.get(beginning[:-1], place) for beginning, place in places.items()]
    visible = np.eye(len(places), dtype=bool)
    for place, parent in enumerate(parents):
        visible[place] |= visible[parent]
    tokens = torch.tensor([beginning[-1] for beginning in beginnings])
    with exact_inference():
        layers = network.model(
            tokens[None],
            position_ids=torch.tensor([[len(beginning) - 1 for beginning in beginnings]]),
            attention_mask=torch.where(torch.from_numpy(visible), 0.0, -torch.inf)[None, None],
            output_hidden_states=True,
            use_cache=False,
        ).hidden_states
        forks, fork_of = torch.tensor(parents).unique(return_inverse=True)
        table = network.lm_head(layers[-1][0, forks]).log_softmax(dim=1)
        likelihoods = table[fork_of, tokens].numpy()
        entropies = -table.exp().mul_(table).sum(dim=1)[fork_of].numpy()
        states = layers[_LAYER][0].numpy()
    for row in rows:
        path = [places[row[:end]] for end in range(skipped + 1, len(row) + 1)]
        yield Reading(likelihoods[path], entropies[path], states[path])


def read(sentences: Sequence[str]) -> Iterator[tuple[str, Reading]]:
    """Each distinct sentence, in no useful order."""
    tokenizer, network = LANGUAGE_MODEL.load("AutoTokenizer"), LANGUAGE_MODEL.network("AutoModelForCausalLM")
    from tqdm import tqdm

    def tokens(text: str) -> tuple[int, ...]:
        return tuple(tokenizer(text, add_special_tokens=False)["input_ids"][: _TOKENS_AT_ONCE // 2])

    opening, size = tokens(OPENING), 0
    groups: list[dict[str, tuple[int, ...]]] = [{}]
    previous: tuple[int, ...] = ()
    for row, sentence in sorted((opening + tokens(sentence), sentence) for sentence in set(sentences)):
        size += sum(row[:end] != previous[:end] for end in range(1, len(row) + 1))
        if size > _TOKENS_AT_ONCE:
            groups, size = [*groups, {}], len(row)
        groups[-1][sentence] = previous = row
    for group in tqdm(groups if sentences else [], desc="reading for flaws", disable=None, leave=False):
        yield from zip(group, _read_tree(network, list(group.values()), len(opening)), strict=True)
