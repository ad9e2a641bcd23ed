"""The options of each decoding method. `divcap.decoding` has the methods themselves, and the filters."""

from collections.abc import Mapping
from dataclasses import Field, InitVar, asdict, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, get_args

from divcap.errors import DivcapError

MAX_CAPTIONS = 1000
_ACCEPTED_TYPES: dict[Any, type] = {bool: bool, int: Integral, float: Real}


def _number(default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"range": (low, high)})


def _check_option(option: Field[Any], value: Any) -> None:
    choices = get_args(option.type)
    if choices and value not in choices:
        raise DivcapError(f"{option.name} is {value!r}; choose {' or '.join(choices)}")
    if not isinstance(value, _ACCEPTED_TYPES.get(option.type, object)):
        raise DivcapError(f"{option.name} is {value!r}, and must be of type {type(option.default).__name__}")
    if "range" in option.metadata:
        low, high = option.metadata["range"]
        if not low <= value <= high:
            raise DivcapError(f"{option.name} is {value}, and must be from {low} to {high}")


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """What every method takes."""

    method: str
    captions: int = _number(5, 1, MAX_CAPTIONS)
    # At least this many captions are decoded. If `captions` is smaller, only the first ones are returned.
    set_size: int = _number(5, 1, MAX_CAPTIONS)
    sigma: float = _number(0.0, 0, 1000)  # The standard deviation of z.
    noise_per_clip: bool = True  # Otherwise all clips share their draws of z.
    noise_per_step: bool = False  # Draw z for every word rather than once per caption.
    noise_modes: int = _number(0, 0, MAX_CAPTIONS)  # Draw z from this many modes in turn; 0 is one Gaussian.
    # Each of these turns on a logit filter of `divcap.decoding.filters`.
    block_repeats: bool = False
    distinct: bool = False
    rarity_boost: float = _number(0.0, 0, 10)
    steering: float = _number(0.0, 0, 100)

    presets: InitVar[Mapping[str, Mapping[str, Any]]] = {}  # noqa: RUF008 (never changed in place)
    """By method, the options to start with if the decoding is switched to that method. They have no effect
    until then, so they are not a field: `asdict` and `==` see only the options in use."""

    not_inherited: ClassVar[tuple[str, ...]] = ("block_repeats", "distinct", "rarity_boost", "steering")
    """The filter options that are not carried over in a switch to this method from another kind of method."""

    def __post_init__(self, presets: Mapping[str, Mapping[str, Any]]) -> None:
        object.__setattr__(self, "presets", presets)  # The class is frozen.
        for option in fields(self):
            _check_option(option, getattr(self, option.name))

    @property
    def draws(self) -> int:
        """How many draws of z each clip needs."""
        return self.captions

    def all_presets(self) -> Mapping[str, Mapping[str, Any]]:
        return self.presets  # type: ignore[attr-defined]  # mypy does not know that the InitVar is kept.

    def changed(self, given: Mapping[str, Any]) -> "Decoding":
        """A copy with the `given` options. An option that the method lacks is refused, and never ignored."""
        presets = self.all_presets()
        if given.get("method", self.method) != self.method:
            given = {**presets.get(str(given["method"]), {}), **given}
        options = merged_options(asdict(self), given)
        method = _find_method(options["method"])
        for name in options:
            if name not in _names(method):
                raise DivcapError(f"the method {options['method']} has no option {name!r}: {_owners(name)}")
        return method(**options, presets=presets)


@dataclass(frozen=True, kw_only=True)
class Searching(Decoding):
    beam_size: int = _number(5, 1, MAX_CAPTIONS)

    not_inherited = ("steering",)


@dataclass(frozen=True, kw_only=True)
class Sampling(Decoding):
    temperature: float = _number(0.7, 0.01, 100)
    top_k: int = _number(0, 0, 1_000_000)  # Sample among this many likeliest words; 0 allows all.
    top_p: float = _number(1.0, 0.001, 1)  # Sample among the likeliest words that make up this probability.


