"""Plain encoders for ROS messages. rosbags lays out the fields and, with mcap, the containers."""

import itertools
import sqlite3
import struct
from contextlib import closing

import numpy as np
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags.rosbag1 import Writer as BagWriter
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

ARRAY, PACKET = "dvs_msgs/msg/EventArray", "event_camera_msgs/msg/EventPacket"
HEAD = "std_msgs/Header header\nuint32 height\nuint32 width\n"
DEFINITIONS = {
    "dvs_msgs/msg/Event": "uint16 x\nuint16 y\ntime ts\nbool polarity",
    ARRAY: HEAD + "dvs_msgs/Event[] events",
    PACKET: HEAD + "uint64 seq\nuint64 time_base\nstring encoding\nbool big\nuint8[] events",
}
ROS1, ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_HUMBLE)
for store, (name, text) in itertools.product((ROS1, ROS2), DEFINITIONS.items()):
    store.register(get_types_from_msg(text, name))


def evt3(rows, _):
    words = [
        (8 << 12 | t >> 12 & 0xFFF, 6 << 12 | t & 0xFFF, y, 2 << 12 | p << 11 | x)
        for x, y, t, p in rows
    ]
    return 0, np.array(words, "<u2").tobytes()


def libcaer(rows, first_us):
    base_us = first_us - first_us % 2**31
    records = [struct.pack("<II", x << 17 | y << 2 | p << 1 | 1, t % 2**31) for x, y, t, p in rows]
    return 1000 * base_us + 999, b"".join(records)


def libcaer_cmp(rows, first_us):
    words = []
    for x, y, t, p in rows:
        words += [(t - first_us) >> 12, 1 << 12 | (t - first_us) & 0xFFF, 2 << 12 | x]
        if x % 2 and y >= 16:  # as the second of two vectors
            words += [4 << 12 | p << 11 | y - y % 8 - 8, 5 << 12, 5 << 12 | 1 << y % 8]
        else:
            words.append(3 << 12 | p << 11 | y)
    return 1000 * first_us + 999, np.array(words, "<u2").tobytes()


def mono(rows, first_us):
    records = [
        struct.pack("<IHH", 1000 * (t - first_us) + 700, x, p << 15 | y) for x, y, t, p in rows
    ]
    return 1000 * first_us - 300, b"".join(records)


ENCODERS = {encoder.__name__: encoder for encoder in (evt3, libcaer, libcaer_cmp, mono)}


def message(rows, encoding, is_cdr, frame="camera", size=(346, 260), payload=None):
    """(type, bytes). The encoding "dvs" stands for an EventArray."""
    store = ROS2 if is_cdr else ROS1
    time = store.types["builtin_interfaces/msg/Time"]
    head = (
        store.types["std_msgs/msg/Header"](*[] if is_cdr else [0], time(1, 2), frame),
        *size[::-1],
    )
    if encoding == "dvs":
        event = store.types["dvs_msgs/msg/Event"]
        events = [event(x, y, time(t // 10**6, t % 10**6 * 1000 + 999), p) for x, y, t, p in rows]
        kind, fields = ARRAY, [events]
    else:
        base_ns, data = (
            (0, payload) if payload else ENCODERS[encoding](rows, rows[0][2] if rows else 1)
        )
        kind, fields = PACKET, [0, base_ns, encoding, False, np.frombuffer(data, np.uint8)]
    serialize = store.serialize_cdr if is_cdr else store.serialize_ros1
    return kind, bytes(serialize(store.types[kind](*head, *fields), kind))


def write_bag(path, messages, compression, chunk_bytes):
    writer = BagWriter(path)
    writer.chunk_threshold = chunk_bytes
    if compression:
        writer.set_compression(BagWriter.CompressionFormat[compression.upper()])
    with writer:
        connections = {
            (topic, kind): writer.add_connection(topic, kind, msgdef="", md5sum="0")
            for topic, kind in dict.fromkeys((topic, kind) for topic, kind, _ in messages)
        }
        for time, (topic, kind, data) in enumerate(messages):
            writer.write(connections[topic, kind], time, data)


def write_mcap(path, messages, compression, chunk_bytes):
    with path.open("wb") as file:
        chunked = compression != "unchunked"
        method = CompressionType[(chunked and compression.upper()) or "NONE"]
        writer = McapWriter(file, chunk_size=chunk_bytes, compression=method, use_chunking=chunked)
        writer.start("ros2")
        channels = {}
        for time, (topic, kind, data) in enumerate(messages):
            if topic not in channels:
                schema = writer.register_schema(kind, "ros2idl", b"not needed")
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            writer.add_message(channels[topic], time, data, time)
        writer.finish()


def fill_db3(database, messages):
    database.executescript(
        "CREATE TABLE IF NOT EXISTS topics(id INTEGER PRIMARY KEY, name TEXT UNIQUE, type TEXT);"
        "CREATE TABLE IF NOT EXISTS messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data);"
    )
    for topic, kind, data in messages:
        database.execute("INSERT OR IGNORE INTO topics VALUES (NULL, ?, ?)", (topic, kind))
        database.execute(
            "INSERT INTO messages SELECT NULL, id, 0, ? FROM topics WHERE name = ?", (data, topic)
        )
    database.commit()


def write_db3(path, messages, *_):
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA page_size = 512; PRAGMA synchronous = OFF")
        fill_db3(database, messages)


def write(path, container, messages, chunk_bytes=400):
    """Write (topic, type, bytes) to a container such as "bag" or "mcap zstd". Returns its bytes."""
    kind, _, compression = container.partition(" ")
    path.unlink(missing_ok=True)
    writer = {"bag": write_bag, "mcap": write_mcap, "db3": write_db3}[kind]
    writer(path, messages, compression, chunk_bytes)
    return path.read_bytes()
