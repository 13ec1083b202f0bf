"""A stack's frames with their times, on a sheet or one after another."""

import math
from collections.abc import Iterator

import numpy as np

from eventkit.aliases import Progress
from eventkit.errors import counted
from eventkit.pictures import Picture, spread
from eventkit.representations.base import Size
from eventkit.viewing import layout
from eventkit.viewing.reels import Reel, Shot
from eventkit.viewing.shading import busy_count, shade

FULL_FPS = 30
SHORTEST_VIDEO_S = 2

_LARGE_TILE: Size = (600, 360)
_SMALL_TILE: Size = (360, 280)
_MOST_LARGE_TILES = 6
_SHEET_WIDTH = 1860
_VIDEO_TILE: Size = (1280, 720)
_CAPTION_WIDTH = 200
_FRAMES_THAT_SET_THE_SHADING = 10


def frames_sheet(reel: Reel, title: str, limit: int) -> Picture:
    """Up to `limit` frames, spread evenly over the reel, under any RGB pictures that it has."""
    numbers = spread(len(reel), limit)
    box = sheet_tile(reel.size, len(numbers))
    shots = list(reel.shots(numbers, box))
    busy, clock = busy_count(shot.frame for shot in shots), _Clock(reel)
    cells = [_cell(shot, busy, box, clock) for shot in shots]

    fitting = _SHEET_WIDTH // (cells[0].shape[1] + layout.GAP)
    columns = math.ceil(len(cells) / math.ceil(len(cells) / fitting))  # rows of even length
    body = layout.grid(cells, columns)
    if reel.pictures:
        stills = [layout.fit(picture, *box) for picture in reel.pictures]
        body = layout.column([layout.grid(stills, fitting), body])
    facts = [
        layout.selection(len(numbers), len(reel), "frame"),
        f"{reel.size[0]} x {reel.size[1]} pixels",
        f"times since t = {reel.origin_us:,} us",
        "red ON, blue OFF, grey both",
    ]
    return layout.page(body, title, "   |   ".join(facts))


def frames_video(reel: Reel, limit: int, progress: Progress) -> Iterator[Picture]:
    """The same, as pictures of one size. All share one shading, so the video does not flicker."""
    box = _sharp(reel.size, _VIDEO_TILE)
    probes = reel.shots(spread(len(reel), _FRAMES_THAT_SET_THE_SHADING), box)
    busy, clock = busy_count(shot.frame for shot in probes), _Clock(reel)
    for shot in reel.shots(spread(len(reel), limit), box):
        yield layout.with_margin(_cell(shot, busy, box, clock))
        progress(shot.number + 1, len(reel))


def natural_fps(reel: Reel, shown: int) -> float:
    """Real time, unless that is too fast to follow or slower than one frame a second."""
    duration_s = max(int(reel.ends_us[-1] - reel.starts_us[0]) / 1e6, SHORTEST_VIDEO_S)
    return min(max(round(shown / duration_s, 2), 1), 2 * FULL_FPS)


def sheet_tile(size: Size, shown: int) -> Size:
    """The room for each of `shown` frames of a sensor's `size`."""
    return _sharp(size, _LARGE_TILE if shown <= _MOST_LARGE_TILES else _SMALL_TILE)


def _sharp(size: Size, box: Size) -> Size:
    """The size to draw at. A small sensor grows by a whole factor, so its pixels stay equal."""
    zoom = min(box[0] // size[0], box[1] // size[1])
    return (size[0] * zoom, size[1] * zoom) if zoom else box


def _cell(shot: Shot, busy: float, box: Size, clock: "_Clock") -> Picture:
    tile = layout.fit(shade(shot.frame, busy), *box)
    width = max(tile.shape[1], _CAPTION_WIDTH)
    events = "" if shot.n_events is None else f", {counted(shot.n_events, 'event')}"
    details = layout.text(f"frame {shot.number}{events}", width, colour=layout.FAINT_INK, size=12)
    return layout.column([tile, layout.text(clock.span(shot.number), width), details], gap=0)


class _Clock:
    """Writes a reel's times in one unit, with the decimals that tell its frames apart."""

    def __init__(self, reel: Reel) -> None:
        self._reel = reel
        latest = int(reel.ends_us[-1]) - reel.origin_us
        self._unit, self._digits = ("s", 6) if latest >= 1_000_000 else ("ms", 3)
        typical_us = max(float(np.median(reel.ends_us - reel.starts_us)), 1)
        self._decimals = min(max(self._digits + 1 - int(math.log10(typical_us)), 1), self._digits)

    def span(self, number: int) -> str:
        start, end = (
            (int(times[number]) - self._reel.origin_us) / 10**self._digits
            for times in (self._reel.starts_us, self._reel.ends_us)
        )
        return f"{start:.{self._decimals}f} to {end:.{self._decimals}f} {self._unit}"
