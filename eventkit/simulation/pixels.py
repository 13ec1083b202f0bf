"""The pixel model of v2e (Hu, Liu and Delbruck 2021), with events at their crossing times.

A step takes the pixels from one picture to the next. Over a step a pixel's level moves along a
straight line, and it fires wherever that line is a threshold away from the level it remembers.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventkit.kernel import kernel

TILE = 2048  # pixels that pass through all stages together, in the fastest cache
QUANTILES = 2**14  # entries in each table of a distribution
NEVER = -(2**62)
WHITE = 2**16 - 1

# An event travels as one sortable key: microseconds into its step, then pixel, then polarity.
TIME_SHIFT = 27
PLACE_MASK = 2**TIME_SHIFT - 1
MAX_STEP_US = 2 ** (63 - TIME_SHIFT) - 1


class Model(NamedTuple):
    """What all pixels share."""

    log_of_grey: NDArray[np.float32]
    normal: NDArray[np.float32]  # quantiles, shuffled
    exponential: NDArray[np.float32]  # quantiles
    seed: int
    pos_thres: float
    neg_thres: float
    cutoff_per_us: float  # angular
    leaks: bool
    leak_jitter: float
    shots_per_us: float
    shot_dimming: float  # the share of shot noise that white takes away
    refractory_us: int


class Pixels(NamedTuple):
    """What each pixel has of its own, as flat arrays."""

    on_threshold: NDArray[np.float32]
    off_threshold: NDArray[np.float32]
    leak_per_us: NDArray[np.float32]  # in ON thresholds
    first_leak_us: NDArray[np.float32]  # when the leak from before the clip comes due
    level: NDArray[np.float32]  # log brightness after the low-pass
    memory: NDArray[np.float64]  # float32 would round a short step's leak away
    shot_wait: NDArray[np.float64]  # expected shot events until the next real one
    ready_us: NDArray[np.int64]  # the end of the refractory period


class _Step(NamedTuple):
    start_us: int
    length_us: int
    seed: int


@kernel
def _random(seed: int, counter: int) -> int:
    """63 bits from SplitMix64. Draws are addressed, not queued, so threads cannot reorder them."""
    bits = np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@kernel
def _rank(bits: int) -> np.uint64:
    """A place in a table of quantiles, from the lowest 14 bits."""
    return np.uint64(bits & (QUANTILES - 1))


@kernel
def _uniform(bits: int) -> float:
    """From the top 24 bits, which `_rank` leaves alone."""
    return (bits >> 39) * 2.0**-24


@kernel
def wake(
    pixels: Pixels, model: Model, grey: NDArray, sigma: float, floor: float, leak_rates: NDArray
) -> None:
    """Draw each pixel's mismatch and let it rest on the first picture."""
    for i in range(grey.size):
        bits = _random(model.seed, -1 - i)
        on = model.pos_thres + sigma * model.normal[_rank(bits)]
        off = model.neg_thres + sigma * model.normal[_rank(bits >> 14)]
        pixels.on_threshold[i], pixels.off_threshold[i] = max(on, floor), max(off, floor)
        pixels.level[i] = pixels.memory[i] = model.log_of_grey[grey[i]]
        pixels.ready_us[i] = NEVER
    for i in range(grey.size):
        bits = _random(~model.seed, -1 - i)
        pixels.leak_per_us[i] = leak_rates[_rank(bits)]
        pixels.first_leak_us[i] = _uniform(bits) / pixels.leak_per_us[i] if model.leaks else np.inf
        pixels.shot_wait[i] = model.exponential[_rank(bits >> 14)]


@kernel
def _follow(model: Model, grey: NDArray, step: _Step, level: NDArray, before: NDArray) -> None:
    """Move the levels towards a picture through the low-pass, which is slower in the dark."""
    for i in range(grey.size):
        before[i], level[i] = level[i], model.log_of_grey[grey[i]]
    speed = model.cutoff_per_us * step.length_us
    lag_at_black, gain = np.float32(1 - speed * 20 / 275), np.float32(speed * 255 / 275 / WHITE)
    if speed and lag_at_black > 0:
        for i in range(grey.size):
            lag = max(lag_at_black - gain * np.float32(grey[i]), np.float32(0))
            level[i] += lag * (before[i] - level[i])


