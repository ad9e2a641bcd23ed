"""A language model reads captions.

Captions often begin alike, so they are laid out as a prefix tree, and each shared prefix is read once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from divcap.metrics.external.hub import HubModel, exact_inference

LANGUAGE_MODEL = HubModel("HuggingFaceTB/SmolLM2-135M")
OPENING = "Descriptions of sound recordings:\n"

_LAYER = 20  # Of 30. The judge's head is fitted to this layer's states.
_MAX_WORDS = 60
_MAX_TOKENS = 192

Tokens = tuple[int, ...]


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


def read(sentences: Sequence[str], nodes_at_once: int = 384) -> Iterator[tuple[str, Reading]]:
    """Each distinct sentence, in no useful order. `nodes_at_once` limits the size of one tree."""
    tokenizer = LANGUAGE_MODEL.load("AutoTokenizer")
    network = LANGUAGE_MODEL.network("AutoModelForCausalLM")
    from divcap.bars import progress_bar

    def tokenize(text: str) -> Tokens:
        return tuple(tokenizer(text, add_special_tokens=False)["input_ids"][:_MAX_TOKENS])

    opening = tokenize(OPENING)
    rows = {sentence: opening + tokenize(sentence) for sentence in set(sentences)}
    for group in progress_bar(_groups(rows, nodes_at_once), "reading for flaws"):
        readings = _read_tree(network, [rows[sentence] for sentence in group], len(opening))
        yield from zip(group, readings, strict=True)


def _prefixes(row: Tokens) -> list[Tokens]:
    return [row[:end] for end in range(1, len(row) + 1)]


def _groups(rows: dict[str, Tokens], most_nodes: int) -> list[list[str]]:
    """The sentences in order of their tokens, cut wherever the tree would grow too large."""
    groups: list[list[str]] = []
    nodes: set[Tokens] = set()
    for sentence in sorted(rows, key=lambda sentence: (rows[sentence], sentence)):
        prefixes = _prefixes(rows[sentence])
        nodes.update(prefixes)
        if not groups or len(nodes) > most_nodes:
            groups.append([])
            nodes = set(prefixes)
        groups[-1].append(sentence)
    return groups


def _read_tree(network: Any, rows: Sequence[Tokens], opening_length: int) -> Iterator[Reading]:
    """Each distinct prefix is one node. The nodes form one sequence, where each sees only its ancestors."""
    import torch

    prefixes = list(dict.fromkeys(prefix for row in rows for prefix in _prefixes(row)))
    nodes = {prefix: node for node, prefix in enumerate(prefixes)}
    parents = [nodes.get(prefix[:-1], node) for prefix, node in nodes.items()]  # The root is its own.
    visible = np.eye(len(nodes), dtype=bool)
    for node, parent in enumerate(parents):
        visible[node] |= visible[parent]

    tokens = torch.tensor([prefix[-1] for prefix in prefixes])
    positions = torch.tensor([len(prefix) - 1 for prefix in prefixes])
    mask = torch.where(torch.from_numpy(visible), 0.0, -torch.inf)
    with exact_inference():
        layers = network.model(
            tokens[None],
            position_ids=positions[None],
            attention_mask=mask[None, None],
            output_hidden_states=True,
            use_cache=False,
        ).hidden_states
        # A token is predicted at its parent, so the output layer runs once for each distinct parent.
        distinct_parents, parent_row = torch.tensor(parents).unique(return_inverse=True)
        predictions = network.lm_head(layers[-1][0, distinct_parents]).log_softmax(dim=1)
        log_probabilities = predictions[parent_row, tokens].numpy()
        entropies = -predictions.exp().mul_(predictions).sum(dim=1)[parent_row].numpy()
        states = layers[_LAYER][0].numpy()

    for row in rows:
        path = [nodes[prefix] for prefix in _prefixes(row)[opening_length:]]
        yield Reading(log_probabilities[path], entropies[path], states[path])
