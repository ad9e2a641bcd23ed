"""How captions are decoded."""

from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Literal, get_args

from divcap.errors import DivcapError

Method = Literal["beam", "noise", "greedy", "sample", "diverse_beam", "select"]
Order = Literal["agreement", "likelihood"]
MAX_CAPTIONS = 1000


@dataclass(frozen=True)
class DecodingOptions:
    """How captions are decoded.

    Args:
        method: `beam` gives the best beams of one search. `noise` runs a beam search for each draw of z,
            and `greedy` a greedy one. `sample` samples. `diverse_beam` penalises words that earlier beams
            chose. `select` samples many candidates and chooses a set.
        captions: Captions per clip.
        set_size: Asking for fewer captions than this gives the first few of a set of this size.
        order: What puts a caption first, among those of different z or samples: its `agreement` with the
            others, or its `likelihood` per token.
        beam_size: Beams in each search.
        block_repeats: A beam search never repeats a trigram within a caption.
        sigma: Standard deviation of z.
        noise_per_clip: Each clip gets its own draws of z. Otherwise all clips share them.
        noise_per_step: Draw z for every word rather than once per caption.
        noise_modes: Draw z from this many modes in turn, as the model was trained to; 0 is one Gaussian.
        temperature: Divides the logits when sampling.
        top_k: Sample among this many likeliest words; 0 allows all.
        top_p: Sample among the likeliest words that make up this probability.
        beam_penalty: What `diverse_beam` takes from a word's log-probability for each earlier use.
        candidates: How many captions `select` samples.
        diversity: From 0 to 1, how much `select` prefers captions that differ from those already chosen.
        semantic_weight: How much `select` weighs the semantic evaluator.
        steering: With an encoder that names classes, `select` raises the logits of their words by this much.
        heard_weight: And this is how much it weighs naming them.
        gist_weight: How much `select` weighs naming the things that the other candidates name.
        likelihood_weight: How much `select` weighs a caption's log-probability, which favours plain grammar.
        rarity_weight: How much `select` pays for a caption's rarest word.
        min_p: `select` never draws a word whose probability is under this share of the likeliest word's.
        distinct: A beam search never uses a word's stem twice. `select` refuses captions that do, and draws
            more boldly while it has too few different ones.
        flaw_weight: How much `select` minds the flaw critic's chance. Above 0, it refuses likely flaws.
        rarity_boost: A beam search adds this many times its inverse document frequency to a word's logit.
        skip_duplicates: With `noise`, a search whose best caption is already in the set gives its next best.
    """

    method: Method = "beam"
    captions: int = 5
    beam_size: int = 5
    block_repeats: bool = False
    sigma: float = 0.0
    noise_per_step: bool = False
    noise_modes: int = 0
    temperature: float = 0.7
    top_k: int = 0
    top_p: float = 1.0
    beam_penalty: float = 0.5
    candidates: int = 128
    diversity: float = 0.5
    semantic_weight: float = 0.0
    set_size: int = 5
    order: Order = "agreement"
    noise_per_clip: bool = True
    steering: float = 0.0
    heard_weight: float = 0.0
    gist_weight: float = 0.0
    likelihood_weight: float = 0.0
    rarity_weight: float = 0.4
    min_p: float = 1e-4
    distinct: bool = False
    flaw_weight: float = 0.0
    rarity_boost: float = 0.0
    skip_duplicates: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            kind = {bool: bool, int: Integral, float: Real}.get(type(field.default), str)
            if not isinstance(value := getattr(self, field.name), kind):
                raise DivcapError(
                    f"{field.name} is {value!r}, and must be of type {type(field.default).__name__}"
                )
        ranges = {
            "captions": (1, MAX_CAPTIONS),
            "set_size": (1, MAX_CAPTIONS),
            "beam_size": (1, MAX_CAPTIONS),
            "candidates": (2, 2 * MAX_CAPTIONS),
            "sigma": (0, 1000),
            "noise_modes": (0, MAX_CAPTIONS),
            "temperature": (0.01, 100),
            "top_k": (0, 1_000_000),
            "top_p": (0.001, 1),
            "beam_penalty": (0, 1000),
            "diversity": (0, 1),
            "semantic_weight": (0, 1000),
            "steering": (0, 100),
            "heard_weight": (0, 1000),
            "gist_weight": (0, 1000),
            "likelihood_weight": (0, 1000),
            "rarity_weight": (0, 1000),
            "flaw_weight": (0, 100),
            "rarity_boost": (0, 10),
            "min_p": (0, 1),
        }
        for name, (low, high) in ranges.items():
            if not low <= getattr(self, name) <= high:
                raise DivcapError(f"{name} is {getattr(self, name)}, and must be from {low} to {high}")
        if self.method not in get_args(Method):
            raise DivcapError(f"there is no decoding method {self.method!r}")
        if self.order not in get_args(Order):
            raise DivcapError(f"order is {self.order!r}; choose {' or '.join(get_args(Order))}")

    def adjusted(
        self, *, captions: int | None = None, sigma: float | None = None, diversity: float | None = None
    ) -> "DecodingOptions":
        """Turn a user's dials. Giving `diversity` selects a set; giving `sigma` draws z for each caption."""
        options = self
        if captions is not None:
            options = replace(self, captions=captions, set_size=max(self.set_size, self.captions))
        if sigma is not None:
            options = replace(
                options, sigma=sigma, method="noise" if self.method == "beam" and sigma else self.method
            )
        return options if diversity is None else replace(options, method="select", diversity=diversity)
