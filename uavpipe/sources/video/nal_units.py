"""Finds the H.264 or HEVC frames among the bytes of an MP4 that has no index."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from mmap import mmap

from uavpipe.support.progress import heartbeat

Data = bytes | mmap
_SIZE, _SMALL_SIZE = rb"\x00[\x00-\x7f]..", rb"\x00\x00[\x00-\x0f]."
"""Each unit is led by its size in four bytes: under 8 MB for a slice, and under 4 kB for a header."""
_FORBIDDEN = re.compile(rb"\x00\x00[\x00-\x02]")
"""Within a unit, these are escaped."""
_MAX_BETWEEN_BYTES = 16_000
"""Of sound and telemetry, between two frames."""
_H264_NON_IDR, _H264_SEI = 1, 6
"""Values of nal_unit_type."""
_RECOVERY_POINT = 6
"""An SEI payloadType."""
_SEI_HEADER = re.compile(rb"(\xff*[^\xff])(\xff*[^\xff])")
_H264_I_SLICE_BYTES = (0x88, *range(0xB0, 0xC0))
"""The first byte of a slice header with first_mb_in_slice 0, and slice_type 7 or 2."""


@dataclass(frozen=True)
class Syntax:
    """How a codec's units begin."""

    codec: str
    opening: re.Pattern[bytes]
    """A unit that can be the first of a frame. It is strict, since it is sought among other tracks' bytes."""
    any_unit: re.Pattern[bytes]
    shift: int
    mask: int
    """They take the type out of a unit's first byte."""
    slices: range
    key_slices: range
    parameter_sets: range

    def kind(self, first_byte: int) -> int:
        """Give a unit's type."""
        return first_byte >> self.shift & self.mask


def _pattern(slice_start: bytes, header_start: bytes) -> re.Pattern[bytes]:
    return re.compile(b"%s(?:%s)|%s(?:%s)" % (_SIZE, slice_start, _SMALL_SIZE, header_start), re.DOTALL)


_H264_SLICE, _H264_HEADER = rb"[\x01\x21\x41\x61\x25\x45\x65]", rb"[\x06\x09\x27\x47\x67\x28\x48\x68]"
_HEVC_SLICE, _HEVC_HEADER = rb"[\x00\x02\x04\x06\x08\x0a\x0c\x0e\x10\x12\x26\x28\x2a][\x01-\x07]", rb"[@BDFN]\x01"
H264 = Syntax(
    "h264",
    opening=_pattern(_H264_SLICE + rb"[\x88\x9a\x9b\x9e\x9f\xa8-\xaf\xb8-\xbf\xe0-\xff]", _H264_HEADER),
    any_unit=_pattern(_H264_SLICE, _H264_HEADER),
    shift=0,
    mask=31,
    slices=range(1, 6),
    key_slices=range(5, 6),
    parameter_sets=range(7, 9),
)
HEVC = Syntax(
    "hevc",
    opening=_pattern(_HEVC_SLICE + rb"[\x80-\xff]", _HEVC_HEADER),
    any_unit=_pattern(_HEVC_SLICE, _HEVC_HEADER),
    shift=1,
    mask=63,
    slices=range(22),
    key_slices=range(16, 22),
    parameter_sets=range(32, 35),
)


@dataclass
class Sample:
    """The bytes of one frame."""

    start: int
    end: int
    has_slice: bool = False
    is_key: bool = False
    has_recovery_point: bool = False
    starts_open_gop: bool = False
    """Whether it is an H.264 I-frame that is a recovery point but no IDR."""


def find_samples(data: Data, syntax: Syntax, end: int) -> list[Sample]:
    """List the whole frames before `end`, from the first I-frame on, in the order of the file."""
    samples: list[Sample] = []
    for start, unit_end in units(data, syntax, 0, end):
        heartbeat.set()
        kind = syntax.kind(data[start + 4])
        first_bits = data[start + 5 + syntax.shift]  # HEVC's header has a second byte
        opens_frame = kind not in syntax.slices or first_bits >= 0x80
        if not samples or samples[-1].end != start or (opens_frame and samples[-1].has_slice):
            samples.append(Sample(start, unit_end))
        samples[-1].end = unit_end
        samples[-1].has_slice |= kind in syntax.slices
        samples[-1].is_key |= kind in syntax.key_slices
        if syntax is H264 and kind == _H264_SEI:
            samples[-1].has_recovery_point |= _RECOVERY_POINT in _read_sei_types(data[start + 5 : unit_end])
        elif samples[-1].has_recovery_point and kind == _H264_NON_IDR and first_bits in _H264_I_SLICE_BYTES:
            samples[-1].is_key = samples[-1].starts_open_gop = True
    first = next((row for row, sample in enumerate(samples) if sample.is_key), len(samples))
    return [sample for sample in samples[first:] if sample.has_slice]


def _read_sei_types(escaped_payload: bytes) -> Iterator[int]:
    """Yield the payloadType of each message in an SEI unit (H.264, 7.3.2.3.1)."""
    payload, offset = escaped_payload.replace(b"\0\0\3", b"\0\0"), 0
    while header := _SEI_HEADER.match(payload, offset):
        yield sum(header[1])
        offset = header.end() + sum(header[2])


def units(data: Data, syntax: Syntax, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each unit, with its size. What other tracks wrote between them is skipped."""
    match = syntax.opening.search(data, start, end)
    while match:
        start, unit_end = match.start(), _end_of(data, match.start())
        successor = syntax.any_unit.match(data, unit_end, end)
        # Zeros before a real unit, with the first bytes of its size, can read as a shorter one. Conversely, a recovery
        # point SEI (00 00 00 05 06 06) reads as a longer unit from its second byte. Only a real unit has a successor.
        rivals = (start + step for step in (1, 2, 3) if not successor and syntax.opening.match(data, start + step, end))
        if _is_unit(data, syntax, start, end) and not any(_is_unit(data, syntax, each, end) for each in rivals):
            yield start, unit_end
            match = successor or syntax.opening.search(data, unit_end, end)
        else:
            match = syntax.opening.search(data, start + 1, end)


def _end_of(data: Data, start: int) -> int:
    return start + 4 + int.from_bytes(data[start : start + 4])


def _is_unit(data: Data, syntax: Syntax, start: int, limit: int) -> bool:
    """Tell a unit from bytes that begin like one by chance, and would swallow a row of real ones."""
    if not start + 6 + syntax.shift <= (end := _end_of(data, start)) <= limit:
        return False
    if (forbidden := _FORBIDDEN.search(data, start + 4, end)) and data[forbidden.start() : end].strip(b"\0"):
        return False
    row_lengths: dict[int, int] = {}  # by where each row of units ends
    for inner in (match.start() for match in syntax.opening.finditer(data, start + 1, end)):
        if (inner_end := _end_of(data, inner)) <= end:
            before = [count for at, count in row_lengths.items() if 0 <= inner - at < _MAX_BETWEEN_BYTES]
            row_lengths[inner_end] = 1 + max(before, default=0)
            if row_lengths[inner_end] == 3:
                return False
    return True
