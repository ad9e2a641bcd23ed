import pytest

from divcap.listening.hearing import EARLY, FEMALE, LATE, MALE, THROUGHOUT
from divcap.listening.phrases import naming_stems, supported_stems
from divcap.listening.sounds import ScoredClass, Sounds

NAMES = ["Music", "Piano", "Engine", "Chainsaw", "Speech", "Dog", "Bark", "Rain", "Printer"]
PARENTS = {"Piano": "Music", "Chainsaw": "Engine", "Bark": "Dog"}
STEMS = [frozenset(naming_stems(NAMES)[name].split()) for name in NAMES]


def sounds(phases=(), **scores):
    return Sounds(
        [
            ScoredClass(
                NAMES.index(name),
                score,
                dict(phases).get(name, THROUGHOUT),
                frozenset([NAMES.index(PARENTS[name])] if name in PARENTS else []),
                commonness=2 if name == "Speech" else 0,
            )
            for name, score in scores.items()
        ],
        STEMS,
    )


def names(found):
    return [NAMES[each.heard.place] for each in found]


@pytest.mark.parametrize(
    ("scores", "named"),
    [
        ({"Music": 0.9, "Piano": 0.3}, ["Piano"]),
        ({"Music": 0.9, "Piano": 0.05}, ["Music"]),
        ({"Dog": 0.9, "Bark": 0.8, "Rain": 0.6, "Printer": 0.1}, ["Bark", "Rain"]),
        ({"Rain": 0.5, "Speech": 0.25}, ["Rain"]),
        ({"Speech": 0.9, "Rain": 0.6}, ["Speech", "Rain"]),
    ],
)
def test_each_clear_sound_is_named_once_by_its_most_exact_class(scores, named):
    assert names(sounds(**scores).named) == named


def test_a_weak_class_gains_nothing_from_a_stranger_that_shares_its_word():
    stems = [frozenset(each) for each in (["bird", "chicken"], ["rooster"], ["bird"])]
    heard = [(0.9, ()), (0.8, (0,)), (0.15, ())]
    classes = [
        ScoredClass(n, score, THROUGHOUT, frozenset(above), 0) for n, (score, above) in enumerate(heard)
    ]
    assert [each.heard.place for each in Sounds(classes, stems).named] == [1]


def test_a_faint_clip_is_described_by_its_kind_and_its_classes_are_only_guesses():
    faint = sounds(Engine=0.08, Chainsaw=0.06, Printer=0.03, Rain=0.001)
    assert not faint.named and faint.supported == {NAMES.index("Engine")}
    assert [NAMES[each.place] for each in faint.guesses()] == ["Chainsaw", "Printer"]
    assert sounds(Printer=0.06).focused() == []


def test_the_generator_reads_the_named_sounds_as_the_strongest_and_no_unsupported_one():
    focused = sounds(Rain=0.8, Engine=0.4, Dog=0.2, Printer=0.1).focused()
    assert [(NAMES[place], score) for place, score, _ in focused] == [
        ("Rain", 0.8),
        ("Engine", 0.8),
        ("Dog", 0.2),
    ]


def test_a_faint_clip_is_read_as_it_was_heard():
    assert [score for _, score, _ in sounds(Rain=0.2, Dog=0.1, Printer=0.01).focused()] == [0.2, 0.1, 0.01]


def test_an_order_needs_two_supported_sounds():
    phases = {"Dog": EARLY, "Rain": LATE}
    assert sounds(phases, Dog=0.8, Rain=0.6).has_order()
    assert not sounds(phases, Dog=0.8, Rain=0.03).has_order()


def test_a_class_supports_its_own_words_and_any_sound_may_hum():
    stems = {name: set(each.split()) for name, each in supported_stems([*NAMES, "Hum", MALE, FEMALE]).items()}
    assert {"dog", "bark"} <= stems["Dog"] and {"speak", "talk", "voic"} <= stems["Speech"]
    assert "man" in stems[MALE] - stems["Speech"] - stems[FEMALE]
    assert "hum" not in set().union(*stems.values())
