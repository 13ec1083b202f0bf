"""A label table's columns as binary attributes: 1, 0, or -1 for unknown."""

import unicodedata
from collections.abc import Collection, Sequence

from eventkit.errors import EventkitError
from eventkit.listing import listed
from eventkit.tables import BLANKS, Table, number, plain

UNKNOWN = -1
MAX_VALUES = 50  # a column with more is free text, unless it is named as one of classes

# Spreadsheets write TRUE and FALSE in the user's language.
_YES = "yes y true x ✓ ja wahr waar oui vrai sí si sim verdadero verdadeiro vero"
_NO = "no n false nein nee falsch onwaar non faux não falso"
_WORDS = dict.fromkeys(_YES.split(), 1) | dict.fromkeys(_NO.split(), 0)
_CLASSES = frozenset({"class", "label", "category"})
_REMARKS = frozenset({"comment", "comments", "description", "note", "notes", "remark", "remarks"})

Attributes = dict[str, list[int]]  # name -> a value for each row of the table


def attributes_of(
    table: Table, headers: Sequence[str], used: Collection[int]
) -> tuple[Attributes, list[str]]:
    """The attributes in the given columns, and notes.

    Only the `used` rows decide what a column is, so a row of totals does no harm.
    """
    attributes: Attributes = {}
    answers: set[int] = set()
    left_out = []
    for header in headers:
        cells = [_folded(cell) for cell in table.columns[header]]
        stated = {row: cells[row] for row in used if cells[row] not in BLANKS}
        kinds = set(stated.values())
        meaning = {cell: answer for cell in kinds if (answer := _answer(cell)) is not None}
        if plain(header) in _REMARKS:
            found = {}
        elif len(meaning) == len(kinds):
            found = {header: [meaning.get(cell, UNKNOWN) for cell in cells]}
            answers.update(meaning.values())
        elif plain(header) in _CLASSES:
            found = _one_hot(header, cells)
        else:
            _refuse_slips(table, header, stated, meaning)
            is_text = len(kinds) <= MAX_VALUES and any(number(cell) is None for cell in kinds)
            found = _one_hot(header, cells) if is_text else {}
        if not found:
            left_out.append(header)
        if twice := sorted(attributes.keys() & found.keys()):
            raise EventkitError(f"{table.path}: two columns give {twice[0]!r}. Rename one.")
        attributes |= found
    if UNKNOWN in answers and 0 not in answers:
        raise EventkitError(
            f"{table.path} has -1 but no 0, so -1 could mean no or unknown. "
            "Write 0 for no, and leave a cell empty for unknown."
        )
    notes = []
    if left_out:
        notes.append(
            f"left out the columns that hold numbers or free text: {listed(left_out, 8)}. "
            "An attribute is yes/no, 1/0 or a choice of words."
        )
    if 1 in answers and 0 not in answers:
        notes.append("no cell says no. An empty cell means unknown: write 0 for no.")
    return attributes, notes


def _folded(cell: str) -> str:
    """`Red`, `red.` and the same in full-width letters are one value."""
    cell = unicodedata.normalize("NFKC", cell).casefold()
    return cell.removesuffix(".") or cell


def _answer(cell: str) -> int | None:
    value = number(cell)
    return int(value) if value in (1, 0, UNKNOWN) else _WORDS.get(cell)


def _refuse_slips(
    table: Table, header: str, stated: dict[int, str], meaning: dict[str, int]
) -> None:
    """Stop at a stray value among answers. `no`, `backpack`, `handbag` is a choice of words."""
    strays = [row for row, cell in stated.items() if cell not in meaning]
    is_choice = 1 not in meaning.values() and all(number(cell) is None for cell in meaning)
    if 2 * len(strays) <= len(stated) and not is_choice:
        row = min(strays)
        raise table.error(
            row,
            f"{header} is {table.columns[header][row]!r}, but the column holds yes/no or 1/0. "
            "Correct it, leave it empty for unknown, or write the whole column as words.",
        )


def _one_hot(header: str, cells: Sequence[str]) -> Attributes:
    values = sorted(set(cells) - BLANKS, key=lambda value: (number(value) or 0, value))
    return {
        f"{header}_{value}": [UNKNOWN if cell in BLANKS else int(cell == value) for cell in cells]
        for value in values
    }
