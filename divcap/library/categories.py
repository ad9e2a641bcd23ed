"""A sound's place in the Universal Category System (UCS), from the classes that the tagger heard."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from divcap.text.captions import DOUBTFUL, FileDescription, Heard
from divcap.text.words import sense_stems, split_words

_WEIGHT_OF_A_BROAD_CLASS = 0.3
"""The tagger scores a broad class (Animal) above the narrow one (Dog), so the broad one is weighed down."""


class _ClassCategory(NamedTuple):
    cat_id: str
    weight: float


def _table_lines(name: str) -> Iterator[list[str]]:
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            yield [cell.strip() for cell in line.split("|")]


@cache
def category_names() -> dict[str, tuple[str, str]]:
    """The category and the subcategory of every CatID."""
    lines = _table_lines("ucs_categories.txt")
    return {cat_id: (category, subcategory) for cat_id, category, subcategory in lines}


@cache
def class_categories() -> dict[str, _ClassCategory]:
    """The category of each AudioSet class, keyed by the class's name. A language model wrote the table."""
    categories = {}
    for cat_id, listed in _table_lines("ucs_classes.txt"):
        for name in listed.split("; "):
            weight = _WEIGHT_OF_A_BROAD_CLASS if name.startswith("*") else 1.0
            categories[name.removeprefix("*")] = _ClassCategory(cat_id, weight)
    return categories


def model_cat_id(description: FileDescription) -> str:
    """The CatID of the strongest class, or a blank if the model is doubtful."""
    if not description.heard:
        return ""
    sureness = description.confidence
    if sureness is None:
        sureness = description.heard[0]["score"]
    return "" if sureness < DOUBTFUL else _strongest_cat_id(description.heard)


def corrected_cat_id(description: FileDescription, correction: str) -> str:
    """Only a class that was heard and that the correction names can give a corrected file its category."""
    said = set(sense_stems(split_words(correction)))
    named = [each for each in description.heard if _is_named(each["label"], said)]
    return _strongest_cat_id(named)


def _is_named(label: str, said: set[str]) -> bool:
    """Whether the stems that were said include all the stems of one of the class's names."""
    return any(said.issuperset(stems) for stems in _wordings(label))


@cache
def _wordings(label: str) -> list[set[str]]:
    """The stems of each name in a label such as "Chicken, rooster" or "Chopping (food)"."""
    names = re.sub(r"\(.*?\)", "", label).split(",")
    wordings = [set(sense_stems(split_words(name))) for name in names]
    return [stems for stems in wordings if stems]


def _strongest_cat_id(heard: Sequence[Heard]) -> str:
    categories = class_categories()
    known = [each for each in heard if each["label"] in categories]
    if not known:
        return ""
    strongest = max(known, key=lambda each: each["score"] * categories[each["label"]].weight)
    return categories[strongest["label"]].cat_id
