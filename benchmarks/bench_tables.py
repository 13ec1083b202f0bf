"""`ek.read` on tables, against event libraries and against what one would write by hand."""

import gzip
import warnings
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np
import scipy.io
from isal import isal_zlib
from numpy.typing import NDArray

import eventkit as ek
from benchmarks import limits
from benchmarks.harness import Limit
from benchmarks.reading_race import race_readers
from eventkit.events import Columns
from eventkit.formats.hdf5_datasets import unblosc
from eventkit.formats.table_sources import DEFLATE, GZIP, ZLIB, zip_members

SIZE = 1280, 720
RECORD = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("p", "u1")], align=True)
WHY_CHECKS = "eventkit also finds the layout, and checks every value and the order of time"
WHY_FEW = "finding the format, the columns and the unit takes longer than the peer's whole load"


def run(folder: Path, quick: bool) -> None:
    warnings.simplefilter("ignore")
    _texts(folder, _scattered(20_000 if quick else 4_000_000))
    _packed(folder, _scattered(20_000 if quick else 4_000_000))
    _plain(folder, _scattered(20_000 if quick else 20_000_000))

    few = _scattered(5000)
    np.savez(path := folder / "few.npz", **few._asdict())
    _race("npz, 5,000 events", path, {"numpy": _numpy}, why=WHY_FEW, reads=2 if quick else 50)
    _save_hdf5(path := folder / "few.h5", few, {})
    _race("HDF5, 5,000 events", path, {"h5py": _h5py}, why=WHY_FEW, reads=2 if quick else 50)


def _inflating(streams: list[bytes], wrapper: int, events: Columns) -> Limit:
    """A deflated stream has no place where a second thread could start."""

    def inflate(stream: bytes) -> None:
        inflater = isal_zlib.decompressobj(wrapper)
        for start in range(0, len(stream), 1 << 16):
            inflater.decompress(memoryview(stream)[start : start + (1 << 16)])

    longest_first = sorted(streams, key=len, reverse=True)
    return limits.codec(inflate, longest_first, events.size * limits.EVENT_BYTES)


def _texts(folder: Path, events: Columns) -> None:
    peers = {"evutils": _evutils, "polars": _polars}
    text = b"t,x,y,p\n" + _lines(events.t, ",", events.x, ",", events.y, ",", events.p, "\n")
    (path := folder / "clean.csv").write_bytes(text)
    _race("CSV", path, peers, why="the text is read twice: once to count its lines")
    (path := folder / "clean.csv.gz").write_bytes(packed := gzip.compress(text, 1))
    _race("CSV in gzip", path, peers, _inflating([packed], GZIP, events))
    seconds = events.t // 10**6, ".", (events.t % 10**6 * 1000, 9)
    lines = _lines(*seconds, " ", events.x, " ", events.y, " ", events.p, "\n")
    (path := folder / "seconds.txt").write_bytes(lines)
    _race("text in seconds", path, {"eventcv": _eventcv, "polars": _polars_seconds})


def _packed(folder: Path, events: Columns) -> None:
    np.savez_compressed(path := folder / "arrays.npz", **events._asdict())
    data = path.read_bytes()
    streams = [data[m.start : m.start + m.length] for m in zip_members(path).values()]
    peers = {"numpy": _numpy, "evutils": _evutils}
    _race("npz deflated", path, peers, _inflating(streams, DEFLATE, events))

    path = folder / "struct.mat"
    scipy.io.savemat(path, {"events": events._asdict()}, do_compression=True)
    stream = path.read_bytes()[136:]  # after the header and the one variable's tag
    _race("MAT 5 struct", path, {"scipy": _scipy}, _inflating([stream], ZLIB, events))

    chunks = (min(events.size, 1 << 16),)
    _save_hdf5(path := folder / "a.h5", events, {"compression": 1, "shuffle": True}, chunks)
    _race("HDF5 gzip", path, HDF5_PEERS, _inflating(list(chain(*_chunks(path))), ZLIB, events))
    _save_hdf5(path, events, hdf5plugin.Blosc("zstd", 1), chunks)
    pieces = [
        (chunk, chunks[0] * column.itemsize)
        for column, stored in zip(events, _chunks(path), strict=True)
        for chunk in stored
    ]
    limit = limits.codec(lambda piece: unblosc(*piece), pieces, events.size * limits.EVENT_BYTES)
    _race("HDF5 Blosc", path, HDF5_PEERS, limit)


def _plain(folder: Path, events: Columns) -> None:
    named = events._asdict()
    np.save(path := folder / "records.npy", np.rec.fromarrays([named[n] for n in "txyp"], RECORD))
    _race("npy records", path, {"numpy": _numpy})
    matrix = np.column_stack([events.x, events.y, events.t / 1e6, events.p * 2.0 - 1])
    np.save(path := folder / "matrix.npy", matrix)
    del matrix
    _race("npy matrix", path, {"numpy": lambda path: _from_matrix(np.load(path))})
    np.savez(path := folder / "arrays.npz", **named)
    _race("npz", path, {"numpy": _numpy, "evutils": _evutils})
    _save_hdf5(path := folder / "a.h5", events, {})
    _race("HDF5 plain", path, HDF5_PEERS)


def _save_hdf5(path: Path, events: Columns, storage: Any, chunks: Any = None) -> None:
    with h5py.File(path, "w") as file:
        for name, column in events._asdict().items():
            file.create_dataset(f"events/{name}", data=column, chunks=chunks, **storage)


def _chunks(path: Path) -> list[list[bytes]]:
    """Each column's, as they are stored."""
    with h5py.File(path) as file:
        return [
            [dataset.id.read_direct_chunk((rows.start,))[1] for (rows,) in dataset.iter_chunks()]
            for dataset in (file["events"][name] for name in Columns._fields)
        ]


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


_race = partial(race_readers, agree=_same, rounds=3, why=WHY_CHECKS)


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


def _numpy(path: Path) -> Columns:
    return _columns(np.load(path))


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


HDF5_PEERS = {"h5py": _h5py, "evutils": _evutils, "eventcv": _eventcv}
