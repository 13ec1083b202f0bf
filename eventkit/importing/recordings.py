"""A folder of recordings or frame files, one sample each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eventkit.errors import EventkitError, about, counted, warn
from eventkit.events import Columns, Events
from eventkit.filters.chain import filtered, filtered_and_counted
from eventkit.finding import is_recording
from eventkit.listing import listed
from eventkit.options import CAMERA_SUFFIXES, RECORDING_SUFFIXES, Filters, ReadOptions
from eventkit.pictures import encode_losslessly
from eventkit.recording import Recording
from eventkit.representations.base import Representation
from eventkit.representations.choice import COUNTS
from eventkit.slicing import Slicing, shares
from eventkit.sources.folders import CONTAINERS, natural_order, split_named, walk
from eventkit.sources.items import Item, labelled
from eventkit.sources.labels import Label, Labels, read_labels
from eventkit.stacks import stack_of
from eventkit.store.frame_file import is_frame_file
from eventkit.store.plan import Skipped, Spec
from eventkit.store.sample import Content, read_sample_file
from eventkit.threads import thread_map

SMALL_BYTES = 4 * 2**20  # up to here a file is read whole, which is quicker than streaming it
FILES_THAT_QUEUE = 200  # so many are small, and threads would only queue for the GIL


@dataclass(frozen=True)
class Framer:
    """Filters and frames one sample's events."""

    slicing: Slicing
    reading: ReadOptions
    filters: Filters
    representation: Representation

    @property
    def is_plain(self) -> bool:
        """Whether nothing was asked of it, so that frames that exist will do."""
        is_default = self.slicing.settings() == Slicing().settings()
        return is_default and not self.filters and self.representation == COUNTS

    def __call__(self, source: Events | Recording) -> Content:
        if isinstance(source, Events):
            if not len(source):
                raise EventkitError("there are no events to frame.")
            first_us, last_us = int(source.t[0]), int(source.t[-1])
            source, removed = filtered_and_counted(source, self.filters)
            if not len(source):  # what the filters left is a blank sample, not a bad one
                length = self.slicing.frames or 1
                blank = self.representation.blank_stack(length, (source.width, source.height))
                edges_us = first_us + shares(last_us + 1 - first_us, length)
                return Content(blank, edges_us, (), None, self.representation.kind, 0, removed)
        else:
            source = filtered(source, self.filters)
        stack, n_events, _ = stack_of(source, self.slicing, self.representation)
        if isinstance(source, Recording):
            removed = source.removed
        return Content(stack.frames, stack.edges_us, (), None, stack.kind, n_events, removed)

    def make(self, spec: Spec) -> Content:
        """A spec's recipe is the size to read its file at, if the file states none."""
        path = Path(spec.files[0])
        with about(path):
            if _is_framed(path):
                return self._copy(path)
            recording = Recording(
                path, replace(self.reading, size=spec.recipe or self.reading.size)
            )
            if self.slicing.covers_all_by_time and path.stat().st_size <= SMALL_BYTES:
                columns = Columns.join(list(recording.stream()))
                content = self(Events.trusted(columns, recording.width, recording.height))
            else:
                content = self(recording)
        return content._replace(notes=[f"{spec.source}: {note}" for note in recording.notes])

    def _copy(self, path: Path) -> Content:
        if not self.is_plain:
            raise EventkitError("it is framed already. Import the recording to frame it otherwise.")
        sample = read_sample_file(path)
        pictures = list(map(encode_losslessly, sample.rgb))
        return Content(sample.frames, sample.edges_us, pictures, sample.events, sample.kind)


def recording_specs(
    root: Path, label_file: Path | None, reading: ReadOptions, *, classes: bool
) -> tuple[list[Spec], list[str], list[Skipped]]:
    paths = _find(root, label_file)
    folders = _sort_folders(list(paths))
    items = [Item(source, source, source, "", split) for source, (split, _) in folders.items()]
    if label_file:
        labels = read_labels(label_file, list(paths))
        warn(labels.notes, label_file)
    else:
        labels = _classes(root, {s: names if classes else () for s, (_, names) in folders.items()})
    sizes = (
        [None] * len(paths) if reading.size else _common_size(root, list(paths.values()), reading)
    )
    specs, skipped = [], []
    for item, path, size in zip(items, paths.values(), sizes, strict=True):
        spec = labelled(item, labels, label_file)
        if isinstance(spec, Skipped):
            skipped.append(spec)
        else:
            specs.append(replace(spec, files=(str(path),), recipe=size))
    return specs, labels.attributes, skipped


