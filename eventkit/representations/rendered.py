"""Event frames as the flat colour pictures that the model takes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eventkit.errors import EventkitError
from eventkit.kernel import kernel
from eventkit.representations.counts import Counts

# The palette of EventPAR's published frames, as RGB.
GROUND = (255, 255, 255)
ON = (220, 30, 30)
OFF = (30, 30, 200)


@dataclass(frozen=True)
class Rendered(Counts):
    """(3, H, W) uint8 RGB: blue where a pixel had an OFF event, else red for ON, else white."""

    kind, dtype, ground = "rendered", np.uint8, GROUND[0]

    @property
    def channels(self) -> int:
        return 3

    @property
    def tally_channels(self) -> int:
        return 2

    def finish(self, tally: NDArray, start_us: int, end_us: int) -> NDArray:
        return np.ascontiguousarray(render(tally[None])[0].transpose(2, 0, 1))


@kernel
def _paint(off: NDArray, on: NDArray, out: NDArray) -> None:
    # Selects, not branches or a table: sparse events defeat prediction, and this form vectorises.
    for i in range(off.size):
        is_off, is_on = off[i] > 0, on[i] > 0
        out[3 * i] = OFF[0] if is_off else ON[0] if is_on else GROUND[0]
        out[3 * i + 1] = OFF[1] if is_off else ON[1] if is_on else GROUND[1]
        out[3 * i + 2] = OFF[2] if is_off else ON[2] if is_on else GROUND[2]


def holds_counts(frames: NDArray) -> bool:
    """True for counts (T, 2, H, W), False for colour (T, 3, H, W). Anything else is refused."""
    if frames.ndim == 4 and frames.shape[1] == 2 and frames.dtype.kind in "iu":
        return True
    if frames.ndim == 4 and frames.shape[1] == 3 and frames.dtype == np.uint8:
        return False
    raise EventkitError(
        f"frames of shape {frames.shape} and type {frames.dtype} cannot be drawn. "
        "Pass integer counts (T, 2, H, W) or uint8 colour (T, 3, H, W)."
    )


def render(frames: ArrayLike) -> NDArray[np.uint8]:
    """Turn counts (T, 2, H, W) or colour frames (T, 3, H, W) into RGB pictures (T, H, W, 3).

    A pixel is blue if it has an OFF event, else red if it has an ON event, else white. Colour
    frames keep their values. The result never shares memory with the input.
    """
    frames = np.asarray(frames)
    if not holds_counts(frames):
        return frames.transpose(0, 2, 3, 1).copy()
    counts = np.ascontiguousarray(frames, frames.dtype.newbyteorder("="))
    pictures = np.empty((len(counts), *counts.shape[2:], 3), np.uint8)
    for (off, on), picture in zip(counts, pictures, strict=True):
        _paint(off.ravel(), on.ravel(), picture.ravel())
    return pictures
