"""One module for each format that events are written in.

Each has `write(path, pieces, width, height, settings)`. The pieces are tidy and of `PIECE_EVENTS`
events, but for a shorter last one. They come as a list if they are in memory anyway. A format that
cannot hold them raises an EventkitError. `settings` is one line of ASCII JSON, or empty.
"""

from eventkit.errors import EventkitError
from eventkit.events import Columns

PIECE_EVENTS = 1 << 17


def check_times(piece: Columns, format_name: str, limit_us: int) -> None:
    if piece.t[0] < 0 or piece.t[-1] >= limit_us:
        time_us = piece.t[0] if piece.t[0] < 0 else piece.t[-1]
        raise EventkitError(
            f"{format_name} holds times from 0 to {limit_us - 1} us, and these reach {time_us}. "
            "Count from the first event with --from-zero (Python: from_zero=True), take a part "
            "with --start and --end, or write .h5."
        )
