"""Open gzip and zip files within the limits, and name the files that cannot be read."""

import gzip
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from pathlib import PurePosixPath
from typing import IO, NamedTuple

from wellstat.files.names import choose, listed
from wellstat.files.schema import NoWellsError
from wellstat.schema import InputError, TooLargeError

MAX_BYTES = 512 * 2**20
# Tables shrink some thirtyfold. Only a small, nearly empty grid shrinks much more.
FREE_BYTES, MAX_RATIO = 64 * 2**20, 100
MAX_PARTS = 4000
BLOCK = 2**20
ZIP = b"PK\x03\x04"
JSON = re.compile(rb"(\xef\xbb\xbf|\xff\xfe)?[\s\0]{0,1000}\{(?!\\rtf)")

_DAMAGED = (
    "The file cannot be unpacked ({}). It may be cut short or need a password: save or send it "
    "again."
)
_SAVE = "Save its table as CSV or .xlsx"
_FOREIGN = {  # by their first bytes
    rb"%PDF": "a PDF document. Export the wells as CSV",
    rb"\xd0\xcf\x11\xe0": f"an old or locked Office file, such as .xls. {_SAVE}",
    rb"PK\x03\x04": f"a document or a spreadsheet other than .xlsx. {_SAVE}",
    rb"IILQ": "a QuantaSoft .qlp plate. Export its amplitude and cluster data",
    rb"7z\xbc\xaf": "a 7-Zip archive, as QX Manager's .ddpcr is. Export the wells as CSV",
    rb"Rar!|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar": "an archive other than zip or gzip",
    rb"\x89HDF|MATLAB 7\.3": "in HDF5 format. In MATLAB, use `save -v7`",
    rb"PAR1|ARROW1": f"a Parquet or Arrow table. {_SAVE}",
    rb"GIF8[79]a|BM.{4}\0{4}|RIFF": "a picture or film other than PNG, JPEG or TIFF",
    rb"\{\\rtf": f"a rich text document. {_SAVE}",
    rb"(\xef\xbb\xbf)?\s{0,99}<(\?xml|!(?i:doctype)|(?i:html))": f"an XML or web page. {_SAVE}",
}


class File(NamedTuple):
    """In a zip, it is inflated only as far as it is read."""

    size: int
    open: Callable[[], IO[bytes]]

    def read(self, most: int | None = None) -> bytes:
        with blaming_the_file(_DAMAGED):
            return self.open().read(most or self.size + 1)


def check_bytes(sizes: Iterable[int], packed: bytes) -> None:
    """Stop as soon as the sizes add up to more than `packed` may grow to."""
    limit = min(MAX_BYTES, FREE_BYTES + MAX_RATIO * len(packed))
    if any(total > limit for total in accumulate(sizes)):
        raise TooLargeError(
            f"Unpacked, the file is past the limit of {limit // 2**20} MiB for one of its size. "
            "Send it uncompressed, split it, or leave out what is not needed."
        )


@contextmanager
def blaming_the_file(message: str) -> Iterator[None]:
    """Decoders meet a damaged file with errors of every type. Theirs goes in the message's {}."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(message.format(f"{error!s:.100}")) from error


def members(content: bytes) -> dict[str, File]:
    """The files in a zip, less those that macOS and editors add. Any other file has none."""
    if not content.startswith(ZIP):
        return {}
    with blaming_the_file(_DAMAGED):
        archive = zipfile.ZipFile(io.BytesIO(content))
    entries = archive.infolist()
    check_bytes((entry.file_size for entry in entries), content)
    if len(entries) > MAX_PARTS:
        raise TooLargeError(f"The zip holds more than {MAX_PARTS} files. Send one run's alone.")
    # Python inflates the other methods without regard to the size asked for.
    if any(e.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in entries):
        raise InputError("The zip uses an unusual compression. Zip it again with Deflate.")
    return {
        entry.filename: File(entry.file_size, partial(archive.open, entry))
        for entry in entries
        if not re.search(r"(^|/)((\.|~\$)[^/]*)?$", entry.filename)
    }


def is_npz(content: bytes) -> bool:
    return {PurePosixPath(name).suffix for name in members(content)} == {".npy"}


def refuse_foreign(content: bytes) -> None:
    for start, kind in _FOREIGN.items():
        if re.match(start, content, re.DOTALL):
            raise NoWellsError(f"The file cannot be read: it is {kind}.")


def files_in(
    content: bytes, name: str, part: str | None, notes: list[str]
) -> tuple[dict[str, File], str | None]:
    """The file, or those in its gzip or zip; and `part`, unless it chose one of them."""
    check_bytes([len(content)], content)
    packed = content
    if content.startswith(b"\x1f\x8b"):
        with blaming_the_file(_DAMAGED), gzip.open(io.BytesIO(content)) as stream:
            blocks = iter(lambda: stream.read(BLOCK), b"")
            check_bytes(map(len, blocks), content)  # measured before any is kept
            stream.seek(0)
            content = stream.read()
    files = members(content)
    if not files or files.keys() & {"mimetype", "[Content_Types].xml"} or is_npz(content):
        return {name: File(len(content), partial(io.BytesIO, content))}, part
    if part and (len(files) > 1 or part.casefold() in map(str.casefold, files)):
        paths = [path for path in files if PurePosixPath(path).name == part]
        only = paths[0] if len(paths) == 1 else choose(files, part, "files", "part")
        files, part = {only: files[only]}, None
    # Workbooks and .npz files are zips themselves, and share the one limit.
    inner = (members(file.read()) for file in files.values() if file.read(len(ZIP)) == ZIP)
    check_bytes((file.size for zipped in inner for file in zipped.values()), packed)
    if len(files) == 1:
        notes.append(f"Read only {listed(files)} from the zip.")
    return files, part


def unpack(content: bytes, notes: list[str]) -> bytes:
    """The same, where there must be one file."""
    files, _ = files_in(content, "", None, notes)
    if len(files) > 1:
        raise InputError(f"The zip holds {listed(files)}. Send one of them.")
    return files.popitem()[1].read()
