"""Captions as subtitlers write sounds: `[dog barks]`."""

import re

from divcap.text.words import sense_stems

_JOINS = re.compile(r" (?:and then|followed by|along with|and|while|as|with|then) ")
_UNSAID = re.compile(
    r"\b(?:(?:the )?sounds? of|there (?:is|are)|(?:can be|is|are) heard|an?|the|some|is|are"
    r"|(?:in|into) the (?:background|distance|foreground)|(?:several|multiple|many|a few) times)\b(?: |$)"
)
_MOST_SOUNDS = 2


def subtitle(caption: str) -> str:
    """Its first clauses, without articles and fillers. Empty for an empty caption."""
    clauses = [_UNSAID.sub("", clause).strip() for clause in _JOINS.split(caption)]
    words = ", ".join([clause for clause in clauses if clause][:_MOST_SOUNDS]) or caption.strip()
    return words and f"[{words}]"


def same_sound(first: str, second: str) -> bool:
    """Whether two captions' subtitles share at least half of what they say."""
    one, other = (set(sense_stems(re.findall(r"\w+", subtitle(each)))) for each in (first, second))
    return 2 * len(one & other) >= len(one | other)
