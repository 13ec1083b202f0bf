"""Choices that the library and the command line share. Light enough for `--help`."""

from dataclasses import dataclass

from eventkit.errors import EventkitError
from eventkit.limits import check_sensor_size

DEFAULT_FRAMES = 5
ON_RESET = ("refuse", "join", "sort")
TIME_UNITS = ("s", "ms", "us", "ns")
WRITTEN_FORMATS = {  # the modules of eventkit.writers, and the suffixes that choose them
    "hdf5": (".h5", ".hdf5"),
    "aedat4": (".aedat4",),
    "aedat2": (".aedat", ".aedat2"),
    "evt3": (".raw",),
    "npz": (".npz",),
    "csv": (".csv",),
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What a user can say that a file does not: the keywords of `ek.read` and `ek.open`.

    size: the sensor's (width, height), in place of what the file states or suggests.
    on_reset: what to do where time jumps far back. "refuse" the file; "join" the parts, moving
        the later one to follow the earlier; or "sort" all events by time, in memory.
    camera: which of a file's cameras to read, by name or by number from 0.
    time_unit: the unit of a table's time column: "s", "ms", "us" or "ns".
    columns: the order of a table's columns, such as "txyp" or "t,x,y,p"; "_" skips one.
    """

    size: tuple[int, int] | None = None
    on_reset: str = "refuse"
    camera: str | int | None = None
    time_unit: str | None = None
    columns: str | None = None

    def __post_init__(self) -> None:
        if self.size is not None:
            try:
                width, height = map(int, self.size)
            except (TypeError, ValueError):
                raise EventkitError(f"size must be (width, height), not {self.size!r}.") from None
            check_sensor_size(width, height)
            object.__setattr__(self, "size", (width, height))
        _check_choice("on_reset", self.on_reset, ON_RESET)
        if self.time_unit is not None:
            _check_choice("time_unit", self.time_unit, TIME_UNITS)


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise EventkitError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
