"""The demo folder: a drawn dataset and a drawn recording."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from eventkit.aliases import PathLike
from eventkit.converting import write
from eventkit.demo.camera import record_walker
from eventkit.demo.figures import draw_dataset, is_drawn_dataset
from eventkit.errors import EventkitError
from eventkit.output import whole_file


class Demo(NamedTuple):
    recording: Path
    dataset: Path


def write_demo(folder: PathLike, *, overwrite: bool = False) -> Demo:
    """Write `raw.aedat` and `duke/` into `folder`. Neither appears until both are whole."""
    folder = Path(folder)
    demo = Demo(folder / "raw.aedat", folder / "duke")
    if folder.exists() and not folder.is_dir():
        raise EventkitError(f"{folder} is a file. Name a folder to draw into.")
    if demo.dataset.exists():
        _check_replaceable(demo.dataset, overwrite)

    with (
        whole_file(demo.recording, overwrite=overwrite) as recording,
        tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch,
    ):
        events = record_walker()
        write(events, recording, format="aedat2", overwrite=True)
        drawn = draw_dataset(Path(scratch, "new"))
        if overwrite and demo.dataset.exists():
            demo.dataset.rename(Path(scratch, "old"))
        drawn.rename(demo.dataset)
    return demo


def _check_replaceable(dataset: Path, overwrite: bool) -> None:
    # The real dataset goes by the same name, and can no longer be downloaded.
    if not is_drawn_dataset(dataset):
        raise EventkitError(
            f"{dataset} already exists and is not a drawn dataset, so it is never replaced. "
            "Choose another folder."
        )
    if not overwrite:
        raise EventkitError(
            f"{dataset} already exists. Replace it with --overwrite (Python: overwrite=True), "
            "or choose another folder."
        )
