"""Loose files as samples for a trained model, made the way that its training store was."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from eventkit.aliases import PathLike
from eventkit.errors import EventkitError, about, warn
from eventkit.filters.chain import filtered
from eventkit.options import Filters
from eventkit.pictures import PICTURE_SUFFIXES, decode_picture
from eventkit.recording import Recording
from eventkit.representations.choice import stored_representation
from eventkit.simulation.settings import PixelSettings
from eventkit.sources.clips import Cutter
from eventkit.sources.folders import MEDIA_SUFFIXES, VIDEO_SUFFIXES, printable, walk
from eventkit.sources.items import Footage
from eventkit.sources.making import SampleSimulator
from eventkit.sources.options import USUAL_FPS, SimulationOptions
from eventkit.stacks import to_frames
from eventkit.store.frame_file import is_frame_file
from eventkit.store.plan import Spec
from eventkit.store.reading import Store, is_store
from eventkit.store.sample import Content, Sample, read_sample_file, sample_of

Input = Store | Sample | PathLike

STILL_LAYOUTS = ("pictures", "pa100k", "duke-stills")
LIKE_SHAPES = 1.25  # the most by which a picture's proportions and its recording's may differ


class Pending(NamedTuple):
    """A sample that is made when it is needed. Whatever is wrong with its input is raised then."""

    id: str
    make: Callable[[], Sample]
    attributes: Sequence[str] = ()  # the names of its labels


@dataclass(frozen=True)
class Gatherer:
    """Finds samples in stores, pictures, recordings, tracklet folders and videos."""

    settings: Mapping[str, Any]  # the training store's
    frames: int
    split: str | None = None  # of stores
    stills: bool = False  # whether a folder's pictures are each a sample, and not one tracklet
    needs_rgb: bool = True

    def gather(self, inputs: Iterable[Input]) -> list[Pending]:
        """The samples of all inputs, in order. A recording belongs to the picture before it."""
        items = [item if isinstance(item, Store | Sample) else Path(item) for item in inputs]
        found: list[Pending] = []
        for before, item in zip([None, *items], items, strict=False):
            try:
                if _is_picture(before) and _is_recording(item):
                    assert isinstance(before, Path) and isinstance(item, Path)
                    found[-1] = Pending(found[-1].id, partial(self._recorded, before, item))
                else:
                    found.extend(self._find(item))
            except EventkitError as error:
                found.append(Pending(str(item), partial(_raise, error)))
        return found

    def _find(self, item: Store | Sample | Path) -> Iterable[Pending]:
        if isinstance(item, Sample):
            return [Pending(item.id, lambda: item)]
        if isinstance(item, Store) or is_store(item):
            return self._in_store(item if isinstance(item, Store) else Store(item))
        if item.is_dir():
            return self._in_folder(item)
        if item.suffix.lower() in MEDIA_SUFFIXES:
            return [self._simulated(item, Footage(item.parent, [item.name]))]
        if not item.exists():
            raise EventkitError(f"{item} does not exist. Check the path.")
        if not self.needs_rgb:
            return [Pending(printable(str(item)), partial(self._framed, item))]
        raise EventkitError(
            f"{item} is no picture or video. If it is a recording, name its picture before it, "
            "or its boxes with --boxes."
        )

    def _in_store(self, store: Store) -> list[Pending]:
        if self.split and not len(store := store.split(self.split)):
            raise EventkitError(f"{store.path} has no {self.split} split. Choose with --split.")
        return [
            Pending(name, partial(store.read, index, lean=True), store.attributes)
            for index, name in enumerate(store.table["id"])
        ]

    def _in_folder(self, root: Path) -> Iterator[Pending]:
        if not (folders := list(walk(root, MEDIA_SUFFIXES))):
            raise EventkitError(f"{root} is no store, and holds no pictures or videos.")
        tracklets = False
        for folder in folders:
            path = root.joinpath(*folder.parts)
            frames = [] if self.stills else [n for n in folder.names if _is_picture(Path(n))]
            if frames:
                tracklets |= len(frames) > 1
                yield self._simulated(path, Footage(path, frames, is_tracklet=True))
            for name in sorted(set(folder.names) - set(frames)):
                yield self._simulated(path / name, Footage(path, [name]))
        if tracklets and self.settings.get("layout") in STILL_LAYOUTS:
            warn(["a folder of pictures is one tracklet. --stills takes them one by one."], root)

    def _simulated(self, path: Path, footage: Footage) -> Pending:
        return Pending(printable(str(path)), partial(self._simulate, path, footage))

    def _simulate(self, path: Path, footage: Footage) -> Sample:
        options = self._options()
        if not footage.is_tracklet and path.suffix.lower() in VIDEO_SUFFIXES and options.fps:
            # A video keeps its own rate, and an event frame spans the time it did in training.
            options = replace(
                options, fps=None, window_us=options.window_us or round(1e6 / options.fps)
            )
        [(files, clip)] = Cutter(options, options.fps or USUAL_FPS).cut(footage)
        name = printable(path.resolve().name)  # it seeds the noise, however the path is spelt
        content = SampleSimulator(options)(Spec(name, name, name, files=files, recipe=clip))
        return sample_of(content, printable(str(path)))

    def _options(self) -> SimulationOptions:
        """The training store's simulation, but one clip from each input, and that one unspoilt."""
        if "preset" not in self.settings:
            raise EventkitError(
                "this model did not train on simulated events, so a picture needs its recording. "
                "Name the picture and then the recording."
            )
        known = {field.name for field in fields(SimulationOptions) + fields(PixelSettings)}
        keywords = {name: value for name, value in self.settings.items() if name in known}
        return SimulationOptions.of(**keywords | {"samples": 1, "degrade": None})

    def _recorded(self, picture: Path, recording: Path) -> Sample:
        with about(picture):
            encoded = picture.read_bytes()
        rgb = decode_picture(encoded, picture)
        stack = self._framed(recording)
        (height, width), (rows, columns) = rgb.shape[:2], stack.frames.shape[2:]
        if not 1 / LIKE_SHAPES <= width * rows / (height * columns) <= LIKE_SHAPES:
            sizes = f"it is {columns} x {rows}, and {picture} is {width} x {height}"
            warn([f"{sizes}. Both should show the same box around one person."], recording)
        return replace(stack, id=printable(str(picture)), rgb=rgb[None])

    def _framed(self, recording: Path) -> Sample:
        """Filtered and represented as the training store was."""
        name = printable(str(recording))
        with about(recording):
            if is_frame_file(recording):
                return replace(read_sample_file(recording, events=False), id=name)
            filters = replace(Filters(**self.settings.get("filters", {})), crop=None)
            representation = stored_representation(self.settings)
            source = filtered(Recording(recording), filters)
            stack = to_frames(source, frames=self.frames, representation=representation)
        return sample_of(Content(stack.frames, stack.edges_us, kind=stack.kind), name)


def _is_picture(item: object) -> bool:
    return isinstance(item, Path) and item.suffix.lower() in PICTURE_SUFFIXES and not item.is_dir()


def _is_recording(item: object) -> bool:
    return (
        isinstance(item, Path) and item.suffix.lower() not in MEDIA_SUFFIXES and not item.is_dir()
    )


def _raise(error: EventkitError) -> Sample:
    raise error
