"""Choices that the library and the command line share. Light enough for `--help`."""

from dataclasses import dataclass, fields
from typing import Any

from eventkit.checks import check_choice, real, whole
from eventkit.errors import EventkitError
from eventkit.limits import MAX_SENSOR_SIDE, check_sensor_size

DEFAULT_FRAMES = 5
DEFAULT_VOXEL_BINS = 5
DEFAULT_HISTOGRAM_BINS = 10
DEFAULT_TAU_US = 30_000
DEFAULT_NEIGHBOURS = 8
DEFAULT_HOT_RATIO = 10.0
POLARITIES = ("on", "off")
REPRESENTATIONS = ("counts", "rendered", "binary", "histogram", "voxels", "surface")
ON_RESET = ("refuse", "join", "sort")
TIME_UNITS = ("s", "ms", "us", "ns")
EVENTPAR_RGB = ("degraded", "raw")  # the first that is there is the default
EVENTPAR_EVENTS = ("frames", "streams")
# A file with such a name is meant as a recording, so it is an error if it proves to be none.
CAMERA_SUFFIXES = frozenset(
    {".aedat", ".aedat2", ".aedat3", ".aedat4", ".bag", ".dat", ".es", ".mcap", ".raw"}
)
RECORDING_SUFFIXES = CAMERA_SUFFIXES.union(
    {".bin", ".csv", ".db3", ".gz", ".h5", ".hdf5", ".mat", ".npy", ".npz", ".tsv", ".txt", ".zip"}
)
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
        check_choice("on_reset", self.on_reset, ON_RESET)
        if self.time_unit is not None:
            check_choice("time_unit", self.time_unit, TIME_UNITS)


@dataclass(frozen=True, kw_only=True)
class Filters:
    """The filters of a command, in the order in which they apply. docs/processing.md has each."""

    hot_pixels: bool = False
    hot_ratio: float = DEFAULT_HOT_RATIO
    refractory_us: int | None = None
    denoise_us: int | None = None
    neighbours: int = DEFAULT_NEIGHBOURS
    crop: tuple[int, int, int, int] | None = None  # x, y, width, height
    polarity: str | None = None
    downsample: int | None = None

    def __post_init__(self) -> None:
        for name in ("refractory_us", "denoise_us", "downsample"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole(name, value, 1))
        whole("downsample", self.downsample or 1, 1, MAX_SENSOR_SIDE)
        if self.crop is not None:
            box = tuple(whole("crop", value, 0, MAX_SENSOR_SIDE) for value in self.crop)
            if len(box) != 4 or not all(box[2:]):
                raise EventkitError(f"crop must be x, y, width and height, not {self.crop}.")
            object.__setattr__(self, "crop", box)
        if self.polarity is not None:
            check_choice("polarity", self.polarity, POLARITIES)
        if real("hot_ratio", self.hot_ratio, 1) != DEFAULT_HOT_RATIO and not self.hot_pixels:
            raise EventkitError("--hot-ratio needs --hot-pixels.")
        if self.neighbours != DEFAULT_NEIGHBOURS and self.denoise_us is None:
            raise EventkitError("--neighbours needs --denoise.")

    def __bool__(self) -> bool:
        return bool(chosen(self))


def chosen(options: Any) -> dict[str, Any]:
    """The fields of a dataclass that differ from their defaults."""
    return {
        field.name: value
        for field in fields(options)
        if (value := getattr(options, field.name)) != field.default
    }
