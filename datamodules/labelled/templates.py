"""Templated captions for every class, because people's captions miss the rare ones and nearly all music."""

import re
from collections.abc import Collection
from random import Random

from datamodules.clips import Clip
from datamodules.labelled.lexicon import Lexicon
from datamodules.labelled.ontology import Ontology
from divcap.listening.hearing import SILENCE, Labels

_SILENT = (
    *("silence", "there is only silence", "the recording is silent", "it is completely silent"),
    *("nothing can be heard", "there is no sound"),
)
_PLURAL = re.compile(r"(?!an? ).*([^su]s|people|children|geese|feet)$")
_COMPANY = (
    *["Speech", "Male speech, man speaking", "Female speech, woman speaking", "Music"] * 2,
    *("Wind", "Chirp, tweet", "Engine", "Chatter"),
)
"""What is most often heard beside anything else."""


def _conjugate(verb: str) -> tuple[str, str]:
    """As in "barks" and "barking"."""
    third = re.sub(r"(?<=[^aeiou])y$", "ie", verb) + ("es" if re.search(r"(s|sh|ch|x|z|o)$", verb) else "s")
    doubles = re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", verb)
    stem = verb + verb[-1] if doubles else re.sub(r"(?<=[^e])e$", "", verb)
    return {"have": "has", "coo": "coos", "moo": "moos"}.get(verb, third), f"{stem}ing"


def forms(phrase: str) -> dict[str, str]:
    """ "a dog/bark" as a `simple` and a `running` clause, as a `noun` phrase, and as being `heard`."""
    subject, _, action = phrase.partition("/")
    plural = bool(_PLURAL.match(subject)) or subject == "pots and pans"
    is_ = "are" if plural else "is"
    if not action:
        clauses = {"simple": f"there {is_} {subject}", "running": f"{subject} {is_} heard"}
        return clauses | {"noun": subject, "heard": f"{subject} can be heard"}
    verb, space, rest = action.partition(" ")
    pairs = [(verb, *_conjugate(verb))]
    if rest.startswith("and "):  # As in "open and close".
        pairs, space, rest = [*pairs, (rest[4:], *_conjugate(rest[4:]))], "", ""
    base, third, running = (" and ".join(words) + space + rest for words in zip(*pairs, strict=True))
    return {
        "simple": f"{subject} {base if plural else third}",
        "running": f"{subject} {is_} {running}",
        "noun": f"{subject} {running}",
        "heard": f"{subject} can be heard {running}",
    }


def template_clips(
    lexicon: Lexicon, ontology: Ontology, rounds: int, seed: int, common: Collection[str] = ()
) -> list[Clip]:
    """In each round every class but the `common` ones is said twice alone, once with another, and once before
    or after another. They are all heard clearly: what a faint, rare class really is, only people's captions
    can teach."""
    random, names = Random(seed), list(lexicon.phrases)
    clips: list[tuple[Labels, tuple[str, ...]]] = []

    def say(name: str) -> dict[str, str]:
        return forms(random.choice(lexicon.phrases[name]))

    def alone(name: str) -> str:
        said = say(name)
        return random.choice(
            [*said.values(), said["simple"], said["running"], f"the sound of {said['noun']}"]
        )

    def other_than(name: str, choices: list[str] | tuple[str, ...]) -> str:
        family = {name, *ontology.ancestors(name)}
        while family & {(other := random.choice(choices)), *ontology.ancestors(other)}:
            pass
        return other

    sounds = [name for name in names if "Music" not in ontology.ancestors(name) and "side, " not in name]
    for _ in range(rounds):
        clips += [(Labels([SILENCE], clear=True), _SILENT)] * 6
        for name in [*(each for each in names if each not in common), *["Music"] * 30, *["Clicking"] * 5]:
            clips.append((Labels([name], clear=True), (alone(name), alone(name))))
            pair = [name, other_than(name, _COMPANY if random.random() < 0.7 else sounds)]
            random.shuffle(pair)
            tense, link = random.choice(["simple", "running"]), random.choice(["and", "while", "as"])
            clips.append((Labels(pair, clear=True), (f"{say(pair[0])[tense]} {link} {say(pair[1])[tense]}",)))
            pair = [name, other_than(name, sounds)]
            random.shuffle(pair)
            first, later = map(say, pair)
            texts = (
                f"{first['simple']} and then {later['simple']}",
                f"{first['noun']} followed by {later['noun']}",
            )
            clips.append((Labels(pair, early=pair[:1], late=pair[1:], clear=True), (random.choice(texts),)))
    return [Clip(f"template-{number}", captions, labels) for number, (labels, captions) in enumerate(clips)]
