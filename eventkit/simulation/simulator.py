"""Pictures and their times in, events or counts out."""

from collections.abc import Iterable, Iterator, Sized
from itertools import zip_longest
from operator import length_hint

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eventkit.checks import check_choice
from eventkit.errors import EventkitError, counted
from eventkit.events import Columns, Events
from eventkit.limits import MAX_TIME_US
from eventkit.simulation.interpolation import between
from eventkit.simulation.pictures import Grey, to_grey
from eventkit.simulation.pixels import MAX_STEP_US
from eventkit.simulation.sensor import Sensor, Step, count_events, write_events
from eventkit.simulation.settings import (
    DEFAULT_INTERPOLATION,
    DEFAULT_PRESET,
    INTERPOLATIONS,
    PRESETS,
    SETTINGS,
    PixelSettings,
    check_seed,
    pixel_settings,
)
from eventkit.threads import thread_count

_MAX_NOISE_EVENTS = 2**30  # between two pictures
_BATCH_PIXELS = 2**19
_BATCH_STEPS = 256
_MAX_GUESSED_EVENTS = 2**26


def simulate(
    images: Iterable[ArrayLike],
    times_us: Iterable[float],
    *,
    preset: str = DEFAULT_PRESET,
    seed: int = 0,
    interpolate: str = DEFAULT_INTERPOLATION,
    **settings: float,
) -> Events:
    """The events of a camera that watches `images`, (N, H, W) grey or (N, H, W, 3) RGB.

    Any iterable of pictures will do. `times_us` must rise, by any steps from any start. The
    events between two pictures have `times_us[k] <= t < times_us[k + 1]`. `settings` are the
    fields of `PixelSettings` and override the preset: clean, default or noisy. `interpolate`
    is none, blend or flow.

    >>> events = simulate(images, np.arange(len(images)) * 40_000, preset="clean", pos_thres=0.3)
    """
    for name in settings:
        check_choice("setting", name, [*SETTINGS, "preset", "seed", "interpolate"])
    simulator = Simulator(pixel_settings(preset, **settings), seed=seed, interpolate=interpolate)
    return simulator._events(_timed(images, times_us), length_hint(times_us))


def simulate_counts(
    images: Iterable[ArrayLike],
    times_us: Iterable[float],
    edges_us: Iterable[float],
    *,
    settings: PixelSettings = PRESETS[DEFAULT_PRESET],
    seed: int = 0,
    interpolate: str = DEFAULT_INTERPOLATION,
) -> NDArray[np.int32]:
    """`simulate`'s events as counts (T, 2, H, W), channel 0 OFF and 1 ON, without sorting them.

    Frame k holds `edges_us[k] <= t < edges_us[k + 1]`, so `edges_us=times_us` gives each
    interval's events and loses none. Pictures before the first edge serve as a run-in.
    """
    edges = np.array([_whole_us(edge) for edge in edges_us] if np.iterable(edges_us) else [])
    if edges.size < 2 or (edges[1:] < edges[:-1]).any():
        raise EventkitError(f"edges_us must be two or more times in rising order, not {edges_us}.")
    simulator = Simulator(settings, seed=seed, interpolate=interpolate)
    frames = _timed(images, times_us)
    height, width = simulator._start(frames)
    counts = np.zeros((edges.size - 1, 2, height * width), np.int32)
    for steps in simulator._batches(frames):
        count_events(steps, edges, counts)
    return counts.reshape(-1, 2, height, width)


