import pytest

from divcap.errors import DivcapError
from experiments.config.files import CONF
from experiments.config.overrides import parse_overrides
from experiments.config.settings import as_written
from experiments.running.planning import make_plan
from experiments.running.stage_cli import make_stage as stage_from
from tests.support.stages import ROOT, run


def plan(experiment, *settings, **options):
    return make_plan(experiment, parse_overrides(settings), **options)


@pytest.mark.parametrize(
    "path",
    [*CONF.glob("experiment/*.yaml"), *ROOT.glob("experiments/results/*.yaml")],
    ids=lambda path: path.stem,
)
def test_every_shipped_experiment_builds(path):
    configs = plan(str(path), *["--data.table=captions.csv"] * (path.stem in ("table", "finetune"))).configs
    stages = [stage_from(config).module.stage for config in configs.values()]
    assert stages == ["mle", "discriminator", "semantic", "test", "gan", "test"]


@pytest.mark.parametrize("recipe", [path.stem for path in CONF.glob("recipe/*.yaml")])
def test_every_recipe_builds_on_clotho_and_shares_its_pretraining(recipe):
    configs, plain = plan("clotho", f"--recipe={recipe}").configs, plan("clotho").configs
    assert {name for name in configs if configs[name] != plain[name]} in ({"gan"}, {"gan", "test"})
    assert [stage_from(configs[name]).module.stage for name in ("gan", "test")] == [
        "gan",
        "test",
    ]


def test_paper_has_the_papers_settings():
    configs = plan("paper").configs
    assert [
        configs[name]["trainer"]["max_epochs"] for name in ("mle", "discriminator", "semantic", "gan")
    ] == [25, 5, 25, 30]
    gan = stage_from(configs["gan"])
    assert (gan.module.sigma, gan.module.learning_rates, gan.module.draws) == (1, [1e-4, 1e-4], 1)
    assert gan.module.reward_weights == {"naturalness": 1, "semantic": 1, "cider": 0}
    assert gan.module.reward_options == {"naturalness": {"fakes": ["sampled"]}}
    assert (gan.data.merge_splits, gan.data.epoch_unit, gan.data.batch_size) == (True, "pairs", 32)


def test_overrides_reach_the_stages_that_have_them():
    settings = (
        "--trainer.devices=2",
        "--model.init_args.learning_rate=5e-4",
        "--gan.trainer.max_epochs=1",
        "--model.sigma=3",
    )
    configs = plan("demo", *settings).configs
    assert {config["trainer"]["devices"] for config in configs.values()} == {2}
    assert [config["model"]["init_args"].get("learning_rate") for config in configs.values()] == [
        5e-4,
        5e-4,
        5e-4,
        None,
        5e-4,
        None,
    ]
    assert [name for name, config in configs.items() if config["trainer"].get("max_epochs") == 1] == ["gan"]
    assert [name for name, config in configs.items() if "sigma" in config["model"]["init_args"]] == ["gan"]


def test_a_part_with_a_new_name_starts_afresh():
    assert plan("demo", "--model.encoder.name=precomputed").configs["mle"]["model"]["init_args"][
        "encoder"
    ] == {"name": "precomputed"}


def test_trials_with_different_values_never_share_a_folder():
    variants = [
        (),
        ("--sigma=0.5",),
        ("--lambda=0.7",),
        ("--recipe=modes",),
        ("--trainer.devices=2",),
        ("--diversity=0.3",),
    ]
    variants += [
        ("--gan.model.learning_rate=0.1",),
        ("--gan.model.reward_options.naturalness.fakes=[greedy]",),
    ]
    assert len({plan("demo", *settings, trial=True).folder for settings in variants}) == len(variants)
    same = [("--sigma=2",), ("--sigma=2.0", "--data.num_workers=3", "--trainer.devices=1")]
    assert {plan("demo", *settings, trial=True).folder.name for settings in same} == {"sigma2.0-lambda0.5"}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("--model.nonesuch=1", "no stage's model has it"),
        ("--nonesuch=1", "unknown setting 'nonesuch'"),
        ("--gan.model.nonesuch=1", "nonesuch"),
        ("--trainer.max_epochs=many", "max_epochs"),
        ("--trainer.accelerator=abacus", "abacus"),
        ("--trainer=3", "must be a mapping"),
        ("--data.batch_size=0", "at least 1"),
        ("--recipe=nonesuch", "there is no recipe 'nonesuch'"),
        ("--diversity=2", "diversity is 2"),
        ("--model.decoding.nonesuch=1", "nonesuch"),
        ("--model.decoding.captions=2.5", "must be of type int"),
        ("--sigma={", "not a valid YAML value"),
        ("--sigma", "needs a value"),
    ],
)
def test_a_bad_setting_is_named_before_anything_trains(tmp_path, capsys, setting, message):
    assert run(tmp_path / "run", setting) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "content", [b"", b"- a list", b"3", b"a: [", b"\xff\xfe", b"epochs: 3", b"mle: 3", b"based_on: nonesuch"]
)
def test_a_bad_experiment_file_is_refused(tmp_path, content):
    (tmp_path / "mine.yaml").write_bytes(content)
    with pytest.raises(DivcapError, match=r"mine\.yaml|nonesuch"):
        plan(str(tmp_path / "mine.yaml"))


def test_tags_trains_adversarially_with_the_defaults_that_a_user_gets():
    tags, clotho = (as_written(plan(name).configs["gan"]) for name in ("tags", "clotho"))
    assert tags["model"]["sigma"] == 2
    for section in ("trainer", "model", "checkpoints"):
        differing = {
            key for key in tags[section] | clotho[section] if tags[section][key] != clotho[section][key]
        }
        assert differing <= {"default_root_dir", "generator", "discriminator"}


def test_an_option_reaches_a_stage_whose_module_is_the_users_own():
    own = "--gan.model.class_path=tests.support.probes.FixedDraws"
    assert plan("demo", own, "--model.draws=3").configs["gan"]["model"]["init_args"]["draws"] == 3
