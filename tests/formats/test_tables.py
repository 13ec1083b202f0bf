"""Events in text, npy, npz, MATLAB and HDF5 tables."""

import gzip
import zipfile

import h5py
import hdf5plugin
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

import eventkit as ek
from eventkit.tables import read_table
from eventkit.transforms import to_array
from tests.encoders import random_events, wide

pytestmark = pytest.mark.filterwarnings("ignore::eventkit.EventkitWarning")

EVENTS = random_events(3000, size=(64, 48), start_us=1_700_000_000_000_000)
X, Y, T, P = wide(EVENTS)
DIALECTS = {
    "clean": ("t_us,x,y,p", "{t},{x},{y},{p}"),
    "reordered": ("Polarity\tX\tY\tTimestamp (us)", "{p}\t{x}\t{y}\t{t}"),
    "seconds": ("", "{s}.{us:06} {x} {y} {p}"),
    "size line": ("64 48", "{s}.{us:06}  {x} {y} {sign}"),
    "nanoseconds": ("t_ns,x,y,p", "{t}000,{x},{y},{sign}"),
    "spreadsheet": ("\ufeffMy take;;;\r\n\r\nx;y;time [s];p\r", "{x};{y};{s},{us:06};{truth}\r"),
    "words": ("# comment\nt_us, x, y, p", "{t}, {x}, {y}, {word}\n"),
    "trailing separator": ("t_us;x;y;p;", "{t};{x};{y};{p};"),
    "trailing, unnamed": ("", "{t},{x},{y},{p},"),
    "empty column": ("t_us,x,y,p,note", "{t},{x},{y},{p},"),
    "empty column, left out": ("t_us,x,y,p,note", "{t},{x},{y},{p}"),
    "empty column in tabs": ("t_us\tx\tnote\ty\tp", "{t}\t{x}\t\t{y}\t{p}"),
    "aligned by tabs": ("t_us\tx\ty\tp", "{t}\t{x}\t\t{y}\t{p}"),
    "quoted": ('"t_us","x","y","p"', '"{t}","{x}.0","{y}.0","{p}"'),
}


def text_in(dialect):
    head, row = DIALECTS[dialect]
    lines = [
        row.format(
            x=x,
            y=y,
            t=t,
            p=p,
            s=t // 10**6,
            us=t % 10**6,
            sign=2 * p - 1,
            truth=str(p > 0).upper(),
            word=["off", "ON"][p],
        )
        for x, y, t, p in zip(X, Y, T, P, strict=True)
    ]
    return "\n".join([head, *lines]).lstrip("\n") + "\n"


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_text_in_any_dialect(dialect, encoding, saved):
    text = text_in(dialect)
    path = saved((text if encoding == "utf-8" else text.lstrip("\ufeff")).encode(encoding))
    assert ek.read(path) == EVENTS
    assert ek.to_frames(ek.open(path)).frames.sum() == len(EVENTS)


def test_text_in_gzip_and_zip(saved, tmp_path):
    assert ek.read(saved(gzip.compress(text_in("clean").encode()))) == EVENTS
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("take/events.txt", text_in("seconds"))
    assert ek.read(tmp_path / "a.zip") == EVENTS


def test_options_say_what_a_file_cannot(saved):
    path = saved(b"7,1,2,5,0\n8,3,4,9,1\n")
    assert ek.read(path, columns="_yxtp", time_unit="ms", size=(9, 9)) == ek.Events(
        [2, 4], [1, 3], [5000, 9000], [0, 1], 9, 9
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"t_us,x,y,p\n1,1,1,0\n2,1,1,1\n3,1,1,2\n", "0, 1, 2"),
        (b"t_us,x,y,p\n1,1,1,0\n2,one,1,1\n3,1,1,0\n", "line 3"),
        (b"t_us,x,y,p\n1,1,1,\n2,1,1,\n3,1,1,\n", r"line 2: column 4 \(p\) is empty"),
        (b"t_us;x;y;p\n1;1;1;0\n2;;1;1\n3;1;1;0\n", r"line 3: column 2 \(x\) is empty"),
        (b"1,1,1,\n2,1,1,\n3,1,1,\n", "three numbers"),
        (b"t_us,x,y\n1,1,1\n2,1,1\n", "three numbers"),
    ],
)
def test_bad_text_is_named(text, message, saved):
    with pytest.raises(ek.EventkitError, match=message):
        ek.read(saved(text))


@given(at=st.integers(0, 3000), byte=st.integers(0, 255))
def test_cut_or_changed_text_gives_a_prefix_or_a_clear_error(at, byte, saved):
    data = text_in("clean")[:4000].encode()
    try:
        found = ek.read(saved(data[:at]), size=(64, 48))
        assert found == EVENTS[: len(found)]
        ek.read(saved(data[:at] + bytes([byte]) + data[at + 1 :]))
    except ek.EventkitError as error:
        assert "recording.bytes" in str(error)


def dsec(path):
    with h5py.File(path, "w") as file:
        for name, column in zip("xytp", (X, Y, T - T[0], P), strict=True):
            file.create_dataset(f"events/{name}", data=column.astype("u4"), **hdf5plugin.Blosc())
        file["t_offset"] = T[0]


def mvsec(path):
    with h5py.File(path, "w") as file:
        file["davis/left/events"] = np.column_stack([X, Y, T / 1e6, 2 * P - 1])


