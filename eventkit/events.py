"""Events: validated columns x, y, t, p and the sensor size."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eventkit.errors import EventkitError
from eventkit.limits import MAX_SENSOR_SIDE, MAX_TIME_US, check_sensor_size


class Columns(NamedTuple):
    """Four contiguous arrays of one length that nothing has checked yet."""

    x: NDArray[np.uint16]
    y: NDArray[np.uint16]
    t: NDArray[np.int64]
    p: NDArray[np.uint8]

    @classmethod
    def empty(cls, size: int) -> Self:
        return cls(
            np.empty(size, np.uint16),
            np.empty(size, np.uint16),
            np.empty(size, np.int64),
            np.empty(size, np.uint8),
        )

    @classmethod
    def join(cls, parts: Sequence["Columns"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True))) if parts else cls.empty(0)

    @property
    def size(self) -> int:
        return self.t.size

    def take(self, rows: slice | NDArray) -> "Columns":
        return Columns(self.x[rows], self.y[rows], self.t[rows], self.p[rows])

    def assign(self, other: "Columns") -> None:
        self.x[:], self.y[:], self.t[:], self.p[:] = other


class Events:
    """Events in time order on a sensor of `width` x `height` pixels.

    `x` and `y` are uint16 from the top left, `t` is int64 microseconds and never decreases, and
    `p` is uint8 with 1 for ON. The constructor copies and checks its input, and takes polarity as
    0/1, -1/+1 or booleans. The size defaults to the events' extent. The columns are read-only,
    because kernels index by them unchecked.
    """

    __slots__ = ("_columns", "_height", "_width")

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        t: ArrayLike,
        p: ArrayLike,
        width: int | None = None,
        height: int | None = None,
    ) -> None:
        x, y, t, p = (np.asarray(column) for column in (x, y, t, p))
        if x.ndim != 1 or not x.shape == y.shape == t.shape == p.shape:
            raise EventkitError(
                "x, y, t and p must be one-dimensional and equally long, "
                f"but their shapes are {x.shape}, {y.shape}, {t.shape} and {p.shape}."
            )
        x, y = _coordinates("x", x, width, "width"), _coordinates("y", y, height, "height")
        width = int(x.max(initial=0)) + 1 if width is None else int(width)
        height = int(y.max(initial=0)) + 1 if height is None else int(height)
        check_sensor_size(width, height)
        self._adopt(Columns(x, y, _times(t), _polarities(p)), width, height)

    @classmethod
    def trusted(cls, columns: Columns, width: int, height: int) -> Self:
        """Wrap columns with no copy and no check. The caller vouches for every rule above."""
        return cls.owning(columns.take(slice(None)), width, height)

    @classmethod
    def owning(cls, columns: Columns, width: int, height: int) -> Self:
        """`trusted`, for columns that nobody will write to again. It spares four views."""
        events = cls.__new__(cls)
        events._adopt(columns, width, height)
        return events

    def _adopt(self, columns: Columns, width: int, height: int) -> None:
        self._columns, self._width, self._height = columns, width, height
        for column in columns:
            column.setflags(False)  # type: ignore[call-arg]  # naming it `write` is slower

    @property
    def columns(self) -> Columns:
        return self._columns

    @property
    def x(self) -> NDArray[np.uint16]:
        return self._columns.x

    @property
    def y(self) -> NDArray[np.uint16]:
        return self._columns.y

    @property
    def t(self) -> NDArray[np.int64]:
        return self._columns.t

    @property
    def p(self) -> NDArray[np.uint8]:
        return self._columns.p

    @property
    def width(self) -> int:
        return self._width

    @property
    def height(self) -> int:
        return self._height

    def between(self, start_us: int | None = None, end_us: int | None = None) -> "Events":
        """The events with `start_us <= t < end_us`, without a copy."""
        first = 0 if start_us is None else self.t.searchsorted(start_us)
        last = len(self) if end_us is None else self.t.searchsorted(end_us)
        return self[first:last]

    def __len__(self) -> int:
        return len(self._columns[2])

    def __getitem__(self, rows: slice | ArrayLike) -> "Events":
        """Select by slice, boolean mask or rising indices."""
        if isinstance(rows, slice) and rows.step in (None, 1):
            return Events.trusted(self._columns.take(rows), self.width, self.height)
        picked = self._columns.take(rows if isinstance(rows, slice) else np.atleast_1d(rows))
        return Events(*picked, self.width, self.height)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Events)
            and (self.width, self.height) == (other.width, other.height)
            and all(np.array_equal(getattr(self, name), getattr(other, name)) for name in "xytp")
        )

    def __reduce__(self) -> tuple[object, ...]:
        return Events.trusted, (self._columns, self.width, self.height)

    def __repr__(self) -> str:
        times = f", t from {self.t[0]} to {self.t[-1]} us" if len(self) else ""
        return f"Events({len(self):,} on {self.width} x {self.height}{times})"


def _check_whole(name: str, values: NDArray, way_out: str) -> None:
    if values.dtype.kind not in "iuf":
        raise EventkitError(f"{name} must hold numbers, not {values.dtype}.")
    if values.dtype.kind == "f" and (broken := np.flatnonzero(values != np.rint(values))).size:
        i = broken[0]
        raise EventkitError(f"event {i} has {name}={values[i]}, not a whole number. {way_out}")


def _coordinates(name: str, values: NDArray, side: int | None, side_name: str) -> NDArray:
    _check_whole(name, values, "Round the coordinates first.")
    limit = MAX_SENSOR_SIDE if side is None else side
    if values.size and not 0 <= values.min() <= values.max() < limit:
        i = np.flatnonzero((values < 0) | (values >= limit))[0]
        raise EventkitError(
            f"event {i} has {name}={values[i]}, outside 0 to {limit - 1}. "
            f"Pass the true {side_name}, or drop such events first."
        )
    return values.astype(np.uint16)


def _times(values: NDArray) -> NDArray:
    _check_whole("t", values, "Times are microseconds: for seconds, pass np.rint(t * 1e6).")
    if (back := np.flatnonzero(values[1:] < values[:-1])).size:
        i = back[0] + 1
        raise EventkitError(
            f"time runs backwards at event {i}, from {values[i - 1]} to {values[i]}. "
            "Order all four columns by np.argsort(t, kind='stable') first."
        )
    if values.size and not -MAX_TIME_US <= values[0].item() <= values[-1].item() <= MAX_TIME_US:
        raise EventkitError(f"times from {values[0]} to {values[-1]} cannot be microseconds.")
    return values.astype(np.int64)


def _polarities(values: NDArray) -> NDArray:
    on = values == 1
    if not ((on | (values == 0)).all() or (on | (values == -1)).all()):
        found = ", ".join(map(str, np.unique(values)[:8]))
        raise EventkitError(f"p must be 0/1, -1/+1 or boolean, but it holds {found}.")
    return on.view(np.uint8)
