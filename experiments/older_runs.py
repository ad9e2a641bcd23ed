"""Opens the run folders of earlier releases.

`divcap.files.migrations` upgrades their files one at a time. This module supplies what can only be worked out
from a whole folder: its role, the defaults that it began with, and whether its settings equal today's.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from divcap.files.migrations.runs import changed_defaults, upgrade_fingerprint
from experiments.config.files import Config
from experiments.config.layers import Layered
from experiments.config.overrides import merged
from experiments.config.settings import Settings, as_written, deciding_settings, flatten
from experiments.config.stored import read_run_config, read_settings_file, read_stage_config

_FIRST_VERSION_WITH_RECORDS = 4


def older_record(folder: Path) -> dict[str, Any] | None:
    """The content of the `run.json` that a folder predates. Back then, its place said what it was."""
    place = folder.resolve()
    container = place.parent.name
    pretrained = _pretrained_link(place)
    if pretrained is not None:
        if pretrained != ".":
            return _result("trial", place.name, pretrained)
        # Its parent may never have been trained itself, but a sweep or a trial has left something there.
        parent = place.parent.parent
        has_parent = (parent / "config.yaml").is_file() or (parent / "logs").is_dir()
        if container == "variants" and has_parent:
            return _result("variant", place.name, ".") | {"parent": "../.."}
        return _result("run", None, ".")
    if place.name == "mle" and (place / "settings.json").is_file():
        return _record("baseline", place.name, "..")
    if place.name == "starting_model" and (place / "model").is_dir():
        return _record("starting_model", place.name, "..")
    if not (place / "results.json").is_file():
        return None
    if (place / "gan").is_dir():
        return _result("run", None, ".")
    if place.name == "control":
        return _record("control", place.name, "..")
    if container == "other_sigmas":
        return _record("control", place.name, "../..")
    if container == "evaluations":
        return _record("evaluation", place.name, "../..")
    return _record("evaluation", None, None)


def _pretrained_link(folder: Path) -> str | None:
    """Only the config of a run, a variant or a trial says where its pretrained stages lie."""
    if not (folder / "config.yaml").is_file():
        return None
    # Parsing the file would take a tenth of a second, each time that the folder is asked what it is.
    line = re.search(rb"^pretrained: (\S+)", (folder / "config.yaml").read_bytes(), re.MULTILINE)
    return None if line is None else line[1].decode(errors="replace").replace("\\", "/")


def _record(role: str, name: str | None, parent: str | None) -> dict[str, Any]:
    unknown = dict.fromkeys(["baseline", "control", "seed", "settings"])
    return {"role": role, "name": name, "parent": parent} | unknown


def _result(role: str, name: str | None, pretrained: str) -> dict[str, Any]:
    parent = None if pretrained == "." else pretrained
    return _record(role, name, parent) | {"baseline": f"{pretrained}/mle", "control": "control"}


def older_study_runs(folder: Path) -> list[Path]:
    """A study once kept each seed's run directly in its own folder."""
    return sorted(folder.glob("seed[0-9]*/"))


def defaults_it_began_with(layered: Layered, root: Path, folder: Path) -> Iterator[tuple[str, Any]]:
    """Overrides that undo changes to the shipped defaults. Without them, a begun stage would be refused."""
    places = {"mle": root / "mle"}
    has_begun = (folder / "config.yaml").is_file()
    if has_begun and read_run_config(folder).get("recipe") == layered.recipe:
        places |= {"gan": folder / "gan", "test": folder / "test"}

    for stage, place in places.items():
        if not (place / "settings.json").is_file():
            continue
        stored = flatten(as_written(read_stage_config(place / "config.yaml")), depth=2)
        given = flatten(as_written(layered.given[stage]), depth=2)
        for key in changed_defaults(stage, read_settings_file(place)):
            if key not in stored:
                continue
            if key not in given:
                value = stored[key]
            elif isinstance(given[key], dict):
                value = merged(stored[key], given[key])
            else:
                continue
            address = key if key.startswith("data.") else f"{stage}.{key}"
            yield address, None  # Or a mapping would merge with today's.
            yield address, value


def in_todays_terms(
    folder: Path, settings_file: Config, wanted: Settings, clips_of: Callable[[Any], Sequence[Any]]
) -> Settings:
    """A stage's stored settings. Where today's release only describes the same thing in another way, they
    get the description in `wanted`. `clips_of` lists a split's clips."""
    stored = dict(settings_file["settings"])
    for split in ("train", "validation", "test"):
        key = f"{split} clips"
        if key in wanted and key in stored:
            stored[key] = upgrade_fingerprint(stored[key], wanted[key], clips_of(split))

    # A callback of the user's own did not count as a setting, but the stage's config lists it.
    callbacks = wanted.get("trainer.callbacks")
    if callbacks and settings_file["format_version"] < _FIRST_VERSION_WITH_RECORDS:
        config = read_stage_config(folder / "config.yaml")
        ran_with = deciding_settings(config, all_callbacks=True)["trainer.callbacks"] or []
        counted = stored.get("trainer.callbacks") or []
        none_added = all(each in ran_with for each in callbacks)
        none_removed = all(each in callbacks for each in counted)
        if none_added and none_removed:
            stored["trainer.callbacks"] = callbacks
    return stored
