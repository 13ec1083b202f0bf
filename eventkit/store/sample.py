"""One sample as an HDF5 group: in a store's shard, or at the root of a frame file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from eventkit.checks import check_choice
from eventkit.errors import EventkitError
from eventkit.events import Columns, Events
from eventkit.hdf5_reading import open_unlocked
from eventkit.options import REPRESENTATIONS
from eventkit.store import MAX_PICTURES as MAX_PICTURES
from eventkit.store.small_objects import set_attributes, write_deflated, write_plain

FORMAT_VERSION = 1
SPLITS = ("train", "val", "test")

COUNTED_KINDS = ("counts", "histogram")  # stored in the smallest type that holds them
FLOAT_KINDS = ("voxels", "surface")


@dataclass(frozen=True, eq=False)
class Sample:
    """The pictures, event frames and labels of one person or one recording."""

    id: str
    rgb: NDArray[np.uint8]  # (K, H, W, 3), K from 0 to 5, aligned with the frames
    frames: NDArray  # (T, C, H, W); counts are int32, with channel 0 OFF and 1 ON
    edges_us: NDArray[np.int64]  # (T + 1,)
    labels: NDArray[np.int8] = field(default_factory=lambda: np.empty(0, np.int8))  # 1, 0 or -1
    split: str = ""
    group: str = ""  # the person or track
    events: Events | None = None
    source: str = ""
    kind: str = "counts"  # the frames' representation
    box: tuple[float, ...] | None = None  # x, y, width and height in the source

    def __repr__(self) -> str:
        return (
            f"Sample({self.id!r}, split={self.split!r}, rgb={self.rgb.shape}, "
            f"frames={self.frames.shape}, labels={self.labels.tolist()})"
        )


class Content(NamedTuple):
    """What is written for a sample."""

    frames: NDArray  # (T, C, H, W); counts may be of any integer type
    edges_us: NDArray[np.int64]
    pictures: Sequence[bytes] = ()  # encoded, each of the frames' size
    events: Events | None = None
    kind: str = "counts"
    n_events: int | None = None  # needed where the frames do not add up to it
    removed: Mapping[str, int] = {}  # events, by filter
    notes: Sequence[str] = ()


def widened(frames: NDArray, kind: str) -> NDArray:
    """Counts as int32, so that ON minus OFF just works. Other kinds keep their type."""
    return frames.astype(np.int32, copy=False) if kind in COUNTED_KINDS else frames


def check_version(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise EventkitError(
            f"{path} has format version {version}, and this eventkit reads up to version "
            f"{FORMAT_VERSION}. Upgrade eventkit to open it."
        )


def write_attributes(group: h5py.Group, *, kind: str, source: str, settings: str) -> None:
    """Mark a group as a sample. `settings` is JSON."""
    set_attributes(
        group.id, format_version=FORMAT_VERSION, kind=kind, source=source, settings=settings
    )


def picture_rows(pictures: Sequence[bytes]) -> NDArray[np.uint8]:
    """The `rgb` dataset: a file's bytes in each row. Decoders ignore the zeros that fill it up."""
    rows = np.zeros((len(pictures), max(map(len, pictures), default=0)), np.uint8)
    for row, picture in zip(rows, pictures, strict=True):
        row[: len(picture)] = np.frombuffer(picture, np.uint8)
    return rows


def decode_rows(rows: NDArray[np.uint8], frames: NDArray, name: object) -> NDArray[np.uint8]:
    """The pictures of an `rgb` dataset as (K, H, W, 3)."""
    if not len(rows):
        return np.empty((0, *frames.shape[2:], 3), np.uint8)
    from eventkit.pictures import decode_picture  # framing does without OpenCV

    return np.stack([decode_picture(row, name) for row in rows])


def sample_of(content: Content, name: str) -> Sample:
    """The sample that a store would give back."""
    frames = widened(content.frames, content.kind)
    rgb = decode_rows(picture_rows(content.pictures), frames, name)
    return Sample(name, rgb, frames, content.edges_us, kind=content.kind)


