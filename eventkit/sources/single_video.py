"""From one video of any length to a frame file, in bounded memory."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventkit.aliases import PathLike, Progress
from eventkit.errors import EventkitError, counted, warn
from eventkit.events import Events
from eventkit.hdf5_writing import create_hdf5
from eventkit.output import check_writable, whole_file
from eventkit.pictures import resized, spread
from eventkit.representations.counts import add_counts
from eventkit.simulation.simulator import Simulator
from eventkit.slicing import Slicing
from eventkit.sources.folders import printable
from eventkit.sources.making import stored_picture
from eventkit.sources.options import SimulationOptions
from eventkit.sources.video import Video
from eventkit.store.frame_file import FrameWriter
from eventkit.store.sample import append_events, picture_rows, write_attributes


class SimulatedVideo(NamedTuple):
    path: Path
    n_source_frames: int
    shape: tuple[int, int, int, int]  # of the event frames
    n_events: int


def simulate_video(
    source: PathLike,
    output: PathLike | None = None,
    *,
    keep_events: bool = False,
    overwrite: bool = False,
    progress: Progress = lambda done, total: None,
    **options: Any,
) -> SimulatedVideo:
    """Write the whole video's events as a frame file, by default `NAME.h5` in the current folder.

    `frames` or `window_us` cuts them, as in `to_frames`. `keep_events` stores the events too. The
    other keywords are `SimulationOptions`' and the pixel settings.
    """
    source, chosen = Path(source), SimulationOptions.of(**options)
    path = Path(output or f"{source.stem}.h5")
    if chosen.steady or chosen.samples != 1:
        raise EventkitError("--steady and --samples are for datasets. Name the video's folder.")
    slicing = Slicing(frames=chosen.frames, window_us=chosen.window_us)
    video = Video(source, chosen.fps)
    if path.exists() and path.samefile(source):
        raise EventkitError(f"{path} is the input itself. Choose another name for the output.")
    check_writable(path, overwrite=overwrite)
    times_us = _times_us(video)
    starts, ends = slicing.by_time(0, times_us[-1])
    edges_us = np.append(starts, ends[-1])

    pictures: list[bytes] = []
    chunks = _simulated(video, times_us, chosen, pictures)
    nothing = next(chunks)  # the first picture gives no events, but the size
    shape, n_events = (len(starts), 2, nothing.height, nothing.width), 0
    with whole_file(path, overwrite=overwrite) as partial, create_hdf5(partial) as file:
        with FrameWriter(file, shape) as writer:
            counter = _Counter(writer, edges_us, shape[1:])
            for done, events in enumerate(chunks, 2):
                counter.add(events)
                n_events += len(events)
                if keep_events:
                    append_events(file, events)
                progress(done, len(times_us))
            counter.close()
        settings = json.dumps(chosen.settings() | slicing.settings() | {"fps": video.fps})
        write_attributes(file, kind="counts", source=printable(str(source)), settings=settings)
        file["edges_us"] = edges_us
        if pictures:
            file["rgb"] = picture_rows(pictures)
    return SimulatedVideo(path, len(times_us), shape, n_events)


def _times_us(video: Video) -> list[int]:
    times_us = video.times_us()
    found = counted(len(times_us), "frame")
    if len(times_us) < 2:
        raise EventkitError(
            f"{video.path} has {found}. Events need two; for stills, name a folder."
        )
    if len(times_us) < 0.99 * video.stated_length - 1:  # many containers only estimate it
        warn([f"it states {video.stated_length:,} frames but has {found}: cut off?"], video.path)
    return times_us


def _simulated(
    video: Video, times_us: Sequence[int], options: SimulationOptions, pictures: list[bytes]
) -> Iterator[Events]:
    """Yield the events up to each source frame, and put the pictures to keep in `pictures`."""
    simulator = Simulator(options.pixel, seed=options.seed, interpolate=options.interpolate)
    kept, size, frames = spread(len(times_us), options.pictures), options.size, video.pictures()
    for k, time_us in enumerate(times_us):
        if (picture := next(frames, None)) is None:
            raise EventkitError(f"{video.path} is damaged at frame {k}. Encode it again.")
        size = size or (picture.shape[1], picture.shape[0])
        picture = resized(picture, size)
        if k in kept:
            pictures.append(stored_picture(picture, options, options.seed))
        yield simulator.feed(picture, time_us)


class _Counter:
    """Counts a stream of events into frames, one at a time."""

    def __init__(
        self, writer: FrameWriter, edges_us: NDArray[np.int64], shape: Sequence[int]
    ) -> None:
        self._writer, self._edges_us = writer, edges_us
        self._index, self._frame = 0, np.zeros(shape, np.int32)

    def add(self, events: Events) -> None:
        while len(events):
            index = int(self._edges_us.searchsorted(events.t[0], "right")) - 1
            if index != self._index:
                self.close()
                self._index, self._frame = index, np.zeros_like(self._frame)
            end_us = self._edges_us[index + 1]
            add_counts(self._frame, [events.between(end_us=end_us).columns])
            events = events.between(end_us)

    def close(self) -> None:
        self._writer.put(self._index, self._frame)
