"""The model folders that a run hands to its user: its result, and the model that fine-tuning began from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from callbacks.collapse_record import read_collapse
from divcap.errors import DivcapError
from divcap.messages import tell
from divcap.models.caption_model import CaptionModel
from divcap.models.storage import load_model, save_model
from divcap.models.weights import weights_digest
from experiments.runs import STARTING, Run, open_run, read_validation
from experiments.verdict import record_other_sounds, verdict_on
from lightning_modules.forgetting import right_on_simulated_clips


def keep_starting_model(model: CaptionModel, root: Path, styles: Sequence[str]) -> None:
    """Save a copy of the starting model inside the run, so that the run can be moved. Any of `styles` that
    the model lacks is added to the copy, and gives the same captions as the default style."""
    if set(styles) - set(model.styles):
        facts = model.training_facts
        model = model.with_vocabulary(model.vocabulary, model.frequencies, [*model.styles, *styles])
        model.training_facts = facts
    _save_once(model, root / STARTING / "model", None)


def publish_model(folder: Path, *, keep_collapsed: bool = False) -> None:
    """`model/`: the tested generator, with the decoding that was tested and the scores on its card.
    After fine-tuning that did not help, that generator is the starting one.
    A generator whose training collapsed is handed over only on request."""
    if read_collapse(folder / "gan").collapse and not keep_collapsed:
        return
    run = open_run(folder)
    starting_run = run.start
    if starting_run is None:  # The run did not fine-tune a model.
        _save_once(_tested_model(run), folder / "model", _measured(run))
        return
    if read_validation(starting_run.folder) and not read_validation(folder):
        tell(f"{folder}: no model is exported until it is validated. Repeat the command that made the run")
        return

    starting_model = load_model(starting_run.folder / "model")
    tuned_model = _tested_model(run, starting_model)
    if not (folder / "model").exists():
        # Measure what fine-tuning forgot: whether each model captions each simulated clip correctly.
        # The lists are empty if the encoder cannot simulate clips.
        right_before, right_after = right_on_simulated_clips(starting_model, tuned_model)
        if right_before:
            record_other_sounds(folder, right_before, right_after)
    verdict = verdict_on(run)
    if verdict and verdict.keeps_start:
        _save_once(starting_model, folder / "model", _measured(starting_run))
    else:
        _save_once(tuned_model, folder / "model", _measured(run))


def _tested_model(run: Run, starting_model: CaptionModel | None = None) -> CaptionModel:
    model = load_model(run.folder / "gan" / "model")
    if starting_model is not None:
        # Inherit the starting model's presets, which are its default options for the other decoding methods.
        # The options in use are all replaced below by those that were tested.
        model.decoding = starting_model.decoding
    try:
        model.decode_with(run.results["decoding"])
    except (KeyError, TypeError, DivcapError) as error:
        raise DivcapError(f"{run.folder / 'results.json'}: damaged ({error})") from error
    model.frequencies = model.frequencies.pruned()
    return model


def _measured(run: Run) -> dict[str, Any]:
    try:
        place = f"{run.data_label}, {run.results['split']} split, {run.results['clips']} clips"
    except KeyError as error:
        raise DivcapError(f"{run.folder / 'results.json'}: damaged ({error})") from error
    return {"measured on": place} | run.scores


def _save_once(model: CaptionModel, folder: Path, scores: dict[str, Any] | None) -> None:
    if not folder.exists():
        save_model(model, folder, scores)
        return
    earlier = load_model(folder)
    if weights_digest(earlier) != weights_digest(model) or earlier.decoding != model.decoding:
        raise DivcapError(f"{folder}: is not the model that was tested; move it and run again")
