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


@kernel
def _random(seed: int, counter: int) -> int:
    """63 bits from SplitMix64. Draws are addressed, not queued, so threads cannot reorder them."""
    bits = np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@kernel
def _quantile(table: NDArray, bits: int) -> float:
    return table[np.uint64(bits & (QUANTILES - 1))]


@kernel
def _uniform(bits: int) -> float:
    """From the top 24 bits, which `_quantile` leaves alone."""
    return (bits >> 39) * 2.0**-24


@kernel
def wake(
    pixels: Pixels, model: Model, grey: NDArray, sigma: float, floor: float, leak_rates: NDArray
) -> None:
    """Draw each pixel's mismatch and let it rest on the first picture."""
    for i in range(grey.size):
        bits = _random(model.seed, -1 - i)
        on = model.pos_thres + sigma * _quantile(model.normal, bits)
        off = model.neg_thres + sigma * _quantile(model.normal, bits >> 14)
        pixels.on_threshold[i], pixels.off_threshold[i] = max(on, floor), max(off, floor)
        pixels.level[i] = pixels.memory[i] = model.log_of_grey[grey[i]]
        pixels.ready_us[i] = NEVER
    if model.leaks or model.shots_per_us:
        for i in range(grey.size):
            bits = _random(~model.seed, -1 - i)
            rate = _quantile(leak_rates, bits)
            pixels.leak_per_us[i] = rate
            pixels.first_leak_us[i] = _uniform(bits) / rate if model.leaks else np.inf
            pixels.shot_wait[i] = _quantile(model.exponential, bits >> 14)


@kernel
def _brightness(grey: int) -> np.float32:
    return np.float32(grey) * np.float32(1 / (257 * 275)) + np.float32(20 / 275)


@kernel
def _follow(model: Model, grey: NDArray, step_us: int, level: NDArray, before: NDArray) -> None:
    """Move the levels towards a picture through the low-pass, which is slower in the dark."""
    speed = np.float32(model.cutoff_per_us * step_us)
    for i in range(grey.size):
        before[i] = level[i]
    for i in range(grey.size):
        level[i] = model.log_of_grey[grey[i]]
    if speed and speed * _brightness(0) < 1:
        for i in range(grey.size):
            lag = max(np.float32(1) - speed * _brightness(grey[i]), np.float32(0))
            level[i] += lag * (before[i] - level[i])


@kernel
def _leak(
    model: Model, pixels: Pixels, tile: slice, seed: int, step_us: int, before: NDArray
) -> None:
    """Lower the memories, and the lines' starts alike so that the leak builds up over the step."""
    rate, on, memory = pixels.leak_per_us[tile], pixels.on_threshold[tile], pixels.memory[tile]
    normal = model.normal[_random(seed, -1 - tile.start) % (QUANTILES - TILE) :]
    step, jitter = np.float32(step_us), np.float32(model.leak_jitter)
    for i in range(rate.size):
        drift = step * rate[i] * (np.float32(1) - jitter * normal[i]) * on[i]
        memory[i] -= drift
        before[i] -= drift


@kernel
def _list(flags: NDArray, size: int, listed: NDArray) -> int:
    """Write down where the flags are set, without a branch that could be mispredicted."""
    count = np.uint64(0)
    for i in range(size):
        listed[count] = i
        count += np.uint64(flags[i])
    return int(count)


