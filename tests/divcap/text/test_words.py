import random
import unicodedata

import pytest

from divcap.text.words import split_words


@pytest.mark.parametrize(
    ("caption", "words"),
    [
        ("A dog barks, then GROWLS.", "a dog barks then growls"),
        ("A walkie-talkie's hiss - 'loud' -ish", "a walkie-talkie's hiss loud ish"),
        ("rain/wind,hail_stones 3 times", "rain wind hail stones 3 times"),
        ("a <unk> <b>hums</b>", "a <unk> b hums b"),
        ("The CAFÉ’s “door” — <unk>", "the café's door <unk>"),
        (unicodedata.normalize("NFD", "Café"), "café"),
        ("कुत्ता भौंकता है।", "कुत्ता भौंकता है"),
        ("犬が吠える。雨", "犬が吠える 雨"),
        ("می\u200cرود", "می\u200cرود"),
        ("thun\u00adder and a walkie\u2011talkie", "thunder and a walkie-talkie"),
        ("rain 👩\u200d🔬 ☔\ufe0f", "rain"),
        (" ... ", ""),
    ],
)
def test_words(caption, words):
    assert split_words(caption) == words.split()


def test_the_ascii_shortcut_equals_the_general_path():
    draw = random.Random(0)
    pieces = [*map(chr, range(128)), *["a", "B", "-", "'", " ", "<unk>", "<UNK>"] * 15]
    for _ in range(2000):
        caption = "".join(draw.choices(pieces, k=12))
        assert split_words(f"{caption} é") == [*split_words(caption), "é"]
