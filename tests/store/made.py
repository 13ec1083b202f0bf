"""Specs and a maker for tests of the store, with no simulator behind them."""

import numpy as np

from eventkit import EventkitError, Events
from eventkit.pictures import encode_picture
from eventkit.store.building import OneByOne, build_store
from eventkit.store.plan import Spec
from eventkit.store.sample import Content

ATTRIBUTES = ["hat", "bag"]


def specs(count=70):
    """Sample k has k % 3 pictures. Every fourth is for testing, and `bag` is often unknown."""
    return [
        Spec(
            f"é{k}",
            f"folder/{k}",
            f"person {k // 4} {k % 4 == 0}",
            "train" if k % 4 else "test",
            (k % 2, k % 3 - 1),
            recipe=k,
        )
        for k in range(count)
    ]


def content(spec):
    k, random = spec.recipe, np.random.default_rng(spec.seed(0))
    frames = random.poisson(0.3, (5, 2, 16 + k % 5, 8)).astype(np.int32)
    frames[0, 1, 2, 3] = {1: 256, 2: 70_000, 3: 2**31 - 1}.get(k, 1)
    pictures = [np.full((16 + k % 5, 8, 3), (200, 100 * n, 0), np.uint8) for n in range(k % 3)]
    events = Events([1, 2], [3, 4], [5, 2**40], [1, 0], 8, 16) if k == 5 else None
    return Content(frames, np.arange(6) * 10 + k, list(map(encode_picture, pictures)), events)


def failing_at_seven(spec):
    if spec.recipe == 7:
        raise EventkitError("it is broken.")
    return content(spec)


def build(path, items=None, make=content, **options):
    options = {"attributes": ATTRIBUTES, "settings": {"size": (8, 16)}} | options
    return build_store(path, specs() if items is None else items, OneByOne(make), **options)


def everything(store):
    """All of a store's content, for comparing."""
    return [
        (s.id, s.split, s.group, *(a.tobytes() for a in (s.labels, s.frames, s.edges_us, s.rgb)))
        for s in store
    ]


def flip_a_bit(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 4
    path.write_bytes(data)