@kernel
def _leak(model: Model, pixels: Pixels, tile: slice, step: _Step, before: NDArray) -> None:
    """Lower the memories, and the lines' starts alike so that the leak builds up over the step."""
    rate, on, memory = pixels.leak_per_us[tile], pixels.on_threshold[tile], pixels.memory[tile]
    normal = model.normal[_random(step.seed, -1 - tile.start) % (QUANTILES - TILE) :]
    length_us, jitter = np.float32(step.length_us), np.float32(model.leak_jitter)
    for i in range(rate.size):
        drift = length_us * rate[i] * (np.float32(1) - jitter * normal[i]) * on[i]
        memory[i] -= drift
        before[i] -= drift


@kernel
def _expect_shots(
    model: Model, pixels: Pixels, tile: slice, step: _Step, grey: NDArray, shots: NDArray
) -> None:
    """Take the step's expected shot events, more for dark and for keen pixels, off the waits."""
    on, off, wait = pixels.on_threshold[tile], pixels.off_threshold[tile], pixels.shot_wait[tile]
    pos, neg = np.float32(model.pos_thres), np.float32(model.neg_thres)
    each = np.float32(model.shots_per_us * step.length_us / 2)
    dimming = np.float32(model.shot_dimming / WHITE)
    for i in range(grey.size):
        keenness = (pos * off[i] + neg * on[i]) / (on[i] * off[i])
        shots[i] = each * keenness * (np.float32(1) - dimming * np.float32(grey[i]))
        wait[i] -= shots[i]


@kernel
def _list_due(pixels: Pixels, tile: slice, step: _Step, flags: NDArray, listed: NDArray) -> NDArray:
    """The tile's pixels that have an event due. Branches here would be mispredicted."""
    on, off = pixels.on_threshold[tile], pixels.off_threshold[tile]
    level, memory = pixels.level[tile], pixels.memory[tile]
    wait, first_leak_us = pixels.shot_wait[tile], pixels.first_leak_us[tile]
    end_us = step.start_us + step.length_us
    for i in range(level.size):
        change = np.float32(level[i] - memory[i])
        noise = (wait[i] < 0) | (first_leak_us[i] < end_us)
        flags[i] = (change >= on[i]) | (-change >= off[i]) | noise
    count = np.uint64(0)
    for i in range(level.size):
        listed[count] = i
        count += np.uint64(flags[i])
    return listed[:count]


@kernel
def _key(time_us: int, pixel: int, rising: bool) -> int:
    return time_us << TIME_SHIFT | pixel << 1 | rising


@kernel
def _crossings(threshold: float, head_start: float, us_per_level: float) -> tuple[float, float]:
    """When a line that starts `head_start` above the memory first crosses, and how often."""
    gap_us = threshold * us_per_level
    if 0 < gap_us < np.inf:
        return gap_us - head_start * us_per_level, gap_us
    return 0.0, 0.0  # the line is level or turns back, so its events were owed from earlier


