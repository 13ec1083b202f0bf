"""Large inputs, made by repeating real recordings with their times moved on."""

from pathlib import Path

import numpy as np

import eventkit as ek
from benchmarks.harness import SHARED
from eventkit.formats.header import read_header

SPINNER = SHARED / "recordings/evt2_gen3_spinner.raw"  # 640 x 480
DRIVING = SHARED / "recordings/evt3_gen41_driving.raw"  # 1280 x 720
NMNIST = SHARED / "recordings/bin_atis_nmnist.bin"  # 34 x 34


def present() -> bool:
    if not (found := SPINNER.exists() and DRIVING.exists()):
        print("skipped: needs the real recordings in ../shared/recordings")
    return found


def repeated_events(source: Path, n_events: int) -> ek.Events:
    once = ek.read(source)
    copies = -(-n_events // len(once))
    x, y, t, p = (np.tile(column, copies) for column in once.columns)
    t += np.repeat(np.arange(copies) * (np.ptp(once.t) + 1), len(once))
    return ek.Events(x, y, t, p, once.width, once.height)[:n_events]


def small_and_large(quick: bool) -> list[tuple[ek.Events, int]]:
    """A sample of N-MNIST's size and a long recording, each with how many calls to time at once."""
    small = ek.skew_time(repeated_events(NMNIST, 5000), 1, offset_us=100_000)
    return [
        (small, 5 if quick else 200),
        (repeated_events(SPINNER, 20_000 if quick else 10_000_000), 1),
    ]


def repeated_raw(source: Path, n_events: int, path: Path) -> Path:
    """The camera's own words, so that the mix of word types is real."""
    recording = ek.open(source)
    dtype, shift = {"evt2": (np.uint32, 28), "evt3": (np.uint16, 12)}[recording.format]
    _, offset = read_header(source, b"% ", b"% end")
    words = np.fromfile(source, dtype, offset=offset)
    is_high = words >> shift == 8
    highs = words[is_high].astype(np.int64) % (1 << shift)
    with path.open("wb") as file:
        size = f"% geometry {recording.width}x{recording.height}\n% end\n"
        file.write(source.read_bytes()[:offset] + size.encode())
        for copy in range(-(-n_events // recording.n_events)):
            words[is_high] = 8 << shift | (highs + copy * (np.ptp(highs) + 1)) % (1 << shift)
            file.write(words.data)
    return path


def write_dat(events: ek.Events, path: Path) -> Path:
    x, y, t, p = (column.astype(np.uint64) for column in events.columns)
    header = "% Data file containing CD events.\n% Version 2\n% Height {}\n% Width {}\n"
    with path.open("wb") as file:
        file.write(header.format(events.height, events.width).encode() + bytes([12, 8]))
        file.write((t | x << 32 | y << 46 | p << 60).data)
    return path


def recordings(folder: Path, n_events: int) -> dict[str, Path]:
    """A file of about `n_events` in each main format."""
    events = repeated_events(SPINNER, n_events)
    ek.write(events, folder / "large.aedat")
    ek.write(events, folder / "large.aedat4")
    return {
        "AEDAT 2": folder / "large.aedat",
        "AEDAT 4": folder / "large.aedat4",
        "EVT2": repeated_raw(SPINNER, n_events, folder / "large2.raw"),
        "EVT3": repeated_raw(DRIVING, n_events, folder / "large3.raw"),
        "DAT": write_dat(events, folder / "large.dat"),
    }
