"""The index: one row for each sample. It is written last, so it marks a store as finished."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.output import whole_file
from eventkit.store.plan import INDEX_NAME, Plan, Spec, damaged_plan
from eventkit.store.report import Report
from eventkit.store.sample import open_hdf5
from eventkit.store.seals import REPAIR, is_sound, write_sealed

SKIPPED_NAME = "skipped.txt"  # for people; the index has the same list
TEXT_COLUMNS = ("id", "group", "split", "source")

# Text is UTF-8 of fixed width: arrays with no Python objects stay shared between forked workers.
Index = dict[str, NDArray]


def index_of(specs: Sequence[Spec], places: NDArray) -> Index:
    return {
        **{name: _text(getattr(spec, name) for spec in specs) for name in TEXT_COLUMNS},
        "labels": np.array([spec.labels for spec in specs], np.int8),
        "box": np.array([spec.box or (np.nan,) * 4 for spec in specs], np.float64),
        "place": places,
    }


def labels_by_name(
    labels: NDArray[np.int8], names: Sequence[str], wanted: list[str]
) -> NDArray[np.int8]:
    """Labels in columns `names`, put in the order `wanted`. An absent attribute is unknown."""
    matched = np.full((len(labels), len(wanted)), -1, np.int8)
    for column, name in enumerate(wanted):
        if name in names:
            matched[:, column] = labels[:, names.index(name)]
    return matched


def _text(values: Iterable[str]) -> NDArray[np.bytes_]:
    return np.array([value.encode() for value in values])


def write_index(folder: Path, plan: Plan, index: Index, report: Report) -> None:
    (folder / SKIPPED_NAME).unlink(missing_ok=True)
    if report.skipped:
        with whole_file(folder / SKIPPED_NAME) as partial:
            lines = "".join(f"{item.id}: {item.reason}\n" for item in report.skipped)
            partial.write_text(lines, "utf-8", "backslashreplace")
    buffer = io.BytesIO()
    said = np.frombuffer(report.to_json().encode(), np.uint8)
    with h5py.File(buffer, "w") as file:
        file.attrs["plan_checksum"] = plan.checksum
        for name, values in {**index, "report": said}.items():
            file.create_dataset(name, data=values, compression=1 if values.size else None)
    write_sealed(folder / INDEX_NAME, buffer.getvalue(), INDEX_NAME)


def read_index(folder: Path, plan: Plan) -> tuple[Index, Report]:
    path = folder / INDEX_NAME
    if not path.exists():
        raise EventkitError(f"{folder} is unfinished. Run its build again to finish it.")
    if not is_sound(path, INDEX_NAME):
        raise EventkitError(f"{path} is damaged. {REPAIR}")
    with open_hdf5(path, REPAIR) as file:
        if file.attrs["plan_checksum"] != plan.checksum:
            raise damaged_plan(folder)
        index = {name: file[name][()] for name in (*TEXT_COLUMNS, "labels", "box", "place")}
        return index, Report.from_json(file["report"][()].tobytes())
