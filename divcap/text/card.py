"""The model card that travels in `model/README.md`."""

from collections.abc import Mapping
from typing import Any

_WHAT_IT_READS = {
    "audio": "sound",
    "tags": "tags, not sound: they stand in for an audio encoder",
    "frames": "frames computed by another model",
}
_COMMANDS = {
    "audio": "divcap caption sound.wav --model .",
    "tags": "divcap caption --tags rain,roof --model .",
    "frames": "divcap caption frames.npy --model .",
}
_WARNING_HEADINGS = {"collapse": "This model's training collapsed.", "warning": "Warning."}
"""The training facts that head the card, and are left out of its table."""
_MARKUP = "\\|<>[]`*"


def _plain_text(value: object) -> str:
    """On one line, and with nothing that Markdown would take for markup."""
    text = f"{value:.3f}" if isinstance(value, float) else " ".join(str(value).split())
    return "".join(f"\\{letter}" if letter in _MARKUP else letter for letter in text)


def _table(rows: Mapping[str, Any]) -> str:
    lines = ["| | |", "|---|---|"]
    lines += [f"| {_plain_text(name)} | {_plain_text(value)} |" for name, value in rows.items()]
    return "\n".join(lines)


def _part_name(part: Mapping[str, Any]) -> str:
    """An encoder's or a decoder's registered name, and its pretrained model's if it has one."""
    return f"{part['name']} {part['model']}" if part.get("model") else part["name"]


def model_card(description: Mapping[str, Any], scores: Mapping[str, Any] | None) -> str:
    facts = {
        "encoder": _part_name(description["architecture"]["encoder"]),
        "decoder": _part_name(description["architecture"]["decoder"]),
        "words": len(description["vocabulary"]),
        **description["training"],
    }
    sections = ["---\nlibrary_name: divcap\ntags:\n- audio-captioning\n---", "# A divcap captioner"]
    for fact, heading in _WARNING_HEADINGS.items():
        if fact in facts:
            sections.append(f"> **{heading}** {_plain_text(facts.pop(fact))}")
    input_kind = description["input"]
    sections += [
        f"It writes several different captions for one clip. It reads {_WHAT_IT_READS[input_kind]}.",
        f"```sh\n{_COMMANDS[input_kind]}\n```",
        f"## Training\n\n{_table(facts)}",
    ]
    if scores:
        sections.append(f"## Scores\n\n{_table(scores)}")
    sections.append(
        "## Limits\n\nIt knows only the sounds and words of its training data, and it can name sounds that "
        "are not there. The terms of that data and of any pretrained part apply to these weights."
    )
    return "\n\n".join(sections) + "\n"
