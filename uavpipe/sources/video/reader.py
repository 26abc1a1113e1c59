"""Streaming decode of a video file."""

import contextlib
import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Discard
from av.video.reformatter import ColorTrc

from uavpipe.errors import InputError
from uavpipe.sources.video.damage import DamageLog
from uavpipe.sources.video.decoding import Decoded, SkipPolicy, all_pictures, needed_pictures
from uavpipe.sources.video.frame import Frame
from uavpipe.sources.video.mp4_index import IndexedFile
from uavpipe.sources.video.pixel_aspect import compute_display_size, get_pixel_aspect, resample_to_square_pixels
from uavpipe.sources.video.rationals import to_fraction
from uavpipe.sources.video.recovery import Recovery, recover
from uavpipe.store.checks import writable
from uavpipe.support.files import check_readable

SUFFIXES = (".mp4", ".mov", ".mkv", ".ts", ".mts", ".m4v", ".avi")
MIN_SIDE_PX, MAX_SIDE_PX = 120, 8192
"""A smaller picture has too few corners to follow, and no drone records a larger one."""
# FFmpeg would also "play" text files, and follow playlists onto the network.
_OPEN_OPTIONS = {"format_whitelist": "mov,matroska,mpegts,avi", "protocol_whitelist": "file"}
_SKIPPABLE_CODECS = ("h264", "hevc")
_MISSING_END_S, _NEAR_S = 0.5, 1.0
"""A file's stated length is often a few frames off. A sample frame need not be exact."""
_LAST_UNSET_YEAR = 2001
"""A clock that was never set counts from 1904, 1970, 1980, 2000 or 2001."""
_FIRST_PREVIEW_PX = (320, 180)
_DATA_PACKETS, _SCHEMA_BYTES = 20, 200
"""DJI's track names its schema at the start of its first packets."""


@dataclass(frozen=True)
class Decoder:
    """How a file's frames are decoded, and where they are converted. The device chooses it."""

    name: str = "software"
    hardware: Callable[[], HWAccel] | None = None
    frame_type: type[Frame] = Frame


