"""Writes the index that an MP4 lacks, and shows the two as one file without changing or copying it."""

import io
import struct
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from uavpipe.sources.video.nal_units import H264, Sample, Syntax

_UPRIGHT = struct.pack(">9I", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)


def decoder_config(syntax: Syntax, parameter_sets: Sequence[bytes]) -> bytes:
    """Pack parameter sets as an avcC or hvcC record, with no more than FFmpeg reads of it."""

    def sized(kind: int) -> list[bytes]:
        return [len(each).to_bytes(2) + each for each in parameter_sets if syntax.kind(each[0]) == kind][:1]

    groups = [(kind, sized(kind)) for kind in syntax.parameter_sets]
    if syntax is H264:
        return b"\x01\x64\x00\x33\xff" + b"".join(bytes([len(own)]) + b"".join(own) for _, own in groups)
    arrays = b"".join(struct.pack(">BH", kind, len(own)) + b"".join(own) for kind, own in groups)
    return b"\x01" + bytes(20) + bytes([3, len(groups)]) + arrays


def index_for(
    samples: Sequence[Sample], syntax: Syntax, config: bytes, size_px: tuple[int, int], rate: Fraction
) -> bytes:
    """Give what must precede a file's bytes, so that these samples of it are a video at a steady rate."""
    entry, record = (b"avc1", b"avcC") if syntax is H264 else (b"hvc1", b"hvcC")
    form = struct.pack(">6xH16xHHII4xH32xHh", 1, *size_px, 72 << 16, 72 << 16, 1, 24, -1)
    times = struct.pack(">12xII", rate.numerator, len(samples) * rate.denominator)

    def head(shift: int) -> bytes:
        tables = _box(
            b"stbl",
            _box(b"stsd", struct.pack(">4xI", 1), _box(entry, form, _box(record, config))),
            _box(b"stts", struct.pack(">4x3I", 1, len(samples), rate.denominator)),
            _box(b"stss", bytes(4), _listed("I", [number for number, each in enumerate(samples, 1) if each.is_key])),
            _box(b"stsc", struct.pack(">4x4I", 1, 1, 1, 1)),
            _box(b"stsz", bytes(8), _listed("I", [each.end - each.start for each in samples])),
            _box(b"co64", bytes(4), _listed("Q", [each.start + shift for each in samples])),
        )
        handler = _box(b"hdlr", bytes(8), b"vide", bytes(13))
        media = _box(b"mdia", _box(b"mdhd", times, bytes(4)), handler, _box(b"minf", tables))
        movie = _box(b"mvhd", times, bytes(16), _UPRIGHT, bytes(28))
        rest = bytes(4) + b"mdat"  # of size 0, which is all that follows
        return _box(b"ftyp", b"isom", bytes(4)) + _box(b"moov", movie, _box(b"trak", media)) + rest

    return head(len(head(0)))


def _box(kind: bytes, *contents: bytes) -> bytes:
    return (8 + sum(map(len, contents))).to_bytes(4) + kind + b"".join(contents)


def _listed(code: str, numbers: Sequence[int]) -> bytes:
    return struct.pack(f">I{len(numbers)}{code}", len(numbers), *numbers)


class IndexedFile(io.RawIOBase):
    """Reads as an index, followed by a file. It holds nothing open."""

    def __init__(self, index: bytes, path: Path) -> None:
        self._index, self._path, self._position = index, path, 0

    def read(self, size: int = -1) -> bytes:
        """Read up to so many bytes."""
        if not (data := self._index[self._position : self._position + size]):
            with self._path.open("rb") as file:
                file.seek(self._position - len(self._index))
                data = file.read(size)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Go to a position."""
        self._position = offset + (0, self._position, len(self._index) + self._path.stat().st_size)[whence]
        return self._position

    def readable(self) -> bool:
        """Say that it is."""
        return True

    seekable = readable
