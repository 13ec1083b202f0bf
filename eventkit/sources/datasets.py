"""From a dataset's folder to a store of simulated samples."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from eventkit.aliases import PathLike, Progress
from eventkit.checks import check_choice
from eventkit.errors import EventkitError, warn
from eventkit.sources.clips import Cutter
from eventkit.sources.folders import find_beside, find_labels, store_name
from eventkit.sources.items import Layout, labelled
from eventkit.sources.labels import Label, Labels
from eventkit.sources.layouts import LAYOUTS, recognise
from eventkit.sources.making import SampleSimulator
from eventkit.sources.options import SAMPLE_FRAMES, SimulationOptions
from eventkit.sources.splits import with_splits
from eventkit.store.building import Build, OneByOne, build_store
from eventkit.store.plan import Skipped, Spec


def simulate_dataset(
    source: PathLike,
    output: PathLike | None = None,
    *,
    layout: str | None = None,
    labels: PathLike | Literal[False] | None = None,
    split: Sequence[float] | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
    progress: Progress = lambda done, total: None,
    **options: Any,
) -> Build:
    """Build a store from a folder of pictures, tracklets or videos, or resume building it.

    The store is `NAME.store` in the current folder unless `output` says otherwise. The layout is
    recognised and the labels are found beside the data, unless they are named; `labels=False`
    goes without. `split` is the shares of train, val and test for data that states none. The
    other keywords are `SimulationOptions`' and the pixel settings.

    >>> build = simulate_dataset("duke", degrade="dark", pos_thres=0.3)
    >>> build.store.splits, build.store.skipped
    """
    root, chosen = Path(source), SimulationOptions.of(**options)
    if not root.is_dir():
        raise EventkitError(f"{root} is not an existing folder. Name a dataset's folder.")
    found, label_file = _identify(root, layout, labels)
    is_video = found.name == "videos"
    chosen = replace(
        chosen,
        frames=chosen.frames or SAMPLE_FRAMES,
        fps=chosen.fps or (None if is_video else found.fps),
        steady=not is_video if chosen.steady is None else chosen.steady,
    )
    specs, attributes, skipped = _specs(root, found, label_file, chosen)
    specs, unsplit = with_splits(specs, split, chosen.seed)
    settings = {
        "layout": found.name,
        "labels": label_file and label_file.name,
        "split": split and [float(share) for share in split],
        **chosen.settings(),
    }
    return build_store(
        output or store_name(root),
        specs,
        OneByOne(SampleSimulator(chosen)),
        attributes=attributes,
        settings=settings,
        skipped=skipped + unsplit,
        executor=executor,
        overwrite=overwrite,
        progress=progress,
    )


def _identify(
    root: Path, name: str | None, labels: PathLike | Literal[False] | None
) -> tuple[Layout, Path | None]:
    """The layout and the label file, where the user has not named them."""
    label_file = find_labels(root, labels)
    if name:
        check_choice("layout", name, LAYOUTS)
    layout = LAYOUTS[name] if name else recognise(root, label_file)
    if labels is None and not label_file:
        label_file = find_beside(root, *layout.label_files)
    return layout, label_file


def _specs(
    root: Path, layout: Layout, label_file: Path | None, options: SimulationOptions
) -> tuple[list[Spec], list[str], list[Skipped]]:
    cutter = Cutter(options, options.fps or layout.fps)
    items, clips, skipped = [], {}, []
    for item, footage in layout.find(root):  # cut at once: whole tracklets' names fill memory
        items.append(item)
        try:
            clips[item] = cutter.cut(footage)
        except EventkitError as error:
            skipped.append(Skipped(item.id, str(error)))
    if not items:
        raise EventkitError(f"{root} is not laid out as {layout.name}, which has {layout.expects}.")
    warn(cutter.notes(), root)

    labels = Labels([], {item.name: Label() for item in items}, [])
    if label_file:
        labels = layout.read_labels(label_file, items)
        warn(labels.notes, label_file)
    specs = []
    for item, cut in clips.items():
        spec = labelled(item, labels, label_file)
        if isinstance(spec, Skipped):
            skipped.append(spec)
            continue
        for number, (files, clip) in enumerate(cut):
            name = item.id if options.samples == 1 else f"{item.id}#{number}"
            specs.append(replace(spec, id=name, files=files, recipe=clip))
    return specs, labels.attributes, skipped
