"""The words for each class: how to say it, and how to find it in a caption. All of it is model-written."""

import re
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate

from datamodules.labelled.ontology import AudioSetOntology
from divcap.listening.phrases import written_phrases

_UNSAID = ("Silence", "Battle cry", "Male singing", "Female singing", "Funny music")
"""Classes that get no phrases. Silence has captions of its own, and YAMNet does not report the others."""


class Lexicon:
    def __init__(self, ontology: AudioSetOntology) -> None:
        written = written_phrases()
        self.phrases: dict[str, list[str]] = {}
        """The ways to say each class, each as "subject/verb"."""
        self._patterns: dict[str, list[re.Pattern[str]]] = {}
        """A caption names a class if all of the class's patterns are in it."""
        for name in ontology.names.values():
            if name in _UNSAID:
                continue
            short_name = name.partition(",")[0]
            if short_name not in written:  # Only genres of music have no entry.
                genre = name.lower().removesuffix(" music")
                self.phrases[name] = [f"{genre} music/play"]
                continue
            self.phrases[name], pattern = written[short_name]
            if pattern:
                self._patterns[name] = [re.compile(f" (?:{part})") for part in pattern.split("&")]

    def classes_in(self, texts: Sequence[str]) -> list[list[str]]:
        """The classes that each lower-case text names."""
        # Searching all the texts at once is far quicker than searching each.
        lines = [f" {text}\n" for text in texts]
        joined = "".join(lines).removesuffix("\n")
        line_starts = list(accumulate(map(len, lines), initial=0))
        found: list[list[str]] = [[] for _ in texts]
        for name, patterns in self._patterns.items():
            matches = patterns[0].finditer(joined)
            for line in {bisect(line_starts, match.start()) - 1 for match in matches}:
                if all(pattern.search(f" {texts[line]}") for pattern in patterns[1:]):
                    found[line].append(name)
        return found
