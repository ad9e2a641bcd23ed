"""Decides which file each row of a catalog stands for, now that files may have moved or changed."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from divcap.library.index import IndexedFile
from divcap.library.rows import CatalogRow


class _Identity(NamedTuple):
    name: str
    fingerprint: str


def _base_name(name: str) -> str:
    return posixpath.basename(_plain_name(name))


def _plain_name(name: str) -> str:
    """The name without what typing it, or listing it on another system, can change."""
    return unicodedata.normalize("NFC", name.strip()).replace("\\", "/")


_RULES: tuple[Callable[[_Identity], Hashable], ...] = (
    lambda each: each,  # The file is untouched.
    lambda each: (_base_name(each.name), each.fingerprint),  # It was moved, perhaps with its copies.
    lambda each: each.fingerprint,  # It was renamed.
    lambda each: each.name,  # It was changed, or its row has no record yet.
    lambda each: _plain_name(each.name),
)
"""What a row and its file have in common, the strongest evidence first."""


def follow_files(rows: Sequence[CatalogRow], files: Sequence[IndexedFile]) -> dict[CatalogRow, IndexedFile]:
    """The file of each row that has one. Rows share a file only if the user has duplicated them."""
    identities = {row: _Identity(row.name, row.fingerprint) for row in rows}
    unmatched_rows = list(dict.fromkeys(identities.values()))
    unmatched_files = list(files)
    matches: dict[_Identity, IndexedFile] = {}
    for rule in _RULES:
        candidates = defaultdict(list)
        for file in reversed(unmatched_files):  # So that `pop` gives equal candidates in their order.
            candidates[rule(_Identity(file.name, file.fingerprint))].append(file)
        for identity in unmatched_rows:
            if candidates.get(rule(identity)):
                matches[identity] = candidates[rule(identity)].pop()
        taken = set(matches.values())
        unmatched_rows = [identity for identity in unmatched_rows if identity not in matches]
        unmatched_files = [file for file in unmatched_files if file not in taken]
    return {row: matches[identity] for row, identity in identities.items() if identity in matches}
