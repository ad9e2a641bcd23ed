"""Rows of text as a table: for a terminal, in Markdown or in LaTeX. Whatever a cell holds stays text."""

import re
from collections.abc import Sequence

Grid = Sequence[Sequence[str]]
"""The header, and then the rows."""

_LATEX_ESCAPES = str.maketrans(
    {
        "&": r"\&",
        "%": r"\%",
        "$": r"\$",
        "#": r"\#",
        "_": r"\_",
        "{": r"\{",
        "}": r"\}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "σ": r"$\sigma$",
        "λ": r"$\lambda$",
        "±": r"$\pm$",
        "–": "--",
    }
)


def aligned(rows: Grid) -> str:
    """The first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.rjust(width) for cell, width in zip(row, widths, strict=True)]
        cells[0] = row[0].ljust(widths[0])
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\|<>\[\]`*_]", r"\\\g<0>", _on_one_line(text))


def markdown_table(title: str, rows: Grid) -> str:
    header, *body = rows
    alignment = "| --- |" + " --: |" * (len(header) - 1)
    lines = [markdown_text(title), "", _markdown_row(header), alignment]
    lines += [_markdown_row(row) for row in body]
    return "\n".join(lines)


def _markdown_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(markdown_text(cell) for cell in cells) + " |"


def latex_table(title: str, rows: Grid) -> str:
    header, *body = rows
    alignment = "l" + "r" * (len(header) - 1)
    lines = [
        "% " + _on_one_line(title.translate(_LATEX_ESCAPES)) + r". Needs \usepackage{booktabs}.",
        r"\begin{tabular}{" + alignment + "}",
        r"\toprule",
        _latex_row(header),
        r"\midrule",
    ]
    lines += [_latex_row(row) for row in body]
    lines += [r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines)


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cell.translate(_LATEX_ESCAPES) for cell in cells) + r" \\"


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
