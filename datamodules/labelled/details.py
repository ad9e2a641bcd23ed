"""Makes training captions and their labels say the same, so that a model never learns to make things up."""

import re
from collections.abc import Sequence

from datamodules.clips import Clip
from datamodules.labelled.lexicon import Lexicon
from divcap.listening.hearing import FEMALE, MALE, Labels
from divcap.seeding import derive_seed
from divcap.text.words import split_words

_UNHEARD = re.compile(
    r" (?:in|with) (?:an? )?(?:\w+ )?(?:language|accent)\b| (?:an? )?foreign language| and oil\b"
    r"| (?:in|into|on) (?:an? |the )?(?:hot |frying |metal )*(?:pan|skillet|wok|oil|grease|grill|stove)\b"
    r"|(?<= )(?:young|younger|old|older|elderly|adult|little) (?=(?:fe)?male|(?:wo)?m[ae]n\b|lady|girl|boy)"
)
_PLAINER = {"an adult male": "a man", "an adult female": "a woman", "boy": "child", "girl": "child"}
_PLAINER |= {"boys": "children", "girls": "children"}
_NEUTRAL = {
    MALE: dict.fromkeys(["man", "male", "guy"], "person") | dict.fromkeys(["men", "males"], "people"),
    FEMALE: dict.fromkeys(["woman", "female", "lady"], "person")
    | dict.fromkeys(["women", "females"], "people"),
}
_UNSAYABLE = re.compile(r"\b(?:foreign|language|accent|he|she|him)\b|\b(?:person|people) and (?:a )?pe[ro]")
_ONE_IN = 8
"""Of clips, this few lose their voices' labels, as a voice of middling pitch does."""


def _replaced(text: str, words: dict[str, str]) -> str:
    return re.sub(rf"\b(?:{'|'.join(words)})\b", lambda match: words[match[0]], text)


def without_details(clip: Clip) -> Clip:
    """Without what no label can say. A caption that needs it is left out, so the clip may have none."""
    assert isinstance(clip.source, tuple)
    lost = _NEUTRAL if derive_seed(clip.file_name) % _ONE_IN == 0 else ()
    labels = tuple(name for name in clip.source if name not in lost)
    captions = []
    for caption in clip.captions:
        text = _UNHEARD.sub("", " " + _replaced(" ".join(split_words(caption)), _PLAINER))
        for voice, pronoun in ((MALE, "his"), (FEMALE, "her")):
            if voice not in labels:
                text = _replaced(text, _NEUTRAL[voice] | {pronoun: "their"})
        if not _UNSAYABLE.search(text):
            captions.append(re.sub(r"\ban (?=[^aeiouh])", "a ", text.strip()))
    return Clip(clip.file_name, tuple(captions) if labels else (), labels)


def by_caption(clips: Sequence[Clip], lexicon: Lexicon) -> list[Clip]:
    """A clip for each caption that names a class. Those classes stand out from the clip's other labels."""
    pairs = [(clip, number) for clip in clips for number in range(len(clip.captions))]
    result = []
    for (clip, number), named in zip(
        pairs, lexicon.classes_in([c.captions[n] for c, n in pairs]), strict=True
    ):
        assert isinstance(clip.source, tuple)
        if named:
            old = clip.source if isinstance(clip.source, Labels) else Labels(clip.source)
            labels = Labels([*named * 3, *dict.fromkeys([*old, *named])], old.early, old.late, clear=True)
            result.append(
                Clip(f"{clip.file_name}#caption{number}", (clip.captions[number],), labels, is_copy=True)
            )
    return result
