"""Frames in memory: a stack of them, or all events as one."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventkit import framing
from eventkit.deriving import check_source, ends_of
from eventkit.errors import warn
from eventkit.events import Events
from eventkit.framing import Framing, Sink, frame_into
from eventkit.options import DEFAULT_HISTOGRAM_BINS, DEFAULT_TAU_US, DEFAULT_VOXEL_BINS
from eventkit.recording import Recording
from eventkit.representations.base import Representation
from eventkit.representations.choice import COUNTS, representation_of
from eventkit.representations.counts import Histogram
from eventkit.representations.surfaces import Surface
from eventkit.representations.voxels import Voxels
from eventkit.slicing import Cuts, Slicing, shares
from eventkit.threads import thread_count, thread_map

PARTS_FOR_A_THREAD = 4


@dataclass(frozen=True, eq=False)
class FrameStack:
    """`frames` is (T, C, H, W). Counts are int32, with channel 0 OFF and 1 ON.

    Frame k runs from `edges_us[k]` to `ends_us[k]`, which is `edges_us[k + 1]` unless frames
    overlap. Cut by count, a frame starts at its first event's time.
    """

    frames: NDArray
    edges_us: NDArray[np.int64]  # (T + 1,)
    ends_us: NDArray[np.int64]  # (T,)
    kind: str = COUNTS.kind

    def __len__(self) -> int:
        return len(self.frames)

    def __repr__(self) -> str:
        return f"FrameStack({self.frames.shape}, {self.edges_us[0]} to {self.edges_us[-1]} us)"


def to_frames(
    source: Events | Recording, *, representation: str | Representation = COUNTS, **slicing: Any
) -> FrameStack:
    """Turn events into frames. A Recording is streamed. The other keywords are `Slicing`'s.

    The representation is a name, or one with settings, such as `ek.Voxels(bins=3)`.

    >>> to_frames(events, frames=5).frames.shape
    (5, 2, 260, 346)
    >>> to_frames(ek.open("raw.aedat4"), window_us=10_000, overlap=0.5, representation="surface")
    """
    stack, _, notes = stack_of(source, Slicing(**slicing), representation_of(representation))
    warn(notes)
    return stack


def stack_of(
    source: Events | Recording, slicing: Slicing, representation: Representation
) -> tuple[FrameStack, int, list[str]]:
    """The stack, the number of events in it, and notes."""
    if isinstance(source, Events) and len(source) and slicing.covers_all_by_time:
        cuts = slicing.by_time(*slicing.window(*ends_of(source)))
        if (frames := _frame_by_frame(source, cuts, representation)) is not None:
            edges_us = np.concatenate((cuts.starts, cuts.ends[-1:]))
            return FrameStack(frames, edges_us, cuts.ends, representation.kind), len(source), []
    array = _Array()
    done = frame_into(source, slicing, array.open, representation=representation)
    stack = FrameStack(array.frames, done.edges_us, done.ends_us, representation.kind)
    return stack, done.n_framed, done.fresh_notes()


def to_voxels(source: Events | Recording, bins: int = DEFAULT_VOXEL_BINS) -> NDArray[np.float32]:
    """All events as one voxel grid, (bins, H, W). See `Voxels`."""
    return _as_one(source, Voxels(bins))


def to_histogram(
    source: Events | Recording, bins: int = DEFAULT_HISTOGRAM_BINS, *, cutoff: int | None = None
) -> NDArray[np.int32]:
    """All events as one stacked histogram, (2 * bins, H, W). See `Histogram`."""
    return _as_one(source, Histogram(bins, cutoff))


def to_time_surface(
    source: Events | Recording, tau_us: float = DEFAULT_TAU_US
) -> NDArray[np.float32]:
    """The time surface at the last event, (2, H, W). See `Surface`."""
    return _as_one(source, Surface(tau_us))


def _frame_by_frame(events: Events, cuts: Cuts, representation: Representation) -> NDArray | None:
    """Deal whole frames out to the threads. None where one is so full that they should share it."""
    size = events.width, events.height
    if _is_small(events):
        return representation.stack(events.columns, size, cuts)
    loads = events.t.searchsorted(cuts.ends) - events.t.searchsorted(cuts.starts)
    parts = PARTS_FOR_A_THREAD * thread_count()
    # Sharing a frame costs a second tally, of which a cell takes about as long as an event.
    if loads.max() > max(
        2 * size[0] * size[1], 2 * framing.EVENTS_WORTH_A_THREAD, loads.sum() / parts
    ):
        return None
    frames = representation.blank_stack(loads.size, size)
    through = loads.cumsum()
    borders = np.unique(through.searchsorted(shares(int(through[-1]), parts), "right")).tolist()

    def fill(part: slice) -> None:
        representation.fill(frames[part], events.columns, Cuts(cuts.starts[part], cuts.ends[part]))

    thread_map(fill, starmap(slice, pairwise(borders)))
    return frames


def _is_small(source: Events | Recording) -> bool:
    """Whether planning for threads would take longer than the work."""
    return isinstance(source, Events) and 0 < len(source) <= framing.EVENTS_WORTH_A_THREAD


def _as_one(source: Events | Recording, representation: Representation) -> NDArray:
    check_source(source)
    if isinstance(source, Recording) and source.ends() is None:
        source = source.read()
    if isinstance(source, Events) and (_is_small(source) or not len(source)):
        first_us, last_us = ends_of(source)
        size = source.width, source.height
        return representation.frame(source.columns, size, first_us, last_us + 1)
    return to_frames(source, frames=1, representation=representation).frames[0]


class _Array(Sink):
    def open(self, plan: Framing) -> AbstractContextManager[Sink]:
        self.frames = plan.representation.blank_stack(plan.shape[0], plan.size)
        return nullcontext(self)

    def room(self, index: int) -> NDArray:
        return self.frames[index]

    def put(self, index: int, frame: NDArray) -> None:
        if frame.base is not self.frames:
            self.frames[index] = frame
