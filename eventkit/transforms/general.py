"""Composition, and transforms of frames and labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured
from numpy.typing import DTypeLike, NDArray

from eventkit.checks import whole
from eventkit.errors import EventkitError


@dataclass
class Compose:
    """Apply transforms in turn. Any callable will do, tonic's and torchvision's among them."""

    transforms: Iterable[Callable[[Any], Any]]

    def __post_init__(self) -> None:
        self.transforms = list(self.transforms)

    def __call__(self, data: Any) -> Any:
        for transform in self.transforms:
            data = transform(data)
        return data


@dataclass(frozen=True)
class NumpyAsType:
    """Convert to `dtype`, between structured and plain arrays too."""

    dtype: DTypeLike

    def __call__(self, data: NDArray) -> NDArray:
        dtype = np.dtype(self.dtype)
        if dtype.names and not data.dtype.names:
            return unstructured_to_structured(data, dtype, copy=True)
        if data.dtype.names and not dtype.names:
            return structured_to_unstructured(data, dtype, copy=True)
        if dtype.names and set(dtype.names) <= set(data.dtype.names or ()):
            data = data[list(dtype.names)]  # numpy pairs fields by place, not by name
        return data.astype(dtype)


@dataclass(frozen=True)
class ToBinaRep:
    """Each `n_bits` frames as the bits of one, first frame highest, scaled to at most 1."""

    n_frames: int = 1
    n_bits: int = 8

    def __call__(self, frames: NDArray) -> NDArray[np.float32]:
        if len(frames) != self.n_frames * self.n_bits:
            raise EventkitError(
                f"ToBinaRep needs n_frames x n_bits = {self.n_frames * self.n_bits} frames, "
                f"not {len(frames)}. Set ToFrame's n_time_bins to that."
            )
        weights = 2.0 ** np.arange(self.n_bits - 1, -1, -1) / (2.0**self.n_bits - 1)
        bits = (frames > 0).reshape(self.n_frames, self.n_bits, -1).astype(np.float32)
        return (weights.astype(np.float32) @ bits).reshape(self.n_frames, *frames.shape[1:])


@dataclass(frozen=True)
class Repeat:
    """A label once for each of `n_repeat` time steps."""

    n_repeat: int

    def __call__(self, target: Any) -> NDArray:
        return np.tile(np.expand_dims(target, 0), (self.n_repeat, 1))


@dataclass(frozen=True)
class ToOneHotEncoding:
    n_classes: int

    def __call__(self, target: Any) -> NDArray[np.float64]:
        for number in np.ravel(target).tolist():
            whole("a class", number, 0, self.n_classes - 1)
        return (np.expand_dims(target, -1) == np.arange(self.n_classes)).astype(np.float64)
