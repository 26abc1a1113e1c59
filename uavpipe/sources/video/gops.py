"""A video's packets, grouped by GOP, and what they tell without being decoded."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise

import av
from av.container import InputContainer

_MAX_GOP_PACKETS = 256
"""A longer GOP is cut up, so that a video with one I-frame is not held in memory."""
_LEAP_S = 1.05
"""Shorter GOPs are joined up to this length, since each I-frame costs as much as several other frames."""
_WIPED = bytes(64)
"""H.264 and HEVC escape zeros, so that three never follow each other."""


@dataclass
class Gop:
    """An I-frame's packet and those up to the next, in the order of the file."""

    packets: list[av.Packet | None] = field(default_factory=list)
    pictures: Future[list[av.VideoFrame]] | None = None
    """Its I-frame, if that is sound, and then any frames that end steps of `step_share`."""
    step_share: float = 1
    parts: list["Gop"] = field(default_factory=list)
    """The short GOPs that it was joined from, if any."""

    @property
    def i_packet(self) -> av.Packet | None:
        """Give its first packet, if that is an I-frame with a time."""
        first = self.packets[0]
        return first if first is not None and first.is_keyframe and first.pts is not None else None

    @property
    def i_frame(self) -> av.VideoFrame | None:
        """Wait for its I-frame, if that is being decoded."""
        return next(iter(self.pictures.result()), None) if self.pictures else None

    @property
    def start_s(self) -> float:
        """Give the time of its I-frame, or NaN."""
        packet = self.i_packet
        return math.nan if packet is None else float((packet.pts or 0) * packet.time_base)

    @cached_property
    def stamps(self) -> list[int]:
        """List the time stamps of its packets, once it is whole."""
        return [packet.pts for packet in self.packets if packet is not None and packet.pts is not None]

    @property
    def leading(self) -> int:
        """Count the packets up to the last that is shown before the I-frame, as in an open GOP; else none."""
        stamps = self.stamps
        return max((row + 1 for row, stamp in enumerate(stamps) if stamp < stamps[0]), default=0)

    def is_before(self, picture: av.VideoFrame) -> bool:
        """Tell whether a picture is shown before the I-frame."""
        return picture.pts is not None and picture.pts < self.stamps[0]


def read_gops(container: InputContainer) -> Iterator[Gop]:
    """Read a file's packets, a GOP at a time."""
    gop = Gop()
    for packet in read_packets(container):
        if gop.packets and (len(gop.packets) == _MAX_GOP_PACKETS or (packet is not None and packet.is_keyframe)):
            yield gop
            gop = Gop()
        gop.packets.append(packet)
    if gop.packets:
        yield gop


def joined_gops(gops: Iterable[Gop]) -> Iterator[Gop]:
    """Join neighbours that together last no longer than a leap."""
    parts = list[Gop]()
    for gop, following in pairwise(chain(gops, [Gop([None])])):
        packets = sum(len(each.packets) for each in (*parts, gop))
        if parts and not (0 < following.start_s - parts[0].start_s <= _LEAP_S and packets <= _MAX_GOP_PACKETS):
            yield _as_one(parts)
            parts = []
        parts.append(gop)
    if parts:
        yield _as_one(parts)


def _as_one(parts: list[Gop]) -> Gop:
    return Gop([packet for part in parts for packet in part.packets], parts=parts) if parts[1:] else parts[0]


def read_packets(container: InputContainer) -> Iterator[av.Packet | None]:
    """Read a file's video packets, with None where the file can't be read further."""
    try:
        yield from (packet for packet in container.demux(container.streams.video[0]) if packet.size)
    except av.FFmpegError:
        yield None


def seems_whole(packet: av.Packet | None, decoder: av.VideoCodecContext) -> bool:
    """Tell whether a packet is whole, as far as shows without decoding.

    In MP4 and Matroska a packet is a row of units, each led by its size.
    """
    if packet is None or packet.is_corrupt or packet.is_discard:
        return False
    data, offset = bytes(packet), 0
    if (decoder.extradata or b"").startswith(b"\x01"):
        while offset < len(data):
            offset += 4 + (int.from_bytes(data[offset : offset + 4]) or len(data))
    return offset <= len(data) and _WIPED not in data.rstrip(b"\0")
