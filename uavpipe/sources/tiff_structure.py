"""Detects a TIFF whose tags are cut off. GDAL opens it without them, so a map would lose its georeferencing."""

import struct
from pathlib import Path

_TYPE_SIZES_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 16: 8, 17: 8, 18: 8}
"""By the field types of TIFF 6.0 and BigTIFF."""
_BIGTIFF_VERSION = 43


def has_truncated_tags(path: Path) -> bool:
    """Return whether the first directory of the TIFF `path`, or the value of a tag in it, ends beyond the file."""
    with path.open("rb") as file:
        header, size_bytes = file.read(16), path.stat().st_size
        order = ">" if header.startswith(b"MM") else "<"
        try:
            is_big = struct.unpack_from(f"{order}H", header, 2)[0] == _BIGTIFF_VERSION
            offset, count = struct.Struct(order + "IQ"[is_big]), struct.Struct(order + "HQ"[is_big])
            entry = struct.Struct(order + ("HHQQ" if is_big else "HHII"))
            file.seek(min(offset.unpack_from(header, offset.size)[0], size_bytes))
            (entry_count,) = count.unpack(file.read(count.size))
            for _ in range(entry_count):
                _, field_type, value_count, value_offset = entry.unpack(file.read(entry.size))
                value_bytes = value_count * _TYPE_SIZES_BYTES.get(field_type, 0)
                if value_bytes > offset.size and value_offset + value_bytes > size_bytes:
                    return True
        except struct.error:
            return True
    return False
