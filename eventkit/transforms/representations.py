"""Transforms from events to frames."""

import math
import sys
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventkit.checks import check_choice, real, whole
from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.limits import MAX_FRAMES
from eventkit.representations.base import blank, duration
from eventkit.representations.counts import MOST, count_rows
from eventkit.representations.surfaces import average_surfaces, fade, stamp
from eventkit.representations.voxels import Voxels, fill_grid
from eventkit.slicing import shares
from eventkit.transforms.arrays import SensorSize, unpacked

Rows = tuple[NDArray[np.int64], NDArray[np.int64]]  # each frame's first row, and its last + 1


@dataclass(frozen=True)
class ToFrame:
    """Counts, (T, P, H, W) int32, cut in one of four ways at tonic's edges.

    With `n_time_bins` and `n_event_bins`, the last frame takes the rest. With
    `time_window` and `event_count`, what is left gets a frame if `include_incomplete` is set.
    """

    sensor_size: SensorSize | None
    time_window: float | None = None
    event_count: int | None = None
    n_time_bins: int | None = None
    n_event_bins: int | None = None
    overlap: float = 0
    include_incomplete: bool = False
    start_time: float | None = None
    end_time: float | None = None

    def __post_init__(self) -> None:
        ways = self.time_window, self.event_count, self.n_time_bins, self.n_event_bins
        if sum(way is not None for way in ways) != 1:
            raise EventkitError(
                "give one of time_window, event_count, n_time_bins and n_event_bins."
            )
        for name, most in (
            ("event_count", MOST),
            ("n_time_bins", MAX_FRAMES),
            ("n_event_bins", MAX_FRAMES),
        ):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole(name, value, 1, most))
        if self.time_window is not None:
            real("time_window", self.time_window, 1e-3)
        if real("overlap", self.overlap) >= (
            most_shared := self.time_window or self.event_count or 1
        ):
            raise EventkitError(f"overlap must be below {most_shared}, not {self.overlap}.")

    def __call__(self, events: NDArray) -> NDArray[np.int32]:
        found = unpacked(events, self.sensor_size)
        by_time = self.time_window or self.n_time_bins
        columns = found.ordered() if by_time else found.columns
        polarities = 1 + _has_both(columns) if self.sensor_size is None else self.sensor_size[2]
        if not columns.size:
            length = self.n_time_bins or self.n_event_bins or 1
            return np.zeros((length, polarities, found.height, found.width), np.int32)
        return _counted(columns, self._rows(columns.t), found.width, found.height, polarities)

    def _rows(self, t: NDArray[np.int64]) -> Rows:
        if self.time_window:
            start = int(t[0]) if self.start_time is None else self.start_time
            end = int(t[-1]) if self.end_time is None else self.end_time
            starts = start + _strides(
                end - start, self.time_window, self.overlap, self.include_incomplete
            )
            ends = starts + self.time_window
            stops = _rows_at(t, ends)
            if self.include_incomplete and self.end_time is None:
                stops[-1] = t.size
            return _rows_at(t, starts), stops
        if self.event_count:
            size = min(self.event_count, t.size)
            shared = int(self.overlap) - self.event_count + size
            firsts = _strides(t.size, size, shared, self.include_incomplete).astype(np.int64)
            return np.minimum(firsts, t.size), np.minimum(firsts + size, t.size)
        if self.n_time_bins:
            first, length = int(t[0]), int(t[-1]) - int(t[0])
            size = length // self.n_time_bins * (1 + self.overlap)  # type: ignore[assignment]
            starts = np.arange(self.n_time_bins) * (size * (1 - self.overlap))
            ends = starts + size
            if not size:  # fewer microseconds than frames
                edges = shares(max(length + 1, self.n_time_bins), self.n_time_bins)
                starts, ends = edges[:-1], edges[1:]
            firsts, stops = _rows_at(t, starts, first), _rows_at(t, ends, first)
        else:
            assert self.n_event_bins
            size = max(int(t.size // self.n_event_bins * (1 + self.overlap)), 1)
            firsts = np.arange(self.n_event_bins) * max(int(size * (1 - self.overlap)), 1)
            firsts, stops = np.minimum(firsts, t.size), np.minimum(firsts + size, t.size)
        if self.overlap >= 0:  # a negative one asks for gaps
            stops[-1] = t.size
        return firsts, stops


@dataclass(frozen=True)
class ToSparseTensor(ToFrame):
    """`ToFrame`'s result as a sparse torch tensor. eventkit leaves importing torch to you."""

    def __call__(self, events: NDArray) -> Any:
        if "torch" not in sys.modules:
            raise EventkitError("ToSparseTensor needs torch. Import it first.")
        return sys.modules["torch"].from_numpy(super().__call__(events)).to_sparse()


@dataclass(frozen=True)
class ToImage:
    """The counts of all events, (P, H, W) int32."""

    sensor_size: SensorSize

    def __call__(self, events: NDArray) -> NDArray[np.int32]:
        columns, width, height, _ = unpacked(events, self.sensor_size)
        rows = np.array([0]), np.array([columns.size])
        return _counted(columns, rows, width, height, self.sensor_size[2])[0]


@dataclass(frozen=True)
class ToVoxelGrid:
    """(B, 1, H, W) float64 on tonic's time scale, where the last bin has the last 1/B alone."""

    sensor_size: SensorSize
    n_time_bins: int

    def __call__(self, events: NDArray) -> NDArray[np.float64]:
        found = unpacked(events, self.sensor_size)
        columns, size = found.ordered(), (found.width, found.height)
        bins = Voxels(self.n_time_bins)
        bins.tally_bytes(size)
        grid = blank((bins.bins, found.height, found.width), np.float64)
        if columns.size:
            first, last = int(columns.t[0]), int(columns.t[-1])
            fill_grid(grid, columns, first, len(grid) / duration(first, last + 1))
        return grid[:, None]


@dataclass(frozen=True)
class ToTimesurface:
    """(T, P, H, W) float64: exp(-age / tau) of each pixel's latest event, after each whole `dt`."""

    sensor_size: SensorSize
    dt: float
    tau: float

    def __call__(self, events: NDArray) -> NDArray[np.float64]:
        found, tau = unpacked(events, self.sensor_size), real("tau", self.tau, 1e-3)
        columns = _on_channels(found.ordered(), self.sensor_size[2])
        first, last = (int(columns.t[0]), int(columns.t[-1])) if columns.size else (0, 0)
        ends = _strides(last - first, real("dt", self.dt, 1e-3), 0, False) + self.dt
        surfaces = blank((len(ends), self.sensor_size[2], found.height, found.width), np.float64)
        stops, factor = _rows_at(columns.t, ends, first).tolist(), math.exp(-self.dt / tau)
        for k, (end, rows) in enumerate(zip(ends.tolist(), pairwise([0, *stops]), strict=True)):
            if k:
                fade(surfaces[k - 1], factor, surfaces[k])
            stamp(surfaces[k], columns.take(slice(*rows)), first, tau, float(end))
        return surfaces


@dataclass(frozen=True)
class ToAveragedTimesurface:
    """HATS: (cells, P, surface_size, surface_size) float32, with cells row by row."""

    sensor_size: SensorSize
    surface_size: int = 5
    cell_size: int = 10
    time_window: float = 1000.0
    tau: float = 100
    decay: str = "exp"

    def __post_init__(self) -> None:
        check_choice("decay", self.decay, ("exp", "lin"))
        if (
            not whole("surface_size", self.surface_size, 1, whole("cell_size", self.cell_size, 1))
            % 2
        ):
            raise EventkitError(f"surface_size must be odd, not {self.surface_size}.")

    def __call__(self, events: NDArray) -> NDArray[np.float32]:
        found, cell, side = (
            unpacked(events, self.sensor_size),
            int(self.cell_size),
            int(self.surface_size),
        )
        columns = _on_channels(found.ordered(), self.sensor_size[2])
        out = np.zeros((-(-found.width // cell) * -(-found.height // cell), 2, side, side))
        timing = float(self.time_window), real("tau", self.tau, 1e-3), self.decay == "lin"
        average_surfaces(columns, found.width, found.height, cell, *timing, out)
        return out[:, : self.sensor_size[2]].astype(np.float32)


def _strides(length: float, size: float, overlap: float, incomplete: bool) -> NDArray:
    """The starts of the windows that fit, or that it takes to cover `length`."""
    more = (length - size) / (size - overlap)
    count = max(1, (math.ceil(more) if incomplete else math.floor(more)) + 1)
    return np.arange(whole("the number of frames", count, 1, MAX_FRAMES)) * (size - overlap)


def _rows_at(t: NDArray[np.int64], times: NDArray, origin: int = 0) -> NDArray[np.int64]:
    # Given floats, searchsorted would convert all of t. Rounding up moves no event across an edge.
    return t.searchsorted(
        origin + (np.ceil(times).astype(np.int64) if times.dtype.kind == "f" else times)
    )


def _has_both(columns: Columns) -> bool:
    return 0 < int(np.count_nonzero(columns.p)) < columns.size


def _on_channels(columns: Columns, polarities: int) -> Columns:
    """With p as the index of its channel."""
    if whole("the polarities of sensor_size", polarities, 1, 2) == 2:
        return columns
    if _has_both(columns):
        raise EventkitError(
            "sensor_size has one polarity, and the events have two. Use MergePolarities first."
        )
    return columns._replace(p=np.zeros_like(columns.p))


def _counted(columns: Columns, rows: Rows, width: int, height: int, polarities: int) -> NDArray:
    columns = _on_channels(columns, polarities)
    whole("the number of events", columns.size, 0, MOST)
    frames = blank((len(rows[0]), polarities, height, width), np.int32)
    count_rows(frames, columns, *rows)
    return frames
