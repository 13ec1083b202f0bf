"""`ek.read` on tables, against event libraries and against what one would write by hand."""

import gzip
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np
import scipy.io
from numpy.typing import NDArray

import eventkit as ek
from benchmarks.harness import compare
from eventkit.events import Columns

SIZE = 1280, 720
RECORD = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("p", "u1")], align=True)
Peer = Callable[[Path], Any]


def run(folder: Path, quick: bool) -> None:
    events = _scattered(20_000 if quick else 4_000_000)
    named = events._asdict()
    matrix = np.column_stack([events.x, events.y, events.t / 1e6, events.p * 2.0 - 1])

    def race(title: str, path: Path, peers: dict[str, Peer]) -> None:
        with warnings.catch_warnings(action="ignore"):
            compare(
                f"read {title}",
                partial(ek.read, path),
                {name: partial(peer, path) for name, peer in peers.items()},
                agree=_same,
                amount=events.size / 1e6,
                unit="M events/s",
                goal=2,
                rounds=1 if quick else 3,
            )
        path.unlink()

    lines = _lines(events.t, ",", events.x, ",", events.y, ",", events.p, "\n")
    (path := folder / "clean.csv").write_bytes(b"t,x,y,p\n" + lines)
    race("CSV", path, {"evutils": _evutils, "pyarrow": _pyarrow, "polars": _polars})
    (path := folder / "clean.csv.gz").write_bytes(gzip.compress(b"t,x,y,p\n" + lines, 1))
    race("CSV in gzip", path, {"evutils": _evutils, "pyarrow": _pyarrow, "polars": _polars})
    seconds = events.t // 10**6, ".", (events.t % 10**6 * 1000, 9)
    lines = _lines(*seconds, " ", events.x, " ", events.y, " ", events.p, "\n")
    (path := folder / "seconds.txt").write_bytes(lines)
    race("text in seconds", path, {"eventcv": _eventcv, "polars": _polars_seconds})

    np.save(path := folder / "records.npy", np.rec.fromarrays([named[n] for n in "txyp"], RECORD))
    race("npy records", path, {"numpy": lambda path: _columns(np.load(path))})
    np.save(path := folder / "matrix.npy", matrix)
    race("npy matrix", path, {"numpy": lambda path: _from_matrix(np.load(path))})
    for title, save in (("npz", np.savez), ("npz deflated", np.savez_compressed)):
        save(path := folder / "arrays.npz", **named)
        race(title, path, {"numpy": lambda path: _columns(np.load(path)), "evutils": _evutils})
    scipy.io.savemat(path := folder / "struct.mat", {"events": named}, do_compression=True)
    race("MAT 5 struct", path, {"scipy": _scipy})

    gzipped = {"compression": 1, "shuffle": True, "chunks": (min(events.size, 1 << 16),)}
    blosc = {"chunks": gzipped["chunks"], **hdf5plugin.Blosc("zstd", 1)}
    for title, storage in (("plain", {}), ("gzip", gzipped), ("Blosc", blosc)):
        with h5py.File(path := folder / "events.h5", "w") as file:
            for name, column in named.items():
                file.create_dataset(f"events/{name}", data=column, **storage)
        race(f"HDF5 {title}", path, {"h5py": _h5py, "evutils": _evutils, "eventcv": _eventcv})


def _scattered(count: int) -> Columns:
    """Pixels at random, so that no parser can predict how long a cell is."""
    random = np.random.default_rng(0)
    x, y = (random.integers(side, size=count, dtype=np.uint16) for side in SIZE)
    t = np.sort(random.integers(count * 2, size=count))
    return Columns(x, y, t, random.integers(2, size=count, dtype=np.uint8))


def _lines(*parts: str | NDArray | tuple[NDArray, int]) -> bytes:
    """Rows of text from marks and numbers; (numbers, n) pads to n digits. savetxt is too slow."""
    planes: list[Any] = []
    for part in parts:
        if isinstance(part, str):
            planes.append(np.uint8(ord(part)))
            continue
        values, least = part if isinstance(part, tuple) else (part, 1)
        for place in reversed(range(max(least, len(str(values.max()))))):
            digits = (values // 10**place % 10 + ord("0")).astype(np.uint8)
            planes.append(digits * ((values >= 10**place) | (place < least)))
    return np.column_stack(np.broadcast_arrays(*planes)).tobytes().replace(b"\0", b"")


def _same(ours: ek.Events, theirs: Any) -> bool:
    if hasattr(theirs, "numpy"):
        theirs = Columns(*theirs.numpy().T)
    return all(np.array_equal(getattr(ours, name), getattr(theirs, name)) for name in "xytp")


def _columns(table: Any) -> Columns:
    """The same four arrays that we return, copied only where they are not that already."""
    like = Columns.empty(0)._asdict()
    return Columns(*(np.ascontiguousarray(table[name], like[name].dtype) for name in like))


def _from_matrix(matrix: NDArray) -> Columns:
    x, y, t, p = matrix.T
    return _columns({"x": x, "y": y, "t": np.rint(t * 1e6), "p": p > 0})


def _evutils(path: Path) -> Any:
    from evutils.io import EventReader

    with EventReader(path) as reader:
        return reader.read_all()


def _eventcv(path: Path) -> Any:
    import eventcv

    return eventcv.load(str(path))


def _pyarrow(path: Path) -> Any:
    from pyarrow import csv

    types = {"x": "uint16", "y": "uint16", "t": "int64", "p": "uint8"}
    return _columns(csv.read_csv(path, convert_options=csv.ConvertOptions(column_types=types)))


def _polars(path: Path) -> Any:
    import polars as pl

    schema = {"t": pl.Int64, "x": pl.UInt16, "y": pl.UInt16, "p": pl.UInt8}
    return _columns(pl.read_csv(path, schema=schema))


def _polars_seconds(path: Path) -> Any:
    import polars as pl

    schema = {"t": pl.Float64, "x": pl.UInt16, "y": pl.UInt16, "p": pl.UInt8}
    table = pl.read_csv(path, has_header=False, separator=" ", schema=schema)
    return _columns(table.with_columns((pl.col("t") * 1e6).round()))


def _scipy(path: Path) -> Columns:
    return _columns(scipy.io.loadmat(path, simplify_cells=True)["events"])


def _h5py(path: Path) -> Columns:
    with h5py.File(path) as file:
        return _columns({name: dataset[()] for name, dataset in file["events"].items()})
