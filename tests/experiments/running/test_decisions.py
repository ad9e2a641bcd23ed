"""Whether a stage is run, skipped, extended, redone or refused, with no training."""

import pytest

from experiments.running.reuse import Action, decide_testing, decide_training

STORED = {
    "seed_everything": 0,
    "model.generator": "weights old",
    "model.decoding": {"beam_size": 5},
    "model.fakes": ["sampled"],
    "trainer.max_epochs": 4,
    "trainer.max_steps": -1,
    "trainer.precision": None,
    "devices": 1,
    "train clips": "16 clips",
    "test clips": "7 clips",
}
SUPERSEDED = {"superseded": ["weights old"]}


@pytest.mark.parametrize(
    ("changes", "state", "action"),
    [
        ({}, {}, Action.SKIP),
        ({}, {"finished": False}, Action.RUN),
        ({"model.fakes": ("sampled",)}, {}, Action.SKIP),
        ({"seed_everything": 1}, {}, Action.REFUSE),
        ({"seed_everything": 1}, {"finished": False}, Action.REFUSE),
        ({"train clips": "15 clips"}, {}, Action.REFUSE),
        ({"model.decoding": {"beam_size": 5, "distinct": True}}, {}, Action.REFUSE),
        ({"model.decoding": None}, {}, Action.REFUSE),
        ({"devices": 2}, {}, Action.REFUSE),
        ({"devices": 2, "trainer.precision": "bf16-mixed"}, {"shared": True}, Action.SKIP),
        ({"devices": 2}, {"shared": True, "finished": False}, Action.REFUSE),
        ({"trainer.max_epochs": 5}, {}, Action.EXTEND),
        ({"trainer.max_epochs": -1}, {"finished": False}, Action.EXTEND),
        ({"trainer.max_epochs": 3}, {}, Action.REFUSE),
        ({"trainer.max_steps": 900}, {}, Action.REFUSE),
        ({"trainer.max_epochs": 5}, {"shared": True}, Action.REFUSE),
        ({"trainer.max_epochs": 5}, {"has_checkpoint": False}, Action.REFUSE),
        ({"trainer.max_epochs": 5, "seed_everything": 1}, {}, Action.REFUSE),
        ({"model.generator": "weights new"}, {}, Action.REFUSE),
        ({"model.generator": "weights new"}, SUPERSEDED, Action.REDO),
        ({"model.generator": "weights new", "trainer.max_epochs": 3}, SUPERSEDED, Action.REDO),
        ({"model.generator": "weights new", "seed_everything": 1}, SUPERSEDED, Action.REFUSE),
    ],
)
def test_training(changes, state, action):
    assert decide_training(STORED, STORED | changes, **{"finished": True} | state).action is action


@pytest.mark.parametrize(
    ("changes", "state", "action"),
    [
        ({}, {}, Action.SKIP),
        ({"test clips": "9 clips"}, {}, Action.REDO),
        ({"test clips": "9 clips", "seed_everything": 1}, {}, Action.REFUSE),
        ({"model.decoding": {"beam_size": 3}}, {}, Action.REFUSE),
        ({"model.generator": "weights new"}, {}, Action.REFUSE),
        ({"model.generator": "weights new"}, SUPERSEDED, Action.REDO),
        ({"trainer.precision": "bf16-mixed"}, {}, Action.REFUSE),
        ({"trainer.precision": "bf16-mixed"}, {"shared": True}, Action.SKIP),
    ],
)
def test_testing(changes, state, action):
    assert decide_testing(STORED, STORED | changes, **state).action is action


def test_a_refusal_names_each_difference_with_both_values():
    wanted = STORED | {"seed_everything": 1, "model.decoding": {"beam_size": 5, "distinct": True}}
    assert decide_training(STORED, wanted, finished=True).changes == {
        "seed_everything": "0 there, 1 now",
        "model.decoding.distinct": "unset there, true now",
    }
