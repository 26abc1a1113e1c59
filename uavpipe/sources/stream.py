"""One connection to a feed: its frames, timed by when they were sent, and never far behind."""

import errno
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait

import av

from uavpipe.errors import UavpipeError
from uavpipe.sources.addresses import REPLY_TIMEOUT_S, Address
from uavpipe.sources.video.colour import PROFILES
from uavpipe.sources.video.frame import Frame
from uavpipe.sources.video.pixel_aspect import get_pixel_aspect, resample_to_square_pixels
from uavpipe.sources.video.reader import MAX_SIDE_PX, MIN_SIDE_PX, Decoder

FRAMES_PER_S = 15
"""Enough to follow a camera, at half the cost of the usual 30."""
_OPEN_TIMEOUT_S = 90
"""For the whole handshake, which has up to six round trips. `Address.options` limits each one."""
_STOP_POLL_INTERVAL_S = 0.1
_READ_TIMEOUT_S = 2
"""A feed that is silent for longer has frozen, and is opened again."""
_MAX_PICTURELESS_S = 20
"""Longer than any usual wait for an I-frame."""
_THIN_LAG_S, _SKIP_LAG_S = 0.5, 1.5
"""This far behind, only every third frame is used; and then nothing is decoded until the next I-frame."""
_WAITED_S, _CREEP_S = 0.01, 0.002
"""A longer wait means that no packet was queued. The offset then creeps after a slow camera clock."""
_TIMEOUT_CAUSE = "it does not answer, or has frozen"
_CAUSES = {
    av.error.HTTPUnauthorizedError: "wrong user name or password",
    av.error.HTTPForbiddenError: "wrong user name or password, or no right to this stream",
    av.error.HTTPNotFoundError: "the server has no such stream",
    av.error.ContainerTimeoutError: _TIMEOUT_CAUSE,
    av.error.TimeoutError: _TIMEOUT_CAUSE,
    av.error.EOFError: "the stream ended",
}


class FeedError(UavpipeError):
    """Its text is the cause. FFmpeg's own errors repeat the address, password and all."""


class Pace:
    """Turns a stream's stamps into our clock's time, by the packets that came soonest."""

    def __init__(self) -> None:
        self._offset_s = float("inf")

    def sent_s(self, stamp_s: float, now_s: float, waited: bool) -> float:
        """Give the time on our clock at which a packet was sent.

        If we `waited` for a packet, none was queued, so any lateness is the link's or the camera's clock's.
        """
        late_s = now_s - stamp_s - self._offset_s
        if late_s < 0 or (waited and late_s > _THIN_LAG_S):
            self._offset_s = now_s - stamp_s
        elif waited:
            self._offset_s += min(late_s, _CREEP_S)
        return stamp_s + self._offset_s


def live_frames(
    address: Address, colour: str, clock: Callable[[], float], stop: threading.Event, decoder: Decoder
) -> Iterator[Frame]:
    """Yield a feed's frames, at most FRAMES_PER_S.

    It raises FeedError when the feed fails, and ends only at a stop.
    """
    try:
        if (container := _open_feed(address, decoder, stop)) is None:
            return
        with container:
            if not container.streams.video:
                raise FeedError("it has no video")
            pixel_aspect = get_pixel_aspect(container.streams.video[0])
            for time_s, picture in _pictures(container, clock, stop):
                if min(picture.width, picture.height) < MIN_SIDE_PX or max(picture.width, picture.height) > MAX_SIDE_PX:
                    raise FeedError(f"each side of its picture must be {MIN_SIDE_PX} to {MAX_SIDE_PX} px")
                resampled = resample_to_square_pixels(picture, pixel_aspect)
                yield decoder.frame_type(0, time_s, resampled, PROFILES.get(colour), source=address.name)
    except av.FFmpegError as error:
        if error.errno == errno.EIO and "tls_verify" in address.options:
            hint = "Name the certificate of a camera that signs its own in SSL_CERT_FILE"
            raise FeedError(f"its certificate is not valid for this host, or the server hung up. {hint}") from None
        if error.errno == errno.EIO and address.target.startswith("rtmp"):
            raise FeedError("the server hung up: the password is wrong, or the stream is not on") from None
        raise FeedError(_CAUSES.get(type(error)) or str(error.strerror).lower()) from None
    if not stop.is_set():
        raise FeedError("the stream ended")


def _open_feed(address: Address, decoder: Decoder, stop: threading.Event) -> av.container.InputContainer | None:
    """Connect to `address`, or return None on `stop`. `av.open` can't be cancelled, so it runs in a thread."""
    future, hwaccel = Future[av.container.InputContainer](), decoder.hardware() if decoder.hardware else None

    def open_container() -> None:
        try:
            future.set_result(
                av.open(
                    address.target,
                    format=address.format,
                    container_options=address.options,
                    timeout=(_OPEN_TIMEOUT_S, _READ_TIMEOUT_S),
                    hwaccel=hwaccel,
                )
            )
        except Exception as error:
            future.set_exception(error)

    deadline_s = time.monotonic() + REPLY_TIMEOUT_S
    threading.Thread(target=open_container, daemon=True).start()
    while not wait([future], _STOP_POLL_INTERVAL_S).done:
        if stop.is_set():
            future.add_done_callback(lambda done: None if done.exception() else done.result().close())
            return None
    if isinstance(future.exception(), av.InvalidDataError) and time.monotonic() >= deadline_s:
        raise FeedError(_TIMEOUT_CAUSE)  # FFmpeg's RTSP client reports a missing reply as invalid data
    return future.result()


def _pictures(
    container: av.container.InputContainer, clock: Callable[[], float], stop: threading.Event
) -> Iterator[tuple[float, av.VideoFrame]]:
    stream, pace = container.streams.video[0], Pace()
    stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", 1 if stream.cctx.is_hwaccel else 2
    needs_key_frame, given_s, due_s = True, clock(), 0.0
    idle_since_s = time.monotonic()
    for packet in container.demux(stream):
        now_s, waited = clock(), time.monotonic() - idle_since_s > _WAITED_S
        if stop.is_set():
            return
        if not packet.size and time.monotonic() - idle_since_s >= _READ_TIMEOUT_S:
            raise FeedError(_TIMEOUT_CAUSE)  # over RTSP, a read timeout can look like the end of the stream
        if now_s - given_s > _MAX_PICTURELESS_S:
            raise FeedError("it sends no picture that can be decoded")
        stamp = packet.pts if packet.dts is None else packet.dts
        sent_s = now_s if stamp is None else pace.sent_s(float(stamp * packet.time_base), now_s, waited)
        needs_key_frame = not packet.is_keyframe and (needs_key_frame or now_s - sent_s > _SKIP_LAG_S)
        try:
            pictures = [] if needs_key_frame else packet.decode()
        except av.FFmpegError:
            pictures, needs_key_frame = [], True
        for picture in pictures:
            held_s = 0 if stamp is None or picture.pts is None else float((stamp - picture.pts) * packet.time_base)
            time_s = sent_s - max(held_s, 0)
            # After a skip, the decoder still gives out the pictures that it held.
            if time_s >= due_s and held_s < _SKIP_LAG_S and not picture.is_corrupt:
                step_s = 1 / FRAMES_PER_S * (1 if now_s - sent_s < _THIN_LAG_S else 3)
                given_s, due_s = now_s, max(due_s + step_s, time_s + step_s / 2 + 0.005)
                yield time_s, picture
        idle_since_s = time.monotonic()
