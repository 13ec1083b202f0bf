"""AEDAT 2.0 for a DVS128 or a DAVIS, mirrored as jAER expects."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.formats.aedat2 import DAVIS, DAVIS_CHIPS, DVS128
from eventkit.kernel import kernel
from eventkit.threads import thread_stream
from eventkit.writers import check_times

CHIPS = {(128, 128): "ch.unizh.ini.jaer.chip.retina.DVS128", **DAVIS_CHIPS}
HEADER = """\
#!AER-DAT2.0
# Data format is int32 address, int32 timestamp (8 bytes total), repeated for each event
# Timestamps tick is 1 us
# AEChip: {chip}
{settings}#End Of ASCII Header
"""


def write(path: Path, pieces: Iterable[Columns], width: int, height: int, settings: str) -> None:
    if (width, height) not in CHIPS:
        raise EventkitError(
            f"AEDAT 2 holds sensors of {', '.join(f'{w}x{h}' for w, h in CHIPS)}, not "
            f"{width}x{height}. Write .aedat4. With no --crop or --downsample, --size can also "
            "place the events on a larger sensor."
        )
    layout = DAVIS if (width, height) in DAVIS_CHIPS else DVS128

    def encode(piece: Columns) -> NDArray:
        check_times(piece, "AEDAT 2", 2**32)
        records = np.empty((piece.size, 2), np.uint32)
        _encode(*piece, layout, width, height, records.ravel())
        return records

    with path.open("wb") as file:
        line = settings and f"# eventkit_settings {settings}\n"
        header = HEADER.format(chip=CHIPS[width, height], settings=line)
        file.write(header.replace("\n", "\r\n").encode())
        for records in thread_stream(encode, pieces):
            file.write(records.data)


@kernel
def _big_endian(value: int) -> int:
    return (value & 0xFF) << 24 | (value & 0xFF00) << 8 | value >> 8 & 0xFF00 | value >> 24 & 0xFF


@kernel
def _encode(
    x: NDArray,
    y: NDArray,
    t: NDArray,
    p: NDArray,
    layout: tuple[int, ...],
    width: int,
    height: int,
    out: NDArray,
) -> None:
    _, x_shift, _, y_shift, _, p_shift, on = layout
    for i in range(t.size):
        place = (width - 1 - x[i]) << x_shift | (height - 1 - y[i]) << y_shift
        out[2 * i] = _big_endian(place | (p[i] == on) << p_shift)
        out[2 * i + 1] = _big_endian(t[i])
