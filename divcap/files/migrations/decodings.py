"""Decoding options as earlier releases stored them, in models and in run folders alike.

Up to format version 2, and early in version 3, a decoding held the options of every method, and each method
ignored those of the others. Today a decoding holds only the options that its method honours.
"""

from typing import Any

Content = dict[str, Any]

VERSION_1_DECODING = {"set_size": 1, "order": "likelihood", "noise_per_clip": False}
"""How version 1 decoded, before these were options."""

_FILTERS_OFF = {"block_repeats": False, "distinct": False, "rarity_boost": 0.0, "steering": 0.0}
_SEARCH_OPTIONS = {"beam_size", "block_repeats", "distinct", "rarity_boost"}
_SAMPLING_OPTIONS = {"temperature", "top_k", "top_p"}
_SELECTION_OPTIONS = {
    "candidates",
    "diversity",
    "min_p",
    "distinct",
    "steering",
    "semantic_weight",
    "heard_weight",
    "gist_weight",
    "likelihood_weight",
    "rarity_weight",
    "flaw_weight",
}
_HONOURED_BY = {
    "beam": _SEARCH_OPTIONS,
    "noise": _SEARCH_OPTIONS | {"order", "skip_duplicates"},
    "greedy": {"order"},
    "sample": _SAMPLING_OPTIONS | {"order"},
    "diverse_beam": {"order", "beam_penalty"},
    "select": _SAMPLING_OPTIONS | _SELECTION_OPTIONS,
}
"""An option that is listed for no method was honoured by all."""


def holds_every_method(decoding: Any) -> bool:
    """No method of today has both of these options."""
    return isinstance(decoding, dict) and "beam_penalty" in decoding and "candidates" in decoding


def ignored_options(decoding: Content, default_method: object = None) -> Content:
    method = str(decoding.get("method", default_method))
    if method not in _HONOURED_BY:
        return {}
    ignored = set().union(*_HONOURED_BY.values()) - _HONOURED_BY[method]
    return {name: value for name, value in decoding.items() if name in ignored}


def drop_ignored_options(holder: Content, key: str, version: int, default_method: object = None) -> None:
    """`holder[key]` is a whole decoding, or the options that a user gave to a stage of that method."""
    decoding = holder.get(key)
    is_whole = holds_every_method(decoding)
    if not isinstance(decoding, dict) or (version >= 3 and not is_whole):
        return
    ignored = ignored_options(decoding, default_method)
    kept = {name: value for name, value in decoding.items() if name not in ignored}
    if is_whole:
        kept = _FILTERS_OFF | kept
        if decoding.get("method") == "select":
            kept["guesses"] = 0
    holder[key] = kept


def presets_by_method(options: Content) -> dict[str, Content]:
    """Sort options under the methods that honour them. A filter that is off was never a choice."""
    chosen = {name: value for name, value in options.items() if (name, value) not in _FILTERS_OFF.items()}
    presets = {}
    for method, honoured in _HONOURED_BY.items():
        preset = {name: value for name, value in chosen.items() if name in honoured}
        if preset:
            presets[method] = preset
    return presets
