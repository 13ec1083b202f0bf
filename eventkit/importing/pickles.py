"""Reads a pickle of dictionaries, lists and arrays. Nothing that the file names is ever called."""

import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from eventkit.errors import EventkitError, about


class _Record(dict):
    """In place of an EasyDict, whose state repeats its items."""

    def __setstate__(self, state: dict) -> None:
        self.update(state)


class _Type:
    """In place of a dtype. Only numbers and text pass, so no array can hold pointers."""

    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biufSU]\d{1,4}|O8?", code):
            raise pickle.UnpicklingError(f"it holds an array of type {code}")
        self.code = code

    def __setstate__(self, state: tuple) -> None:
        self.code = {"<": "<", ">": ">"}.get(state[1], "") + self.code


class _Array(list):
    """In place of an array: its values as nested lists."""

    def __setstate__(self, state: tuple) -> None:
        _, shape, kind, is_fortran, data = state
        self[:] = _from_buffer(data, kind, shape, "F" if is_fortran else "C")


def _from_buffer(data: Any, kind: _Type, shape: tuple[int, ...], order: Any = "C") -> Any:
    if isinstance(data, list):  # of objects, which have passed through this reader
        return data
    if not data:
        return []
    return np.frombuffer(data, kind.code).reshape(shape, order=order).tolist()


_STAND_INS: dict[tuple[str, str], Callable[..., Any]] = {
    ("easydict", "EasyDict"): _Record,
    ("collections", "OrderedDict"): _Record,
    ("numpy", "dtype"): _Type,
    ("numpy", "ndarray"): _Array,
    ("numpy", "_reconstruct"): lambda *_: _Array(),
    ("numpy", "_frombuffer"): _from_buffer,
    ("numpy", "scalar"): lambda kind, data: _from_buffer(data, kind, ()),
    ("_codecs", "encode"): lambda text, _: text.encode("latin-1"),
    ("builtins", "bytes"): lambda: b"",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0].replace("__builtin__", "builtins")
        if (package, name) not in _STAND_INS:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return _STAND_INS[package, name]


def read_inert(path: Path) -> Any:
    """Arrays come back as lists."""
    with about(path), path.open("rb") as file:
        try:
            return _Unpickler(file).load()
        except Exception as error:  # a damaged pickle can raise anything
            raise EventkitError(
                f"this is no plain label file: {error}. Use the JSON labels."
            ) from error
