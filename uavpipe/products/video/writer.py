"""H.264 that plays in a browser, also when the disk fills part of the way."""

import contextlib
import os
import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

from uavpipe.sources.video.yuv import Nv12Maker
from uavpipe.support.machine import usable_cores

X264, NVENC = "libx264", "h264_nvenc"
_MAX_THREADS = 6
"""Each holds several frames."""
# The file is fragmented while it grows, so every whole fragment plays. Closing makes it an ordinary MP4.
_MUXER_OPTIONS = {"movflags": "hybrid_fragmented+delay_moov", "frag_duration": "250000"}
_STEADY_PAN = "b-adapt=0:scenecut=0:b-pyramid=none:partitions=i8x8,i4x4:mbtree=0:rc-lookahead=0"
"""A flight has no cuts, and all of its picture moves alike. Not searching or looking ahead halves the work."""
_USUAL = {
    X264: {"preset": "veryfast", "crf": "20", "x264-params": _STEADY_PAN},
    NVENC: {"preset": "p4", "rc": "vbr", "cq": "26", "b": "0"},
}
_LIVE = {"preset": "ultrafast", "crf": "26", "tune": "zerolatency"}


def has_nvenc(size_px: tuple[int, int]) -> bool:
    """Tell whether the card can encode video of this size.

    Only trying tells: some cards have no encoder, and others limit its sizes and its users.
    """
    try:
        codec = av.CodecContext.create(NVENC, "w")
        assert isinstance(codec, av.VideoCodecContext)
        (codec.width, codec.height), codec.pix_fmt, codec.time_base = size_px, "nv12", Fraction(1, 30)
        codec.options = dict(_USUAL[NVENC])
        codec.open()
    except (av.FFmpegError, ValueError):
        return False
    return True


class VideoWriter:
    """`write` and `close` raise OSError when the disk is full; `salvage` then keeps what plays."""

    def __init__(
        self,
        path: Path,
        size_px: tuple[int, int],
        rate: Fraction,
        time_base: Fraction,
        *,
        live: bool = False,
        encoder: str = X264,
    ) -> None:
        """`live` takes less work, for a larger file."""
        self._path, self._time_base = path, time_base
        self._held: av.VideoFrame | None = None
        self._frame_ticks = max(round(1 / (rate * time_base)), 1)
        self._last_pts, self._maker = -1, Nv12Maker()
        self._container = av.open(f"file:{path}", "w", format="mp4", container_options=_MUXER_OPTIONS)
        stream = self._container.add_stream(encoder, rate=rate, options=_LIVE if live else _USUAL[encoder])
        assert isinstance(stream, av.VideoStream)
        self._stream, codec = stream, stream.cctx
        (codec.width, codec.height), codec.pix_fmt, codec.thread_type = size_px, "nv12", "AUTO"
        codec.thread_count = 1 if live else min(usable_cores() + 1, _MAX_THREADS)
        stream.time_base = codec.time_base = time_base
        codec.gop_size = max(1, round(2 * rate))
        codec.color_range, codec.color_primaries, codec.color_trc = (
            ColorRange.MPEG,
            ColorPrimaries.BT709,
            ColorTrc.BT709,
        )

    def write(self, picture: np.ndarray | av.VideoFrame, time_s: float) -> None:
        """Write an RGB array, or an NV12 frame. The first one's colour matrix is the file's."""
        picture = self._maker.from_rgb(picture) if isinstance(picture, np.ndarray) else picture
        if self._last_pts < 0:
            self._stream.cctx.colorspace = picture.colorspace
        self._last_pts = max(self._last_pts + 1, round(time_s / self._time_base))
        picture.pts, picture.time_base = self._last_pts, self._time_base
        previous, self._held = self._held, picture
        if previous is not None:
            self._mux(self._stream.encode(previous))

    def close(self) -> None:
        """Write the last frame as an I-frame, and close the file."""
        if self._held is not None:
            # FFmpeg's muxer hides the last frame if a fragment begins with frames that are stored after it.
            self._held.pict_type = PictureType.I
            self._mux(self._stream.encode(self._held))
        self._mux(self._stream.encode())
        self._container.close()

    def _mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = self._frame_ticks  # or the file would end where its last frame begins
        self._container.mux(packets)

    def salvage(self) -> bool:
        """Cut the file back to its last whole fragment, and say whether there was one."""
        with contextlib.suppress(OSError, av.FFmpegError):
            self._container.close()
        if not self._path.exists():
            return False
        whole_bytes = _end_of_whole_fragments(self._path)
        os.truncate(self._path, whole_bytes)
        return whole_bytes > 0


def _end_of_whole_fragments(path: Path) -> int:
    """Find where the last whole fragment ends.

    An MP4 is a row of boxes, each led by its size and kind. A fragment ends with an `mdat` box.
    """
    size_bytes, offset, end = path.stat().st_size, 0, 0
    with path.open("rb") as file:
        while offset + 8 <= size_bytes:
            file.seek(offset)
            box_bytes, kind = struct.unpack(">I4s", file.read(8))
            offset += box_bytes
            if box_bytes < 8 or offset > size_bytes:
                break
            if kind == b"mdat":
                end = offset
    return end
