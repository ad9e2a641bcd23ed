"""Takes in rows that have no record: those of a catalog from before the records, and those that were typed.

Such a row does not say which of its cells are edits. A cell is divcap's if it holds what divcap would have
written there, and every other cell is kept.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from divcap.errors import DivcapError
from divcap.files.outputs import Output
from divcap.library.categories import category_names, model_cat_id
from divcap.library.filling import heard_cell, read_number
from divcap.library.index import IndexedFile
from divcap.library.model import CatalogModel
from divcap.library.rows import (
    CAPTION,
    CAT_ID,
    CATEGORY,
    HEARD,
    MODEL_CAPTION,
    SECONDS,
    SOURCE,
    SUBCATEGORY,
    CatalogRow,
    tidy,
)
from divcap.text.captions import CLIP_SECONDS, FileDescription

_SILENCE = "Silence"
_CAPTIONS_OF_SILENCE = (
    "silence",
    "there is only silence",
    "the recording is silent",
    "it is completely silent",
    "nothing can be heard",
    "there is no sound",
)
"""Catalogs without records said these of merely quiet files too, which are now heard."""
_SECONDS_APART = 0.1
"""Catalogs without records gave the length that a header states, which a codec's padding changes."""
_ROWS_THAT_SHOW_A_PATTERN = 20
_MOST_EDITED_SHARE = 0.8


def follow_by_length(
    rows: Sequence[CatalogRow], files: Sequence[IndexedFile], descriptions: Mapping[str, FileDescription]
) -> dict[CatalogRow, IndexedFile]:
    """Match rows without a fingerprint to files that were moved to another folder.

    `rows` and `files` are those that nothing else has matched. A row and a file match if they alone share a
    base name, and their lengths agree.
    """
    rows_by_name = defaultdict(list)
    for row in rows:
        if not row.fingerprint:
            rows_by_name[PurePosixPath(row.name).name].append(row)
    files_by_name = defaultdict(list)
    for file in files:
        files_by_name[PurePosixPath(file.name).name].append(file)

    matches = {}
    for name, namesakes in rows_by_name.items():
        if len(namesakes) == 1 and len(files_by_name[name]) == 1:
            [row] = namesakes
            [file] = files_by_name[name]
            stated = read_number(row[SECONDS])
            measured = descriptions[file.fingerprint].seconds
            if stated is not None and measured is not None and abs(stated - measured) <= _SECONDS_APART:
                matches[row] = file
    return matches


def claim_if_never_edited(catalog: Path, rows: Sequence[CatalogRow]) -> None:
    """Earlier releases noted the hash of each table that they wrote. One that still has it holds no edit."""
    try:
        Output(catalog, "caption").check()
    except DivcapError:
        return
    for row in rows:
        row.claim(CAPTION)
        row.claim(HEARD)


def adopt_rows(
    files: Mapping[CatalogRow, IndexedFile],
    all_rows: Sequence[CatalogRow],
    descriptions: Mapping[str, FileDescription],
    model: CatalogModel,
) -> None:
    """In the rows of `files`, which have no record, mark the cells that divcap wrote as its own."""
    captions = {row.name: tidy(row[CAPTION]) for row in all_rows}
    for row, file in files.items():
        description = descriptions[file.fingerprint]
        cat_id = model_cat_id(description)
        category, subcategory = category_names().get(row[CAT_ID].strip(), ("", ""))
        # A row that has only lost its record still names its caption's source.
        spread_caption = "" if row[SOURCE] == row.name else captions.get(row[SOURCE], "")
        written = {
            CAPTION: [description.captions[0], tidy(row[MODEL_CAPTION]), spread_caption],
            HEARD: [heard_cell(description)],
            CAT_ID: [cat_id],
            CATEGORY: [category],
            SUBCATEGORY: [subcategory],
        }
        if row[HEARD] == _SILENCE:
            written[HEARD].append(_SILENCE)
            written[CAPTION] += _CAPTIONS_OF_SILENCE
        for column, values in written.items():
            if tidy(row[column]) in values:
                row.claim(column)

        is_long = description.seconds is not None and description.seconds > CLIP_SECONDS
        if (is_long or "window" in model.options) and (row.correction or row.is_edited(HEARD)):
            _claim_what_a_window_says(row, file, model)

        # If the file is now heard differently, the model's earlier caption cannot be made again to compare.
        was_heard_differently = row.is_edited(HEARD)
        if row.correction and was_heard_differently and model.captioner.has_words_for(row.correction):
            row.inherit()


def _claim_what_a_window_says(row: CatalogRow, file: IndexedFile, model: CatalogModel) -> None:
    """Catalogs without records chose a long file's caption and classes from its windows by another rule."""
    windows = list(model.captioner.caption_windows(Path(file.path), **model.options))
    if any(window.captions[0] == tidy(row[CAPTION]) for window in windows):
        row.claim(CAPTION)
    classes = {each["label"] for window in windows for each in window.heard}
    if classes.issuperset(tidy(row[HEARD]).split("; ")):
        row.claim(HEARD)


def require_same_model(catalog: Path | None, adopted: Sequence[CatalogRow]) -> None:
    """Refuse a table that another model seems to have made. All its captions would pass for corrections."""
    edited = sum(1 for row in adopted if row.correction or row.is_inherited)
    if len(adopted) >= _ROWS_THAT_SHOW_A_PATTERN and edited > _MOST_EDITED_SHARE * len(adopted):
        raise DivcapError(
            f"{catalog}: not updated, because {edited:,} of its {len(adopted):,} captions differ from the "
            "model's. Give the --model and --style that it was made with or, if you wrote those captions, "
            "give --force once to keep them all as yours"
        )
