"""How boxes become samples. Light enough for `--help`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from eventkit.checks import check_choice, real, whole
from eventkit.limits import MAX_SENSOR_SIDE
from eventkit.options import DEFAULT_FRAMES

WINDOWS = ("interval", "exposure")
MOST_FRAMES = 10_000


@dataclass(frozen=True, kw_only=True)
class CropOptions:
    """frames: event frames in a sample.
    window: the "interval" from a picture's exposure to the next's, the "exposure" itself, or a
        duration in microseconds that is centred on the exposure.
    every: take every so-many-th box of each track.
    pad: widen each side of a box, by a share of its size if below 1 and else by pixels.
    follow: move the box along its track from one event frame to the next.
    keep_events: store each sample's events too.
    """

    frames: int = DEFAULT_FRAMES
    window: str | int = WINDOWS[0]
    every: int = 1
    pad: float = 0
    follow: bool = False
    keep_events: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "frames", whole("frames", self.frames, 1, MOST_FRAMES))
        object.__setattr__(self, "every", whole("every", self.every, 1))
        object.__setattr__(self, "pad", real("pad", self.pad, 0, MAX_SENSOR_SIDE))
        if isinstance(self.window, str):
            check_choice("window", self.window, WINDOWS)
        else:
            object.__setattr__(self, "window", whole("window", self.window, 1))

    @classmethod
    def stored(cls, settings: Mapping[str, Any]) -> Self:
        """Those of a store that was cropped, and otherwise the defaults."""
        if settings.get("layout") != "boxes":
            return cls()
        return cls(**{field.name: settings[field.name] for field in fields(cls)})
