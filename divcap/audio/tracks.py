"""Which of a file's sound tracks is read, and how the user is told."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from divcap.errors import DivcapError, NotSoundError

DESCRIPTION = "audio description"
COMMENTARY = "commentary"

# Many files say what a track is only in its title, and broadcasters use language codes of their own.
_DESCRIPTION_TITLE = re.compile(r"(?i:descri[bp]|deskri|visually.impaired|hörfilm)|\b(AD|DVS)\b")
_DESCRIPTION_LANGUAGES = ("nar", "qad")
_COMMENTARY_TITLE = re.compile(r"commentary|kommentar|commentaire|comentario", re.IGNORECASE)


@dataclass(frozen=True)
class SoundTrack:
    number: int
    """Its place among the file's sound tracks, counted from 1."""
    decodable: bool = True
    default: bool = False
    language: str = ""
    title: str = ""
    role: str = ""
    """`DESCRIPTION` or `COMMENTARY`, for a track that talks over the programme."""

    def __str__(self) -> str:
        details = [detail for detail in (self.language, self.title) if detail]
        if self.role and self.role not in self.title.lower():
            details.append(self.role)
        if not self.decodable:
            details.append("cannot be decoded")
        return f"{self.number} ({', '.join(details)})" if details else str(self.number)


def role_by_name(language: str, title: str) -> str:
    """The role of a track that carries no flag for one."""
    if language in _DESCRIPTION_LANGUAGES or _DESCRIPTION_TITLE.search(title):
        return DESCRIPTION
    if _COMMENTARY_TITLE.search(title):
        return COMMENTARY
    return ""


def choose_track(tracks: Sequence[SoundTrack], is_silent: Callable[[SoundTrack], bool]) -> SoundTrack:
    """The programme's own sound: its default track, or else its first, passing over silent ones."""
    decodable = [track for track in tracks if track.decodable]
    programme = [track for track in decodable if not track.role]
    candidates = sorted(programme or decodable, key=lambda track: not track.default)
    if len(candidates) > 1:
        for track in candidates:
            if not is_silent(track):
                return track
    return candidates[0]


def find_track(path: Path, tracks: Sequence[SoundTrack], number: int) -> SoundTrack:
    """The track that the user asked for."""
    if number > len(tracks):
        has = "only one" if len(tracks) == 1 else f"only these: {_listed(tracks)}"
        raise DivcapError(f"{path}: has no sound track {number}; it has {has}")
    track = tracks[number - 1]
    if not track.decodable:
        raise NotSoundError(f"{path}: sound track {number} is in a form that FFmpeg cannot decode")
    return track


def check_track_number(number: int | None) -> None:
    if number is not None and (type(number) is not int or number < 1):
        raise DivcapError(f"a sound track is chosen by its number, counted from 1, and not by {number!r}")


def describe_choice(path: Path, tracks: Sequence[SoundTrack], chosen: SoundTrack) -> str:
    others = [track for track in tracks if track != chosen]
    return (
        f"{path}: has {len(tracks)} sound tracks, and track {chosen} was read. To caption another, give "
        f"--track (in Python, track=) its number: {_listed(others)}"
    )


def _listed(tracks: Sequence[SoundTrack]) -> str:
    return ", ".join(str(track) for track in tracks)
