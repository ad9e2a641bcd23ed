"""Keeping a spreadsheet from running a CSV's text as a formula."""

import re

# A sign before only letters, digits and dots calls nothing, and many YouTube ids look like that.
_FORMULA = re.compile(r"'*\s*(?:[=@]|[+-](?![\w .-]*\Z))")


def guard(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    """Undo `guard` exactly."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
