"""Sizes past which input is refused. Each is well above real use; docs/recordings.md lists them."""

from eventkit.errors import EventkitError

MAX_SENSOR_SIDE = 8192
MAX_FRAMES = 5_000_000
MAX_FRAME_BYTES = 2 * 2**30  # while it is being made
MAX_STACK_BYTES = 16 * 2**40  # before compression
MAX_HEADER_BYTES = 16 * 2**20
MAX_PACKET_BYTES = 256 * 2**20
MAX_TIME_US = 2**61  # leaves room for the difference of any two times


def check_sensor_size(width: int, height: int) -> None:
    if not (1 <= width <= MAX_SENSOR_SIDE and 1 <= height <= MAX_SENSOR_SIDE):
        raise EventkitError(
            f"a sensor of {width} x {height} pixels is outside the limit of 1 to "
            f"{MAX_SENSOR_SIDE} a side. Give the true size with --size WxH (Python: size=)."
        )
