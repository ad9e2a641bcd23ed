"""Systems' scores, as means and deviations over seeds, in the forms that papers and programs take."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from divcap.errors import DivcapError
from divcap.files.atomic import write_json, write_text
from divcap.tables.predictions import write_csv
from experiments.report.gain import gain_notes
from experiments.report.wording import COLUMNS
from experiments.runs import Run
from experiments.seeds import System

_MINOR = re.compile(
    r"m?bleu_[123]|rouge_l|cider_d_best|duplicate_share|mean_length|meteor|spice|sentence_similarity|.*/.*"
    r"|caption_quality|spider_max"
)
_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"},
    **{"σ": r"$\sigma$", "λ": r"$\lambda$", "±": r"$\pm$", "–": "--"},
}
_SUFFIXES = (".csv", ".json", ".md", ".tex")


def shown_keys(scores: Iterable[dict[str, float]]) -> list[str]:
    """The main metrics, and those that plugins added."""
    present = dict.fromkeys(key for each in scores for key in each if not _MINOR.fullmatch(key))
    return [key for key in {**COLUMNS, **present} if key in present]


def tested_on(run: Run) -> str:
    return f"{run.data_label}, {run.results.get('split')} split, {run.results.get('clips')} clips"


def _cell(system: System, key: str) -> str:
    figures = [each[key] for each in (system.means, system.deviations) if key in each]
    return " ± ".join(f"{figure:.{0 if key == 'vocab_size' else 3}f}" for figure in figures) or "–"


def _per_test(systems: Sequence[System], write: Callable[[str, list[list[str]]], str]) -> str:
    """Scores on different clips do not compare, so each test set has its own table."""
    tables = []
    for title in dict.fromkeys(tested_on(system.runs[0]) for system in systems):
        ours = [system for system in systems if tested_on(system.runs[0]) == title]
        keys = shown_keys(system.means for system in ours)
        rows = [[each.name, str(len(each.runs)), *(_cell(each, key) for key in keys)] for each in ours]
        header = ["System", "Seeds", *(COLUMNS[key][0] if key in COLUMNS else key for key in keys)]
        tables.append(write(f"Mean ± standard deviation over seeds, on {title}", [header, *rows]))
    return "\n\n".join(tables)


def _plain(title: str, rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        [title, *("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows)]
    )


def markdown_text(text: str) -> str:
    return re.sub(r"[\\|<>\[\]`*_]", r"\\\g<0>", " ".join(text.split()))


def _markdown(title: str, rows: list[list[str]]) -> str:
    header, *body = ([markdown_text(cell) for cell in row] for row in rows)
    lines = (f"| {' | '.join(cells)} |" for cells in (header, ["---", *["--:"] * (len(header) - 1)], *body))
    return "\n".join([markdown_text(title), "", *lines])


def _latex(title: str, rows: list[list[str]]) -> str:
    escapes = str.maketrans(_LATEX)
    header, *body = (" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in rows)
    opening = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    comment = f"% {' '.join(title.translate(escapes).split())}. Needs \\usepackage{{booktabs}}."
    return "\n".join(
        [comment, opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    )


def plain_table(systems: Sequence[System]) -> str:
    notes = gain_notes({system.name: system.runs for system in systems})
    return "\n".join([_per_test(systems, _plain), *notes])


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise DivcapError(f"{path}: end the name in one of {', '.join(_SUFFIXES)}")


def write_table(systems: Sequence[System], path: Path) -> None:
    """The suffix chooses the form. CSV and JSON have every metric, unrounded."""
    check_table_name(path)
    if (suffix := path.suffix.lower()) in (".md", ".tex"):
        write_text(path, _per_test(systems, _markdown if suffix == ".md" else _latex) + "\n")
    elif suffix == ".json":
        write_json(path, [_record(system) for system in systems])
    else:
        records = [_record(system) for system in systems]
        first = ["system", "tested_on", "seeds", *(key for system in systems for key in system.parameters)]
        keys = list(dict.fromkeys([*first, *(key for record in records for key in record)]))
        write_csv(path, keys, ([record.get(key) for key in keys] for record in records))


def _record(system: System) -> dict[str, object]:
    record = {"system": system.name, "tested_on": tested_on(system.runs[0]), "seeds": len(system.runs)}
    record |= system.parameters
    for key, mean in system.means.items():
        record |= {key: mean, f"{key}_std": system.deviations.get(key)}
    return record
