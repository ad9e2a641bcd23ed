"""Writes divcap's cells of a catalog: the captions with the spread of corrections, and all that was heard."""

from collections.abc import Mapping, Sequence

from divcap.library.categories import category_names, corrected_cat_id, model_cat_id
from divcap.library.index import SoundIndex
from divcap.library.rows import (
    CAPTION,
    CAT_ID,
    CATEGORY,
    CONFIDENCE,
    FROM_EARLIER_CATALOG,
    FROM_MODEL,
    FROM_USER,
    HEARD,
    MODEL_CAPTION,
    SECONDS,
    SOURCE,
    SUBCATEGORY,
    CatalogRow,
    tidy,
)
from divcap.library.table import CatalogTable
from divcap.text.captions import FileDescription

_LISTED_CLASSES = 5


def descriptions_of(rows: Sequence[CatalogRow], index: SoundIndex) -> dict[str, FileDescription]:
    """What was heard in the rows' files, keyed by fingerprint.

    Missing files are included, so that unplugging a drive changes no other file's caption.
    """
    wanted = {row.fingerprint for row in rows}
    return {fingerprint: each for fingerprint, each in index.descriptions().items() if fingerprint in wanted}


def heard_cell(description: FileDescription) -> str:
    return "; ".join(each["label"] for each in description.heard[:_LISTED_CLASSES])


def fill_table(table: CatalogTable, descriptions: Mapping[str, FileDescription], index: SoundIndex) -> None:
    """The spread is worked out afresh from the user's captions, so an undone correction leaves no trace."""
    described = [row for row in table.rows if row.fingerprint in descriptions]
    decimal_mark = table.decimal_mark()
    for row in described:
        description = descriptions[row.fingerprint]
        row[MODEL_CAPTION] = description.captions[0]
        row.fill(HEARD, heard_cell(description))
        _fill_number(row, CONFIDENCE, description.confidence, decimal_mark)
        _fill_number(row, SECONDS, description.seconds, decimal_mark)

    corrected = [row for row in described if row.correction]
    for row in corrected:
        row[SOURCE] = FROM_USER
        _fill_category(row, corrected_cat_id(descriptions[row.fingerprint], row.correction))

    givers = _givers(corrected, descriptions, index)
    for row in described:
        if not row.correction:
            _fill_uncorrected(row, descriptions[row.fingerprint], givers.get(row.fingerprint))

    corrections = {row.correction for row in table.rows}
    for row in table.rows:
        if row.fingerprint and row.fingerprint not in descriptions:
            _fill_unheard(row, corrections)


def _givers(
    corrected: Sequence[CatalogRow], descriptions: Mapping[str, FileDescription], index: SoundIndex
) -> dict[str, CatalogRow]:
    """For the fingerprint of each sound that takes a correction, the row that gives it."""
    changed: dict[str, CatalogRow] = {}
    confirmed = set()
    for row in sorted(corrected, key=lambda row: row.name):
        if row.correction == tidy(row[MODEL_CAPTION]):
            confirmed.add(row.fingerprint)
        else:
            changed.setdefault(row.fingerprint, row)
    if not changed:
        return {}
    # SciPy is slow to import, and a catalog without corrections does not need it.
    from divcap.library.likeness import SoundSpace
    from divcap.library.spreading import spread_corrections

    spread = spread_corrections(SoundSpace(descriptions, index), descriptions, changed, confirmed)
    return {taker: changed[giver] for taker, giver in spread.items()}


def _fill_uncorrected(row: CatalogRow, description: FileDescription, giver: CatalogRow | None) -> None:
    if giver is None or row.is_inherited:
        row.fill(CAPTION, description.captions[0])
        row[SOURCE] = FROM_EARLIER_CATALOG if row.is_inherited else FROM_MODEL
        _fill_category(row, model_cat_id(description))
        return
    row.fill(CAPTION, giver.correction)
    row[SOURCE] = giver.name
    if giver[CAT_ID].strip() or giver.is_edited(CAT_ID):
        _fill_category(row, giver[CAT_ID].strip())
    else:
        _fill_category(row, corrected_cat_id(description, giver.correction))


def _fill_unheard(row: CatalogRow, corrections: set[str]) -> None:
    """Fill the row of a file that the index lacks, because it was missing when the index was rebuilt.

    It keeps a spread caption for as long as that is still one of the user's `corrections`.
    """
    if row.correction:
        row[SOURCE] = FROM_USER
        return
    caption = tidy(row[CAPTION])
    has_a_standing_correction = bool(caption) and caption in corrections
    if row[MODEL_CAPTION] and not has_a_standing_correction and not row.is_inherited:
        row.fill(CAPTION, row[MODEL_CAPTION])
        row[SOURCE] = FROM_MODEL


def _fill_category(row: CatalogRow, cat_id: str) -> None:
    """The category and the subcategory are those of the row's CatID, also of one that the user typed."""
    row.fill(CAT_ID, cat_id)
    category, subcategory = category_names().get(row[CAT_ID].strip(), ("", ""))
    row.fill(CATEGORY, category)
    row.fill(SUBCATEGORY, subcategory)


def _fill_number(row: CatalogRow, column: str, value: float | None, decimal_mark: str) -> None:
    """Write the number, unless the cell already has it in a spreadsheet's spelling, as "0,9" for 0.900."""
    if value is None:
        row[column] = ""
    elif read_number(row[column]) != round(value, 3):
        row[column] = f"{value:.3f}".replace(".", decimal_mark)


def read_number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None
