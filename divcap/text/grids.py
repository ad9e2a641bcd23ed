"""Rows of text as a table: for a terminal, in Markdown or in LaTeX. Whatever a cell holds stays text."""

import re
from collections.abc import Sequence

Grid = Sequence[Sequence[str]]
"""The header, and then the rows."""
_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"},
    **{"σ": r"$\sigma$", "λ": r"$\lambda$", "±": r"$\pm$", "–": "--"},
}


def aligned(lines: Grid) -> str:
    """The first column to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    padded = ([name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in lines)
    return "\n".join("  ".join(cells).rstrip() for cells in padded)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\|<>\[\]`*_]", r"\\\g<0>", " ".join(text.split()))


def markdown_table(title: str, rows: Grid) -> str:
    header, *body = ([markdown_text(cell) for cell in row] for row in rows)
    lines = (f"| {' | '.join(cells)} |" for cells in (header, ["---", *["--:"] * (len(header) - 1)], *body))
    return "\n".join([markdown_text(title), "", *lines])


def latex_table(title: str, rows: Grid) -> str:
    escapes = str.maketrans(_LATEX)
    header, *body = (" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in rows)
    opening = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    comment = f"% {' '.join(title.translate(escapes).split())}. Needs \\usepackage{{booktabs}}."
    return "\n".join(
        [comment, opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    )