@kernel
def _cross(
    before: float,
    level: float,
    reached: float,
    on: float,
    off: float,
    memory: float,
    ready_us: int,
    refractory_us: int,
    step_us: int,
    until_us: int,
    pixel: int,
    keys: NDArray,
    count: int,
) -> tuple[float, int, int]:
    """Fire one pixel whose line from `before` to `level` has come as far as `reached`.

    Returns its new memory and ready time, and the number of keys, even those that found no room.
    What the refractory period delays past `until_us` stays owed.
    """
    # Rounded as in v2e, because a pixel back at its first grey sits exactly on a threshold.
    change = np.float64(np.float32(reached - memory))
    rising = change > 0
    threshold = np.float64(on if rising else -off)
    owed = int(change / threshold)
    pace = step_us / (np.float64(level) - before)
    gap_us, crossing_us = threshold * pace, (memory - before) * pace
    if not 0 < gap_us < np.inf:  # the line is level or turns back: all were owed from earlier
        gap_us = crossing_us = 0.0
    fired = 0
    while fired < owed:
        crossing_us += gap_us
        time_us = max(int(min(max(crossing_us, 0.0), until_us)), ready_us)
        if time_us > until_us:
            break
        keys[np.uint64(min(count + fired, keys.size - 1))] = (
            time_us << TIME_SHIFT | pixel << 1 | rising
        )
        ready_us = time_us + refractory_us
        fired += 1
    if fired:
        memory = np.float64(np.float32(memory + np.float32(fired * threshold)))
    return memory, ready_us, count + fired


@kernel
def _fire_signal(
    model: Model,
    pixels: Pixels,
    first: int,
    listed: NDArray,
    before: NDArray,
    start_us: int,
    step_us: int,
    keys: NDArray,
    count: int,
) -> tuple[int, int]:
    """Fire the listed pixels until `keys` is full. Returns how many are done, and the keys."""
    on, off, _, _, level, memory, _, ready_us = pixels
    for done in range(listed.size):
        i = np.uint64(first + listed[done])
        new_memory, ready, new_count = _cross(
            before[listed[done]], level[i], level[i], on[i], off[i], memory[i],
            ready_us[i] - start_us, model.refractory_us, step_us, step_us - 1, int(i), keys, count,
        )  # fmt: skip
        if new_count >= keys.size:
            return done, count
        memory[i], ready_us[i], count = new_memory, ready + start_us, new_count
    return listed.size, count


@kernel
def _fire_noise(
    model: Model,
    pixels: Pixels,
    first: int,
    listed: NDArray,
    before: NDArray,
    shots: NDArray,
    seed: int,
    start_us: int,
    step_us: int,
    keys: NDArray,
    count: int,
) -> tuple[int, int]:
    """Like `_fire_signal`, up to each pixel's last event of shot noise or first leak."""
    on, off, _, first_leak_us, level, memories, waits, ready_us = pixels
    for done in range(listed.size):
        here = listed[done]
        i = np.uint64(first + here)
        memory, ready, wait, new_count = memories[i], ready_us[i] - start_us, waits[i], count
        leak_share = (np.float64(first_leak_us[i]) - start_us) / step_us
        bits = _random(seed, i)
        on_weight, off_weight = model.pos_thres * off[i], model.neg_thres * on[i]
        while wait < 0 or leak_share < 1:
            shot_share = 1 + wait / shots[here] if wait < 0 else 1.0
            share = max(min(shot_share, leak_share), 0.0)
            time_us = min(int(share * step_us), step_us - 1)
            reached = before[here] + share * (level[i] - before[here])
            if not -off[i] < reached - memory < on[i]:
                memory, ready, new_count = _cross(
                    before[here], level[i], reached, on[i], off[i], memory,
                    ready, model.refractory_us, step_us, time_us, int(i), keys, new_count,
                )  # fmt: skip
            if leak_share < shot_share:
                # Any earlier event has already reset the charge that this one stands for.
                fires, rising, leak_share = ready + start_us == NEVER, True, np.inf
            else:
                fires = time_us >= ready
                rising = _uniform(bits) * (on_weight + off_weight) < on_weight
                wait += _quantile(model.exponential, bits)
                bits = _random(bits, 1)
            if fires:
                keys[np.uint64(min(new_count, keys.size - 1))] = (
                    time_us << TIME_SHIFT | int(i) << 1 | rising
                )
                memory, ready, new_count = reached, time_us + model.refractory_us, new_count + 1
        if new_count >= keys.size:
            return done, count
        memories[i], ready_us[i], waits[i], count = memory, ready + start_us, wait, new_count
        if leak_share == np.inf:
            first_leak_us[i] = np.inf
    return listed.size, count


