"""The plan: what a store is built from and how, kept so that a rerun mixes nothing."""

import io
import json
import os
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from eventkit.errors import EventkitError, counted
from eventkit.listing import listed
from eventkit.output import whole_file
from eventkit.store.sample import FORMAT_VERSION, SPLITS, check_version

PLAN_NAME, SHARDS_NAME, INDEX_NAME = "plan.json", "shards", "index.h5"
FEWEST_IN_SHARD, MOST_IN_SHARD = 32, 512
SHARDS_WANTED = 64  # enough to keep the cores of one machine busy to the end
LARGEST_FILE_READ = 2**20  # larger files are known by their size and time, not their bytes


@dataclass(frozen=True, slots=True)
class Spec:
    """A small, picklable description of one sample that is yet to be made."""

    id: str
    source: str  # where it comes from, relative to the dataset
    group: str  # the person or track; one group is never in two splits
    split: str = "train"
    labels: tuple[int, ...] = ()  # for each attribute 1, 0, or -1 for unknown
    files: tuple[str, ...] = ()  # all that it is made from, watched for changes
    recipe: Any = None  # whatever else the maker needs; its repr is watched too
    box: tuple[float, float, float, float] | None = None  # x, y, width, height in the source

    def seed(self, build_seed: int) -> int:
        """A seed that depends on nothing but the build's seed and this sample's id."""
        return zlib.crc32(f"{build_seed} {self.id}".encode())


@dataclass(frozen=True, slots=True)
class Skipped:
    """An item that is not in the store, and why."""

    id: str
    reason: str


@dataclass(frozen=True)
class Plan:
    format_version: int
    eventkit_version: str
    settings: dict[str, Any]
    attributes: list[str]
    samples: dict[str, str]  # id -> checksums of its files and of the rest of its spec

    @classmethod
    def of(
        cls, specs: Sequence[Spec], attributes: Sequence[str], settings: Mapping[str, Any]
    ) -> Self:
        _check_specs(specs, attributes)
        mark = lru_cache(8)(_file_mark)  # the boxes of one recording share its file
        return cls(
            format_version=FORMAT_VERSION,
            eventkit_version=version("eventkit-vepar"),
            settings=json.loads(json.dumps(settings)),  # as it will read back: lists for tuples
            attributes=list(attributes),
            samples={spec.id: _fingerprint(spec, mark) for spec in specs},
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / PLAN_NAME
        if not path.is_file():
            raise EventkitError(
                f"{folder} is not a store. Make one with `eventkit simulate`, `import` or `crop`."
            )
        try:
            fields = json.loads(path.read_bytes())
            check_version(fields["format_version"], folder)
            return cls(**fields)
        except EventkitError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise damaged_plan(folder) from error

    def write(self, folder: Path) -> None:
        with whole_file(folder / PLAN_NAME, overwrite=True) as partial:
            partial.write_text(json.dumps(asdict(self), indent=1))

    @property
    def checksum(self) -> int:
        return zlib.crc32(json.dumps(vars(self)).encode())

    @property
    def shards(self) -> list[slice]:
        """The planned samples of each shard. They depend on the number of samples alone."""
        size = min(max(len(self.samples) // SHARDS_WANTED, FEWEST_IN_SHARD), MOST_IN_SHARD)
        return [slice(start, start + size) for start in range(0, len(self.samples), size)]

    def differences(self, new: "Plan") -> list[str]:
        """What sets `new` apart from this plan, in words. Empty if they are the same."""
        was, now = ({"eventkit": p.eventkit_version, **p.settings} for p in (self, new))
        settings = [
            f"{name} was {was.get(name)} and is now {now.get(name)}"
            for name in was | now
            if was.get(name) != now.get(name)
        ]
        if settings:  # other settings pick other files, which is not worth reporting
            return settings
        both = [
            (name, self.samples[name].split(), new.samples[name].split())
            for name in self.samples
            if name in new.samples
        ]
        changes = {
            "new": [name for name in new.samples if name not in self.samples],
            "gone": [name for name in self.samples if name not in new.samples],
            "with changed files": [name for name, old, fresh in both if old[0] != fresh[0]],
            "with other labels, split or timing": [
                name for name, old, fresh in both if old[1] != fresh[1]
            ],
        }
        found = [
            f"{counted(len(names), 'sample')} {change} ({listed(names)})"
            for change, names in changes.items()
            if names
        ]
        if self.attributes != new.attributes:
            found.insert(0, "the attributes differ")
        if not found and self.checksum != new.checksum:
            found.append("the order differs")
        return found


def damaged_plan(folder: Path) -> EventkitError:
    return EventkitError(
        f"{folder / PLAN_NAME} is damaged or was edited. Build the store again with --overwrite."
    )


def is_store(path: Path | str) -> bool:
    """Whether `path` is a store's folder, finished or not."""
    plan, shards, index = (Path(path, name) for name in (PLAN_NAME, SHARDS_NAME, INDEX_NAME))
    return plan.is_file() and (shards.is_dir() or index.is_file())


def _check_specs(specs: Iterable[Spec], attributes: Sequence[str]) -> None:
    by_id: dict[str, Spec] = {}
    by_group: dict[str, Spec] = {}
    for spec in specs:
        assert spec.split in SPLITS and len(spec.labels) == len(attributes), spec
        if (first := by_id.setdefault(spec.id, spec)) is not spec:
            raise EventkitError(
                f"{first.source} and {spec.source} both have the id {spec.id}. Rename one."
            )
        if (first := by_group.setdefault(spec.group, spec)).split != spec.split:
            raise EventkitError(
                f"person {spec.group} is in {first.split} ({first.source}) and in {spec.split} "
                f"({spec.source}), which would inflate scores. Keep each person in one split, "
                "or say who is who in a `person` column of the labels."
            )


def _fingerprint(spec: Spec, mark: Callable[[str], bytes]) -> str:
    files = 0
    for name in spec.files:
        files = zlib.crc32(mark(name), files)
    rest = repr((spec.source, spec.group, spec.split, spec.labels, spec.recipe, spec.box))
    return f"{files:08x} {zlib.crc32(rest.encode()):08x}"


def _file_mark(path: str) -> bytes:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path would take as long as the read)
        if status.st_size > LARGEST_FILE_READ:
            return b"%d %d" % (status.st_size, status.st_mtime_ns)
        with io.FileIO(path) as file:
            return b"%d" % zlib.crc32(file.readall())
    except OSError:  # its maker will meet the same error, and report it
        return b"unreadable"
