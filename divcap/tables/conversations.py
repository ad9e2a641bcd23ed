"""Records for tuning a chat model. The assistant's turn is the caption, and the user's is only a prompt."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from divcap.errors import DivcapError
from divcap.tables.columns import FILE_HEADINGS, plain_heading

_SPEAKER_KEYS = ("role", "from", "speaker")
_CONTENT_KEYS = ("content", "value", "text", "parts", "message")
_AUDIO_KEYS = ("audio", "audio_url", "audio_path", "path", "url")
_ASSISTANTS = frozenset(["assistant", "gpt", "chatgpt", "model", "bot", "ai"])
_OTHER_SPEAKERS = frozenset(["user", "human", "system"])
_AUDIO_IN_A_PROMPT = re.compile(r"<audio>([^<>\n]+)</audio>")


def is_conversation(value: Any) -> bool:
    """Whether this is a list of turns. Captions with their annotators' names are not."""
    if not isinstance(value, list) or not value:
        return False
    speakers = [_speaker(turn) for turn in value]
    if "" in speakers:
        return False
    return not _ASSISTANTS.isdisjoint(speakers) or _is_only_a_prompt(value, speakers)


def _is_only_a_prompt(turns: list[Any], speakers: list[str]) -> bool:
    """Captions may be marked `"from": "human"` too, so only the two usual forms of a turn count."""
    has_usual_form = all("content" in turn or "value" in turn for turn in turns)
    return has_usual_form and _OTHER_SPEAKERS.issuperset(speakers)


def with_plain_answers(record: dict[str, Any]) -> dict[str, Any]:
    """The record with each conversation replaced by its answer.

    If only the turns name the recording, the result names it too, under `audio`.
    """
    conversations = {key: value for key, value in record.items() if is_conversation(value)}
    if not conversations:
        return record
    plain = record | {key: _answer(turns) for key, turns in conversations.items()}
    recordings = [name for turns in conversations.values() for name in _recordings(turns)]
    if recordings and not any(plain_heading(key) in FILE_HEADINGS for key in record):
        plain["audio"] = list(dict.fromkeys(recordings))
    return plain


class SeveralAnswers(list[str]):
    """The assistant's turns, where there is more than one. That is a fault only if they are to be read."""

    def refusal(self, place: str) -> DivcapError:
        return DivcapError(
            f"{place}: the assistant has {len(self)} turns, and any of them could be the caption; "
            "keep one question and its answer in each record"
        )


def _answer(turns: list[dict[str, Any]]) -> str | SeveralAnswers:
    answers = [_text(turn) for turn in turns if _speaker(turn) in _ASSISTANTS]
    if len(answers) > 1:
        return SeveralAnswers(answers)
    return answers[0] if answers else ""


def _speaker(turn: Any) -> str:
    speaker = _first_value(turn, _SPEAKER_KEYS)
    return speaker.strip().lower() if isinstance(speaker, str) else ""


def _parts(turn: dict[str, Any]) -> list[Any]:
    """A turn's content is a string, or a list of parts such as `{"type": "text", "text": …}`."""
    content = _first_value(turn, _CONTENT_KEYS)
    return content if isinstance(content, list) else [content]


def _text(turn: dict[str, Any]) -> str:
    pieces = [part.get("text") if isinstance(part, dict) else part for part in _parts(turn)]
    return " ".join(piece for piece in pieces if isinstance(piece, str))


def _recordings(turns: list[dict[str, Any]]) -> Iterator[str]:
    for turn in turns:
        if _speaker(turn) in _ASSISTANTS:
            continue
        yield from _AUDIO_IN_A_PROMPT.findall(_text(turn))
        for holder in [turn, *_parts(turn)]:
            location = _first_value(holder, _AUDIO_KEYS)
            if isinstance(location, dict):  # As in `"audio_url": {"url": …}`.
                location = _first_value(location, _AUDIO_KEYS)
            if isinstance(location, str) and location:
                yield location.removeprefix("file://")


def _first_value(holder: Any, keys: Sequence[str]) -> Any:
    """Files that went through Parquet have every key in every object, and null where it does not apply."""
    if isinstance(holder, dict):
        for key in keys:
            if holder.get(key) is not None:
                return holder[key]
    return None
