"""Prophesee's `% key value` header, which says whether DAT records or a RAW encoding follow."""

import re
from collections.abc import Callable
from pathlib import Path

from eventkit.errors import EventkitError
from eventkit.formats.dat import Dat
from eventkit.formats.evt2 import Evt2
from eventkit.formats.evt3 import Evt3
from eventkit.formats.evt21 import Evt21, LegacyEvt21, looks_legacy
from eventkit.formats.header import read_header
from eventkit.formats.reader import Reader
from eventkit.options import ReadOptions

ENCODINGS: dict[str, Callable[[Path, ReadOptions, int], Reader]] = {
    "2": Evt2,
    "21": Evt21,
    "3": Evt3,
}
FIRST_LITTLE_ENDIAN_SYSTEM = 55

# Older files give only the camera: by number, or in the name of its plug-in or sensor.
SYSTEM_SIZES = {
    **dict.fromkeys((21, 23, 25, 28, 29, 33, 34, 35, 40, 41), (640, 480)),
    **dict.fromkeys((26, 30, 31, 39, 46, 48, 49, 50), (1280, 720)),
}
SENSOR_SIZES = {"genx320": (320, 320), "gen3": (640, 480), "gen4|imx636": (1280, 720)}


def open_reader(path: Path, options: ReadOptions) -> Reader | None:
    lines, offset = read_header(path, b"% ", b"% end")
    fields = {key: value.strip() for key, _, value in (s.lower().partition(" ") for s in lines)}
    encoding, *settings = fields.get("format", "").split(";")
    fields |= {key.strip(): value for key, _, value in (s.partition("=") for s in settings)}
    encoding = encoding or fields.get("evt", "")

    reader: Reader
    if fields.get("data", "").startswith("file containing") or (
        not encoding and _number(fields, "version") is not None
    ):
        reader = Dat(path, options, offset, version=_number(fields, "version") or 0)
    elif encoding:
        version = encoding.removeprefix("evt").removesuffix(".0").replace(".", "")
        if version not in ENCODINGS:
            raise EventkitError(
                f"the RAW encoding {encoding!r} is not one that eventkit reads. "
                "Convert the file to EVT3 with Metavision."
            )
        legacy = version == "21" and _is_legacy(fields, path, offset)
        reader = (LegacyEvt21 if legacy else ENCODINGS[version])(path, options, offset)
    elif "system_id" in fields or "plugin_name" in fields:
        raise EventkitError(
            "the Prophesee header does not name its encoding. "
            "Add the line `% evt 2.0` or `% evt 3.0`, as the camera was set, at its top."
        )
    else:
        return None
    reader.size = reader.size or _size(fields)
    return reader


def _is_legacy(fields: dict[str, str], path: Path, offset: int) -> bool:
    """Whether EVT2.1 has its halves swapped: as stated, as the data shows, or by the camera."""
    if "endianness" in fields:
        return fields["endianness"].strip() == "legacy"
    if (shown := looks_legacy(path, offset)) is not None:
        return shown
    system = _number(fields, "system_id")
    return system is not None and system < FIRST_LITTLE_ENDIAN_SYSTEM


def _number(fields: dict[str, str], key: str) -> int | None:
    match = re.fullmatch(r"\s*([0-9]{1,18})\s*", fields.get(key, ""))
    return int(match[1]) if match else None


def _size(fields: dict[str, str]) -> tuple[int, int] | None:
    geometry = dict(zip(("width", "height"), fields.get("geometry", "").split("x"), strict=False))
    for stated in (fields, geometry):
        width, height = _number(stated, "width"), _number(stated, "height")
        if width and height:
            return width, height
    names = f"{fields.get('sensor_name')} {fields.get('plugin_name')}"
    named = [size for pattern, size in SENSOR_SIZES.items() if re.search(pattern, names)]
    return SYSTEM_SIZES.get(_number(fields, "system_id") or 0) or next(iter(named), None)
