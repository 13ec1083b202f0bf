"""Where frames begin and end: by number, by duration, by event count or by explicit edges."""

from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eventkit.checks import whole
from eventkit.errors import EventkitError
from eventkit.limits import MAX_FRAMES, MAX_TIME_US
from eventkit.options import DEFAULT_FRAMES
from eventkit.units import format_duration

WAYS = ("frames", "window_us", "count", "edges_us")


class Cuts(NamedTuple):
    """Frame k takes `starts[k] <= value < ends[k]`, of times or of event numbers. Both rise."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int64]

    def lanes(self) -> list[slice]:
        """Every so-many-th frame, such that no two frames of a lane overlap."""
        reach = self.starts.searchsorted(self.ends) - np.arange(self.starts.size)
        depth = max(1, int(reach.max()))
        return [slice(lane, None, depth) for lane in range(depth)]


@dataclass(frozen=True, kw_only=True, eq=False)
class Slicing:
    """How events are cut into frames. Give one of the first four; the default is five frames.

    frames: exactly this many spans, equal to within a microsecond.
    window_us: spans of this length, as many as cover the events.
    count: this many events in each frame; the last frame takes what is left.
    edges_us: frame k holds `edges_us[k] <= t < edges_us[k + 1]`.
    overlap: what a frame shares with the next. Below 1 it is a fraction of the frame; otherwise
        it is microseconds with `window_us`, and events with `count`.
    start_us, end_us: frame only `start_us <= t < end_us`.
    relative: whether `start_us` and `end_us` count from the first event, not from the clock's zero.
    """

    frames: int | None = None
    window_us: int | None = None
    count: int | None = None
    edges_us: ArrayLike | None = None
    overlap: float = 0
    start_us: int | None = None
    end_us: int | None = None
    relative: bool = False

    def __post_init__(self) -> None:
        given = [way for way in WAYS if getattr(self, way) is not None]
        if len(given) > 1:
            raise EventkitError(f"choose one way to cut frames, not {' and '.join(given)}.")
        if not given:
            object.__setattr__(self, "frames", DEFAULT_FRAMES)
        for name in ("frames", "window_us", "count", "start_us", "end_us"):
            if (value := getattr(self, name)) is not None:
                least = -MAX_TIME_US if name in ("start_us", "end_us") else 1
                object.__setattr__(self, name, whole(name, value, least))
        if self.start_us is not None and self.end_us is not None and self.start_us >= self.end_us:
            raise EventkitError("the end must come after the start.")
        if self.edges_us is not None:
            if self.overlap or self.start_us is not None or self.end_us is not None:
                raise EventkitError("edges_us takes no overlap, start_us or end_us.")
            object.__setattr__(self, "edges_us", _edges(self.edges_us))
        _check_frame_count(self.frames or 0)
        length = self.window_us or self.count or 1
        if not (isinstance(self.overlap, Real) and 0 <= self.overlap < length):
            raise EventkitError(
                f"an overlap of {self.overlap} does not fit. Give a fraction from 0 to below 1, "
                "or less than one frame's duration or event count."
            )

    @property
    def covers_all_by_time(self) -> bool:
        return self.count is self.edges_us is self.start_us is self.end_us is None

    def settings(self) -> dict[str, Any]:
        """What was chosen, for JSON. Explicit edges are stored with the frames."""
        return {
            field.name: "given" if field.name == "edges_us" else np.asarray(value).item()
            for field in fields(self)
            if (value := getattr(self, field.name)) is not None
            and (field.name == "edges_us" or value != field.default)
        }

    def window(self, first_us: int, last_us: int, origin_us: int | None = None) -> tuple[int, int]:
        """The start and end of what is framed, given the first and last event's times.

        Relative times count from `origin_us`, where filters may have removed the first event.
        """
        origin = 0 if not self.relative else first_us if origin_us is None else origin_us
        start = first_us if self.start_us is None else origin + self.start_us
        end = last_us + 1 if self.end_us is None else origin + self.end_us
        if start > last_us or end <= first_us or max(-start, end) > MAX_TIME_US + 1:
            clock = "" if self.relative else f", from {first_us} to {last_us} us"
            raise EventkitError(
                f"the start and end leave no events to frame: these last "
                f"{format_duration(last_us - first_us)}{clock}. Choose times within that."
            )
        return start, end

    def by_time(self, start_us: int, end_us: int) -> Cuts:
        if self.window_us is not None:
            starts, ends = self._strided(end_us - start_us, self.window_us)
            if self.end_us is not None:
                ends = np.minimum(ends, end_us - start_us)
            return Cuts(start_us + starts, start_us + ends)

        assert self.frames is not None
        length = end_us - start_us
        if self.end_us is None:
            length = max(length, self.frames)  # a microsecond each, even for one timestamp
        if self.overlap:
            width = round(length / (1 + (self.frames - 1) * (1 - self.overlap)))
            width = min(max(width, -(-length // self.frames)), length)
            starts = start_us + shares(length - width, max(self.frames - 1, 1))[: self.frames]
            return Cuts(starts, starts + width)
        edges = start_us + shares(length, self.frames)
        return Cuts(edges[:-1], edges[1:])

    def by_count(self, n_events: int) -> Cuts:
        assert self.count is not None
        starts, ends = self._strided(n_events, self.count)
        return Cuts(starts, np.minimum(ends, n_events))

    def _strided(self, length: int, size: int) -> Cuts:
        shared = round(self.overlap * size if self.overlap < 1 else self.overlap)
        stride = max(size - shared, 1)
        n_frames = max(1, -(-(length - size) // stride) + 1)
        _check_frame_count(n_frames)
        starts = np.arange(n_frames) * stride
        return Cuts(starts, starts + size)


def shares(length: int, parts: int) -> NDArray[np.int64]:
    """ceil(k * length / parts) for k from 0 to `parts`, without overflow."""
    if 0 < length * parts < 2**50:  # in a third of the calls, which counts for small samples
        return np.arange(parts - 1, parts + length * parts, length) // parts
    each, rest = divmod(length, parts)
    k = np.arange(parts + 1)
    return k * each + (k * rest + parts - 1) // parts


def _edges(values: ArrayLike) -> NDArray[np.int64]:
    edges = np.asarray(values)
    if edges.ndim != 1 or edges.size < 2 or edges.dtype.kind not in "iuf":
        raise EventkitError("edges_us must be a list of at least two times in microseconds.")
    if not (edges[1:] >= edges[:-1]).all() or not np.abs(edges).max() <= MAX_TIME_US:
        raise EventkitError("edges_us must be finite and never decrease.")
    _check_frame_count(edges.size - 1)
    # Times are whole, so rounding an edge up moves no event across it.
    return (np.ceil(edges) if edges.dtype.kind == "f" else edges).astype(np.int64)


def _check_frame_count(n_frames: int) -> None:
    if n_frames > MAX_FRAMES:
        raise EventkitError(
            f"that would make {n_frames:,} frames, past the limit of {MAX_FRAMES:,}. "
            "Choose longer or fewer frames, or a part of the recording with --start and --end."
        )