def compound(path):
    with h5py.File(path, "w") as file:
        file["CD/events"] = to_array(EVENTS, [("x", "u2"), ("y", "u2"), ("p", "i2"), ("t", "i8")])


ARRAYS = {
    "structured.npy": lambda path: np.save(path, to_array(EVENTS)),
    "plain.npy": lambda path: np.save(path, np.column_stack([X, Y, T, P])),
    "columns.npz": lambda path: np.savez_compressed(path, x=X, y=Y, t=T, p=P > 0),
    "struct.mat": lambda path: scipy.io.savemat(path, {"TD": {"x": X, "y": Y, "ts": T, "p": P}}),
    "dsec.h5": dsec,
    "mvsec.h5": mvsec,
    "compound.h5": compound,
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays(name, tmp_path):
    ARRAYS[name](tmp_path / name)
    assert ek.read(tmp_path / name, size=(64, 48)) == EVENTS
    start_us, end_us = T[[1000, 2000]].tolist()
    window = ek.read(tmp_path / name, size=(64, 48), start_us=start_us, end_us=end_us)
    assert window == EVENTS.between(start_us, end_us)


def test_a_file_that_h5py_has_open_reads(tmp_path):
    dsec(tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5"):
        assert len(ek.read(tmp_path / "a.h5")) == len(EVENTS)


def test_an_array_of_objects_is_not_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{"x": X}]))
    with pytest.raises(ek.EventkitError, match=r"(?i)pickle|objects"):
        ek.read(tmp_path / "a.npy")


@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "#NAME?"])
def test_a_spreadsheets_error_is_not_taken_for_a_comment(cell, saved):
    text = "t_us,x,y,p\n1,1,1,0\n{},2,2,1\n3,1,1,0\n4,1,1,1\n"
    assert len(ek.read(saved(text.format("#NOTE 2").encode()))) == 3
    with pytest.raises(ek.EventkitError, match="line 3"):
        ek.read(saved(text.format(cell).encode()))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("t_s\n0\n0,5\n1,04\n", {"t_s": ("0", "0,5", "1,04")}),
        ("Take 3\nt_ms\n40,1\n80,2\n", {"t_ms": ("40,1", "80,2")}),
        ("0,04\n0,08\n1\n", {"a": ("0,04", "0,08", "1")}),
        ("10,15\n20,25\n", {"a": ("10", "20"), "b": ("15", "25")}),
        ("id,hat\n1,0\n1,1\n", {"id": ("1", "1"), "hat": ("0", "1")}),
    ],
)
def test_one_column_with_decimal_commas_is_told_from_two(text, columns, saved):
    table = read_table(saved(text.encode()), usual_headers=("t_s", "t_ms"), unnamed=("a", "b"))
    assert table.columns == columns


def test_blosc_with_any_codec_and_a_damaged_chunk(tmp_path, threads):
    events = random_events(300_000)
    threads(3)
    for codec, shuffle in (("zstd", 1), ("lz4", 2), ("blosclz", 0)):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            for name, column in events.columns._asdict().items():
                storage = hdf5plugin.Blosc(codec, 1, shuffle)
                file.create_dataset(f"events/{name}", data=column, chunks=(50_000,), **storage)
        assert ek.read(tmp_path / "a.h5", size=(346, 260)) == events
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        chunks = file["events/t"].id
        chunks.write_direct_chunk((50_000,), chunks.read_direct_chunk((50_000,))[1][:-9])
    with pytest.raises(ek.EventkitError, match="damaged"):
        ek.read(tmp_path / "a.h5")


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("layout", ["columns", "by rows", "by columns"])
def test_one_changed_bit_in_an_npz_is_found(layout, n_threads, tmp_path, threads):
    threads(n_threads)
    events, path = random_events(400_000), tmp_path / "a.npz"
    matrix = np.array(np.column_stack(events.columns), order="C" if layout == "by rows" else "F")
    np.savez(path, **(events.columns._asdict() if layout == "columns" else {"events": matrix}))
    assert ek.read(path, size=(346, 260)) == events
    data = bytearray(path.read_bytes())
    data[data.index(b"\x93NUMPY") + 128 + 32 * 20_000] ^= 1  # the lowest of an x
    path.write_bytes(data)
    with pytest.raises(ek.EventkitError, match="damaged"):
        ek.read(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_long_text_in_gzip_whole_and_cut(encoding, tmp_path, saved, threads):
    threads(2)
    events = random_events(100_000)
    ek.write(events, tmp_path / "a.csv")
    data = gzip.compress((tmp_path / "a.csv").read_text().encode(encoding), 1)
    assert ek.read(saved(data), size=(346, 260)) == events
    with pytest.warns(ek.EventkitWarning, match="cut short"):
        found = ek.read(saved(data[: len(data) * 9 // 10]), size=(346, 260))
    assert len(found) > 85_000 and found == events[: len(found)]


@pytest.mark.parametrize(
    ("name", "value", "message"), [("t", -(2**63), "no time"), ("p", 2, "polarity is 2")]
)
def test_a_bad_value_in_a_column_of_our_own_type_is_named(name, value, message, tmp_path):
    columns = {name: c.copy() for name, c in random_events(20_000).columns._asdict().items()}
    columns[name][19_000] = value
    np.savez(tmp_path / "a.npz", **columns)
    with pytest.raises(ek.EventkitError, match=f"event 19,000: .*{message}"):
        ek.read(tmp_path / "a.npz")
