"""Finding a file name that was spelled a little differently."""

import unicodedata
from collections.abc import Iterable

from divcap.errors import DivcapError, name_some

# Names copied from a web page bring no-break and zero-width spaces with them.
_LOOKALIKES = str.maketrans({"\\": "/", "\u00a0": " ", "\u202f": " ", "\u200b": None})


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name).translate(_LOOKALIKES).strip().removeprefix("./")


class NameIndex:
    """Matches the exact name first, since names on disk may really begin with a space."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = dict.fromkeys(names)
        self._tidied: dict[str, list[str]] = {}
        for name in self._exact:
            self._tidied.setdefault(_tidy(name), []).append(name)

    def find(self, name: str) -> str | None:
        """The known name, whatever the Unicode form, spaces and slashes of `name`."""
        if name in self._exact:
            return name
        matches = self._tidied.get(_tidy(name), [])
        if len(matches) > 1:
            raise DivcapError(f"{name!r} could mean any of {name_some(matches)}; spell it exactly")
        return matches[0] if matches else None
