"""Recovers the frames of an MP4 or MOV that was never closed, as after a dead battery."""

import contextlib
import mmap
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.codec.context import Flags

from uavpipe.errors import InputError
from uavpipe.sources.srt import MAX_FILE_MB, find_srt, srt_cues
from uavpipe.sources.video.mp4_index import decoder_config, index_for
from uavpipe.sources.video.nal_units import H264, HEVC, Data, Sample, Syntax, find_samples, units
from uavpipe.sources.video.rationals import to_fraction
from uavpipe.support.files import read_text

_SNIFFED_BYTES, _TRIED_FRAMES, _TRIED_CLIPS = 20_000_000, 8, 40
_MAX_FRAME_S, _USUAL_RATE = 0.21, Fraction(30)
"""An SRT with shorter steps has a record for each frame."""
_MAX_RATE = 240
"""Headers that state more give their clock's ticks."""
_X264_OPTIONS = re.compile(
    rb" (cabac|ref|8x8dct|chroma_qp_offset|constrained_intra|bframes|b_pyramid|weight[bp]|keyint|crf|qp|bitrate)"
    rb"=(-?\d{1,6}(?:\.\d)?)(?= )"
)
"""Those that shape the parameter sets. x264 writes them into its first frame, but not the picture's size."""
_USUAL_SIZES_PX = (
    *((4096, 2160), (3840, 2160), (2720, 1530), (2688, 1512), (2560, 1440), (1920, 1200), (1920, 1080), (1600, 1200)),
    *((1280, 1024), (1280, 960), (1280, 800), (1280, 720), (1024, 768), (960, 540), (800, 600), (854, 480)),
    *((640, 480), (640, 360)),
)
"""The larger come first, since the top of a picture decodes without a fault too."""


@dataclass(frozen=True)
class Recovery:
    index: bytes
    """What to read before the file's own bytes."""
    note: str


@dataclass(frozen=True)
class _Config:
    """A guess at the decoder's parameters, which were to be written with the index."""

    record: bytes
    origin: str
    rate: Fraction | None = None
    size_px: tuple[int, int] | None = None
    is_own: bool = False


def recover(path: Path) -> Recovery:
    """Index the frames of a file that has no usable index. The file is only read."""
    return _recover(path, path.stat().st_size, path.stat().st_mtime_ns)


@lru_cache(8)
def _recover(path: Path, *version: int) -> Recovery:
    fault = "no usable index: it was cut off, or never closed"
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        syntax = max((H264, HEVC), key=lambda each: _bytes_in(find_samples(data, each, min(_SNIFFED_BYTES, len(data)))))
        if not (samples := find_samples(data, syntax, len(data))):
            raise InputError(f"{path} is an MP4 or MOV with {fault}. It holds no whole H.264 or HEVC frame.")
        # After an open GOP's I-frame, the next frames refer to the previous file, which a strict decoder rejects.
        tried_count = 1 if samples[0].starts_open_gop else _TRIED_FRAMES
        packets = [data[each.start : each.end] for each in samples[:tried_count]]
        clips = list(_of_clips(path, syntax))
        configs = chain(_own(data, syntax, samples[0]), clips, _as_x264(packets[0]))
        found = next(((each, got) for each in configs if (got := _decoded(packets, syntax, each))), None)
    if not found:
        advice = "To recover its frames, put a sound clip from the same camera and settings beside it."
        raise InputError(f"{path} is an MP4 or MOV with {fault}. {advice}")
    config, decoder = found
    stated = to_fraction(decoder.framerate) if config.is_own and 1 <= (decoder.framerate or 0) <= _MAX_RATE else None
    size_px = decoder.width, decoder.height
    alike = (each.rate for each in (config, *clips) if each.size_px == size_px)
    rate = _srt_rate(path) or stated or next(alike, None)
    pace = f"{float(rate):.4g} a second" if rate else f"an assumed {_USUAL_RATE} a second"
    note = f"The video has {fault}. {len(samples):,} frames were recovered {config.origin}, at {pace}."
    return Recovery(index_for(samples, syntax, config.record, size_px, rate or _USUAL_RATE), note)


def _bytes_in(samples: Sequence[Sample]) -> int:
    return sum(each.end - each.start for each in samples)


def _own(data: Data, syntax: Syntax, first: Sample) -> Iterator[_Config]:
    spans = units(data, syntax, first.start, first.end)
    if sets := [data[start + 4 : end] for start, end in spans if syntax.kind(data[start + 4]) in syntax.parameter_sets]:
        yield _Config(decoder_config(syntax, sets), "by its own headers", is_own=True)


def _of_clips(path: Path, syntax: Syntax) -> Iterator[_Config]:
    """Yield the parameters of the card's other clips, those that were written nearest in time first."""
    card = path.absolute().parent.parent
    near = card.glob("*/*") if card.name.upper() == "DCIM" else path.parent.glob("*")
    clips = [each for each in near if each.suffix.lower() == path.suffix.lower() and each != path and each.is_file()]
    for clip in sorted(clips, key=lambda each: (abs(each.stat().st_mtime - path.stat().st_mtime), each))[:_TRIED_CLIPS]:
        with (
            contextlib.suppress(av.FFmpegError, IndexError),
            av.open(f"file:{clip}", "r", "mov") as container,
        ):
            stream = container.streams.video[0]
            form = stream.cctx
            if form and form.codec.canonical_name == syntax.codec and form.extradata:
                rate = to_fraction(stream.average_rate)
                yield _Config(form.extradata, f"with the help of {clip.name}", rate, (form.width, form.height))


def _as_x264(first_packet: bytes) -> Iterator[_Config]:
    """Yield the parameters that x264 makes of the options in a frame, for each usual size."""
    text = re.search(rb"x264 - core [ -~]+", first_packet)
    options = b":".join(b"=".join(pair) for pair in _X264_OPTIONS.findall(text[0])).decode() if text else ""
    for size_px in _USUAL_SIZES_PX if options else ():
        encoder = av.CodecContext.create("libx264", "w")
        (encoder.width, encoder.height), encoder.pix_fmt, encoder.time_base = size_px, "yuv420p", 1 / _USUAL_RATE
        encoder.flags, encoder.options = Flags.global_header, {"x264-params": f"psy=0:threads=1:{options}"}
        with contextlib.suppress(av.FFmpegError):
            encoder.open()
            sets = list(filter(None, re.split(b"\0?\0\0\1", encoder.extradata or b"")))
            yield _Config(decoder_config(H264, sets), "by its encoder's options")


def _decoded(packets: Sequence[bytes], syntax: Syntax, config: _Config) -> av.VideoCodecContext | None:
    """Give a decoder with these parameters, if it has decoded the frames without a fault."""
    decoder = av.CodecContext.create(syntax.codec, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.extradata, decoder.options, decoder.thread_count = config.record, {"err_detect": "explode"}, 1
    try:
        pictures = [picture for each in (*map(av.Packet, packets), None) for picture in decoder.decode(each)]
    except av.FFmpegError:
        return None
    return decoder if pictures and not any(picture.is_corrupt for picture in pictures) else None


def _srt_rate(video: Path) -> Fraction | None:
    with contextlib.suppress(InputError):
        srt = find_srt(video)
        steps_s = np.diff([time_s for time_s, _ in srt_cues(read_text(srt, "flight log", MAX_FILE_MB))] if srt else [])
        if len(steps_s) and 0 < (step_s := np.median(steps_s)) < _MAX_FRAME_S:
            frames = np.rint(steps_s / step_s).sum()  # a record may be missing
            return Fraction(frames / steps_s.sum()).limit_denominator(1001)
    return None
