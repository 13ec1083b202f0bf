"""Makes one sample: reads a clip, simulates its events and encodes its pictures."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from eventkit.errors import EventkitError
from eventkit.pictures import Picture, decode_picture, encode_picture, resized, spread
from eventkit.simulation.degradation import degrade
from eventkit.simulation.pictures import luma
from eventkit.simulation.simulator import simulate_counts
from eventkit.simulation.steadying import steady
from eventkit.simulation.stills import move_still
from eventkit.sources.clips import Clip
from eventkit.sources.options import SimulationOptions
from eventkit.sources.video import Video
from eventkit.store.plan import Spec
from eventkit.store.sample import Content


class _Files:
    """A clip of picture files. Events need only grey, which JPEG gives for half the work."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths, self._encoded = paths, [_read(path) for path in paths]
        self.greys = [
            decode_picture(encoded, path, grey=True)
            for encoded, path in zip(self._encoded, paths, strict=True)
        ]

    def colour(self, k: int) -> Picture:
        return decode_picture(self._encoded[k], self._paths[k])

    def encoded(self, k: int) -> bytes:
        return self._encoded[k]


class _Frames:
    """A clip of a video, which is held in colour only where that will be asked for."""

    def __init__(self, path: Path, clip: Clip, in_colour: Iterable[int]) -> None:
        video = Video(path, 1e6 / clip.step_us)
        self.greys, self._colours, wanted = [], {}, set(in_colour)
        for k, picture in enumerate(islice(video.pictures(clip.first), clip.length)):
            self.greys.append(luma(picture))
            if k in wanted:
                self._colours[k] = picture
        if len(self.greys) < clip.length:
            raise EventkitError(f"{path} is cut off or damaged. Replace it or remove it.")

    def colour(self, k: int) -> Picture:
        return self._colours[k]

    def encoded(self, k: int) -> bytes:
        return encode_picture(self._colours[k])


@dataclass(frozen=True)
class SampleSimulator:
    """Turns a spec whose recipe is a `Clip` into a sample."""

    options: SimulationOptions

    def __call__(self, spec: Spec) -> Content:
        options, clip, seed = self.options, spec.recipe, spec.seed(self.options.seed)
        kept = spread(clip.length, options.pictures)
        # Steadying leaves the middle picture alone, but needs all of them to place any other.
        steady_colours = options.steady and len(kept) > 1
        in_colour = range(clip.length) if steady_colours else kept
        footage = (
            _Frames(Path(spec.files[0]), clip, in_colour)
            if clip.kind == "video"
            else _Files(spec.files)
        )
        height, width = footage.greys[clip.length // 2].shape
        size = options.size or (width, height)
        greys = [resized(grey, size) for grey in footage.greys]
        frames, edges_us = self._count(steady(greys) if options.steady else greys, clip, seed)

        def untouched(k: int) -> bool:
            is_moved = steady_colours and k != clip.length // 2
            return greys[k] is footage.greys[k] and not is_moved and not options.degrade

        colours = {}
        if not all(map(untouched, kept)):
            pictures = [resized(footage.colour(k), size) for k in in_colour]
            colours = dict(
                enumerate(steady(pictures)) if steady_colours else zip(kept, pictures, strict=True)
            )
        encoded = [
            footage.encoded(k) if untouched(k) else stored_picture(colours[k], options, seed)
            for k in kept
        ]
        return Content(frames, edges_us, encoded)

    def _count(self, greys: list[Picture], clip: Clip, seed: int) -> tuple[np.ndarray, np.ndarray]:
        options, run_in = self.options, 0
        assert options.frames
        if clip.kind == "still":
            greys, run_in = move_still(greys[0], steps=options.frames, seed=seed)
        times_us = np.rint((np.arange(len(greys)) - run_in) * clip.step_us).astype(np.int64)
        edges_us = np.rint(np.arange(options.frames + 1) * clip.window_us).astype(np.int64)
        frames = simulate_counts(
            greys,
            times_us.tolist(),
            edges_us.tolist(),
            settings=options.pixel,
            seed=seed,
            interpolate=options.interpolate,
        )
        return frames, edges_us


def stored_picture(picture: Picture, options: SimulationOptions, seed: int) -> bytes:
    if options.degrade:
        picture = degrade(picture, options.degrade, seed=seed)
    return encode_picture(picture)


def _read(path: str) -> bytes:
    try:
        with io.FileIO(path) as file:
            return file.readall()
    except OSError as error:
        raise EventkitError(f"{path} cannot be read: {error.strerror}.") from error
