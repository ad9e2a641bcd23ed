"""A run says what it is, so its name and its place mean nothing."""

import json
import shutil
from pathlib import Path

import pytest

from divcap.cli.main import main
from divcap.errors import DivcapError
from experiments.records import Role, read_record
from experiments.running.planning import make_plan
from experiments.runs import open_run, runs_under
from tests.support.stages import ROOT, TINY, run, snapshot

PLACES = ["mle", "control", "starting_model", "fast-dev-run", "trials/a", "variants/x", "evaluations/x"]


def rows(folder):
    return {name: each.scores_and_gain for name, each in open_run(folder).beside_baselines().items()}


def evaluated(folder):
    assert main(["evaluate", str(folder), "-o", "table.json"]) == 0
    return json.loads(Path("table.json").read_bytes())


@pytest.fixture
def copy_to(tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def copy(place):
        shutil.copytree(tiny_run.parent / "cache", Path(place).parent / "cache", dirs_exist_ok=True)
        return shutil.copytree(tiny_run, Path(place))

    return copy


def test_each_folder_of_a_run_has_its_role_and_its_links(tiny_run):
    record = read_record(tiny_run)
    assert (record.role, record.parent, record.seed) == (Role.RUN, None, 0)
    assert (record.baseline, record.control) == (tiny_run / "mle", tiny_run / "control")
    roles = {path.parent: read_record(path.parent).role for path in tiny_run.rglob("results.json")}
    assert roles.pop(tiny_run) is Role.RUN and roles.pop(tiny_run / "mle") is Role.BASELINE
    assert set(roles.values()) == {Role.CONTROL}
    assert all((folder / "run.json").is_file() for folder in roles)


@pytest.mark.parametrize("place", PLACES)
def test_a_run_has_the_same_rows_in_any_folder(tiny_run, copy_to, place):
    folder = copy_to(place)
    assert rows(folder) == rows(tiny_run) and len(rows(folder)) == 3
    assert open_run(folder).settings == open_run(tiny_run).settings
    assert runs_under(folder) == [folder / "mle", folder]
    plan = make_plan(TINY, out=folder)
    assert (plan.root, plan.folder, plan.is_scratch) == (folder, folder, False)
    assert plan.configs["mle"]["data"]["init_args"]["cache_dir"] == str(folder.parent.absolute() / "cache")


@pytest.mark.parametrize("place", ["mle", "trials/fast-dev-run"])
def test_a_run_is_evaluated_reported_and_resumed_alike_in_any_folder(copy_to, place):
    usual = copy_to("usual")
    folder = copy_to(place)
    before = snapshot(folder)
    assert evaluated(folder) == evaluated(usual)
    assert run(folder) == 0
    assert snapshot(folder) == before
    assert main(["report", str(folder)]) == 0


@pytest.mark.parametrize("place", PLACES)
def test_an_older_run_has_the_same_rows_in_any_folder(tmp_path, place):
    sample = ROOT / "tests/samples/v3/run"
    folder = shutil.copytree(sample, tmp_path / place)
    assert rows(folder) == rows(sample) and len(rows(folder)) == 3
    assert read_record(folder).role is Role.RUN


def test_a_new_run_can_begin_in_a_folder_called_variants(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert make_plan(TINY, out=Path("variants/x")).root == Path("variants/x")


def test_a_part_of_a_run_is_refused_as_a_runs_folder(tiny_run):
    with pytest.raises(DivcapError, match="holds a baseline of"):
        make_plan(TINY, out=tiny_run / "mle")


@pytest.mark.parametrize("content", ['{"mine": 1}', '{"format_version": 4, "role": "boss"}', "{"])
def test_another_programs_run_json_is_named_and_kept(tmp_path, capsys, content):
    (tmp_path / "run.json").write_text(content)
    assert run(tmp_path) == 1
    assert "run.json" in capsys.readouterr().err and (tmp_path / "run.json").read_text() == content
