"""What a run adds when `init_from` names a model to fine-tune."""

from dataclasses import asdict, replace
from functools import partial

from callbacks.tracking import Tracker
from datamodules.trained_sounds import record_trained_sounds
from divcap.messages import tell
from divcap.models.caption_model import CaptionModel
from divcap.models.storage import open_model
from experiments.config.files import Config, literal_path
from experiments.config.overrides import apply
from experiments.publishing import keep_starting_model
from experiments.ranks import first_rank_does
from experiments.records import Role, write_record
from experiments.running.planning import Plan
from experiments.running.stage_cli import make_test
from experiments.running.validation import validate_result
from experiments.runs import STARTING
from experiments.systems import describe_training
from lightning_modules.architecture import model_to_fine_tune


def starting_model(plan: Plan, init_from: str | None) -> CaptionModel | None:
    """The model to compare the result with. None if the run does not fine-tune one."""
    if not init_from:
        return None
    has_tested_baseline = (plan.root / "mle" / "results.json").is_file()
    if has_tested_baseline and not (plan.root / STARTING).is_dir():
        tell(f"{plan.root}: was tested without its starting model, and stays so. A new folder compares them")
        return None
    return open_model(model_to_fine_tune(init_from))


def keeps_decoding(model: CaptionModel, plan: Plan, gan: Config) -> bool:
    """Whether the result is tested with the starting model's decoding."""
    if plan.sets_noise:
        return False
    # Plain beam search draws no noise, so it would waste what adversarial steps train for.
    return model.decoding.method != "beam" or describe_training(gan, plan.folder) == "MLE"


def with_decoding_of(model: CaptionModel, plan: Plan) -> Plan:
    """The plan, with a test that decodes as `model` does. Decoding options that the user gave still apply."""
    given = plan.configs["test"]["model"]["init_args"].get("decoding") or {}
    kept = asdict(model.decoding.changed(given))
    # The first change clears the test's options, which would otherwise be merged with the new ones.
    changes = [("test.model.decoding", None), ("test.model.decoding", kept)]
    return replace(plan, configs=apply(plan.configs, changes))


def score_starting_model(model: CaptionModel, plan: Plan, tracker: Tracker) -> None:
    """Copy the starting model into the run, and test and validate it there as the result will be."""
    place = plan.place_within(plan.root, STARTING, Role.STARTING_MODEL)
    folder = place.folder
    trained = str(plan.root / "mle" / "model")
    generator = [("model.generator", literal_path(folder / "model"))]
    stage = make_test(plan.configs["mle_test"], folder, generator)
    first_rank_does(stage.trainer, lambda: keep_starting_model(model, plan.root, stage.data.styles))
    # Give it the result's record of trained sounds, so that both models are always tested on the same clips.
    first_rank_does(stage.trainer, lambda: record_trained_sounds(folder, [], stage.data.cache_dir, trained))
    stage.test(
        tracker, name=STARTING, shared=plan.is_trial, on_start=partial(write_record, folder, place.record)
    )
    validate_result(plan, make_test(plan.configs["mle_test"], folder, generator))
