"""The table of layouts, and how a folder's own is recognised."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from eventkit.errors import EventkitError, counted, warn
from eventkit.pictures import PICTURE_SUFFIXES
from eventkit.sources import duke, mars, own, pa100k
from eventkit.sources.folders import VIDEO_SUFFIXES, Folder, find_beside, walk
from eventkit.sources.items import Layout
from eventkit.sources.labels import id_header, read_label_table
from eventkit.sources.naming import loose, parts_of

LAYOUTS = {
    layout.name: layout
    for layout in (
        duke.DUKE,
        duke.DUKE_STILLS,
        mars.MARS,
        pa100k.PA100K,
        own.PICTURES,
        own.TRACKLETS,
        own.VIDEOS,
    )
}
_FOLDERS_SEEN = 20  # enough to get past a few stray ones


def recognise(root: Path, labels: Path | None) -> Layout:
    """The layout of `root`, from its first folders and from the label file, if one is known."""
    folders = list(islice(walk(root), _FOLDERS_SEEN))
    if layout := _published(root, folders, labels):
        return layout
    videos = sum(len(folder.names) for folder in islice(walk(root, VIDEO_SUFFIXES), _FOLDERS_SEEN))
    pictures = sum(len(folder.names) for folder in folders)
    if not videos and not pictures:
        raise EventkitError(
            f"{root} holds no pictures or videos. For event recordings, use `eventkit frame`."
        )
    if videos >= pictures:
        if pictures:
            warn(["took the videos, not the pictures. --layout says otherwise."], root)
        return own.VIDEOS
    if videos:
        warn([f"took the pictures, not the {counted(videos, 'video')}: --layout videos."], root)
    return own.TRACKLETS if _are_tracklets(folders, labels) else own.PICTURES


def _published(root: Path, folders: Sequence[Folder], labels: Path | None) -> Layout | None:
    for folder in folders:
        is_dukes = duke.TRACKLET_FOLDER.search(folder.path.as_posix())
        if is_dukes and duke.FRAME_NAME.fullmatch(folder.names[0]):
            return duke.DUKE
        if duke.STILL_NAME.fullmatch(folder.names[0]):
            return duke.DUKE_STILLS
        if mars.FRAME_NAME.fullmatch(folder.names[0]):
            return mars.MARS
    is_numbered = any(duke.TRACKLET_FOLDER.search(folder.path.as_posix()) for folder in folders)
    dukes = labels or find_beside(root, *duke.DUKE.label_files)
    if is_numbered and dukes and dukes.name in duke.DUKE.label_files:
        return duke.DUKE
    annotation = labels or find_beside(root, *pa100k.PA100K.label_files)
    return pa100k.PA100K if annotation and annotation.suffix.lower() == ".mat" else None


def _are_tracklets(folders: Sequence[Folder], labels: Path | None) -> bool:
    """Folders of stills look like tracklets, so the label table decides if it names either."""
    if labels:
        table = read_label_table(labels)
        names = [parts[-1] for parts in map(parts_of, table.columns[id_header(table)]) if parts]
        if any(name.lower().endswith(tuple(PICTURE_SUFFIXES)) for name in names):
            return False
        ids = set(map(loose, names))
        if any(loose(part) in ids for folder in folders for part in folder.parts):
            return True
        if any(loose(name) in ids for folder in folders for name in folder.names):
            return False
    tracklets = [folder for folder in folders if own.is_tracklet(folder)]
    return len(tracklets) > max(1, len(folders) - len(tracklets))
