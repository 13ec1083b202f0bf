"""ROS recordings: the event topic of a bag, a db3 or an MCAP file."""

from collections.abc import Iterator
from pathlib import Path

from eventkit.errors import EventkitError, counted
from eventkit.events import Columns
from eventkit.formats.pieces import PIECE_BYTES, PieceReader
from eventkit.formats.reader import Reader, Room, choose_camera
from eventkit.formats.ros_containers import Container
from eventkit.formats.ros_encodings import DECODERS, MessageDecoder
from eventkit.formats.ros_messages import EVENT_ARRAYS, EVENT_PACKETS, LONGEST_HEAD, Message, parse
from eventkit.limits import MAX_PACKET_BYTES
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
        decoder = DECODERS[self.encoding]()
        if decoder.is_stateful or not self.container.cheap_heads:
            return None
        assert isinstance(decoder, MessageDecoder)
        return sum(map(decoder.count, self._messages(self.topic, start, stop, LONGEST_HEAD)))

    def chunks(self, start: int, stop: int, room: Room) -> Iterator[Columns]:
        decoder = DECODERS[self.encoding]()
        batch: list[Message] = []  # messages can be tiny, so several make one chunk
        batch_bytes = 0
        for message in self._messages(self.topic, start, None if decoder.is_stateful else stop):
            if message.encoding != self.encoding:
                raise EventkitError(
                    f"the encoding of {self.topic} changes from {self.encoding!r} to "
                    f"{message.encoding[:20]!r}. Split the recording at that message."
                )
            batch.append(message)
            batch_bytes += len(message.data)
            if batch_bytes >= PIECE_BYTES:
                yield decoder.decode(batch, room)
                batch, batch_bytes = [], 0
        if batch:
            yield decoder.decode(batch, room)
        if decoder.dropped:
            self.notes["lead-in"] = (
                f"dropped {counted(decoder.dropped, 'event')} from before the first full time "
                "and address"
            )

    def _choose_topic(self) -> tuple[str, Message | None]:
        """The topic to read and its first message. Triggers and empty topics are no rivals."""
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

    def _messages(
        self, topic: str, start: int, stop: int | None, most: int = MAX_PACKET_BYTES
    ) -> Iterator[Message]:
        container = self.container
        types = {
            number: channel.type
            for number, channel in container.channels.items()
            if channel.topic == topic and channel.type in EVENT_ARRAYS | EVENT_PACKETS
        }
        message_type = next(iter(types.values()))
        stop = len(container.borders) - 1 if stop is None else stop
        for data, size in container.messages(set(types), start, stop, most):
            if size > MAX_PACKET_BYTES:
                raise EventkitError(
                    f"a message is larger than the limit of {MAX_PACKET_BYTES >> 20} MB. "
                    "Unless the file is damaged, write it again with smaller messages."
                )
            yield parse(data, size, message_type, container.is_cdr)
