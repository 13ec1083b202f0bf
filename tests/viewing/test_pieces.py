import numpy as np
import pytest

from eventkit.viewing import layout
from eventkit.viewing.shading import busy_count, shade, shrink


def test_shading_tells_polarity_and_count():
    off, on = [0, 0, 8, 4, 0, 0], [0, 8, 0, 4, 1, 8000]
    none, red, blue, both, lone, hot = shade(np.array([[off], [on]]), busy=8)[0].tolist()
    assert (none, red, blue, hot) == ([255, 255, 255], [220, 30, 30], [30, 30, 200], red)
    assert max(both) < 50
    assert lone[0] > lone[1] and 150 < lone[1] < 230


def test_a_hot_pixel_does_not_set_the_scale():
    frame = np.full((2, 10, 10), 2)
    frame[1, 0, 0] = 1_000_000
    assert busy_count([frame, np.zeros_like(frame)]) == 4
    assert (shade(0 * frame, busy_count([0 * frame])) == 255).all()


def test_shrinking_loses_no_lone_event():
    frame = np.zeros((2, 720, 1280), np.int32)
    frame[1, 719, 1279] = 1
    small = shrink(frame, 320, 320)
    picture = shade(small, busy_count([small]))
    assert picture.shape == (180, 320, 3)
    assert np.argwhere(picture[..., 1] < 255).tolist() == [[179, 319]]


def test_colour_frames_pass_through():
    frame = np.random.default_rng(0).integers(0, 256, (3, 5, 7), np.uint8)
    np.testing.assert_array_equal(shade(shrink(frame, 9, 9), 1), frame.transpose(1, 2, 0))


def test_enlarged_pixels_stay_square_and_sharp():
    picture = np.random.default_rng(0).integers(0, 256, (34, 34, 3), np.uint8)
    np.testing.assert_array_equal(
        layout.fit(picture, 600, 340), picture.repeat(10, 0).repeat(10, 1)
    )


def test_a_grid_keeps_reading_order_and_lines_columns_up():
    cells = [layout.blank(width, 2, (grey,) * 3) for width, grey in ((1, 10), (3, 20), (2, 30))]
    p = layout.PAPER[0]
    assert layout.grid(cells, 2, gap=1)[::3, :, 0].tolist() == [
        [10, p, p, p, 20, 20, 20],
        [30, 30, p, p, p, p, p],
    ]


@pytest.mark.parametrize("words", ["a long name " * 20, "Fußgänger 行人", "bad \udcff byte"])
def test_text_is_drawn_within_its_width(words):
    line = layout.text(words, 150)
    assert line.shape == (21, 150, 3)
    assert line.min() < 100


def test_a_paragraph_wraps():
    heights = [len(layout.paragraph(["backpack"] * n, 160)) for n in (0, 1, 2, 5)]
    assert heights == [21, 21, 21, 63]
