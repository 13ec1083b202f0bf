"""A study: named variants of the settings, from a built-in TOML file or the user's."""

import math
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from eventkit.errors import EventkitError
from vepar.config import MACHINE_SETTINGS, Config, read_toml

STUDIES = {path.stem: path for path in sorted(Path(__file__).with_name("studies").glob("*.toml"))}
MOST_VARIANTS = 1000

Changes = dict[str, Any]


class Study(NamedTuple):
    name: str
    variants: dict[str, Config]  # the others are compared with the first


def load_study(source: str | Path, base: Config) -> Study:
    """`base`, changed by the file's plain lines, then by each variant at each point of its grid."""
    path = STUDIES.get(str(source), Path(source))
    if not path.is_file():
        raise EventkitError(f"{source} is neither a TOML file nor a study ({', '.join(STUDIES)}).")
    shared = read_toml(path)
    named, grid = _named(shared.pop("variants", {}), source), _grid(shared.pop("grid", {}), source)
    for key, value in shared.items():
        if isinstance(value, dict):
            raise EventkitError(
                f"{source}: a study has no section [{key}]. Write [grid] or [variants.NAME]."
            )
    if not (named or grid):
        raise EventkitError(
            f"{source} varies nothing. Add a heading [grid] over lines such as epochs = [10, 20]."
        )
    if (count := math.prod(map(len, grid.values()), start=len(named) or 1)) > MOST_VARIANTS:
        raise EventkitError(
            f"{source} makes {count:,} variants, and the limit is {MOST_VARIANTS:,}. Split it."
        )
    variants = {}
    for (name, changes), values in product((named or {"": {}}).items(), product(*grid.values())):
        point = dict(zip(grid, values, strict=True))
        if "seed" in changes | point:
            raise EventkitError(f"{source}: variants share their seeds. Use --seeds instead.")
        if same := sorted(MACHINE_SETTINGS & (changes | point).keys()):
            raise EventkitError(
                f"{source}: {same[0]} says how a machine works, and makes no variant. Use --set."
            )
        label = " ".join([name, *(f"{key}={_spelt(value)}" for key, value in point.items())])
        variants[label.strip()] = base.changed(shared | changes | point, origin=source)
    return Study(path.stem, variants)


def changed_settings(config: Config) -> str:
    """What differs from the defaults, as it is typed after `--set`."""
    changes = config.model_dump(mode="json", exclude_defaults=True)
    return " ".join(f"{key}={_spelt(value)}" for key, value in changes.items())


def _named(section: object, source: object) -> dict[str, Changes]:
    if isinstance(section, dict) and all(isinstance(each, dict) for each in section.values()):
        return section
    raise EventkitError(
        f'{source}: under [variants], write lines such as "no memory" = {{ memory = false }}.'
    )


def _grid(section: object, source: object) -> dict[str, list[Any]]:
    if isinstance(section, dict) and all(isinstance(v, list) and v for v in section.values()):
        return section
    raise EventkitError(
        f"{source}: under [grid], give each setting a list, as in epochs = [10, 20]."
    )


def _spelt(value: object) -> str:
    """As it is typed after `--set`."""
    if isinstance(value, list):
        return ",".join(map(_spelt, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