@kernel
def _fire(
    model: Model,
    pixels: Pixels,
    first: int,
    step: _Step,
    due: NDArray,
    before: NDArray,
    shots: NDArray,
    keys: NDArray,
    count: int,
) -> tuple[int, int]:
    """Fire the pixels `first + due` until `keys` is full. Returns the pixels done and the keys.

    A pixel's line is walked from one noise event to the next, since each resets the memory.
    """
    on, off, _, first_leak_us, level, memories, shot_wait, ready_times_us = pixels
    start_us, length_us, seed = step
    spare = keys.size - 1  # takes the keys that find no room; their pixel is done again
    for done, place in enumerate(due):
        i, pixel, written = np.uint64(first + place), first + place, count
        memory, ready_us, wait = memories[i], ready_times_us[i] - start_us, shot_wait[i]
        leak_us, bits = first_leak_us[i] - start_us, seed + pixel
        start = np.float64(before[place])
        rise = level[i] - start
        while True:
            noise = wait < 0 or leak_us < length_us
            reached, until_us = np.float64(level[i]), length_us - 1
            if noise:
                shot_us = length_us * (1 + wait / shots[place]) if wait < 0 else np.inf
                noise_us = max(min(shot_us, leak_us), 0.0)
                reached = start + rise / length_us * noise_us
                until_us = min(int(noise_us), until_us)

            # Rounded as in v2e, because a pixel back at its first grey sits exactly on a threshold.
            change = np.float32(reached - memory)
            if (change >= on[i]) | (-change >= off[i]):
                threshold, earlier = np.float64(on[i] if change > 0 else -off[i]), written
                crossing_us, gap_us = _crossings(threshold, start - memory, length_us / rise)
                for _ in range(int(change / threshold)):
                    time_us = max(int(min(max(crossing_us, 0.0), until_us)), ready_us)
                    if time_us > until_us:
                        break  # held back by the refractory period, and still owed
                    keys[np.uint64(min(written, spare))] = _key(time_us, pixel, bool(change > 0))
                    ready_us, written = time_us + model.refractory_us, written + 1
                    crossing_us += gap_us
                memory = np.float32(memory + np.float32((written - earlier) * threshold))
            if not noise:
                break

            if leak_us < shot_us:  # void if an earlier event has already reset that charge
                fires, rising, leak_us = ready_us + start_us == NEVER, True, np.inf
            else:
                bits = _random(bits, 1)
                on_odds, off_odds = model.pos_thres * off[i], model.neg_thres * on[i]
                rising = _uniform(bits) * (on_odds + off_odds) < on_odds
                fires = until_us >= ready_us
                wait += model.exponential[_rank(bits)]
            if fires:
                keys[np.uint64(min(written, spare))] = _key(until_us, pixel, rising)
                memory, ready_us, written = reached, until_us + model.refractory_us, written + 1
        if written > spare:
            return done, count
        memories[i], ready_times_us[i], shot_wait[i] = memory, ready_us + start_us, wait
        first_leak_us[i], count = leak_us + start_us, written
    return due.size, count


@kernel
def _doubled(keys: NDArray) -> NDArray:
    larger = np.empty(2 * keys.size, np.int64)
    for i in range(keys.size):
        larger[i] = keys[i]
    return larger


@kernel
def advance(
    model: Model, pixels: Pixels, tiles: NDArray, greys: NDArray, times_us: NDArray, keys: NDArray
) -> tuple[NDArray, NDArray]:
    """Take the tiles that start at `tiles` through `greys` (steps, pixels).

    Step k runs from `times_us[k]` to `times_us[k + 1]`, counted from the clip's start. Returns
    `keys`, or a larger array in its place, and where each step's keys end.
    """
    before, shots = np.empty(TILE, np.float32), np.empty(TILE, np.float32)
    flags, listed = np.empty(TILE, np.uint8), np.empty(TILE, np.uint16)
    ends = np.zeros(len(greys), np.int64)
    count = ends[0]  # a literal 0 would have numba compile `_fire` twice
    for k in range(len(greys)):
        step = _Step(times_us[k], times_us[k + 1] - times_us[k], _random(model.seed, times_us[k]))
        for first in tiles:
            tile = slice(first, first + TILE)
            _follow(model, greys[k][tile], step, pixels.level[tile], before)
            if model.leaks:
                _leak(model, pixels, tile, step, before)
            if model.shots_per_us:
                _expect_shots(model, pixels, tile, step, greys[k][tile], shots)
            due = _list_due(pixels, tile, step, flags, listed)
            while due.size:
                done, count = _fire(model, pixels, first, step, due, before, shots, keys, count)
                due = due[done:]
                keys = _doubled(keys) if due.size else keys
        ends[k] = count
    return keys, ends