class Simulator:
    """Simulates a video of any length in bounded memory, with the same events as `simulate`.

    >>> simulator = Simulator(pixel_settings("noisy"), seed=1)
    >>> for image, time_us in video:
    ...     events = simulator.feed(image, time_us)
    """

    def __init__(
        self,
        settings: PixelSettings = PRESETS[DEFAULT_PRESET],
        *,
        seed: int = 0,
        interpolate: str = DEFAULT_INTERPOLATION,
    ) -> None:
        if not isinstance(settings, PixelSettings):
            raise EventkitError(f"settings must come from pixel_settings(), not be {settings!r}.")
        check_seed(seed)
        check_choice("interpolation", interpolate, INTERPOLATIONS)
        self._settings, self._seed, self._interpolate = settings, seed, interpolate
        self._pictures = 0
        self._scale_known = False

    def feed(self, image: ArrayLike, time_us: float) -> Events:
        """The events from the last picture's time up to, not including, `time_us`.

        The first picture gives none. A refused picture changes nothing.
        """
        return self._events(iter([(image, time_us)]))

    def _events(self, frames: Iterator[tuple[ArrayLike, float]], expected: int = 0) -> Events:
        """`expected` pictures in all, if known, tell how much room to leave for later events."""
        height, width = self._start(frames)
        columns, size = Columns.empty(0), 0
        for steps in self._batches(frames):
            needed = size + sum(step.size for step in steps)
            if needed > columns.size:
                # Room that stays untouched costs no memory, and joining parts would copy them all.
                to_come = 2 * needed * (expected - self._pictures) // self._pictures
                room = max(min(to_come, _MAX_GUESSED_EVENTS), size)
                columns = _enlarged(columns, size, needed + room)
            write_events(steps, columns.take(slice(size, needed)), width)
            size = needed
        return Events.trusted(columns.take(slice(size)), width, height)

    def _start(self, frames: Iterator[tuple[ArrayLike, float]]) -> tuple[int, ...]:
        """Build the sensor on the first picture, unless there is one. Returns its shape."""
        if not self._pictures:
            if (frame := next(frames, None)) is None:
                raise EventkitError("there are no pictures to simulate. Events need two or more.")
            self._grey, self._time_us = self._accept(*frame)
            self._sensor = Sensor(self._settings, self._seed, self._grey, self._time_us)
        return self._grey.shape

    def _batches(self, frames: Iterator[tuple[ArrayLike, float]]) -> Iterator[list[Step]]:
        """Each thread gets enough steps to be worth waking, and few enough to stay in cache."""
        steps = min(max(_BATCH_PIXELS // self._grey.size, 1) * thread_count(), _BATCH_STEPS)
        batch = np.empty((steps, *self._grey.shape), np.uint16)
        ends_us: list[int] = []
        for grey, time_us in self._interpolated(frames):
            batch[len(ends_us)] = grey
            ends_us.append(time_us)
            if len(ends_us) == steps:
                yield self._sensor.run(batch, ends_us)
                ends_us = []
        if ends_us:
            yield self._sensor.run(batch[: len(ends_us)], ends_us)

    def _interpolated(
        self, frames: Iterator[tuple[ArrayLike, float]]
    ) -> Iterator[tuple[Grey, int]]:
        for frame in frames:
            grey, time_us = self._accept(*frame)
            yield from between(self._interpolate, self._grey, grey, self._time_us, time_us)
            self._grey, self._time_us = grey, time_us
            yield grey, time_us

    def _accept(self, image: ArrayLike, time: float) -> tuple[Grey, int]:
        try:
            picture, time_us = np.asarray(image), _whole_us(time)
            grey = to_grey(picture)
            if self._pictures:
                self._check_follows(grey, time_us)
            self._check_scale(picture)
        except EventkitError as error:
            raise EventkitError(f"picture {self._pictures}: {error}") from None
        self._pictures += 1
        return grey, time_us

    def _check_follows(self, grey: Grey, time_us: int) -> None:
        if grey.shape != self._grey.shape:
            raise EventkitError(
                f"its height and width are {grey.shape}, but {self._grey.shape} came before. "
                "Resize all pictures to one size."
            )
        step_us = time_us - self._time_us
        if step_us <= 0:
            raise EventkitError(
                f"its time of {time_us} us is not after {self._time_us} us. "
                "Put the pictures in order and drop repeated times."
            )
        noise_hz = self._settings.leak_rate_hz + self._settings.shot_noise_rate_hz
        if step_us > MAX_STEP_US or noise_hz * step_us / 1e6 * grey.size > _MAX_NOISE_EVENTS:
            raise EventkitError(
                f"it comes {step_us / 1e6:,g} s after the last, too long to simulate with "
                f"{noise_hz:g} Hz of noise. Check that the times are microseconds."
            )

    def _check_scale(self, picture: NDArray) -> None:
        """Refuse a clip whose first lit picture would pass for black, as its scale is wrong."""
        if self._scale_known or picture.dtype == np.uint8:
            return
        if picture.dtype.kind == "f" and 0 < picture.max() <= 1:
            raise EventkitError("its values seem to run from 0 to 1. Multiply them by 255.")
        if picture.dtype.type is np.uint16 and 0 < picture.max() <= 255:
            raise EventkitError("in uint16 white is 65535. Convert 8-bit pictures to uint8.")
        self._scale_known = bool(picture.any())


def _enlarged(columns: Columns, used: int, size: int) -> Columns:
    larger = Columns.empty(size)
    for column in range(len(columns)):
        larger[column][:used] = columns[column][:used]
    return larger


def _timed(
    images: Iterable[ArrayLike], times_us: Iterable[float]
) -> Iterator[tuple[ArrayLike, float]]:
    if not (np.iterable(images) and np.iterable(times_us)) or isinstance(images, str):
        raise EventkitError(
            "give a series of pictures, such as an array (N, height, width), and one time for "
            "each. For a video file or a folder, use the command `eventkit simulate`."
        )
    if isinstance(images, Sized) and isinstance(times_us, Sized) and len(images) != len(times_us):
        raise EventkitError(
            f"there are {counted(len(images), 'picture')} and {counted(len(times_us), 'time')}. "
            "Give one time for each picture."
        )
    for done, (image, time_us) in enumerate(zip_longest(images, times_us, fillvalue=...)):
        if image is ... or time_us is ...:
            lacking = "pictures" if image is ... else "times"
            raise EventkitError(
                f"the {lacking} end after {counted(done, 'frame')}. Give one time for each picture."
            )
        yield image, time_us


def _whole_us(time: float) -> int:
    if (
        not isinstance(time, int | float | np.integer | np.floating)
        or not abs(float(time)) <= MAX_TIME_US
    ):
        raise EventkitError(f"{time!r} is not a time in microseconds.")
    if abs(float(time)) < 100 and abs(time - round(time)) > 1e-6:
        raise EventkitError(
            f"the time {time:g} seems not to be in microseconds: "
            "for seconds, pass np.rint(t * 1e6)."
        )
    return round(time)
