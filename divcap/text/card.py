"""The model card that travels in `model/README.md`."""

from collections.abc import Mapping
from typing import Any

_READS = {
    "audio": ("sound", "divcap caption sound.wav --model ."),
    "tags": (
        "tags, not sound: they stand in for an audio encoder",
        "divcap caption --tags rain,roof --model .",
    ),
    "frames": ("frames computed by another model", "divcap caption frames.npy --model ."),
}


def _cell(value: object) -> str:
    text = f"{value:.3f}" if isinstance(value, float) else " ".join(str(value).split())
    return "".join(f"\\{letter}" if letter in "\\|<>[]`*" else letter for letter in text)


def _table(rows: Mapping[str, Any]) -> str:
    return "\n".join(["| | |", "|---|---|", *(f"| {_cell(k)} | {_cell(v)} |" for k, v in rows.items())])


def model_card(description: Mapping[str, Any], scores: Mapping[str, Any] | None) -> str:
    architecture = description["architecture"]
    reads, command = _READS[description["input"]]
    facts = {
        "encoder": " ".join(filter(None, map(architecture["encoder"].get, ("name", "model")))),
        "decoder": " ".join(filter(None, map(architecture["decoder"].get, ("name", "model")))),
        "words": len(description["vocabulary"]),
        **description["training"],
    }
    sections = [
        "---\nlibrary_name: divcap\ntags:\n- audio-captioning\n---",
        "# A divcap captioner",
        f"It writes several different captions for one clip. It reads {reads}.",
        f"```sh\n{command}\n```",
        f"## Training\n\n{_table(facts)}",
    ]
    if scores:
        sections.append(f"## Scores\n\n{_table(scores)}")
    sections.append(
        "## Limits\n\nIt knows only the sounds and words of its training data, and it can name sounds that "
        "are not there. The terms of that data and of any pretrained part apply to these weights."
    )
    return "\n\n".join(sections) + "\n"
