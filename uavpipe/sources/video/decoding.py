"""Packets to pictures: all of them, or of each GOP only the I-frame and as few others as are needed."""

import contextlib
import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from uavpipe.sources.video.frame import GopSkip
from uavpipe.sources.video.gops import Gop, joined_gops, read_gops, read_packets, seems_whole
from uavpipe.support.machine import usable_cores

SkipPolicy = Callable[[av.VideoFrame, av.VideoFrame], Any]
"""Given two pictures: what it measured on them; `TooFar`; or None if all the frames between are needed."""
Decoded = tuple[av.VideoFrame | None, GopSkip | None]
"""No picture stands for an unreadable packet."""

logger = logging.getLogger(__name__)

_MAX_THREADS = 8
"""Each holds frames, so on a large server more would cost memory that the models need."""
_GPU_DECODERS = 3
"""Enough to keep a card's decoder busy."""
_PAUSE_GOPS = 4
"""After steps through a GOP were decoded in vain, this many are decoded whole at once."""


@dataclass(frozen=True)
class TooFar:
    """Two pictures are too far apart, and steps of this share of the way between them would do."""

    step_share: float

    def waypoints(self, first: float, last: float) -> np.ndarray:
        """Space the fewest steps between two times. The last is the longest, since its frames need no decoding."""
        steps = math.ceil(round(1 / self.step_share, 6))
        return np.linspace(first, last - self.step_share * (last - first), steps)[1:]


def all_pictures(container: InputContainer) -> Iterator[Decoded]:
    """Decode every frame."""
    decoder = _threaded_decoder(container, usable_cores() + 1)
    yield from _decode(decoder, read_packets(container), drain=True)


def needed_pictures(
    container: InputContainer, open_file: Callable[[], InputContainer], policy: SkipPolicy
) -> Iterator[Decoded]:
    """Decode the GOPs that the policy needs, and only the I-frame of each other one."""
    form = container.streams.video[0].cctx
    with _IFrameDecoder(open_file, _GPU_DECODERS if form.is_hwaccel else min(usable_cores(), _MAX_THREADS)) as i_frames:
        decoder, skipper = None, _Skipper(form, policy, i_frames)
        own = i_frames.enter_context(contextlib.ExitStack())  # a decoder keeps its frames' memory until it is closed
        for number, (gop, following) in enumerate(
            pairwise(chain(i_frames.ahead_of(joined_gops(read_gops(container))), [Gop()]))
        ):
            skipped = skipper.skips(gop, following)
            i_frames.is_eager = bool(skipped)
            logger.debug("GOP %d %s", number, "skipped" if skipped else "decoded")
            if skipped:
                if decoder:
                    rest = _decode(decoder, gop.packets[: gop.leading], drain=True)
                    yield from (each for each in rest if each[0] is None or gop.is_before(each[0]))
                    own.close()
                decoder = None
                yield from skipped
            elif decoder or not number:
                decoder = decoder or _threaded_decoder(own.enter_context(open_file()), usable_cores())
                yield from _decode(decoder, gop.packets)
            else:
                decoder = _threaded_decoder(own.enter_context(open_file()), usable_cores())
                yield from _after_a_skip(decoder, gop)
        if decoder:
            yield from _decode(decoder, [], drain=True)


def _after_a_skip(decoder: av.VideoCodecContext, gop: Gop) -> Iterator[Decoded]:
    """Decode a GOP without its leading frames, which were built on the skipped one."""
    start = _decode(decoder, gop.packets[: gop.leading])
    pictures = chain((each for each in start if each[0]), _decode(decoder, gop.packets[gop.leading :]))
    return (each for each in pictures if each[0] is None or not gop.is_before(each[0]))


class _Skipper:
    """Goes from I-frame to I-frame, in one step or in several."""

    def __init__(self, form: av.VideoCodecContext, policy: SkipPolicy, i_frames: "_IFrameDecoder") -> None:
        self._form, self._policy, self._i_frames, self._pause_gops = form, policy, i_frames, 0

    def skips(self, gop: Gop, following: Gop) -> list[Decoded]:
        """Give the pictures that stand for a GOP. There are none if all its frames are needed."""
        if (skips := self._steps(gop, following)) or not gop.parts:
            return skips
        gop.parts[0].pictures = gop.pictures
        for part in gop.parts[1:]:
            self._i_frames.begin(part, None)
        by_part = [self._steps(*pair) for pair in pairwise([*gop.parts, following])]
        return list(chain(*by_part)) if all(by_part) else []

    def _steps(self, gop: Gop, following: Gop) -> list[Decoded]:
        start, end = gop.i_frame, following.i_frame
        if not (start and end and start.time_base and (start.time or 0) < (end.time or 0)):
            logger.debug("The next GOP is needed: no sound I-frame follows it")
            return []
        first, last = gop.stamps[0], following.stamps[0]
        between = sorted(stamp for stamp in {*gop.stamps, *following.stamps} if first < stamp < last)
        is_in_order = len(set(gop.stamps)) == len(gop.packets) and max(gop.stamps) < last
        if not (between and is_in_order and all(seems_whole(packet, self._form) for packet in gop.packets)):
            logger.debug("The GOP at %.1f s is needed: its packets are damaged or out of order", start.time)
            return []
        pictures, verdicts = [start, end], [self._policy(start, end)]
        self._pause_gops -= 1
        takes_steps = isinstance(verdicts[0], TooFar) and self._pause_gops < 0 and not gop.parts
        self._i_frames.expected = verdicts[0] if takes_steps else None
        if takes_steps:
            pictures[1:1] = self._i_frames.waypoints(gop, verdicts[0])
            verdicts = [self._policy(*pair) for pair in pairwise(pictures)]
            self._pause_gops = _PAUSE_GOPS if any(each is None for each in verdicts) else 0
        skips: list[Decoded] = []
        for (picture, onward), verdict in zip(pairwise(pictures), verdicts, strict=True):
            from_pts, to_pts = picture.pts or 0, onward.pts or 0
            offsets_s = [float((stamp - from_pts) * start.time_base) for stamp in between if from_pts < stamp < to_pts]
            if verdict is None or isinstance(verdict, TooFar) or not offsets_s:
                return []
            skips.append((picture, GopSkip(offsets_s, verdict)))
        return skips


