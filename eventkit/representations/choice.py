"""The representations by name."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from numpy.typing import NDArray

from eventkit.checks import check_choice
from eventkit.errors import EventkitError
from eventkit.representations.base import Representation
from eventkit.representations.counts import Counts, Histogram
from eventkit.representations.rendered import Binary, Rendered
from eventkit.representations.surfaces import Surface
from eventkit.representations.voxels import Voxels

CLASSES: dict[str, type[Representation]] = {
    class_.kind: class_ for class_ in (Counts, Rendered, Binary, Histogram, Voxels, Surface)
}
COUNTS = Counts()


def representation_of(choice: str | Representation, **settings: Any) -> Representation:
    if isinstance(choice, Representation):
        return choice
    check_choice("representation", choice, CLASSES)
    if settings and (strange := settings.keys() - _keywords(choice)):
        name = strange.pop()
        takers = " or ".join(kind for kind in CLASSES if name in _keywords(kind))
        raise EventkitError(f"--{name.removesuffix('_us')} needs --representation {takers}.")
    return CLASSES[choice](**settings)


def stored_representation(settings: Mapping[str, Any]) -> Representation:
    """The one that an output's settings name."""
    kind = settings.get("representation", COUNTS.kind)
    return representation_of(
        kind, **{key: settings[key] for key in _keywords(kind) & set(settings)}
    )


def planes(frames: NDArray, kind: str) -> NDArray:
    """A stack of any kind as OFF and ON (T, 2, H, W), or as the colour that it is."""
    check_choice("representation", kind, CLASSES)
    return CLASSES[kind].planes(frames)


def _keywords(kind: str) -> set[str]:
    return {field.name for field in fields(CLASSES[kind])}