def append_events(sample: h5py.Group, events: Events) -> None:
    """Add events to the sample's `events` group, which the first call makes."""
    if "events" not in sample:
        group = sample.create_group("events")
        group.attrs.update(width=events.width, height=events.height)
        chunk = min(max(len(events), 2**12), 2**16)
        for name, column in events.columns._asdict().items():
            group.create_dataset(
                name,
                (0,),
                column.dtype,
                maxshape=(None,),
                chunks=(chunk,),
                shuffle=True,
                compression=1,
            )
    for name, column in events.columns._asdict().items():
        dataset = sample["events"][name]
        start = len(dataset)
        dataset.resize((start + len(column),))
        dataset[start:] = column


def read_events(sample: h5py.Group) -> Events | None:
    if "events" not in sample:
        return None
    group = sample["events"]
    x, y, t, p = (group[name][()] for name in Columns._fields)
    return Events(x, y, t, p, group.attrs["width"], group.attrs["height"])


class Packed(NamedTuple):
    """Content as it lies in a file. The frames are one gzip chunk, which zlib alone can read."""

    deflated: bytes
    shape: tuple[int, ...]
    dtype: np.dtype
    kind: str
    n_events: int
    edges_us: NDArray[np.int64]
    rgb: NDArray[np.uint8]
    events: Events | None


def pack(content: Content) -> Packed:
    """Compress the frames, with counts in the smallest type that holds them."""
    frames, n_events = np.ascontiguousarray(content.frames), content.n_events
    assert len(content.edges_us) == len(frames) + 1
    if content.kind in COUNTED_KINDS:
        peak = int(frames.max())
        frames = frames.astype(np.min_scalar_type(peak), copy=False)
        if n_events is None:
            n_events = int(frames.sum(dtype=np.min_scalar_type(peak * frames.size)))  # 3x as fast
    return Packed(
        isal_zlib.compress(frames.data, 1),
        frames.shape,
        frames.dtype,
        content.kind,
        n_events or 0,
        np.asarray(content.edges_us, "<i8"),
        picture_rows(content.pictures),
        content.events,
    )


def write_sample(group: h5py.Group, packed: Packed, *, source: str, settings: str) -> list[int]:
    """Fill an empty group. Returns the offsets in the file of its frames, edges and pictures."""
    write_attributes(group, kind=packed.kind, source=source, settings=settings)
    offset = write_deflated(group.id, "frames", packed.shape, packed.dtype, packed.deflated)
    if packed.events is not None:
        append_events(group, packed.events)
    return [
        offset,
        write_plain(group.id, "edges_us", packed.edges_us),
        write_plain(group.id, "rgb", packed.rgb) if len(packed.rgb) else 0,
    ]


def read_sample(group: h5py.Group, name: str, *, events: bool = True) -> Sample:
    """Read a whole sample. `events=False` leaves its events, if it has any, on disk."""
    path = Path(group.file.filename)
    if "format_version" not in group.attrs:
        raise EventkitError(f"{path} is not a frame file. Make one with `eventkit frame`.")
    check_version(group.attrs["format_version"], path)
    kind = group.attrs["kind"]
    check_choice("representation", kind, REPRESENTATIONS)
    frames = widened(group["frames"][()], kind)
    rows = group["rgb"][()] if "rgb" in group else picture_rows([])
    return Sample(
        id=name,
        rgb=decode_rows(rows, frames, f"a picture in {path}"),
        frames=frames,
        edges_us=group["edges_us"][()],
        events=read_events(group) if events else None,
        source=group.attrs["source"],
        kind=kind,
    )


def read_sample_file(path: Path | str, *, events: bool = True) -> Sample:
    """Read a frame file, which is a sample at the root of an HDF5 file, into memory."""
    path = Path(path)
    with open_hdf5(path, "Make it again from its source.") as file:
        return read_sample(file, path.stem, events=events)


@contextmanager
def open_hdf5(path: Path, way_out: str) -> Iterator[h5py.File]:
    """Open a file of ours for reading. Whatever HDF5 finds wrong with it is an EventkitError."""
    if not path.is_file():
        raise EventkitError(f"{path} is not an existing file. {way_out}")
    try:
        with open_unlocked(path) as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise EventkitError(f"{path} is damaged or unreadable ({error}). {way_out}") from error