class _IFrameDecoder(contextlib.ExitStack):
    """Decodes GOPs side by side, each by itself: the I-frame, and the waypoints if those are likely to be needed."""

    def __init__(self, open_file: Callable[[], InputContainer], threads: int) -> None:
        super().__init__()
        self._open_file, self._threads, self._own = open_file, threads, threading.local()
        self._containers = self.enter_context(contextlib.ExitStack())
        self._pool = ThreadPoolExecutor(self._threads)
        self.is_eager = True
        """While all frames are decoded, working ahead would only add to the memory that those take."""
        self.expected: TooFar | None = None
        """The latest verdict, which mostly holds for the next GOPs too."""
        self.callback(self._pool.shutdown, cancel_futures=True)

    def begin(self, gop: Gop, too_far: TooFar | None) -> None:
        if len(gop.packets) > 1 and gop.i_packet is not None:
            too_far = too_far if len(gop.stamps) == len(gop.packets) and not gop.parts else None
            gop.pictures = self._pool.submit(self._decode, gop, _waypoint_rows(gop, too_far) if too_far else [])
            gop.step_share = too_far.step_share if too_far else 1

    def waypoints(self, gop: Gop, too_far: TooFar) -> list[av.VideoFrame]:
        """Give the frames that end the steps through a GOP, or none on damage."""
        if gop.step_share != too_far.step_share:  # or the result would depend on how far the cores work ahead
            self.begin(gop, too_far)
        return gop.pictures.result()[1:] if gop.pictures else []

    def ahead_of(self, gops: Iterable[Gop]) -> Iterator[Gop]:
        waiting = deque[Gop]()
        for gop in gops:
            self.begin(gop, self.expected)
            waiting.append(gop)
            while len(waiting) > (self._threads - 1) * self.is_eager:
                yield waiting.popleft()
        yield from waiting

    def _decode(self, gop: Gop, rows: list[int]) -> list[av.VideoFrame]:
        """Decode the I-frame, the packets in `rows`, and only what those are built on.

        Each decoder comes from the file, since a bare one wouldn't know the rotation.
        """
        container = getattr(self._own, "container", None) or self._open_file()
        decoder = container.streams.video[0].cctx
        if not decoder.is_open:
            decoder.thread_count = 1
        decoder.skip_frame = "NONREF" if rows else "DEFAULT"
        packets = [gop.packets[0], *gop.packets[max(gop.leading, 1) : max(rows, default=0) + 1]]
        wanted, found, is_damaged = {gop.stamps[row] for row in (0, *rows)}, [], False
        for picture, _ in _decode(decoder, packets, drain=True):
            if picture is None or picture.is_corrupt:
                is_damaged = True
            elif picture.pts in wanted:
                found.append(picture)
        if not decoder.is_hwaccel:  # it would keep the memory of all the frames that it ever had out at once
            container.close()
        elif not hasattr(self._own, "container"):  # slow to start
            self._own.container = self._containers.enter_context(container)
        return found if found and found[0].pts == gop.stamps[0] and not is_damaged else []


def _waypoint_rows(gop: Gop, too_far: TooFar) -> list[int]:
    """Find the packets nearest to the ends of a GOP's steps, among those that others are built on."""
    highest = np.maximum.accumulate(gop.stamps)  # such a frame is shown later than all before it in the file
    shown = sum(stamp >= highest[0] for stamp in gop.stamps)
    end = highest[-1] + (highest[-1] - highest[0]) / max(shown - 1, 1)
    return sorted({int(np.abs(highest - stamp).argmin()) for stamp in too_far.waypoints(highest[0], end)} - {0})


def _decode(
    decoder: av.VideoCodecContext, packets: Iterable[av.Packet | None], drain: bool = False
) -> Iterator[Decoded]:
    """Decode packets. With `drain`, the decoder gives up the frames that it holds, and can start at any I-frame."""
    for packet in packets:
        yield from [(None, None)] if packet is None else _send(decoder, packet)
    if drain:
        yield from _send(decoder, None)
        decoder.flush_buffers()


def _send(decoder: av.VideoCodecContext, packet: av.Packet | None) -> list[Decoded]:
    try:
        return [(picture, None) for picture in decoder.decode(packet)]
    except av.FFmpegError:
        return [(None, None)]


def _threaded_decoder(container: InputContainer, threads: int) -> av.VideoCodecContext:
    decoder = container.streams.video[0].cctx
    decoder.thread_type, decoder.thread_count = "AUTO", 1 if decoder.is_hwaccel else min(threads, _MAX_THREADS)
    return decoder
