"""What the published datasets' label files have in common: MATLAB files and coded columns."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from eventkit.errors import EventkitError
from eventkit.sources.attributes import UNKNOWN
from eventkit.sources.items import Item
from eventkit.sources.labels import Label, Labels, duplicate_rows, unused_rows
from eventkit.tables import Table, number

POSES = ("frontal", "lateral_frontal", "lateral", "lateral_back", "back", "varies")
MOTIONS = ("walking", "running", "riding", "staying", "varies")

# A column's headers in any release -> the attribute that each code switches on, if any.
Codes = Mapping[tuple[str, ...], Sequence[str]]


def flag(attribute: str) -> tuple[str, str]:
    return "", attribute


def choice(prefix: str, values: Sequence[str]) -> list[str]:
    return [f"{prefix}_{value}" for value in values]


def attribute_names(codes: Codes) -> list[str]:
    return [name for names in codes.values() for name in names if name]


def whole_numbers(table: Table, *headers: str, below: int | None = None) -> list[int]:
    """A column of ids, or of codes from 0 and `below` a limit, where an empty cell is unknown."""
    header = table.find(*headers)
    if header is None:
        raise EventkitError(f"{table.path} has no column {headers[0]!r}. Use the published file.")
    cells = table.columns[header]
    values = {"": UNKNOWN} if below else {}
    for cell in dict.fromkeys(cells):
        value = number(cell)
        if value is not None and value.is_integer() and 0 <= value < (below or value + 1):
            values[cell] = int(value)
        elif cell not in values:
            wanted = f"a code from 0 to {below - 1}" if below else "a whole number"
            raise table.error(cells.index(cell), f"{header} is {cell!r}, not {wanted}.")
    return [values[cell] for cell in cells]


def decode_columns(table: Table, codes: Codes) -> list[tuple[int, ...]]:
    """Each row's values for `attribute_names(codes)`."""
    columns = []
    for headers, names in codes.items():
        column = whole_numbers(table, *headers, below=len(names))
        for code, name in enumerate(names):
            if name:
                columns.append([UNKNOWN if v == UNKNOWN else int(v == code) for v in column])
    return list(zip(*columns, strict=True))


def refuse_duplicates(table: Table, ids: Sequence[str]) -> None:
    first: dict[str, int] = {}
    for row, name in enumerate(ids):
        if first.setdefault(name, row) != row:
            raise duplicate_rows(table, first[name], row, name)


def joined(
    path: Path, attributes: Sequence[str], rows: Mapping[str, Label], keys: Mapping[Item, str]
) -> Labels:
    """Give each item the row of its key. A row's split counts only where no folder names one."""
    wanted = set(keys.values())
    used = {row for row, key in enumerate(rows) if key in wanted}
    notes = unused_rows(path, rows, used, next(iter(keys.values())))
    labels = {
        item.name: rows[key]._replace(split=item.split or rows[key].split)
        for item, key in keys.items()
        if key in rows
    }
    return Labels(list(attributes), labels, notes)


def read_matlab(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat  # slow to import, and most builds do without it

    try:
        return loadmat(str(path), appendmat=False, simplify_cells=True)
    except Exception as error:  # SciPy raises a dozen kinds for a cut or foreign file
        raise EventkitError(
            f"{path} is not a readable MATLAB file ({error}). Use the published file."
        ) from error
