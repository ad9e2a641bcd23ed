"""What to say of a doubtful sound: only its kind, such as an animal for what may be a dog."""

from collections.abc import Sequence

from divcap.listening.hearing import CLEAR_SCORE, MUSIC, NOISE, SPEECH, THROUGHOUT, Hearing, Origin
from divcap.listening.ontology import Ontology
from divcap.listening.sounds import ScoredClass

_LEAST_SCORE = 0.2
"""A sound has a kind if it, or one of its ancestors, has this score."""
_HINT_SCORE = 0.08
"""Some ancestor must also have this score, or the tagger does not take the sound to be of its kind."""
_LEAST_SCORE_ALONE = 0.3
"""A class with nothing above or below it, such as a sneeze, is its own kind, and so needs more."""
_SECOND_SCORE = 0.7
"""The score given to speech or music, which is under the main sound's `CLEAR_SCORE`."""
_MISLEADING_KINDS = frozenset({"Arrow", "Hands", "Effects unit"})
"""The captions of these would say more than those of their subclasses. A thump is seldom an arrow."""
_PLAINER_KINDS = {"Explosion": "Bang"}


def only_its_kind(hearing: Hearing, ontology: Ontology) -> Hearing:
    """A clear hearing of the likeliest sound's kind, or else of an indistinct noise. Speech or music that is
    heard with it comes second, so that it cannot hide the sound."""
    if int(hearing.origin) != Origin.TAGGER or NOISE not in ontology.names:
        return hearing
    sounds = ontology.sounds(hearing)
    noise = ontology.names.index(NOISE)
    kinds = [_kind_of(sound.heard, sounds.classes, ontology) for sound in sounds.named]
    if not kinds:
        return Hearing.of_clear([noise])

    voices_and_music = [
        kind for kind in kinds if kind is not None and ontology.names[kind] in (SPEECH, MUSIC)
    ]
    other_kinds = [kind for kind in kinds if kind is not None and kind not in voices_and_music]
    if other_kinds:
        main = other_kinds[0]
    elif kinds[0] is None:
        main = noise
    else:
        return Hearing.of_clear([kinds[0]])
    heard = [(main, CLEAR_SCORE, THROUGHOUT)]
    if voices_and_music:
        heard.append((voices_and_music[0], _SECOND_SCORE, THROUGHOUT))
    return Hearing.of(heard, Origin.TAGGER)


def _kind_of(sound: ScoredClass, classes: Sequence[ScoredClass], ontology: Ontology) -> int | None:
    """The place of its most general ancestor. None if it is too faint to have a kind."""
    if not sound.ancestors:
        least = _LEAST_SCORE if ontology.has_descendants(sound.place) else _LEAST_SCORE_ALONE
        return sound.place if sound.score >= least else None
    ancestors = [heard for heard in classes if heard.place in sound.ancestors and heard.score >= _HINT_SCORE]
    if not ancestors or all(heard.score < _LEAST_SCORE for heard in [sound, *ancestors]):
        return None
    kind = ontology.top_of(sound.place)
    name = ontology.names[kind]
    if _PLAINER_KINDS.get(name) in ontology.names:
        return ontology.names.index(_PLAINER_KINDS[name])
    return None if name in _MISLEADING_KINDS else kind
