import numpy as np
import pytest
import torch

from benchmarks.judge import area_under_curve
from divcap.models.flaw_critic import flaw_chances, load_critic
from divcap.text.vocabulary import Vocabulary
from flaws.critic import pretrained, save_critic, teach_flaws
from flaws.labels import read_labels


def chances(captions):
    vocabulary = Vocabulary.from_captions(captions)
    return flaw_chances(vocabulary.encode(captions, 30), vocabulary)


def test_it_finds_flaws_in_the_judges_captions_which_it_never_saw():
    rows = read_labels("judge")
    assert not {row.caption for row in rows} & {row.caption for row in read_labels("critic")}
    rows = rows[::4]
    assert area_under_curve([row.flawed for row in rows], chances([row.caption for row in rows])) > 0.9


def test_a_chance_depends_on_neither_the_padding_nor_the_models_ids():
    captions = ["a dog barks", "a person is ringing and a bell is ringing in the distance", "a dog barks"]
    assert chances(captions) == pytest.approx([chances([caption])[0] for caption in captions], abs=1e-5)


def test_another_language_is_not_judged_and_that_is_said(capsys):
    assert not chances(["ein hund bellt laut", "regen fällt"]).any()
    assert "knows too few" in capsys.readouterr().err


def test_training_learns_the_labels_and_loading_leaves_the_random_numbers_alone(tmp_path):
    human, made = ["a dog barks", "a bell rings", "dogs bark"] * 3, ["a dog barks", "a dog rings rings"]
    critic = pretrained(human, epochs=40)
    teach_flaws(critic, made, np.array([False, True]), human, epochs=40)
    save_critic(critic, tmp_path / "critic")
    state = torch.get_rng_state()
    loaded = load_critic(tmp_path / "critic")
    assert torch.equal(state, torch.get_rng_state())
    sound, flawed = loaded(torch.from_numpy(loaded.vocabulary.encode(made, 9)))
    assert sound < 0 < flawed
