import numpy as np
import pytest

from eventkit.errors import EventkitError
from eventkit.representations.rendered import render


def painted(counts):
    pictures = np.full((len(counts), *counts.shape[2:], 3), 255, np.uint8)
    pictures[counts[:, 1] > 0] = 220, 30, 30
    pictures[counts[:, 0] > 0] = 30, 30, 200
    return pictures


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", ">i4", "i8"])
def test_off_is_painted_over_on_on_white(dtype):
    counts = np.random.default_rng(0).poisson(0.6, (3, 2, 17, 23)).astype(dtype)
    pictures = render(counts)
    assert pictures.dtype == np.uint8
    np.testing.assert_array_equal(pictures, painted(counts))


def test_a_multiple_of_256_is_still_an_event():
    counts = np.array([[[[0, 256, 0]], [[65536, 0, 0]]]], np.int32)
    assert render(counts).tolist() == [[[[220, 30, 30], [30, 30, 200], [255, 255, 255]]]]


def test_views_and_empty_stacks():
    counts = np.random.default_rng(1).poisson(0.6, (4, 2, 8, 9)).astype(np.int32)
    flipped = counts[::2, :, :, ::-1]
    np.testing.assert_array_equal(render(flipped), painted(flipped))
    assert render(counts[:0]).shape == (0, 8, 9, 3)


def test_colour_frames_keep_their_values():
    colour = np.random.default_rng(2).integers(0, 256, (2, 3, 5, 4), np.uint8)
    pictures = render(colour)
    np.testing.assert_array_equal(pictures, np.moveaxis(colour, 1, -1))
    assert pictures.flags.c_contiguous


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((2, 4, 4), "i4"), ((1, 2, 4, 4), "f4"), ((1, 3, 4, 4), "i4"), ((1, 4, 4, 3), "u1")],
)
def test_other_arrays_are_refused(shape, dtype):
    with pytest.raises(EventkitError, match="cannot be drawn"):
        render(np.zeros(shape, dtype))
