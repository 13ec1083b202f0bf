"""From recordings and their boxes to a store."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from eventkit.aliases import PathLike, Progress
from eventkit.cropping.boxes import TRACK, UNTRACKED
from eventkit.cropping.camera import CameraOptions
from eventkit.cropping.cutting import BoxCutter
from eventkit.cropping.options import CropOptions
from eventkit.cropping.planning import Planner, with_last_marked
from eventkit.errors import EventkitError, warn
from eventkit.finding import find_recordings, output_names
from eventkit.options import Filters, ReadOptions, chosen
from eventkit.recording import Recording
from eventkit.representations.base import Representation
from eventkit.representations.choice import COUNTS, representation_of
from eventkit.sources.folders import printable
from eventkit.sources.labels import Label, Labels, join_labels, read_label_table
from eventkit.sources.splits import with_splits
from eventkit.store.building import Build, build_store
from eventkit.store.plan import Skipped, Spec

RECORDING_HEADERS = ("recording", "video", "clip", "sequence", "take", "file", "file name", "path")


def crop_recordings(
    recordings: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    boxes: PathLike,
    attributes: PathLike | None = None,
    split: Sequence[float] | None = None,
    seed: int = 0,
    reading: ReadOptions | None = None,
    filters: Filters | None = None,
    representation: str | Representation = COUNTS,
    executor: Executor | None = None,
    overwrite: bool = False,
    progress: Progress = lambda done, total: None,
    **options: Any,
) -> Build:
    """Build a store with a sample for each box, or resume building it.

    In the names of the boxes, attributes and pictures, `{name}` and `{folder}` stand for each
    recording's own. `split` deals whole tracks out to train, val and test by these shares. The
    other keywords are `CropOptions`' and `CameraOptions`'.

    >>> crop_recordings("walk.aedat4", boxes="boxes.csv", attributes="people.csv", every=5)
    """
    given = (
        [Path(recordings)]
        if isinstance(recordings, str | os.PathLike)
        else list(map(Path, recordings))
    )
    cameras, how = split_options(options)
    maker = BoxCutter(
        how, reading or ReadOptions(), filters or Filters(), representation_of(representation)
    )
    found = _named(given)
    if len(found) > 1 and not _is_pattern(boxes):
        raise EventkitError("each recording needs its own boxes: --boxes '{folder}/{name}.csv'.")

    planned, skipped = {}, []
    for name, path in found.items():
        try:
            planner = Planner(
                Recording(path, maker.reading), name, how, _own(cameras, path), maker.filters.crop
            )
            planned[name] = planner.specs(_filled(boxes, path))
            skipped += planner.skipped
        except EventkitError as error:
            if len(found) == 1:
                raise
            skipped.append(Skipped(name, str(error)))

    labels = _labels(attributes, {name: found[name] for name in planned}, planned)
    specs = []
    for spec in (spec for own in planned.values() for spec in own):
        if (label := labels.by_name.get(spec.group)) is None:
            skipped.append(Skipped(spec.id, "its track has no row of attributes."))
        else:
            specs.append(
                replace(
                    spec, labels=label.values, split=label.split, group=label.person or spec.group
                )
            )
    if split and any(spec.recipe.track.startswith(UNTRACKED) for spec in specs):
        # One person's boxes could land in two splits, so whole recordings are dealt out.
        warn(["some boxes have no track, so --split keeps each recording whole."], Path(boxes))
        specs = [replace(spec, group=spec.id.rsplit("/", 2)[0]) for spec in specs]
    specs, unsplit = with_splits(specs, split, seed)
    by_file: dict[str, list[Spec]] = {}
    for spec in specs:
        by_file.setdefault(spec.files[0], []).append(spec)
    settings = {
        "layout": "boxes",
        "labels": attributes and Path(attributes).name,
        "split": split and [float(share) for share in split],
        **asdict(how),
        **maker.representation.settings(),
        "filters": chosen(maker.filters),
        "reading": chosen(maker.reading),
        **{
            key: os.fspath(v) if isinstance(v, os.PathLike) else v
            for key, v in chosen(cameras).items()
        },
    }
    is_one = len(given) == 1
    return build_store(
        output or f"{given[0].resolve().stem if is_one else 'crops'}.store",
        [spec for own in by_file.values() for spec in with_last_marked(own)],
        maker,
        attributes=labels.attributes,
        settings=settings,
        skipped=skipped + unsplit,
        together=lambda spec: spec.files[0],
        executor=executor,
        overwrite=overwrite,
        progress=progress,
    )


def split_options(options: dict[str, Any]) -> tuple[CameraOptions, CropOptions]:
    names = {field.name for field in fields(CameraOptions)}
    return (
        CameraOptions(**{key: value for key, value in options.items() if key in names}),
        CropOptions(**{key: value for key, value in options.items() if key not in names}),
    )


def _named(paths: Sequence[Path]) -> dict[str, Path]:
    """The recordings, by names that tell them apart."""
    found = find_recordings(paths)
    names = [
        name.as_posix().removesuffix(".h5").removesuffix(".frames")
        for name in output_names(found, Path())
    ]
    return {printable(name): item.path for name, item in zip(names, found, strict=True)}


def _is_pattern(path: PathLike) -> bool:
    return "{name}" in os.fspath(path) or "{folder}" in os.fspath(path)


def _filled(pattern: PathLike, recording: Path) -> Path:
    name = recording.stem.removesuffix("_td")  # Prophesee pairs NAME_td.dat with NAME_bbox.npy
    return Path(
        os.fspath(pattern).replace("{name}", name).replace("{folder}", str(recording.parent))
    )


def _own(cameras: CameraOptions, recording: Path) -> CameraOptions:
    names = "rgb", "rgb_times", "homography"
    given = {name: path for name in names if (path := getattr(cameras, name))}
    own: dict[str, Any] = {name: _filled(path, recording) for name, path in given.items()}
    return replace(cameras, **own)


def _labels(
    pattern: PathLike | None, paths: dict[str, Path], planned: dict[str, list[Spec]]
) -> Labels:
    """By group, which is `recording/track`. With no table, boxes that have classes give those."""
    specs = [spec for own in planned.values() for spec in own]
    if pattern is None or not specs:
        classes = sorted({spec.recipe.category for spec in specs} - {None})
        by_class = {
            s.group: Label(tuple(int(s.recipe.category == c) for c in classes)) for s in specs
        }
        return Labels([f"class_{number}" for number in classes], by_class, [])
    tables: dict[Path, dict[str, None]] = {}
    for name, own in planned.items():
        tables.setdefault(_filled(pattern, paths[name]), {}).update(
            dict.fromkeys(s.group for s in own)
        )
    parts = [_read_labels(path, list(groups)) for path, groups in tables.items()]
    names = list(dict.fromkeys(name for part in parts for name in part.attributes))
    by_group = {}
    for part in parts:
        for group, label in part.by_name.items():
            known = dict(zip(part.attributes, label.values, strict=True))
            by_group[group] = label._replace(values=tuple(known.get(name, -1) for name in names))
    return Labels(names, by_group, [])


def _read_labels(path: Path, groups: Sequence[str]) -> Labels:
    table = read_label_table(path, TRACK)
    recording, track = table.find(*RECORDING_HEADERS), table.find(*TRACK)
    if track:
        ids = table.columns[track]
        if recording:  # one table for many recordings
            ids = tuple(map("/".join, zip(table.columns[recording], ids, strict=True)))
        others = {h: cells for h, cells in table.columns.items() if h not in (recording, track)}
        table = replace(table, columns={"track": ids, **others})
    elif recording:
        raise EventkitError(f"{path} does not say which track a row is for. Name a column track.")
    labels = join_labels(table, groups, key="track" if track else None)
    warn(labels.notes, path)
    return labels