@kernel
def _flag_noise(
    model: Model,
    pixels: Pixels,
    tile: slice,
    grey: NDArray,
    step_us: int,
    end_us: int,
    shots: NDArray,
    flags: NDArray,
) -> None:
    on, off = pixels.on_threshold[tile], pixels.off_threshold[tile]
    wait, first_leak_us = pixels.shot_wait[tile], pixels.first_leak_us[tile]
    pos, neg = np.float32(model.pos_thres), np.float32(model.neg_thres)
    each = np.float32(model.shots_per_us * step_us / 2)
    dimming = np.float32(model.shot_dimming / WHITE)
    for i in range(grey.size):
        keenness = (pos * off[i] + neg * on[i]) / (on[i] * off[i])
        shots[i] = each * keenness * (np.float32(1) - dimming * np.float32(grey[i]))
    for i in range(grey.size):
        wait[i] -= shots[i]
        flags[i] = (wait[i] < 0) | (first_leak_us[i] < end_us)


@kernel
def _flag_signal(pixels: Pixels, tile: slice, flags: NDArray) -> None:
    on, off = pixels.on_threshold[tile], pixels.off_threshold[tile]
    level, memory = pixels.level[tile], pixels.memory[tile]
    for i in range(level.size):
        change = np.float32(level[i] - memory[i])
        flags[i] = (change >= on[i]) | (-change >= off[i])


@kernel
def _grown(keys: NDArray, count: int) -> NDArray:
    larger = np.empty(2 * keys.size, np.int64)
    for i in range(count):
        larger[i] = keys[i]
    return larger


@kernel
def advance(
    model: Model,
    pixels: Pixels,
    tiles: NDArray,
    greys: NDArray,
    times_us: NDArray,
    keys: NDArray,
    bounds: NDArray,
) -> NDArray:
    """Take the tiles that start at `tiles` through `greys` (steps, pixels).

    Step k runs from `times_us[k]` to `times_us[k + 1]`, counted from the clip's start, and its
    events are `keys[bounds[k] : bounds[k + 1]]`. Returns `keys`, or a larger array in its place.
    """
    before, shots = np.empty(TILE, np.float32), np.empty(TILE, np.float32)
    flags, listed = np.empty(TILE, np.uint8), np.empty(TILE, np.uint16)
    bounds[0] = count = 0
    for step in range(greys.shape[0]):
        start_us, end_us = times_us[step], times_us[step + 1]
        step_us, seed = end_us - start_us, _random(model.seed, start_us)
        for first in tiles:
            tile = slice(first, first + TILE)
            grey = greys[step][tile]
            _follow(model, grey, step_us, pixels.level[tile], before)
            if model.leaks:
                _leak(model, pixels, tile, seed, step_us, before)
            if model.leaks or model.shots_per_us:
                _flag_noise(model, pixels, tile, grey, step_us, end_us, shots, flags)
                waiting = listed[: _list(flags, grey.size, listed)]
                while waiting.size:
                    done, count = _fire_noise(
                        model, pixels, first, waiting, before, shots,
                        seed, start_us, step_us, keys, count,
                    )  # fmt: skip
                    waiting = waiting[done:]
                    keys = _grown(keys, count) if waiting.size else keys
            _flag_signal(pixels, tile, flags)
            waiting = listed[: _list(flags, grey.size, listed)]
            while waiting.size:
                done, count = _fire_signal(
                    model, pixels, first, waiting, before, start_us, step_us, keys, count
                )
                waiting = waiting[done:]
                keys = _grown(keys, count) if waiting.size else keys
        bounds[step + 1] = count
    return keys
