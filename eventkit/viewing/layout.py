"""The pieces of a sheet. Each is an RGB picture (H, W, 3), and so is whatever joins them."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from eventkit.errors import counted
from eventkit.pictures import Colour, Picture

PAPER: Colour = (232, 234, 238)  # darker than a frame's white ground, so frames need no border
INK: Colour = (28, 30, 36)
FAINT_INK: Colour = (100, 104, 114)
GAP = 12

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FONT_SCALE_A_PIXEL = 1 / 30


def blank(width: int, height: int, colour: Colour = PAPER) -> Picture:
    return np.tile(np.array([colour] * width, np.uint8).reshape(1, width, 3), (height, 1, 1))


def size_within(picture_size: tuple[int, int], width: int, height: int) -> tuple[int, int]:
    """The largest (width, height) of the same proportions that fits into `width` x `height`."""
    zoom = min(width / picture_size[0], height / picture_size[1])
    return max(1, round(picture_size[0] * zoom)), max(1, round(picture_size[1] * zoom))


def fit(picture: Picture, width: int, height: int) -> Picture:
    """Scale a picture, in proportion, to the largest size within `width` x `height`."""
    size = size_within((picture.shape[1], picture.shape[0]), width, height)
    # INTER_AREA averages when it shrinks and keeps pixels square and sharp when it enlarges.
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))


def pad(picture: Picture, width: int, height: int) -> Picture:
    """Put a picture at the top left of paper that is at least its size."""
    if picture.shape[:2] == (height, width):
        return picture
    paper = blank(width, height)
    paper[: picture.shape[0], : picture.shape[1]] = picture
    return paper


def text(words: str, width: int, *, colour: Colour = INK, size: int = 14) -> Picture:
    """One line, `width` pixels wide, in type of `size` pixels. Too long, it loses its middle."""
    words = words.encode(errors="replace").decode()  # a file name need not be valid Unicode
    kept, shown = len(words), words
    while kept and _text_width(shown, size) > width:
        kept -= 1
        shown = f"{words[: (kept + 1) // 2]}...{words[len(words) - kept // 2 :]}"
    line = blank(width, size * 3 // 2)
    cv2.putText(
        line, shown, (0, size + 1), _FONT, size * _FONT_SCALE_A_PIXEL, colour, 1, cv2.LINE_AA
    )
    return line


def paragraph(items: Iterable[str], width: int, *, colour: Colour = INK, size: int = 14) -> Picture:
    """A list with commas between its items, on as many lines as it needs."""
    lines: list[str] = []
    for item in items:
        if lines and _text_width(f"{lines[-1]} {item},", size) <= width:
            lines[-1] += f" {item},"
        else:
            lines.append(f"{item},")
    lines[-1:] = [last.removesuffix(",") for last in lines[-1:]] or [""]
    return column([text(line, width, colour=colour, size=size) for line in lines], gap=0)


def selection(shown: int, total: int, noun: str) -> str:
    """For headings: `5 frames`, or `20 of 300 frames, evenly spaced`."""
    whole = counted(total, noun)
    return whole if shown == total else f"{shown:,} of {whole}, evenly spaced"


def _text_width(words: str, size: int) -> int:
    return cv2.getTextSize(words, _FONT, size * _FONT_SCALE_A_PIXEL, 1)[0][0]


def captioned(picture: Picture, caption: str, *, min_width: int = 0) -> Picture:
    return column([picture, text(caption, max(min_width, picture.shape[1]))], gap=2)


def row(pictures: Sequence[Picture], *, gap: int = GAP) -> Picture:
    """Pictures from left to right, their tops level."""
    height = max(picture.shape[0] for picture in pictures)
    joined = np.hstack([pad(picture, picture.shape[1] + gap, height) for picture in pictures])
    return joined[:, : joined.shape[1] - gap]


def column(pictures: Sequence[Picture], *, gap: int = GAP) -> Picture:
    """Pictures from top to bottom, their left edges in line."""
    width = max(picture.shape[1] for picture in pictures)
    joined = np.vstack([pad(picture, width, picture.shape[0] + gap) for picture in pictures])
    return joined[: joined.shape[0] - gap]


def grid(cells: Sequence[Picture], columns: int, *, gap: int = GAP) -> Picture:
    """Cells in reading order. Columns are equally wide, and a row is as tall as it needs."""
    width = max(cell.shape[1] for cell in cells)
    cells = [pad(cell, width, cell.shape[0]) for cell in cells]
    rows = [row(cells[at : at + columns], gap=gap) for at in range(0, len(cells), columns)]
    return column(rows, gap=gap)


def page(body: Picture, title: str, subtitle: str) -> Picture:
    """A finished sheet: two lines of heading above the body, and a margin around both."""
    width = max(body.shape[1], _text_width(subtitle, 14), min(_text_width(title, 20), 1200))
    heading = column([text(title, width, size=20), text(subtitle, width, colour=FAINT_INK)], gap=0)
    return with_margin(column([heading, body]))


def with_margin(picture: Picture) -> Picture:
    margins = GAP, GAP, GAP, GAP
    return np.asarray(cv2.copyMakeBorder(picture, *margins, cv2.BORDER_CONSTANT, value=PAPER))
