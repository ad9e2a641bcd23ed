"""Templated captions for every class, because people's captions miss the rare ones and nearly all music."""

import re
from collections.abc import Callable, Collection, Sequence
from random import Random

from datamodules.clips import Clip
from datamodules.labelled.lexicon import Lexicon
from datamodules.labelled.ontology import AudioSetOntology
from divcap.listening.hearing import SILENCE, Labels

_SILENT = (
    "silence",
    "there is only silence",
    "the recording is silent",
    "it is completely silent",
    "nothing can be heard",
    "there is no sound",
)
_SILENT_CLIPS_A_ROUND = 6
_EXTRA_TURNS_A_ROUND = {"Music": 30, "Clicking": 5}

_SPEECH_AND_MUSIC = ("Speech", "Male speech, man speaking", "Female speech, woman speaking", "Music")
_USUAL_COMPANY = _SPEECH_AND_MUSIC * 2 + ("Wind", "Chirp, tweet", "Engine", "Chatter")
"""What is most often heard beside anything else. Speech and music are drawn twice as often as the rest."""
_SHARE_IN_USUAL_COMPANY = 0.7

_PLURAL = re.compile(r"(?!an? ).*([^su]s|people|children|geese|feet)$")
_IRREGULAR_THIRD_PERSON = {"have": "has", "coo": "coos", "moo": "moos"}

_Example = tuple[Labels, tuple[str, ...]]
"""A clip's labels and its captions."""


def _third_person(verb: str) -> str:
    if verb in _IRREGULAR_THIRD_PERSON:
        return _IRREGULAR_THIRD_PERSON[verb]
    if re.search(r"(s|sh|ch|x|z|o)$", verb):
        return f"{verb}es"
    return re.sub(r"(?<=[^aeiou])y$", "ie", verb) + "s"


def _participle(verb: str) -> str:
    if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", verb):  # As in "hum" and "humming".
        return f"{verb}{verb[-1]}ing"
    return re.sub(r"(?<=[^e])e$", "", verb) + "ing"


def _conjugated(action: str, conjugate: Callable[[str], str]) -> str:
    """An action is a verb and its complement, as in "knock on wood", or two verbs, as in "open and close"."""
    verb, space, rest = action.partition(" ")
    if rest.startswith("and "):
        rest = "and " + conjugate(rest.removeprefix("and "))
    return conjugate(verb) + space + rest


def forms(phrase: str) -> dict[str, str]:
    """Four ways to say a phrase such as "a dog/bark".

    They are `simple` (a dog barks), `running` (a dog is barking), `noun` (a dog barking) and `heard`
    (a dog can be heard barking).
    """
    subject, _, action = phrase.partition("/")
    plural = bool(_PLURAL.match(subject)) or subject == "pots and pans"
    to_be = "are" if plural else "is"
    if not action:
        return {
            "simple": f"there {to_be} {subject}",
            "running": f"{subject} {to_be} heard",
            "noun": subject,
            "heard": f"{subject} can be heard",
        }
    simple = action if plural else _conjugated(action, _third_person)
    running = _conjugated(action, _participle)
    return {
        "simple": f"{subject} {simple}",
        "running": f"{subject} {to_be} {running}",
        "noun": f"{subject} {running}",
        "heard": f"{subject} can be heard {running}",
    }


class _TemplateWriter:
    def __init__(self, lexicon: Lexicon, ontology: AudioSetOntology, seed: int) -> None:
        self._lexicon = lexicon
        self._ontology = ontology
        self._random = Random(seed)
        self._events = [name for name in lexicon.phrases if self._is_event(name)]

    def _is_event(self, name: str) -> bool:
        """Not a kind of music, nor a place such as "Inside, small room" or "Outside, urban or manmade"."""
        return "Music" not in self._ontology.ancestors(name) and "side, " not in name

    def alone(self, name: str) -> _Example:
        return Labels([name], clear=True), (self._sentence(name), self._sentence(name))

    def beside_another(self, name: str) -> _Example:
        in_usual_company = self._random.random() < _SHARE_IN_USUAL_COMPANY
        pair = self._pair(name, _USUAL_COMPANY if in_usual_company else self._events)
        form = self._random.choice(["simple", "running"])
        link = self._random.choice(["and", "while", "as"])
        first = self._forms(pair[0])
        second = self._forms(pair[1])
        return Labels(pair, clear=True), (f"{first[form]} {link} {second[form]}",)

    def in_sequence(self, name: str) -> _Example:
        pair = self._pair(name, self._events)
        first = self._forms(pair[0])
        second = self._forms(pair[1])
        captions = (
            f"{first['simple']} and then {second['simple']}",
            f"{first['noun']} followed by {second['noun']}",
        )
        return Labels(pair, early=pair[:1], late=pair[1:], clear=True), (self._random.choice(captions),)

    def _forms(self, name: str) -> dict[str, str]:
        return forms(self._random.choice(self._lexicon.phrases[name]))

    def _sentence(self, name: str) -> str:
        """The two plain clauses are twice as likely as the other forms."""
        said = self._forms(name)
        choices = [*said.values(), said["simple"], said["running"], f"the sound of {said['noun']}"]
        return self._random.choice(choices)

    def _pair(self, name: str, choices: Sequence[str]) -> list[str]:
        """The class and an unrelated one, in either order."""
        other = self._random.choice(choices)
        while self._family(name) & self._family(other):
            other = self._random.choice(choices)
        pair = [name, other]
        self._random.shuffle(pair)
        return pair

    def _family(self, name: str) -> set[str]:
        return {name, *self._ontology.ancestors(name)}


def template_clips(
    lexicon: Lexicon, ontology: AudioSetOntology, rounds: int, seed: int, common: Collection[str] = ()
) -> list[Clip]:
    """In each round, every class but the `common` ones is said twice alone, once with another, and once
    before or after another.

    All these clips are marked as clearly heard. Only people's captions can teach what a faint trace of a
    rare class usually turns out to be.
    """
    names = [name for name in lexicon.phrases if name not in common]
    for name, turns in _EXTRA_TURNS_A_ROUND.items():
        names += [name] * turns
    writer = _TemplateWriter(lexicon, ontology, seed)
    examples: list[_Example] = []
    for _ in range(rounds):
        examples += [(Labels([SILENCE], clear=True), _SILENT)] * _SILENT_CLIPS_A_ROUND
        for name in names:
            examples += [writer.alone(name), writer.beside_another(name), writer.in_sequence(name)]
    return [
        Clip(f"template-{number}", captions, labels) for number, (labels, captions) in enumerate(examples)
    ]
