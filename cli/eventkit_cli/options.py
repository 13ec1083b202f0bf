"""Argument types, and the options that several commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from eventkit.errors import EventkitError
from eventkit.options import DEFAULT_FRAMES, ON_RESET, TIME_UNITS, ReadOptions
from eventkit.units import parse_duration, parse_size

Command = Callable[..., Any]


class Parsed(click.ParamType):
    """A type whose text one of the library's functions parses."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self.parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.parse(value) if isinstance(value, str) else value
        except EventkitError as error:
            self.fail(str(error), param, ctx)


DURATION = Parsed("duration", parse_duration)
SIZE = Parsed("WxH", parse_size)


def bundle(name: str, build: Callable[..., Any], options: dict[str, Command]) -> Command:
    """A decorator that adds `options` and hands the command one argument built from them."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(*args: Any, **kwargs: Any) -> Any:
            try:
                value = build(**{key: kwargs.pop(key) for key in options})
            except EventkitError as error:
                raise click.UsageError(str(error)) from error
            return command(*args, **kwargs, **{name: value})

        return functools.reduce(lambda f, option: option(f), reversed(options.values()), bundled)

    return decorate


# Gives the command `reading: ReadOptions`.
reading_options = bundle(
    "reading",
    ReadOptions,
    {
        "size": click.option(
            "--size", type=SIZE, metavar="WxH", help="The sensor's size, in place of the file's."
        ),
        "on_reset": click.option(
            "--on-reset",
            type=click.Choice(ON_RESET),
            default=ReadOptions.on_reset,
            show_default=True,
            help="Where time jumps far back: refuse the file, join the parts, or sort all events.",
        ),
        "camera": click.option(
            "--camera", metavar="NAME", help="Which camera of several, by name or number from 0."
        ),
        "time_unit": click.option(
            "--time-unit", type=click.Choice(TIME_UNITS), help="The unit of a table's time column."
        ),
        "columns": click.option(
            "--columns", metavar="ORDER", help="A table's columns, such as txyp; _ skips one."
        ),
    },
)


def _slicing(
    frames: int | None,
    window: int | None,
    count: int | None,
    overlap: str | None,
    **part: Any,
) -> Any:
    from eventkit.slicing import Slicing

    if sum(way is not None for way in (frames, window, count)) > 1:
        raise EventkitError("choose one of --frames, --window and --count.")
    if window is not None and window < 1:
        raise EventkitError("--window must be longer than zero.")
    return Slicing(
        frames=frames,
        window_us=window,
        count=count,
        overlap=_overlap(overlap.strip(), window, count) if overlap else 0,
        **_part(**part),
    )


def _overlap(text: str, window: int | None, count: int | None) -> float:
    try:
        number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        if window is not None:
            return parse_duration(text)
    else:
        if 0 <= number < 1 or (count is not None and text.isdecimal()):
            return number
    raise EventkitError(
        f"--overlap {text} does not fit. Give a share below 100% such as 50% or 0.5, a duration "
        "with --window, or a number of events with --count."
    )


def _part(start: int | None, end: int | None, absolute: bool) -> dict[str, Any]:
    if start is not None and end is not None and start >= end:
        raise EventkitError("--end must come after --start.")
    relative = not absolute and (start is not None or end is not None)
    return {"start_us": start, "end_us": end, "relative": relative}


_PART = {
    "start": click.option(
        "--start", type=DURATION, help="Begin this long after the first event, such as 1.5s."
    ),
    "end": click.option("--end", type=DURATION, help="Stop this long after the first event."),
    "absolute": click.option(
        "--absolute", is_flag=True, help="Take --start and --end on the file's own clock."
    ),
}

# Gives the command `part`, the keywords start_us, end_us and relative.
part_options = bundle("part", _part, _PART)

# Gives the command `slicing: Slicing`.
slicing_options = bundle(
    "slicing",
    _slicing,
    {
        "frames": click.option(
            "--frames",
            type=click.IntRange(min=1),
            metavar="N",
            help=f"Make N frames of equal duration.  [default: {DEFAULT_FRAMES}]",
        ),
        "window": click.option(
            "--window", type=DURATION, help="Make frames of this duration, such as 10ms."
        ),
        "count": click.option(
            "--count", type=click.IntRange(min=1), metavar="N", help="Put N events in each frame."
        ),
        "overlap": click.option(
            "--overlap",
            metavar="AMOUNT",
            help="What neighbouring frames share: 50%, 5ms with --window, 1000 with --count.",
        ),
        **_PART,
    },
)