def _is_framed(path: Path) -> bool:
    return path.suffix.lower() in (".h5", ".hdf5") and is_frame_file(path)


def _find(root: Path, label_file: Path | None) -> dict[str, Path]:
    """By their paths below `root`."""
    found, others = {}, []
    for folder in walk(root, RECORDING_SUFFIXES):
        # N-Caltech's boxes are .bin files too.
        if any(part.lower().endswith("annotations") for part in folder.parts):
            continue
        for name in folder.names:
            path = folder.path / name
            if (
                name == "labels.csv"
                or (label_file and name == label_file.name)
                or name.endswith("_bbox.npy")
            ):
                continue
            is_named_so = path.suffix.lower() in CAMERA_SUFFIXES | {".bin"}
            if is_named_so or _is_framed(path) or is_recording(path):
                found[folder.source(name)] = path
            else:
                others.append(folder.source(name))
    if not found:
        raise EventkitError(f"{root} holds no recordings. For pictures, use `eventkit simulate`.")
    if others:
        warn([f"passed over {counted(len(others), 'other file')}: {listed(others)}"], root)
    return found


def _split_name(folder: str) -> str:
    """N-Cars calls its folders `n-cars_train` and `n-cars_test`."""
    return split_named(folder) or split_named(folder.replace("-", "_").rpartition("_")[2])


def _sort_folders(sources: Sequence[str]) -> dict[str, tuple[str, tuple[str, ...]]]:
    """Each file's split, and the folders above it that have names of their own.

    A folder called `train` beside `car` and `bus` is a class.
    """
    children: dict[tuple[str, ...], set[str]] = defaultdict(set)
    folders = {source: tuple(source.split("/")[:-1]) for source in sources}
    for parts in set(folders.values()):
        for depth, name in enumerate(parts):
            children[parts[:depth]].add(name)
    found = {}
    for parts in set(folders.values()):
        split, names = "", []
        for depth, name in enumerate(parts):
            splits = [_split_name(sibling) for sibling in children[parts[:depth]]]
            if _split_name(name) and (all(splits) or len(set(splits) - {""}) > 1):
                split = _split_name(name)
            elif name.lower() not in CONTAINERS:
                names.append(name)
        found[parts] = split, tuple(names)
    return {source: found[parts] for source, parts in folders.items()}


def _classes(root: Path, folders: dict[str, tuple[str, ...]]) -> Labels:
    """A file's class is the innermost of its `folders`."""
    own = {source: names[-1] if names else "" for source, names in folders.items()}
    classes = sorted(set(own.values()) - {""}, key=natural_order)
    if len(classes) < 2:
        return Labels([], dict.fromkeys(folders, Label()), [])
    if len({names[:-1] for names in folders.values() if names}) > 1:
        taken = f"took the innermost folders as classes: {listed(classes)}"
        warn([f"{taken}. For the outer ones, name them in a labels.csv."], root)
    rows = {name: Label(tuple(int(name == other) for other in classes)) for name in classes}
    rows[""] = Label((-1,) * len(classes))
    return Labels(
        [f"class_{name}" for name in classes], {s: rows[name] for s, name in own.items()}, []
    )


def _common_size(
    root: Path, paths: Sequence[Path], reading: ReadOptions
) -> Sequence[tuple[int, int] | None]:
    """For the files that state no size, the smallest that holds them all. None for the others."""

    def extent(path: Path) -> tuple[int, int] | None:
        try:
            if _is_framed(path) or (recording := Recording(path, reading)).states_size:
                return None
            return recording.width, recording.height
        except EventkitError:
            return None  # its maker will meet the same error, and report it

    extents = thread_map(extent, paths, most=1 if len(paths) > FILES_THAT_QUEUE else None)
    if not (found := [size for size in extents if size]):
        return extents
    width, height = max(size[0] for size in found), max(size[1] for size in found)
    without = counted(len(found), "file")
    warn(
        [f"took {width} x {height} for {without} without a sensor size (--size overrides it)"], root
    )
    return [size and (width, height) for size in extents]
