"""Anyone's label table, joined to the samples that its rows name."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from eventkit.errors import EventkitError, counted
from eventkit.listing import listed
from eventkit.sources.attributes import attributes_of
from eventkit.sources.folders import FILE_SUFFIXES, split_named, split_of
from eventkit.sources.naming import Names, Parts, identity, loose, parts_of
from eventkit.tables import Table, number, read_table

PERSON_HEADERS = ("person", "person id", "pid", "identity", "subject", "subject id", "group")
TRACK_HEADERS = ("tracklet", "tracklet id", "track", "track id", "video", "clip", "recording")
ID_HEADERS = (
    *("file", "file name", "path", "file path", "image", "image name", "image path", "image id"),
    *TRACK_HEADERS,
    *("picture", "photo", "folder", "sample", "id", "name"),
)
SPLIT_HEADERS = ("split", "set", "subset", "partition")
_ROWS_SEEN = 20


class Label(NamedTuple):
    values: tuple[int, ...] = ()  # for each attribute 1, 0, or -1 for unknown
    split: str = ""  # empty where the table does not say
    person: str = ""


class Labels(NamedTuple):
    attributes: list[str]
    by_name: dict[str, Label]  # a sample that has no row is absent
    notes: list[str]


def read_label_table(path: Path, id_headers: tuple[str, ...] = ID_HEADERS) -> Table:
    table = read_table(path, usual_headers=id_headers + PERSON_HEADERS + SPLIT_HEADERS)
    has_values = any(number(header) in (0, 1) for header in table.columns)
    has_files = any(map(_is_file, table.columns))
    if has_files or (has_values and not table.find(*ID_HEADERS, *PERSON_HEADERS)):
        raise EventkitError(f"{path} has no header. Add a row such as: file,split,hat")
    return table


def id_header(table: Table) -> str:
    """The column that says which sample a row is for."""
    usual = table.find(*ID_HEADERS, *PERSON_HEADERS)
    tops = {header: cells[:_ROWS_SEEN] for header, cells in table.columns.items()}
    # File names go first: an `id` beside them is a row number, which would match by accident.
    for header in sorted(tops, key=lambda header: header != usual):
        if 2 * sum(map(_is_file, tops[header])) > len(tops[header]):
            return header
    could_be_ids = (header for header, cells in tops.items() if not set(cells) <= {"0", "1", ""})
    return usual or next(could_be_ids, next(iter(tops)))


def _is_file(name: str) -> bool:
    return name.lower().endswith(tuple(FILE_SUFFIXES))


def read_labels(path: Path, names: Collection[str]) -> Labels:
    """The labels of the samples called `names`, which are ids or relative paths.

    A row names a sample by the end of its path, or names a folder and labels all that is in it.
    """
    return join_labels(read_label_table(path), names)


def join_labels(table: Table, names: Collection[str], key: str | None = None) -> Labels:
    key = key or id_header(table)
    split_header = table.find(*SPLIT_HEADERS)
    # Pictures of one track show one person, so a track will do where no person is given.
    tracks = [header for header in TRACK_HEADERS if table.find(header) != key]
    person_header = table.find(*PERSON_HEADERS, *tracks)
    rows: dict[str, int] = {}
    folders = {}
    for row, name, folder in _matches(table, key, Names(names)):
        if rows.setdefault(name, row) != row:
            raise duplicate_rows(table, rows[name], row, name)
        folders[name] = folder
    used = set(rows.values())
    notes = unused_rows(table.path, table.columns[key], used, next(iter(names)))

    not_attributes = {*map(table.find, ID_HEADERS + PERSON_HEADERS), key, split_header, "column 1"}
    headers = [header for header in table.columns if header not in not_attributes]
    attributes, column_notes = attributes_of(table, headers, used)
    values = list(zip(*attributes.values(), strict=True)) or [()] * len(table.lines)
    labels = {
        name: Label(
            values[row],
            _split(table, split_header, row),
            identity(table.columns[person_header][row]) if person_header else loose(folders[name]),
        )
        for name, row in rows.items()
    }
    return Labels(list(attributes), labels, notes + column_notes)


def duplicate_rows(table: Table, first: int, second: int, name: str) -> EventkitError:
    return EventkitError(
        f"{table.path}: lines {table.lines[first]} and {table.lines[second]} are both for "
        f"{name}. Remove one of them."
    )


def unused_rows(path: Path, ids: Collection[str], used: Collection[int], example: str) -> list[str]:
    """One note for the rows that match no sample, or an error if that is all of them."""
    unused = [name or "an empty id" for row, name in enumerate(ids) if row not in used]
    if not used:
        raise EventkitError(
            f"{path}: no row matches a sample. The rows are for {listed(unused)}, and a sample is "
            f"called {example}. Check the ids, or go without this table."
        )
    return [f"no sample for {counted(len(unused), 'row')}: {listed(unused)}."] if unused else []


def _matches(table: Table, key: str, names: Names) -> Iterator[tuple[int, str, str]]:
    """Each row with each sample that it labels, and the folder through which it does, if any."""
    split_header = table.find(*SPLIT_HEADERS)
    by_person = key == table.find(*PERSON_HEADERS)
    unmatched: dict[Parts, int] = {}
    for row, cell in enumerate(table.columns[key]):
        found = names.find(cell)
        if by_person:
            found = [path for path in found if path not in names.samples] or found
        if len(found) > 1 and (split := _split(table, split_header, row)):
            found = [path for path in found if split_of(path) == split] or found
        if len(found) > 1:
            choices = listed(["/".join(path) for path in found])
            raise table.error(row, f"{cell} could be {choices}. Write its whole path.")
        if not found and cell and unmatched.setdefault(parts_of(cell), row) != row:
            raise duplicate_rows(table, unmatched[parts_of(cell)], row, cell)
        for path in found:
            for name in names.samples_in[path]:
                yield row, name, "" if path in names.samples else path[-1]


def _split(table: Table, header: str | None, row: int) -> str:
    cell = table.columns[header][row] if header else ""
    if cell and not split_named(cell):
        raise table.error(row, f"the split is {cell!r}. Write train, val or test.")
    return split_named(cell)
