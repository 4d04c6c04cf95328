"""The arrays in a MATLAB file of version 5 to 7.

SciPy's reader is not used: one damaged byte can make it crash the process, and it inflates a
variable without limit.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wellstat.files.unpack import BLOCK, MAX_PARTS, check_bytes
from wellstat.schema import InputError, TooLargeError

_HEADER_BYTES = 128
_COMPRESSED = 15
_DTYPES = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}
_NUMERIC_CLASSES = range(6, 16)
_CLASS_AND_COMPLEX_BITS = 0x8FF


def variables(content: bytes) -> dict[str, NDArray[Any] | None]:
    """Each variable by name; None unless it is a full array of real numbers."""
    if content.startswith(b"MATLAB 7.3"):
        raise InputError("This .mat file is of version 7.3. Save it again with `save -v7`.")
    order = "<" if content[126:_HEADER_BYTES] == b"IM" else ">"
    stored: list[tuple[int, memoryview]] = []
    for element in _elements(memoryview(content)[_HEADER_BYTES:], order):
        stored.append(element)
        if len(stored) > MAX_PARTS:
            raise TooLargeError(f"The file has over {MAX_PARTS} variables. Save the chip's alone.")
    packed = (data for kind, data in stored if kind == _COMPRESSED)
    check_bytes((size for data in packed for size in _inflated(data)), content)
    found = {}
    for kind, data in stored:
        if kind == _COMPRESSED:
            _, data = next(_elements(memoryview(zlib.decompress(data)), order))
        name, array = _variable(data, order)
        if name:  # MATLAB keeps the insides of strings, tables and dates in a nameless array
            found[name] = array
    return found


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Each element's type and bytes."""
    while data:
        kind, size = struct.unpack_from(f"{order}II", data)
        if kind >> 16:  # up to four bytes are kept in the tag itself
            yield kind & 0xFFFF, data[4 : 4 + (kind >> 16)]
            size = 0
        elif size > len(data) - 8:
            raise EOFError("it ends early")
        else:
            yield kind, data[8 : 8 + size]
        data = data[8 + size + (0 if kind == _COMPRESSED else -size % 8) :]


def _inflated(packed: memoryview) -> Iterator[int]:
    """The unpacked size, a piece at a time."""
    stream, step = zlib.decompressobj(), BLOCK // 64
    for start in range(0, len(packed), step):
        yield len(stream.decompress(packed[start : start + step]))
        if stream.eof:
            return


def _variable(data: memoryview, order: str) -> tuple[str, NDArray[Any] | None]:
    parts = _elements(data, order)
    (_, flags), (_, shape), (_, name) = next(parts), next(parts), next(parts)
    array = None
    if struct.unpack_from(f"{order}I", flags)[0] & _CLASS_AND_COMPLEX_BITS in _NUMERIC_CLASSES:
        kind, values = next(parts)
        array = np.frombuffer(values, order + _DTYPES[kind])
        array = array.reshape(np.frombuffer(shape, f"{order}i4")[:32], order="F")
    return str(name[:64], "ascii", "replace"), array
