import json
from dataclasses import replace
from functools import partial

import pytest
import torch

from benchmarks import __main__ as command
from benchmarks import lightning_steps, timing
from benchmarks.contests import CONTESTS, Contest
from benchmarks.workload import WorkloadSize, checked_lengths, fitted_workload
from divcap.errors import DivcapError

# The batch is the whole split, so pycocoevalcap counts the same n-gram frequencies.
SMALL = WorkloadSize(
    words=40, training_clips=8, scored_clips=8, batch=8, beam_clips=3, frames=33, encoder_width=4,
    clip_seconds=1.0, width=32, feed_forward=32, max_tokens=22, fit_steps=100, pieces=90,
    language_width=24, stage_clips=8, stage_steps=5,
)  # fmt: skip


@pytest.fixture(scope="module")
def workload():
    return fitted_workload(size=SMALL)


@pytest.mark.parametrize("key", ["scst_step", "cider_reward", "score_set", "encoder"])
def test_both_sides_compute_the_same_numbers(workload, key):
    contest = CONTESTS[key](workload)
    found, expected = contest.divcap(), contest.baseline()
    if key == "scst_step":  # The stock layers have one more bias, whose gradient adds a little.
        assert abs(found.pop("gradient_norm") / expected.pop("gradient_norm") - 1) < 5e-3
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4, check_dtype=False)
    # Two sides that both gave zeros would agree too.
    if isinstance(found, dict):
        assert min(map(abs, found.values())) > 0.01
    else:
        assert found.std() > 0.01


@pytest.mark.parametrize("key", ["beam_search", "batched_beam"])
def test_both_sides_find_the_same_beams(workload, key):
    contest = CONTESTS[key](workload)
    found = contest.divcap()
    assert found == contest.baseline()
    assert [len(set(captions)) for captions in found] == [5, 5, 5]


def test_both_sides_write_the_same_pieces(workload):
    contest = CONTESTS["cached_decoding"](workload)
    found = contest.divcap()
    assert torch.equal(found, contest.baseline()) and len(found.unique()) > 5


def test_a_model_that_has_not_learnt_to_stop_is_refused():
    with pytest.raises(DivcapError, match="10 to 13 words"):
        checked_lengths(fitted_workload(size=replace(SMALL, fit_steps=0)))


def test_the_sides_take_turns_and_the_ratio_is_of_medians(monkeypatch):
    clock, turns = [0.0], []
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])

    def side(name, seconds):
        turns.append(name)
        clock[0] += seconds.pop()

    result = timing.alternate(partial(side, "a", [1, 2, 4]), partial(side, "b", [90, 20, 10]), 3)
    assert turns == list("ababab")
    assert result == {
        "ratio": 10,
        "divcap_s": 2,
        "divcap_spread": 1.5,
        "baseline_s": 20,
        "baseline_spread": 4,
    }


def test_every_contest_and_every_stage_is_timed(workload, monkeypatch, capsys):
    monkeypatch.setattr(command, "fitted_workload", lambda device: workload)
    monkeypatch.setattr(command, "checked_lengths", lambda workload: {})
    monkeypatch.setattr(command, "alternate", partial(timing.alternate, at_least=0))
    monkeypatch.setattr(command, "matmul_rate", partial(timing.matmul_rate, size=16))
    monkeypatch.setattr(lightning_steps, "matmul_rate", partial(timing.matmul_rate, size=16))
    assert command.main(["--json", "--repeats=1", "--only", *CONTESTS, "lightning"]) == 0
    results = json.loads(capsys.readouterr().out)
    assert list(results) == [
        "scst_step",
        "beam_search",
        "batched_beam",
        "cached_decoding",
        "cider_reward",
        "score_set",
        "encoder",
    ]
    assert results["encoder"]["matmul_share"] > 0
    shares = results["scst_step"]["lightning"]["gan"]["shares"]
    parts = {
        "forward",
        "rollout",
        "discriminator",
        "rewards",
        "backward",
        "clipping and optimizers",
        "masking",
    }
    assert parts <= shares.keys() and min(shares.values()) > 0
    assert results["scst_step"]["lightning"]["modes"]["shares"].keys() == shares.keys()


@pytest.mark.parametrize(("baseline", "ratio", "missed"), [(24, 12, False), (1, 0.5, True)])
def test_the_command_reports_how_many_times_faster_divcap_is(monkeypatch, capsys, baseline, ratio, missed):
    clock = [0.0]

    def take(seconds):
        clock[0] += seconds

    monkeypatch.setattr(timing, "now", lambda: clock[0])
    monkeypatch.setattr(command, "fitted_workload", lambda device: None)
    monkeypatch.setattr(command, "checked_lengths", lambda workload: {})
    monkeypatch.setitem(CONTESTS, "score_set", lambda _: Contest(partial(take, 2), partial(take, baseline)))
    assert command.main(["--only", "score_set", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["score_set"]
    assert (found["divcap_s"], found["baseline_s"], found["ratio"]) == (2, baseline, ratio)
    assert command.main(["--only", "score_set"]) == 0
    printed = capsys.readouterr().out
    assert printed.splitlines()[1].split()[:2] == ["score_set", "2000.0"] and "encoder" not in printed
    assert f" {ratio:.1f}×" in printed and ("missed" in printed) == missed


@pytest.mark.parametrize("argument", ["--device=abacus", "--repeats=0", "--only=speed"])
def test_a_bad_option_stops_before_any_work(argument, capsys):
    with pytest.raises(SystemExit):
        command.main([argument])
    assert argument[2:].split("=")[0] in capsys.readouterr().err
