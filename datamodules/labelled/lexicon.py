"""The words for each class: how to say it, and how to find it in a caption. All of it is model-written."""

import re
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate

from datamodules.labelled.ontology import Ontology
from divcap.listening.phrases import written_phrases

_UNSAID = ("Silence", "Battle cry", "Male singing", "Female singing", "Funny music")
"""Silence has captions of its own, and YAMNet lacks the others."""


class Lexicon:
    def __init__(self, ontology: Ontology) -> None:
        written = written_phrases()
        self.phrases: dict[str, list[str]] = {}
        self._patterns: dict[str, list[re.Pattern[str]]] = {}
        for name in ontology.names.values():
            if name in _UNSAID:
                continue
            genre = [f"{name.lower().removesuffix(' music')} music/play"], ""
            entry = written.get(name.partition(",")[0], genre)
            self.phrases[name] = entry[0]
            if entry[1]:
                self._patterns[name] = [re.compile(f" (?:{part})") for part in entry[1].split("&")]

    def classes_in(self, texts: Sequence[str]) -> list[list[str]]:
        """For each lower-case line. A pattern searches all of them at once, which is far quicker."""
        joined, starts = (
            " " + "\n ".join(texts),
            list(accumulate((len(text) + 2 for text in texts), initial=0)),
        )
        found: list[list[str]] = [[] for _ in texts]
        for name, (first, *others) in self._patterns.items():
            for line in {bisect(starts, match.start()) - 1 for match in first.finditer(joined)}:
                if all(pattern.search(f" {texts[line]}") for pattern in others):
                    found[line].append(name)
        return found
