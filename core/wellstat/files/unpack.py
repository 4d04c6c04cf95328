"""Open gzip and zip files, without letting a small one grow past the limit."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import PurePosixPath

from wellstat.files.names import choose, listed
from wellstat.schema import InputError, TooLargeError

MAX_BYTES = 512 * 2**20
# Tables shrink some thirtyfold. Only a small, nearly empty grid shrinks much more.
FREE_BYTES, MAX_RATIO = 64 * 2**20, 100
MAX_PARTS = 1000
BLOCK = 2**20
ZIP = b"PK\x03\x04"


def check_bytes(sizes: Iterable[int], packed: bytes) -> None:
    """Stop as soon as the sizes add up to more than `packed` may grow to."""
    limit = min(MAX_BYTES, FREE_BYTES + MAX_RATIO * len(packed))
    if any(total > limit for total in accumulate(sizes)):
        raise TooLargeError(
            f"Unpacked, the file is past the limit of {limit // 2**20} MiB for one of its size. "
            "Send it uncompressed, split it, or leave out what is not needed."
        )


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"The file cannot be unpacked ({error!s:.100}). It may be cut short or need a "
            "password: save or send it again."
        ) from error


def members(content: bytes) -> list[str]:
    """The files in a zip, less those that macOS and editors add."""
    with _unpacking():
        entries = zipfile.ZipFile(io.BytesIO(content)).infolist()
    check_bytes((entry.file_size for entry in entries), content)
    if len(entries) > MAX_PARTS:
        raise TooLargeError(f"The zip holds more than {MAX_PARTS} files. Send the chip's alone.")
    # Python inflates the other methods without regard to the size asked for.
    if any(e.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in entries):
        raise InputError("The zip uses an unusual compression. Zip it again with Deflate.")
    names = [entry.filename for entry in entries if not entry.filename.endswith("/")]
    return [name for name in names if not PurePosixPath(name).name.startswith((".", "~$"))]


def member(content: bytes, name: str) -> bytes:
    with _unpacking(), zipfile.ZipFile(io.BytesIO(content)) as archive:
        return archive.open(name).read(archive.getinfo(name).file_size + 1)


def is_workbook(names: list[str]) -> bool:
    return "xl/workbook.xml" in names


def is_npz(names: list[str]) -> bool:
    return bool(names) and all(name.endswith(".npy") for name in names)


def unpack(content: bytes, part: str | None, notes: list[str]) -> tuple[bytes, str | None]:
    """The file inside a gzip or zip, and `part` unless it was used up in choosing that file."""
    check_bytes([len(content)], content)
    if content.startswith(b"\x1f\x8b"):
        with _unpacking(), gzip.open(io.BytesIO(content)) as stream:
            blocks = iter(lambda: stream.read(BLOCK), b"")
            check_bytes(map(len, blocks), content)  # measured before any is kept
            stream.seek(0)
            content = stream.read()
    if not content.startswith(ZIP):
        return content, part
    names = members(content)
    if is_workbook(names) or is_npz(names):
        return content, part
    if not names or {"mimetype", "[Content_Types].xml"} & set(names):
        raise InputError("The file holds no table that can be read. Save it as .xlsx or CSV.")
    name = names[0]
    if len(names) > 1 or (part or "").casefold() == name.casefold():
        name, part = choose(names, part, "files", "part"), None
    notes.append(f"Read {listed([name])} from the zip.")
    if others := [other for other in names if other != name]:
        notes.append(f"Files not used: {listed(others)}.")
    return member(content, name), part
