"""The mode follows what wandb's own commands have stored."""

import pytest
import wandb
from click.testing import CliRunner
from wandb.cli.cli import cli

from callbacks.tracking import Tracker, WandbOptions
from callbacks.wandb_login import is_logged_in
from tests.support.wandb_runs import KEY, new_user


@pytest.fixture
def unasked_server(tmp_path):
    with new_user(tmp_path) as address:
        yield address


def user(*arguments):
    """Runs a `wandb` command, as another process would."""
    wandb.teardown()
    assert CliRunner().invoke(cli, arguments).exit_code == 0
    wandb.teardown()


@pytest.fixture
def started(unasked_server, tmp_path, monkeypatch):
    """The arguments of `wandb.init`, or None if it is not called."""

    def start(**options):
        calls = []
        monkeypatch.setattr(wandb, "init", lambda **arguments: calls.append(arguments))
        Tracker(WandbOptions(**options), tmp_path, "run", {}).attempt(lambda run: None)
        return calls[0] if calls else None

    return start


def store_key(folder, server):
    (folder / ".netrc").write_text(f"machine {server.split('//')[1]} login user password {KEY}\n")


@pytest.mark.parametrize(("wanted", "variable"), [("auto", ""), ("online", ""), ("auto", "online")])
def test_without_a_login_it_is_offline_so_wandb_never_prompts(started, monkeypatch, capsys, wanted, variable):
    if variable:
        monkeypatch.setenv("WANDB_MODE", variable)
    assert started(mode=wanted)["mode"] == "offline"
    assert ("run `wandb login`" in capsys.readouterr().err) == ("online" in (wanted, variable))


def test_a_key_in_the_environment_is_a_login(started, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    assert started()["mode"] == "online"
    assert not wandb.setup().settings.silent


def test_a_login_to_wandbs_default_server_is_recognised(started, tmp_path):
    store_key(tmp_path, wandb.Settings().base_url)
    assert started()["mode"] == "online"


def test_a_login_to_the_server_in_wandbs_settings_is_recognised(started, unasked_server, tmp_path):
    (tmp_path / ".config/wandb").mkdir(parents=True)
    (tmp_path / ".config/wandb/settings").write_text(f"[default]\nbase_url = {unasked_server}\n")
    store_key(tmp_path, unasked_server)
    assert started()["mode"] == "online"


@pytest.mark.parametrize(("wanted", "own_folder"), [("auto", False), ("online", False), ("online", True)])
def test_nothing_is_uploaded_after_opting_out(started, monkeypatch, capsys, tmp_path, wanted, own_folder):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    if own_folder:
        (tmp_path / "scratch/wandb").mkdir(parents=True)
        monkeypatch.setenv("WANDB_DIR", str(tmp_path / "scratch"))
    user("offline")
    assert started(mode=wanted)["mode"] == "offline"
    assert ("run `wandb online`" in capsys.readouterr().err) == (wanted == "online")
    user("disabled")
    assert started(mode=wanted) is None
    user("online")
    assert started(mode=wanted)["mode"] == "online"


def test_asking_about_the_login_does_not_undo_an_opt_out(started, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    user("offline")
    assert is_logged_in() and wandb.setup().settings.mode == started()["mode"] == "offline"


def test_name_group_and_tags(started, monkeypatch):
    def labels(**options):
        arguments = started(mode="offline", **options)
        return [arguments[key] for key in ("name", "group", "tags")]

    assert labels() == ["run", None, None]
    monkeypatch.setenv("WANDB_NAME", "theirs")
    assert labels() == ["theirs", None, None]
    assert labels(name="a", group="b", tags=["c", "d"]) == ["a", "b", ["c", "d"]]
