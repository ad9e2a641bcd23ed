"""Finding a file name that was spelled a little differently."""

import unicodedata
from collections.abc import Iterable

from divcap.errors import DivcapError, name_some


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().replace("\\", "/").removeprefix("./")


class NameIndex:
    """Matches the exact name first, since names on disk may really begin with a space."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = dict.fromkeys(names)
        self._tidied: dict[str, list[str]] = {}
        for name in self._exact:
            self._tidied.setdefault(_tidy(name), []).append(name)

    def find(self, name: str) -> str | None:
        """The known name, whatever the Unicode form, surrounding spaces and slashes of `name`."""
        if name in self._exact:
            return name
        matches = self._tidied.get(_tidy(name), [])
        if len(matches) > 1:
            raise DivcapError(f"{name!r} could mean any of {name_some(matches)}; spell it exactly")
        return matches[0] if matches else None