@dataclass(frozen=True, kw_only=True)
class Ordering(Decoding):
    # Which caption comes first: the one that agrees most with the others, or the likeliest for each token.
    order: Literal["agreement", "likelihood"] = "agreement"


@dataclass(frozen=True, kw_only=True)
class Beam(Searching):
    method: Literal["beam"] = "beam"

    @property
    def draws(self) -> int:
        return 1


@dataclass(frozen=True, kw_only=True)
class Noise(Searching, Ordering):
    method: Literal["noise"] = "noise"
    skip_duplicates: bool = False  # A search whose best caption is already in the set gives its next best.


@dataclass(frozen=True, kw_only=True)
class Greedy(Ordering):
    method: Literal["greedy"] = "greedy"


@dataclass(frozen=True, kw_only=True)
class Sample(Sampling, Ordering):
    method: Literal["sample"] = "sample"


@dataclass(frozen=True, kw_only=True)
class DiverseBeam(Ordering):
    method: Literal["diverse_beam"] = "diverse_beam"
    beam_penalty: float = _number(0.5, 0, 1000)  # Taken from a word's logit for each earlier beam's use.


@dataclass(frozen=True, kw_only=True)
class Select(Sampling):
    method: Literal["select"] = "select"
    candidates: int = _number(128, 2, 2 * MAX_CAPTIONS)
    min_p: float = _number(1e-4, 0, 1)  # No word is drawn with under this share of the likeliest's chance.
    diversity: float = _number(0.5, 0, 1)  # How much a caption should differ from those already chosen.
    # The weights in a candidate's merit.
    gist_weight: float = _number(0.0, 0, 1000)  # Naming the things that the other candidates name.
    likelihood_weight: float = _number(0.0, 0, 1000)  # Its log-probability, which favours plain grammar.
    semantic_weight: float = _number(0.0, 0, 1000)  # The semantic evaluator's cosine.
    heard_weight: float = _number(0.0, 0, 1000)  # Naming the encoder's cues.
    rarity_weight: float = _number(0.4, 0, 1000)  # Its rarest word.
    flaw_weight: float = _number(0.0, 0, 100)  # The flaw critic's chance. Above 0, likely flaws are refused.
    # If the encoder is unsure, up to this many captions after the first are other guesses at the sound.
    guesses: int = _number(0, 0, MAX_CAPTIONS)

    not_inherited = ("block_repeats", "rarity_boost")

    @property
    def draws(self) -> int:
        return max(self.candidates, 2 * self.captions)

    @property
    def most_guesses(self) -> int:
        """The limit on guesses: `guesses`, scaled down in proportion when `diversity` is under 0.5."""
        return round(self.guesses * min(1, 2 * self.diversity))


METHODS: dict[str, type[Decoding]] = {
    each.method: each for each in (Beam, Noise, Greedy, Sample, DiverseBeam, Select)
}


def _find_method(name: object) -> type[Decoding]:
    if str(name) not in METHODS:
        raise DivcapError(f"there is no decoding method {name!r}; choose from {', '.join(METHODS)}")
    return METHODS[str(name)]


def _names(method: type[Decoding]) -> set[str]:
    return {option.name for option in fields(method)}


def _owners(option: str) -> str:
    owners = [name for name, method in METHODS.items() if option in _names(method)]
    return f"it belongs to {' and '.join(owners)}" if owners else "neither has any other"


def merged_options(earlier: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """If `given` switches from the method that `earlier` names, only what the new one inherits is kept."""
    switches_method = "method" in earlier and "method" in given and given["method"] != earlier["method"]
    if switches_method:
        method = _find_method(given["method"])
        inherited = _names(method).difference(method.not_inherited)
        earlier = {name: value for name, value in earlier.items() if name in inherited}
    return {**earlier, **given}


def likeliest_method(given: Mapping[str, Any]) -> Decoding:
    """The method that has the most of these options, to check them with while the model's own is unknown."""
    method: Any = max(METHODS.values(), key=lambda each: len(given.keys() & _names(each)))
    return method()
