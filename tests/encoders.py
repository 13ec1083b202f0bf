"""Plain encoders written from the formats' descriptions, and events to feed them."""

import struct

import numpy as np

import eventkit as ek


def random_events(n, *, size=(346, 260), start_us=1000, duration_us=500_000, seed=0):
    rng = np.random.default_rng(seed)
    t = np.sort(rng.integers(start_us, start_us + duration_us, n))
    x, y = (rng.integers(0, side, n) for side in size)
    return ek.Events(x, y, t, rng.integers(0, 2, n), *size)


def wide(events):
    """Writable int64 copies of x, y, t and p."""
    return [np.array(column, np.int64) for column in events.columns]


def count_frames(events, starts, ends):
    frames = np.zeros((len(starts), 2, events.height, events.width), np.int32)
    for frame, start, end in zip(frames, starts, ends, strict=True):
        inside = (events.t >= start) & (events.t < end)
        np.add.at(frame, (events.p[inside], events.y[inside], events.x[inside]), 1)
    return frames


def aedat2(x, y, t, p, size=(346, 260), chip="Davis346B"):
    address = (size[1] - 1 - y) % 512 << 22 | (size[0] - 1 - x) % 1024 << 12 | p << 11
    header = "#!AER-DAT2.0\r\n" + (f"# AEChip: {chip}\r\n" if chip else "")
    return header.encode() + np.column_stack([address, t % 2**32]).astype(">u4").tobytes()


def dat(x, y, t, p, size=(346, 260)):
    header = "% Data file containing CD events.\n% Version 2\n"
    header += f"% Height {size[1]}\n% Width {size[0]}\n" if size else ""
    records = np.column_stack([t % 2**32, x | y << 14 | p << 28]).astype("<u4")
    return header.encode() + b"\x0c\x08" + records.tobytes()


def raw_header(version, size=(346, 260)):
    return f"% evt {version}.0\n% geometry {size[0]}x{size[1]}\n% end\n".encode()


def evt2(x, y, t, p, size=(346, 260)):
    words = np.column_stack([8 << 28 | (t >> 6) % 2**28, p << 28 | t % 64 << 22 | x << 11 | y])
    keep = np.column_stack([np.diff(t >> 6, prepend=-1) != 0, np.ones(t.size, bool)])
    return raw_header(2, size) + words[keep].astype("<u4").tobytes()


def evt3(x, y, t, p, size=(346, 260)):
    words = np.column_stack([0x8000 | (t >> 12) % 4096, 0x6000 | t % 4096, y, 0x2000 | p << 11 | x])
    changed = [np.diff(values, prepend=-1) != 0 for values in (t >> 12, t, y)]
    keep = np.column_stack([*changed, np.ones(t.size, bool)])
    return raw_header(3, size) + words[keep].astype("<u2").tobytes()


def flatbuffer(identifier, fields):
    """A size-prefixed root table. A field is packed bytes, or (length, bytes) for a vector."""
    slots = max(fields) + 1
    vtable = [4 + 2 * slots, 4 + 8 * slots] + [(4 + 8 * i) * (i in fields) for i in range(slots)]
    table, tail = struct.pack("<i", 2 * len(vtable)), b""
    for i in range(slots):
        value = fields.get(i, b"")
        if isinstance(value, tuple):
            vector = struct.pack("<I", value[0]) + value[1]
            value, tail = struct.pack("<I", 8 * (slots - i) + len(tail)), tail + vector
        table += value.ljust(8, b"\0")
    body = struct.pack(f"<I4s{len(vtable)}H", 8 + 2 * len(vtable), identifier, *vtable)
    return struct.pack("<I", len(body + table + tail)) + body + table + tail


def event_packet(x, y, t, p):
    return flatbuffer(b"EVTS", {0: (t.size, np.column_stack([t, x | y << 16 | p << 32]).tobytes())})


def aedat4_file(streams, packets, size=(346, 260), compression=0):
    """Streams are (type, source); packets are (stream, bytes). Its table lists no packets."""
    nodes = "".join(
        f'<node name="{i}"><attr key="typeIdentifier">{kind}</attr><node name="info">'
        f'<attr key="sizeX">{size[0]}</attr><attr key="sizeY">{size[1]}</attr>'
        f'<attr key="source">{source}</attr></node></node>'
        for i, (kind, source) in enumerate(streams)
    )
    xml = f'<dv><node name="outInfo">{nodes}</node></dv>'.encode()
    body = b"".join(struct.pack("<ii", stream, len(data)) + data for stream, data in packets)

    def header(table_at):
        fields = [struct.pack("<i", compression), struct.pack("<q", table_at), (len(xml), xml)]
        return b"#!AER-DAT4.0\r\n" + flatbuffer(b"IOHE", dict(enumerate(fields)))

    return header(len(header(0)) + len(body)) + body + flatbuffer(b"FTAB", {0: (0, b"")})


def aedat4(x, y, t, p, size=(346, 260)):
    parts = [slice(start, start + 250) for start in range(0, t.size, 250)]
    packets = [(0, event_packet(x[rows], y[rows], t[rows], p[rows])) for rows in parts]
    return aedat4_file([("EVTS", "camera")], packets, size)


ENCODERS = {"aedat2": aedat2, "aedat4": aedat4, "dat": dat, "evt2": evt2, "evt3": evt3}
