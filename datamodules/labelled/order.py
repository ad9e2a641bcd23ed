"""Makes a training caption state an order only where its labels do, so that a model never guesses one."""

import re
from collections.abc import Mapping, Sequence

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
    texts_of_clips = [_tidied_captions(clip) for clip in clips]
    halves = []
    for texts in texts_of_clips:
        for text in texts:
            link = _NEXT.search(text)
            if link:
                halves += [text[: link.start()], text[link.end() :]]
    classes_of_half = dict(zip(halves, map(set, lexicon.classes_in(halves)), strict=True))

    result = []
    for clip, texts in zip(clips, texts_of_clips, strict=True):
        assert isinstance(clip.source, tuple)
        unordered = []
        for number, text in enumerate(texts):
            ordered = _with_order(text, clip.source, classes_of_half)
            if ordered is None:
                unordered.append(_without_order(text))
            else:
                caption, labels = ordered
                result.append(Clip(f"{clip.file_name}#{number}", (caption,), labels))
        captions = tuple(caption for caption in unordered if caption)
        if captions:
            result.append(Clip(clip.file_name, captions, clip.source))
    return result


def _tidied_captions(clip: Clip) -> list[str]:
    return [" ".join(split_words(caption)) for caption in clip.captions]


def _with_order(
    text: str, labels: tuple[str, ...], classes_of_half: Mapping[str, set[str]]
) -> tuple[str, Labels] | None:
    """The caption with only its first link of order, and labels that say which classes come before and after.

    None unless each half names a class that the other does not.
    """
    link = _NEXT.search(text)
    if link is None:
        return None
    head = text[: link.start()]
    tail = text[link.end() :]
    early = classes_of_half[head] - classes_of_half[tail]
    late = classes_of_half[tail] - classes_of_half[head]
    plain_tail = _without_order(tail)
    if not early or not late or not plain_tail or not _without_order(head):
        return None
    return head + link[0] + plain_tail, Labels(labels, early=early, late=late)
