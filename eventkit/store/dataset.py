"""A store as a dataset for torch's DataLoader, which asks only for a length and for items."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from eventkit.checks import whole
from eventkit.errors import EventkitError
from eventkit.limits import MAX_SENSOR_SIDE
from eventkit.pictures import resized
from eventkit.store import MAX_PICTURES

if TYPE_CHECKING:
    from eventkit.store.reading import Store

CLASS_PREFIXES = ("class_", "label_", "category_")


class StoreDataset:
    """Items are `(frames, label)`, or `(rgb, frames, label)` where `pictures` is above 0.

    `frames` is float32 (T, C, H, W) and `rgb` uint8 (pictures, 3, H, W). `size` (width, height)
    resamples both to local means, and adds blank frames to short samples, so that all batch.
    `transform` then takes the frames. In a store of classes, the label is a number into
    `classes`; in any other it is each attribute's 1 or 0. It is -1 where unknown.

    >>> DataLoader(ek.Store("nmnist.store").split("train").dataset(), batch_size=64, shuffle=True)
    """

    def __init__(
        self,
        store: "Store",
        *,
        size: int | tuple[int, int] | None = None,
        pictures: int = 0,
        transform: Callable[[NDArray], Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
    ) -> None:
        self.store, self.transform, self.target_transform = store, transform, target_transform
        self.pictures, self.size = whole("pictures", pictures, 0, MAX_PICTURES), None
        if size is not None:
            width, height = (
                whole("size", side, 1, MAX_SENSOR_SIDE) for side in np.resize(size, 2).tolist()
            )
            self.size = width, height
        self._length = int(store.lengths.max(initial=0)) if self.size else 0
        names, labels = store.attributes, store.labels
        self.classes: list[str] = []
        self.targets: NDArray = labels.astype(np.float32)
        is_named_so = any(all(name.lower().startswith(p) for name in names) for p in CLASS_PREFIXES)
        if names and is_named_so and ((chosen := labels == 1).sum(1) <= 1).all():
            self.classes = [name.partition("_")[2] for name in names]
            self.targets = np.where(chosen.any(1), chosen.argmax(1), -1)

    def __len__(self) -> int:
        return len(self.store)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        if self.pictures:
            sample = self.store.read(index, pictures=self.pictures, lean=True)
            frames, kind = sample.frames, sample.kind
        else:
            frames, _, _, kind = self.store.stored(index)
        frames, label = frames.astype(np.float32), self.targets[index].copy()
        size = self.size or (frames.shape[3], frames.shape[2])
        if frames.shape[2:] != size[::-1]:
            planes = frames.reshape(-1, *frames.shape[2:])
            fitted = [cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes]
            frames = np.reshape(fitted, (*frames.shape[:2], *size[::-1]))
        if (missing := self._length - len(frames)) > 0:
            ground = 255 * (kind == "rendered")
            frames = np.pad(frames, [(0, missing), (0, 0), (0, 0), (0, 0)], constant_values=ground)
        item = (
            self.transform(frames) if self.transform else frames,
            self.target_transform(label) if self.target_transform else label,
        )
        if not self.pictures:
            return item
        if len(sample.rgb) < self.pictures:
            raise EventkitError(
                f"{sample.id} has {len(sample.rgb)} of the {self.pictures} RGB pictures asked for."
            )
        return np.stack([resized(rgb, size).transpose(2, 0, 1) for rgb in sample.rgb]), *item
