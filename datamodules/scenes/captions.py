"""Templated captions for the synthetic scenes."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

CAPTIONS_PER_CLIP = 5
_WORDS_A_CAPTION = range(8, 15)


@dataclass(frozen=True)
class _Wording:
    """Alternatives are separated by `|`, the most usual first, as people prefer some words to others."""

    subjects: str
    verbs: str
    """Each as `finite/participle`."""
    manners: str
    nouns: str


_WORDINGS = {
    "siren": _Wording(
        "a siren|a police siren|an emergency siren|a loud siren",
        "wails/wailing|blares/blaring|sounds/sounding|whoops/whooping",
        "loudly|up and down|in the distance|nearby",
        "a wailing siren|the wail of a siren|an ambulance siren",
    ),
    "knocking": _Wording(
        "someone|a person|somebody|a visitor",
        "knocks/knocking",
        "on a door|on wood|several times|on a wooden door|quickly",
        "knocking on a door|a series of knocks|some quick knocking",
    ),
    "rain": _Wording(
        "rain|heavy rain|steady rain|light rain",
        "falls/falling|pours/pouring|patters/pattering|comes down/coming down",
        "outside|on a roof|on the ground|hard",
        "falling rain|the patter of raindrops|steady rainfall",
    ),
    "engine": _Wording(
        "an engine|a motor|a truck engine|a diesel engine",
        "runs/running|idles/idling|rumbles/rumbling|chugs/chugging",
        "steadily|nearby|roughly|at low speed",
        "an idling engine|the rumble of a motor|a low engine noise",
    ),
    "birds": _Wording(
        "birds|some birds|small birds|several songbirds",
        "chirp/chirping|sing/singing|tweet/tweeting|twitter/twittering",
        "in the trees|happily|outside|to each other",
        "birdsong|the chirping of birds|some cheerful birdsong",
    ),
    "bell": _Wording(
        "a bell|a metal bell|a church bell|a brass bell",
        "rings/ringing|chimes/chiming|tolls/tolling|clangs/clanging",
        "clearly|loudly|slowly|in a tower",
        "a ringing bell|the chime of a bell|a clear bell tone",
    ),
    "alarm": _Wording(
        "an alarm|an electronic alarm|a timer|a digital alarm",
        "beeps/beeping|goes off/going off|bleeps/bleeping|sounds/sounding",
        "repeatedly|rapidly|over and over|sharply",
        "a beeping alarm|some electronic beeping|the beeping of a timer",
    ),
    "wind": _Wording(
        "wind|the wind|a strong wind|a stiff breeze",
        "blows/blowing|howls/howling|gusts/gusting|whooshes/whooshing",
        "outside|hard|past|across a field",
        "a gust of wind|howling wind|the rush of the wind",
    ),
    "clock": _Wording(
        "a clock|a wall clock|an old clock|a small clock",
        "ticks/ticking|ticks away/ticking away|clicks/clicking",
        "steadily|quietly|in a room|evenly",
        "a ticking clock|the ticking of a clock|a steady clock tick",
    ),
    "horn": _Wording(
        "a horn|a car horn|a loud horn|a vehicle horn",
        "honks/honking|toots/tooting|blasts/blasting|blares/blaring",
        "loudly|in traffic|impatiently|on the street",
        "a honking horn|the honk of a car horn|a horn blast",
    ),
}

KINDS = tuple(_WORDINGS)

# The templates for scenes of two events and of three. In a slot such as {c0}, the digit numbers the events in
# order of time, and c is a clause, p a progressive clause and n a noun phrase.
_TEMPLATES = {
    2: [
        "{c0} and then {c1}",
        "{c0} before {c1}",
        "{c0}, followed by {n1}",
        "{p0} and then {p1}",
        "{n0} is followed by {n1}",
        "first {c0}, then {c1}",
        "after {c0}, {c1}",
        "{c1} after {c0}",
        "{n0} can be heard before {c1}",
        "{n0} gives way to {n1}",
    ],
    3: [
        "{c0}, {c1} and then {c2}",
        "{c0}, then {c1} and {c2}",
        "{c0} and {c1} before {c2}",
        "{c0}, followed by {n1} and {n2}",
        "{p0}, {p1} and {p2}",
        "after {c0}, {c1} and {c2}",
        "first {c0}, then {c1}, then {c2}",
        "{n0}, {n1} and finally {n2}",
    ],
}


def describe_scene(random: Random, kinds: Sequence[str]) -> list[str]:
    """Five captions that each name every event, with no two built on the same template."""
    manner_share = 0.5 if len(kinds) == 2 else 0.2  # Three events leave little room for "loudly".
    caption_by_template: dict[str, str] = {}
    while len(caption_by_template) < CAPTIONS_PER_CLIP:
        unused = [template for template in _TEMPLATES[len(kinds)] if template not in caption_by_template]
        template = _prefer_first(random, unused)
        phrases = {}
        for position, kind in enumerate(kinds):
            for form in "cpn":
                slot = f"{form}{position}"
                if "{" + slot + "}" in template:
                    phrases[slot] = _phrase(random, kind, form, manner_share)
        caption = template.format(**phrases)
        if len(caption.split()) in _WORDS_A_CAPTION:
            caption_by_template[template] = f"{caption.capitalize()}."
    return list(caption_by_template.values())


def _phrase(random: Random, kind: str, form: str, manner_share: float) -> str:
    wording = _WORDINGS[kind]
    if form == "n":
        return _prefer_first(random, wording.nouns.split("|"))
    subject = _prefer_first(random, wording.subjects.split("|"))
    finite, participle = _prefer_first(random, wording.verbs.split("|")).split("/")
    to_be = "are" if kind == "birds" else "is"
    verb = finite if form == "c" else f"{to_be} {participle}"
    manner = _prefer_first(random, wording.manners.split("|")) if random.random() < manner_share else ""
    return f"{subject} {verb} {manner}".rstrip()


def _prefer_first(random: Random, options: Sequence[str]) -> str:
    weights = [1 / (rank + 2) for rank in range(len(options))]
    return random.choices(options, weights)[0]
