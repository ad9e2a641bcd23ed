"""Makes training captions and their labels say the same, so that a model never learns to make things up."""

import re
from collections.abc import Sequence

from datamodules.clips import Clip
from datamodules.labelled.lexicon import Lexicon
from divcap.listening.hearing import FEMALE, MALE, Labels
from divcap.seeding import derive_seed
from divcap.text.words import split_words

# Details that labels cannot support: a language, an accent, what food is fried in, and a speaker's age.
_UNSUPPORTED_DETAILS = re.compile(
    r" (?:in|with) (?:an? )?(?:\w+ )?(?:language|accent)\b| (?:an? )?foreign language| and oil\b"
    r"| (?:in|into|on) (?:an? |the )?(?:hot |frying |metal )*(?:pan|skillet|wok|oil|grease|grill|stove)\b"
    r"|(?<= )(?:young|younger|old|older|elderly|adult|little) (?=(?:fe)?male|(?:wo)?m[ae]n\b|lady|girl|boy)"
)
_PLAINER_WORDS = {
    "an adult male": "a man",
    "an adult female": "a woman",
    "boy": "child",
    "girl": "child",
    "boys": "children",
    "girls": "children",
}
# What a caption says instead, where the clip has no label for that kind of voice.
_NEUTRAL_WORDS = {
    MALE: {
        "man": "person",
        "male": "person",
        "guy": "person",
        "men": "people",
        "males": "people",
        "his": "their",
    },
    FEMALE: {
        "woman": "person",
        "female": "person",
        "lady": "person",
        "women": "people",
        "females": "people",
        "her": "their",
    },
}
# What the changes above could not mend, or made into nonsense such as "a person and a person".
_STILL_UNSUPPORTED = re.compile(
    r"\b(?:foreign|language|accent|he|she|him)\b|\b(?:person|people) and (?:a )?pe[ro]"
)
_ONE_IN_WITHOUT_VOICES = 8
"""One clip in this many loses its male and female labels, which a voice of middling pitch does not get."""


def _replaced(text: str, words: dict[str, str]) -> str:
    return re.sub(rf"\b(?:{'|'.join(words)})\b", lambda match: words[match[0]], text)


def without_details(clip: Clip) -> Clip:
    """The clip with only what its labels support. A caption that cannot be mended is left out."""
    assert isinstance(clip.source, tuple)
    labels = tuple(clip.source)
    if derive_seed(clip.file_name) % _ONE_IN_WITHOUT_VOICES == 0:
        labels = tuple(name for name in labels if name not in (MALE, FEMALE))
    captions = []
    for caption in clip.captions:
        text = _replaced(" ".join(split_words(caption)), _PLAINER_WORDS)
        text = _UNSUPPORTED_DETAILS.sub("", f" {text}")
        for voice, neutral_words in _NEUTRAL_WORDS.items():
            if voice not in labels:
                text = _replaced(text, neutral_words)
        if not _STILL_UNSUPPORTED.search(text):
            # "An old man" has become "an man".
            captions.append(re.sub(r"\ban (?=[^aeiouh])", "a ", text.strip()))
    return Clip(clip.file_name, tuple(captions) if labels else (), labels)


def by_caption(clips: Sequence[Clip], lexicon: Lexicon) -> list[Clip]:
    """A clip for each caption that names a class. Those classes stand out from the clip's other labels."""
    texts = [caption for clip in clips for caption in clip.captions]
    named_in_each_caption = iter(lexicon.classes_in(texts))
    result = []
    for clip in clips:
        assert isinstance(clip.source, tuple)
        own = clip.source if isinstance(clip.source, Labels) else Labels(clip.source)
        for number, caption in enumerate(clip.captions):
            named = next(named_in_each_caption)
            if not named:
                continue
            each_once = list(dict.fromkeys([*own, *named]))
            labels = Labels(named * 3 + each_once, own.early, own.late, clear=True)
            result.append(Clip(f"{clip.file_name}#caption{number}", (caption,), labels, is_copy=True))
    return result
