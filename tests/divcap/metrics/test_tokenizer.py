"""Our tokenizer against the real one, which pycocoevalcap runs in Java."""

import csv
import random
import shutil
import subprocess

import pytest
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS

from divcap.metrics import score_captions
from divcap.metrics.external.java import packaged_jar
from divcap.metrics.tokenizer.ptb import lex, ptb_text

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="Java is not installed")

WORDS = """a A the The Then dog DOG barks man's dogs' it's don't can't won't cannot gonna 'tis I'm they're
o'clock etc. e.g. a.m. Mr. No. no TV U.S. x b t s d n high-pitched anti re and/or 1 2 10 200 3000 2.5 1/2
1,000 10:30 90s 3rd café rock 'n' 'em y'all ma'am R&B &amp; &quot; it&apos;s w/ <unk> it’s don’t St. mass.
Mass. wav com www.x.org http://x.org/a C++ m²"""
SIGNS = [*".,;:!?'\"()-/" * 3, *"[]{}&%$#@*+=_<>|~^`\\’\u2018“”–—…°½£€♪", "...", "--"]


def real_texts(captions):
    """As pycocoevalcap calls it, but through a pipe: its own class writes into site-packages."""
    jar = packaged_jar("tokenizer/stanford-corenlp-3.4.1.jar")
    command = ["java", "-cp", jar, "edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"]
    text = "".join(caption.replace("\n", " ") + "\n" for caption in captions)
    lines = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout.splitlines()
    return [" ".join(w for w in line.decode().rstrip().split(" ") if w not in PUNCTUATIONS) for line in lines]


def random_captions(count):
    draw = random.Random(0)

    def piece():
        before, after = (draw.choices(SIGNS, k=draw.choice([0, 0, 0, 0, 1, most])) for most in (0, 2))
        return "".join([*before, draw.choice(WORDS.split()), *after, draw.choice([" ", " ", " ", ""])])

    # The real tokenizer looks into the next caption, so all begin as most real ones do.
    return ["A " + "".join(piece() for _ in range(draw.randint(0, 7))).strip() for _ in range(count)]


def differences(captions, expected):
    pairs = zip(captions, expected, strict=True)
    return [(caption, real, ptb_text(caption)) for caption, real in pairs if ptb_text(caption) != real]


@needs_java
def test_random_text_is_split_as_the_real_tokenizer_splits_it():
    captions = random_captions(5000)
    assert differences(captions, real_texts([*captions, "A dog"])[:-1]) == []


@needs_java
def test_every_caption_of_clotho_and_audiocaps(real_data):
    captions = []
    for path in [*real_data.glob("clotho/clotho_captions_*.csv"), *real_data.glob("audiocaps/*.csv")]:
        with path.open(encoding="utf-8", newline="") as file:
            captions += [row[key] for row in csv.DictReader(file) for key in row if key.startswith("caption")]
    assert len(captions) > 86_000 and differences(captions, real_texts(captions)) == []


@needs_java
def test_scores_equal_pycocoevalcaps_on_punctuated_text():
    captions = [text for text in random_captions(300) if "<" not in text][:120]
    captions[:2] = "A 1 1/2 inch drill", "A 1 1/2 ton truck"
    real = real_texts([*captions, "A dog"])
    own, others = (
        {i: real[i : i + 1] for i in range(0, 120, 3)},
        {i: real[i + 1 : i + 3] for i in range(0, 120, 3)},
    )
    scores = score_captions([captions[i : i + 1] for i in own], [captions[i + 1 : i + 3] for i in own])
    assert scores["cider_d"] == pytest.approx(Cider().compute_score(others, own)[0], abs=1e-9)
    assert scores["rouge_l"] == pytest.approx(Rouge().compute_score(others, own)[0], abs=1e-9)


def test_the_shortcut_for_plain_words_equals_the_rules():
    for caption in random_captions(1000):
        assert ptb_text(caption) == lex(caption.strip() + " ")


@pytest.mark.parametrize(
    ("caption", "text"),
    [
        ("The dog's bowl (metal) cannot tip.", "the dog 's bowl -lrb- metal -rrb- can not tip"),
        ("Собака ЛАЕТ, где-то.", "собака лает где-то"),
        ("कुत्ता भौंकता है।", "कुत्ता भौंकता है"),
        ("¿Llueve? 犬 が 吠える。 𠮷", "llueve 犬 が 吠える 𠮷"),
        ("می\u200cرود 👩\u200d🔬", "می\u200cرود"),
        ("a <UNK> barks", "a <unk> barks"),
    ],
)
def test_words(caption, text):
    assert ptb_text(caption) == text


def test_markers_are_no_words():
    references = [["a dog barks"], ["rain [UNK]"]]
    marked = score_captions([["<s>a dog barks</s><pad>"], ["[CLS] rain [UNK] [SEP]"]], references)
    assert marked == score_captions([["a dog barks"], ["rain <unk>"]], references)
    assert marked["bleu_1"] == pytest.approx(4 / 5)