class VideoFile:
    """Checked when built. After `frames` has run, `damage` says what could not be read."""

    def __init__(self, path: Path) -> None:
        check_readable(path, "video", None)
        self.path = path
        self.damage: list[str] = []
        self.decoder = Decoder()
        self._reorder_depth: int | None = None
        self.recovery: Recovery | None = None
        """For a file that was never closed."""
        try:
            first = self._describe()
        except av.FFmpegError as error:
            with path.open("rb") as file:
                if file.read(8)[4:] != b"ftyp":
                    raise InputError(f"{path} is not a readable MP4, MOV, MKV, TS or AVI video.") from error
            first = self._recover()
        if first is None:
            raise InputError(f"{path} has no frame that can be decoded.")
        self.size_px = first.size_px
        self.first_preview = first.rgb(_FIRST_PREVIEW_PX)
        """Enough of the first frame to tell its colours by."""

    def frames(self, policy: SkipPolicy | None = None) -> Iterator[Frame]:
        """Decode the frames in the order shown, but for those of the GOPs that a `policy` lets it skip."""
        self.damage = [self.recovery.note] if self.recovery else []
        damage = DamageLog(1 / float(self.rate))
        index, start_s, stamp_s, time_s = 0, None, 0.0, 0.0
        with contextlib.closing(self._pictures(policy)) as pictures:
            for picture, skip in pictures:
                # Up to the next I-frame, pictures are built on the damaged one and show ground in the wrong place.
                if picture is None or picture.is_corrupt or (damage.is_damaged and not picture.key_frame):
                    damage.damaged()
                    continue
                stamp_s = index / float(self.rate) if picture.time is None else picture.time
                start_s = stamp_s if start_s is None else start_s
                if index and stamp_s - start_s <= time_s:  # a stamp that repeats or runs backwards
                    start_s = stamp_s - time_s - 1 / float(self.rate)
                time_s = stamp_s - start_s
                damage.whole(time_s)
                picture = resample_to_square_pixels(picture, self._pixel_aspect)
                frame = self.decoder.frame_type(index, time_s, picture, gop_skip=skip, source=self.path.name)
                yield frame
                index += frame.stands_for
                if skip:
                    for offset_s in skip.offsets_s:
                        damage.whole(time_s + offset_s)
                    time_s += skip.offsets_s[-1]
        self.damage += damage.notes()
        # By the raw stamp, since Matroska counts its duration from zero and not from the first frame.
        missing_s = (self._stated_s or 0) - stamp_s - 1 / self.rate
        if index < (self.expected_frames or 0) and missing_s > _MISSING_END_S:
            self.damage.append(f"The video is cut off at {time_s:.1f} s of {self.duration_s:.1f} s.")

    def frames_near(self, time_s: float, *, i_frame: bool = False) -> Iterator[Frame]:
        """Yield the frames from up to a second before a moment, or from the first if the file can't be searched.

        With `i_frame`, it is only the I-frame that a seek leads to, however far off, which is quicker.
        """
        count = 0
        with contextlib.suppress(av.FFmpegError), self._open() as container:
            start_s = (container.start_time or 0) / av.time_base
            container.seek(round((start_s + time_s) * av.time_base))
            for picture, _ in _next_i_frame(container) if i_frame else all_pictures(container):
                if picture and (i_frame or picture.time is None or picture.time >= start_s + time_s - _NEAR_S):
                    picture = resample_to_square_pixels(picture, self._pixel_aspect)
                    yield self.decoder.frame_type(count, time_s + count / float(self.rate), picture)
                    count += 1
        if not count:
            yield from self.frames()

    def subtitles(self) -> Iterator[tuple[float, str]]:
        """Yield the start and the text of each subtitle, as far as they can be read."""
        with contextlib.suppress(av.FFmpegError), self._open() as container:
            track = container.streams.subtitles[0]
            start_s = (container.start_time or 0) / av.time_base
            container.streams.video[0].discard = Discard.all
            for packet in container.demux(track):
                for subtitle in track.decode(packet) if packet.size else ():
                    if text := getattr(subtitle, "dialogue", b""):
                        yield (
                            float((packet.pts or 0) * packet.time_base) - start_s,
                            text.decode(errors="replace") + "\n",
                        )

    @property
    def clock(self) -> datetime | None:
        """Give when the recording began, by the camera, if its clock was ever set."""
        try:
            clock = datetime.fromisoformat(self.tags.get("creation_time", ""))
        except ValueError:
            return None
        return clock if clock.year > _LAST_UNSET_YEAR else None

    def _describe(self) -> Frame | None:
        """Read what the file says of itself, and give its first frame."""
        with self._open() as container:
            if not container.streams.video:
                raise InputError(f"{self.path} has no video track.")
            stream = container.streams.video[0]
            self._pixel_aspect = get_pixel_aspect(stream)
            _check_size(self.path, *compute_display_size(stream.cctx.width, stream.cctx.height, self._pixel_aspect))
            self.rate = to_fraction(stream.average_rate or stream.guessed_rate) or Fraction(30)
            self.time_base = to_fraction(stream.time_base) or Fraction(1, 90_000)
            self._stated_s = _stated_duration_s(stream)
            about_s = self._stated_s or (container.duration or 0) / av.time_base
            self.expected_frames = stream.frames or round(about_s * self.rate) or None
            self.duration_s = about_s or float((self.expected_frames or 1) / self.rate)
            self.codec, self.tagged_hlg = stream.cctx.codec.canonical_name, _is_hlg(stream)
            # The file's tags win: DJI names the drone as its encoder, and the codec as the track's.
            self.tags = {key.lower(): writable(text) for key, text in (stream.metadata | container.metadata).items()}
            self.has_subtitles = bool(container.streams.subtitles)
            self.has_djmd = _has_djmd(container)
            self._reorder_depth = stream.cctx.reorder_depth if self.codec in _SKIPPABLE_CODECS else None
        return next(self.frames(), None)

    def _recover(self) -> Frame | None:
        try:
            self.recovery = recover(self.path)
            return self._describe()
        except (av.FFmpegError, OSError) as error:
            raise InputError(f"{self.path} has no usable index, and cannot be recovered: {error.strerror}.") from error

    def _pictures(self, policy: SkipPolicy | None) -> Generator[Decoded, None, None]:
        with self._open() as container:
            if self.recovery:
                yield from _restamped(all_pictures(container), round(1 / self.rate / self.time_base))
            elif policy and self.codec in _SKIPPABLE_CODECS and self._pixel_aspect == 1:  # it measures raw pictures
                yield from needed_pictures(container, self._open, policy)
            else:
                yield from all_pictures(container)

    def _open(self) -> InputContainer:
        """To learn how frames are reordered, FFmpeg decodes the first, which is slow in 4K. Once is enough."""
        container = av.open(
            IndexedFile(self.recovery.index, self.path) if self.recovery else f"file:{self.path}",
            "r",
            options={} if self._reorder_depth is None else {"skip_frame": "all"},
            container_options=_OPEN_OPTIONS,
            hwaccel=self.decoder.hardware() if self.decoder.hardware else None,
        )
        if self._reorder_depth is not None:
            container.streams.video[0].cctx.reorder_depth = self._reorder_depth
        return container


def _restamped(pictures: Iterator[Decoded], step: int) -> Iterator[Decoded]:
    """Stamp pictures in the order shown. A recovered index has the file's order, which differs between I-frames."""
    stamp = -step
    for picture, skip in pictures:
        if picture:
            picture.pts = stamp = max(stamp + step, (picture.pts or 0) if picture.key_frame else 0)
        yield picture, skip


def _next_i_frame(container: InputContainer) -> list[Decoded]:
    """Decode the next I-frame alone. Given more packets, the decoder's threads would work ahead."""
    stream = container.streams.video[0]
    packet = next((each for each in container.demux(stream) if each.is_keyframe), None)
    return [(picture, None) for picture in (*stream.decode(packet), *stream.decode(None))] if packet else []


def _check_size(path: Path, width: int, height: int) -> None:
    if min(width, height) < MIN_SIDE_PX or max(width, height) > MAX_SIDE_PX:
        raise InputError(f"{path} is {width}x{height} px; each side must be {MIN_SIDE_PX} to {MAX_SIDE_PX} px.")


def _stated_duration_s(stream: av.VideoStream) -> float | None:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    match = re.fullmatch(r"(\d{1,4}):(\d\d):(\d\d(?:\.\d+)?)", stream.metadata.get("DURATION", ""))  # Matroska
    return 3600 * int(match[1]) + 60 * int(match[2]) + float(match[3]) if match else None


def _has_djmd(container: InputContainer) -> bool:
    """PyAV doesn't give a data track's tag, but the first sample names its schema, such as dvtm_wm265e.proto."""
    with contextlib.suppress(av.FFmpegError):
        packets = islice(container.demux(container.streams.data), _DATA_PACKETS) if container.streams.data else ()
        return any(b"dvtm_" in bytes(packet)[:_SCHEMA_BYTES] for packet in packets)
    return False


def _is_hlg(stream: av.VideoStream) -> bool:
    return stream.cctx.color_trc == ColorTrc.ARIB_STD_B67
