"""The filters that a command was given, applied in one fixed order."""

from collections.abc import Callable, Iterator
from functools import partial

from eventkit.deriving import Source
from eventkit.events import Events
from eventkit.filters import noise, parts
from eventkit.options import Filters


def filtered(source: Source, filters: Filters) -> Source:
    """For a Recording, `.removed` says how many events each filter took."""
    for _, apply in _steps(filters):
        source = apply(source)
    return source


def filtered_and_counted(events: Events, filters: Filters) -> tuple[Events, dict[str, int]]:
    """The same in memory, with how many events each filter took."""
    removed = {}
    for name, apply in _steps(filters):
        before, events = len(events), apply(events)
        removed[name] = before - len(events)
    return events, removed


def _steps(filters: Filters) -> Iterator[tuple[str, Callable]]:
    # Hot pixels go first, or they would vouch for their neighbours' noise.
    if filters.hot_pixels:
        yield "hot pixels", partial(noise.drop_hot_pixels, ratio=filters.hot_ratio)
    if filters.refractory_us is not None:
        yield "refractory", partial(noise.refractory, period_us=filters.refractory_us)
    if filters.denoise_us is not None:
        window_us, neighbours = filters.denoise_us, filters.neighbours
        yield "denoise", partial(noise.denoise, window_us=window_us, neighbours=neighbours)
    if (box := filters.crop) is not None:
        yield "crop", lambda source: parts.crop(source, *box)
    if filters.polarity is not None:
        yield "polarity", partial(parts.keep_polarity, polarity=filters.polarity)
    if filters.downsample is not None:
        yield "downsample", partial(parts.downsample, factor=filters.downsample)
