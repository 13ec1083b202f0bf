"""Makes one sample: reads a clip, simulates its events and encodes its pictures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eventkit import simulation  # loads numba on first use, which only workers need
from eventkit.errors import EventkitError
from eventkit.pictures import Picture, decode_picture, encode_picture, resized, spread
from eventkit.simulation.degradation import degrade
from eventkit.simulation.pictures import luma
from eventkit.simulation.steadying import steady
from eventkit.simulation.stills import move_still
from eventkit.sources.clips import Clip
from eventkit.sources.folders import read_file
from eventkit.sources.options import SimulationOptions
from eventkit.sources.video import Video
from eventkit.store.plan import Spec
from eventkit.store.sample import Content


class _Files:
    """A clip of picture files. Events need only grey, which JPEG gives for half the work."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths, self._encoded = paths, [read_file(path) for path in paths]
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
        kept = [clip.run_in + k for k in spread(clip.length - clip.run_in, options.pictures)]
        middle = (clip.run_in + clip.length) // 2
        # Steadying leaves the middle picture alone, but needs all of them to place any other.
        in_colour = list(range(clip.length)) if options.steady and len(kept) > 1 else kept
        if clip.kind == "video":
            footage: _Files | _Frames = _Frames(Path(spec.files[0]), clip, in_colour)
        else:
            footage = _Files(spec.files)
        height, width = footage.greys[middle].shape
        size = options.size or (width, height)
        greys = self._aligned(footage.greys, size, middle)

        changed = [k for k in kept if options.degrade or greys[k] is not footage.greys[k]]
        pictures = {k: footage.encoded(k) for k in kept if k not in changed}
        if changed:
            aligned = self._aligned(map(footage.colour, in_colour), size, middle)
            colours = dict(zip(in_colour, aligned, strict=True))
            pictures |= {k: stored_picture(colours[k], options, seed) for k in changed}
        return Content(*self._count(greys, clip, seed), [pictures[k] for k in kept])

    def _aligned(
        self, pictures: Iterable[Picture], size: tuple[int, int], middle: int
    ) -> list[Picture]:
        """At one size, and steadied if so chosen. One that needs neither is returned itself."""
        pictures = [resized(picture, size) for picture in pictures]
        return (
            steady(pictures, on=middle) if self.options.steady and len(pictures) > 1 else pictures
        )

    def _count(self, greys: list[Picture], clip: Clip, seed: int) -> tuple[NDArray, NDArray]:
        options, run_in = self.options, clip.run_in
        assert options.frames
        if clip.kind == "still":
            greys, run_in = move_still(greys[0], steps=options.frames, seed=seed)
        times_us = np.rint((np.arange(len(greys)) - run_in) * clip.step_us).astype(np.int64)
        edges_us = np.rint(np.arange(options.frames + 1) * clip.window_us).astype(np.int64)
        frames = simulation.simulate_counts(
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
