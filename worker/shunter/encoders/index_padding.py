"""Blanks the unused parts of embedded Chroma's index files.

hnswlib writes them from uninitialised memory, and writes a small index anew each time that it is opened. They can
therefore hold any text that the process has read, such as the one that it is forgetting.
"""

import struct
from pathlib import Path

# The start of header.bin: the format's version, an offset, the capacity, the number of vectors and each one's size.
_HEADER, _VERSION = struct.Struct("<i4Q"), 1
# Some file systems round a file's time down by up to this much.
_CLOCK_SECONDS = 2


def blank_padding(database: Path, since: float = 0.0) -> None:
    """Zero what no vector uses in each index that was written since that time. The caller must hold the lock."""
    for path in database.glob("*/header.bin"):
        if path.stat().st_mtime < since - _CLOCK_SECONDS or len(header := path.read_bytes()) < _HEADER.size:
            continue
        version, _, _, count, size = _HEADER.unpack_from(header)
        if version == _VERSION:
            _blank_from(path.with_name("data_level0.bin"), count * size)
            # Only an index of cosines uses the lengths, and ours are of inner products.
            _blank_from(path.with_name("length.bin"), 0)


def _blank_from(path: Path, start: int) -> None:
    if path.exists() and (unused := path.stat().st_size - start) > 0:
        with path.open("r+b") as file:
            file.seek(start)
            file.write(bytes(unused))
