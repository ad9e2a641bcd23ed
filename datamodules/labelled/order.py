"""Makes a training caption state an order only where its labels do, so that a model never guesses one."""

import re
from collections.abc import Sequence

from datamodules.clips import Clip
from datamodules.labelled.lexicon import Lexicon
from divcap.listening.hearing import Labels
from divcap.text.words import ORDER_WORDS, split_words

_NEXT = re.compile(r" (?:and |which is |that is |is |are )?(followed by|then|before|after which) ")


def _without_order(text: str) -> str | None:
    """None if the caption cannot be said without it."""
    # "Talking and laughter", but "a man talks with laughter".
    beside = " and " if "ing " in text.partition("followed by")[0] else " with "
    plain = {"followed by": beside, "then": " and ", "after which": " and "}
    text = _NEXT.sub(lambda match: plain.get(match[1], match[0]), text)
    return None if ORDER_WORDS.intersection(text.split()) else text


def grounded(clips: Sequence[Clip], lexicon: Lexicon) -> list[Clip]:
    """A caption that puts one class before another becomes a clip of its own, whose labels say so. Other
    captions lose their words of order, or are left out."""
    plain = [[" ".join(split_words(caption)) for caption in clip.captions] for clip in clips]
    marks = {text: mark for texts in plain for text in texts if (mark := _NEXT.search(text))}
    halves = [half for text, mark in marks.items() for half in (text[: mark.start()], text[mark.end() :])]
    named = dict(zip(halves, map(set, lexicon.classes_in(halves)), strict=True))
    result = []
    for clip, texts in zip(clips, plain, strict=True):
        assert isinstance(clip.source, tuple)
        unordered = []
        for number, text in enumerate(texts):
            if mark := marks.get(text):
                head, tail = text[: mark.start()], text[mark.end() :]
                first, later = named[head] - named[tail], named[tail] - named[head]
                rest = _without_order(tail)
                if first and later and rest and _without_order(head):
                    labels = Labels(clip.source, early=first, late=later)
                    result.append(Clip(f"{clip.file_name}#{number}", (head + mark[0] + rest,), labels))
                    continue
            unordered.append(_without_order(text))
        if captions := tuple(filter(None, unordered)):
            result.append(Clip(clip.file_name, captions, clip.source))
    return result
