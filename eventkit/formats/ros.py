"""ROS recordings: the event topic of a bag, a db3 or an MCAP file."""

from collections.abc import Iterator
from pathlib import Path

from eventkit.errors import EventkitError, counted
from eventkit.events import Columns
from eventkit.formats.pieces import PieceReader
from eventkit.formats.reader import Reader, Room, choose_camera
from eventkit.formats.ros_containers import Container
from eventkit.formats.ros_encodings import DECODERS
from eventkit.formats.ros_messages import EVENT_ARRAYS, EVENT_PACKETS, Messages, parse
from eventkit.listing import listed
from eventkit.options import ReadOptions


def open_reader(path: Path, options: ReadOptions) -> Reader:
    return Ros(path, options, _open_container(path))


def _open_container(path: Path) -> Container:
    with path.open("rb") as file:
        magic = file.read(7)
    try:
        if magic == b"#ROSBAG":
            from eventkit.formats.ros_bag import Bag

            return Bag(path)
        if magic.startswith(b"\x89MCAP"):
            from eventkit.formats.ros_mcap import Mcap

            return Mcap(path)
        from eventkit.formats.ros_db3 import Db3

        return Db3(path)
    except ModuleNotFoundError as error:
        raise EventkitError(
            f"reading it needs {str(error.name).partition('.')[0]}, which is not installed. "
            "In the project's checkout, run: pip install -e '.[ros]'"
        ) from error


class Ros(PieceReader):
    def __init__(self, path: Path, options: ReadOptions, container: Container) -> None:
        super().__init__(path, options)
        self.container, self.format = container, container.format
        if container.cut:
            self.note_cut("after its last whole message")
        self.topic, first = self._choose_topic()
        self.encoding = first.encoding if first else "mono"  # any will do for no messages
        if first and all(first.size):
            self.size = self.size or first.size

    def count_pieces(self) -> int:
        return 1 if DECODERS[self.encoding].is_stateful else len(self.container.borders) - 1

    def count(self, start: int, stop: int) -> int | None:
        if not self.container.cheap_pass:
            return None
        return sum(map(DECODERS[self.encoding]().count, self._pieces(start, stop)))

    def chunks(self, start: int, stop: int, room: Room) -> Iterator[Columns]:
        decoder = DECODERS[self.encoding]()
        for messages in self._pieces(start, stop):
            yield decoder.decode(messages, room)
        if decoder.dropped:
            self.notes["lead-in"] = (
                f"dropped {counted(decoder.dropped, 'event')} from before the first full time "
                "and address"
            )

    def _choose_topic(self) -> tuple[str, Messages | None]:
        """The topic to read and its first messages. Triggers and empty topics are no rivals."""
        channels = self.container.channels.values()
        topics = sorted({c.topic for c in channels if c.type in EVENT_ARRAYS | EVENT_PACKETS})
        if not topics:
            found = (
                listed(sorted({f"{c.topic} ({c.type})" for c in channels})) if channels else "none"
            )
            way_out = "Copy it again" if self.container.cut else "Name a recording that has one"
            raise EventkitError(
                f"it {'is cut short and ' * self.container.cut}has no topic of the type "
                f"dvs_msgs/EventArray or event_camera_msgs/EventPacket; its topics: {found}. "
                f"{way_out}."
            )
        firsts = {topic: next(self._messages(topic, 0, None), None) for topic in topics}
        cameras = [t for t, first in firsts.items() if first and first.encoding in DECODERS]
        if not cameras and (unknown := {first.encoding[:20] for first in firsts.values() if first}):
            raise EventkitError(
                f"its events have the encoding {listed(sorted(unknown))}, and eventkit reads evt3, "
                "libcaer, libcaer_cmp and mono. Record them again in one of these."
            )
        cameras = cameras or topics[:1]
        topic = cameras[choose_camera(cameras, self.options.camera)]
        return topic, firsts[topic]

    def _pieces(self, start: int, stop: int) -> Iterator[Messages]:
        is_one_piece = DECODERS[self.encoding].is_stateful
        for messages in self._messages(self.topic, start, None if is_one_piece else stop):
            if messages.encoding != self.encoding:
                raise EventkitError(
                    f"the encoding of {self.topic} changes from {self.encoding!r} to "
                    f"{messages.encoding[:20]!r}. Split the recording at that message."
                )
            yield messages

    def _messages(self, topic: str, start: int, stop: int | None) -> Iterator[Messages]:
        container = self.container
        types = {
            number: channel.type
            for number, channel in container.channels.items()
            if channel.topic == topic and channel.type in EVENT_ARRAYS | EVENT_PACKETS
        }
        message_type = next(iter(types.values()))
        stop = len(container.borders) - 1 if stop is None else stop
        for batch in container.batches(set(types), start, stop):
            yield from parse(batch, message_type, container.is_cdr)
