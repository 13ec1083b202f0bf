"""`ek.read` on AEDAT 3, EVT2.1, Event Stream, N-MNIST and ROS files, and AEDAT 2's pictures.

Where no library reads a format, the baseline is the script that a user would write.
"""

import struct
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import eventkit as ek
from benchmarks.harness import compare
from benchmarks.reading_race import race_readers
from eventkit.events import Columns

WIDTH, HEIGHT = 240, 180
PER_PACKET = 4096
SMALL_FILE_EVENTS, SMALL_FILE_READS = 5000, 200
DVS_EVENT = np.dtype([("x", "<u2"), ("y", "<u2"), ("s", "<u4"), ("ns", "<u4"), ("p", "u1")])
ARRAY, PACKET = "dvs_msgs/msg/EventArray", "event_camera_msgs/msg/EventPacket"
WHY_FEW = "finding the format and checking the events take as long as decoding so few"
WHY_TWICE = "the file is read twice: once to count the events, so that they are decoded into place"
WHY_JOINED = "the events cannot be counted cheaply, so they are decoded in pieces and then copied"
WHY_ONE_THREAD = "each message depends on those before it, so one thread decodes them all"


def run(folder: Path, quick: bool) -> None:
    warnings.simplefilter("ignore")
    events, rounds = _events(20_000 if quick else 4_000_000), 1 if quick else 5
    race = partial(race_readers, agree=_same_events, rounds=rounds)

    def saved(name: str, data: bytes) -> Path:
        (folder / name).write_bytes(data)
        return folder / name

    race(
        "AEDAT 3.1", saved("a.aedat", _aedat3(events)), {"evutils": _evutils, "tonic": _tonic_aedat}
    )
    race("EVT2.1", saved("a.raw", _evt21(events, 1)), {"evutils": _evutils}, why=WHY_TWICE)
    race(
        "EVT2.1, four events a word",
        saved("a.raw", _evt21(events, 4)),
        {"evutils": _evutils},
        why=WHY_TWICE,
    )
    race("Event Stream", saved("a.es", _event_stream(events)), {"faery": _faery})
    race("N-MNIST", saved("a.bin", _nmnist(events)), {"tonic": _tonic_nmnist})
    small = saved("a.bin", _nmnist(events.take(slice(SMALL_FILE_EVENTS))))
    race(
        "N-MNIST, 5,000 events",
        small,
        {"tonic": _tonic_nmnist},
        reads=SMALL_FILE_READS,
        why=WHY_FEW,
    )

    path = saved("a.aedat", _aedat2_pictures(count := 2 if quick else 60))
    compare(
        "read AEDAT 2 pictures",
        lambda: list(ek.open(path).images()),
        {"eventcv": partial(_eventcv_pictures, path)},
        agree=_same_pictures,
        amount=count,
        unit="pictures/s",
        goal=2,
        rounds=rounds,
    )

    try:
        import rosbags  # noqa: F401
    except ImportError:
        print("skipped the ROS formats: they need the extra `ros`")
        return
    peers = {"eventcv": _eventcv, "rosbags + numpy": _script_for_arrays}
    for compression in ("", "LZ4"):
        path = _bag(folder / "a.bag", ARRAY, map(_event_array, _packets(events)), compression)
        race(
            f"bag of dvs_msgs {compression}".strip(),
            path,
            peers,
            why=WHY_JOINED if compression else WHY_TWICE,
        )
    few = _packets(events.take(slice(events.size // 4)), 100)
    race(
        "bag of dvs_msgs, 100 events a message",
        _bag(folder / "a.bag", ARRAY, map(_event_array, few)),
        peers,
        why=WHY_TWICE,
    )
    path = _bag(folder / "a.bag", PACKET, map(_evt3_packet, _packets(events)))
    race("bag of evt3", path, {"rosbags + evutils": _script_for_evt3}, why=WHY_ONE_THREAD)
    for name in ("db3", "mcap"):
        path = _ros2(folder / name, map(_libcaer_packet, _packets(events)))
        race(
            f"{name} of libcaer",
            path,
            {"rosbags + numpy": _script_for_libcaer},
            why=WHY_JOINED if name == "db3" else WHY_TWICE,
        )


def _events(count: int) -> Columns:
    """Two events a microsecond, at random places. All columns are int64, ready to be shifted."""
    rng = np.random.default_rng(0)
    x, y, step, p = (rng.integers(0, top, count) for top in (WIDTH, HEIGHT, 2, 2))
    return Columns(x, y, np.cumsum(step), p)


def _packets(events: Columns, size: int = PER_PACKET) -> Iterator[Columns]:
    return (events.take(slice(i, i + size)) for i in range(0, events.size, size))


# Writers


def _caer_events(events: Columns) -> bytes:
    return (events.t << 32 | events.x << 17 | events.y << 2 | events.p << 1 | 1).tobytes()


def _aedat3(events: Columns) -> bytes:
    header = b"#!AER-DAT3.1\r\n#Format: RAW\r\n#Source 1: DAVIS240C\r\n#!END-HEADER\r\n"
    return header + b"".join(
        struct.pack("<hh6i", 1, 1, 8, 4, 0, *[part.size] * 3) + _caer_events(part)
        for part in _packets(events)
    )


def _evt21(events: Columns, bits: int) -> bytes:
    """Each word's mask has up to `bits` random bits."""
    x, y, t, p = events.take(slice(events.size // bits))
    masks = np.bitwise_or.reduce(1 << np.random.default_rng(0).integers(0, 32, (bits, t.size)))
    words = masks << 32 | p << 28 | t % 64 << 22 | x % 224 // 32 * 32 << 11 | y
    starts = np.flatnonzero(np.diff(t >> 6, prepend=-1))
    header = f"% evt 2.1\n% endianness legacy\n% geometry {WIDTH}x{HEIGHT}\n% end\n"
    return header.encode() + np.insert(words, starts, 8 << 28 | t[starts] >> 6).tobytes()


def _event_stream(events: Columns) -> bytes:
    first = np.diff(events.t, prepend=0) << 1 | events.p
    records = np.rec.fromarrays([first, events.x, HEIGHT - 1 - events.y], "u1,<u2,<u2")
    return b"Event Stream" + struct.pack("<4BHH", 2, 0, 0, 1, WIDTH, HEIGHT) + records.tobytes()


def _nmnist(events: Columns) -> bytes:
    x, y, t, p = events
    return np.rec.fromarrays([x, y << 24 | p << 23 | t], "u1,>u4").tobytes()


def _aedat2_pictures(count: int) -> bytes:
    x, y = np.divmod(np.arange(WIDTH * HEIGHT), HEIGHT)
    places = 1 << 31 | y << 22 | x << 12
    signals = np.random.default_rng(0).integers(0, 900, (count, places.size))
    addresses = np.concatenate([[places | 900, places | 1 << 10 | signal] for signal in signals])
    records = np.rec.fromarrays([addresses.ravel(), np.arange(addresses.size) // 4], ">u4,>u4")
    return (
        b"#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.DAVIS240C\r\n" + records.tobytes()
    )


def _event_array(events: Columns) -> bytes:
    x, y, t, p = events
    records = np.rec.fromarrays([x, y, t // 10**6, t % 10**6 * 1000, p], DVS_EVENT)
    return struct.pack("<16xIII", HEIGHT, WIDTH, t.size) + records.tobytes()


def _evt3_packet(events: Columns) -> bytes:
    x, y, t, p = events
    words = np.column_stack([8 << 12 | t >> 12, 6 << 12 | t & 0xFFF, y, 2 << 12 | p << 11 | x])
    needed = np.diff(words, axis=0, prepend=-1) != 0
    needed[:, 3] = True
    data = words[needed].astype("<u2").tobytes()
    return struct.pack("<16xII16xI4sxI", HEIGHT, WIDTH, 4, b"evt3", len(data)) + data


def _libcaer_packet(events: Columns) -> bytes:
    data = _caer_events(events)
    head = struct.pack("<8xI4xII16xI8s4xI", 1, HEIGHT, WIDTH, 8, b"libcaer", len(data))
    return b"\x00\x01\x00\x00" + head + data


def _types(store: str) -> Any:
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    head, types = (
        "std_msgs/Header header\nuint32 height\nuint32 width\n",
        get_typestore(Stores[store]),
    )
    for name, text in {
        "dvs_msgs/msg/Event": "uint16 x\nuint16 y\ntime ts\nbool polarity",
        ARRAY: f"{head}dvs_msgs/Event[] events",
        PACKET: f"{head}uint64 seq\nuint64 time_base\nstring encoding\n"
        "bool is_bigendian\nuint8[] events",
    }.items():
        types.register(get_types_from_msg(text, name))
    return types


def _bag(path: Path, kind: str, messages: Iterator[bytes], compression: str = "") -> Path:
    from rosbags.rosbag1 import Writer

    writer = Writer(path)
    if compression:
        writer.set_compression(Writer.CompressionFormat[compression])
    _fill(writer, kind, _types("ROS1_NOETIC"), messages)
    return path


def _ros2(folder: Path, messages: Iterator[bytes]) -> Path:
    from rosbags.rosbag2 import StoragePlugin, Writer

    plugin = StoragePlugin.MCAP if folder.name == "mcap" else StoragePlugin.SQLITE3
    _fill(Writer(folder, version=9, storage_plugin=plugin), PACKET, _types("ROS2_HUMBLE"), messages)
    return next(folder.glob(f"*.{folder.name}"))


def _fill(writer: Any, kind: str, types: Any, messages: Iterator[bytes]) -> None:
    with writer:
        connection = writer.add_connection("/davis/left/events", kind, typestore=types)
        for time, message in enumerate(messages):
            writer.write(connection, time, message)


# Peers


def _evutils(source: Path | bytes) -> Any:
    from evutils.io import EventReader

    with EventReader(source) as reader:
        return reader.read_all()


def _faery(path: Path) -> Any:
    import faery

    events = faery.events_stream_from_file(path).to_array()
    return {"x": events["x"], "y": events["y"], "t": events["t"], "p": events["on"]}


def _tonic_nmnist(path: Path) -> Any:
    from tonic.io import read_mnist_file

    return read_mnist_file(str(path), np.dtype([(name, int) for name in "xytp"]))


def _tonic_aedat(path: Path) -> Any:
    from tonic.io import get_aer_events_from_file, read_aedat_header_from_file

    records = get_aer_events_from_file(str(path), *read_aedat_header_from_file(str(path))[:2])
    return _split_caer(records["address"], records["timeStamp"])


def _eventcv(path: Path) -> Any:
    import eventcv

    return eventcv.load(str(path))


def _eventcv_pictures(path: Path) -> Any:
    import eventcv

    return eventcv.read_frames(eventcv.open(str(path)))


def _split_caer(address: NDArray, t: NDArray) -> dict[str, NDArray]:
    return {"x": address >> 17, "y": address >> 2 & 0x7FFF, "t": t, "p": address >> 1 & 1}


def _script_for_arrays(path: Path) -> Any:
    from rosbags.rosbag1 import Reader

    with Reader(path) as bag:
        events = np.frombuffer(b"".join(data[28:] for *_, data in bag.messages()), DVS_EVENT)
    t = events["s"].astype(np.int64) * 10**6 + events["ns"] // 1000
    return {"x": events["x"], "y": events["y"], "t": t, "p": events["p"]}


def _script_for_evt3(path: Path) -> Any:
    from rosbags.rosbag1 import Reader

    header = f"% evt 3.0\n% geometry {WIDTH}x{HEIGHT}\n% end\n".encode()
    with Reader(path) as bag:
        return _evutils(b"".join([header, *(data[53:] for *_, data in bag.messages())]))


def _script_for_libcaer(path: Path) -> Any:
    from rosbags.rosbag2 import Reader

    with Reader(path.parent) as bag:
        records = np.frombuffer(b"".join(data[64:] for *_, data in bag.messages()), "<u4")
    return _split_caer(records[::2], records[1::2].astype(np.int64))


def _same_events(ours: ek.Events, theirs: Any) -> bool:
    if hasattr(theirs, "timestamp_scale_ms"):  # eventcv's
        theirs = dict(zip("xytp", theirs.numpy().T, strict=True))
    return all(np.array_equal(getattr(ours, name), theirs[name]) for name in "xytp")


def _same_pictures(ours: list[Any], theirs: list[Any]) -> bool:
    """eventcv keeps the ten bits as they are."""
    return len(ours) == len(theirs) and all(
        np.array_equal(image.pixels >> 6, frame.numpy().squeeze())
        for image, (_, frame) in zip(ours, theirs, strict=True)
    )
