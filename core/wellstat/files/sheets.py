"""A text file or a worksheet as a frame of text, with a row for each line."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from statistics import mode

import charset_normalizer
import numpy as np
import polars as pl
from numpy.typing import NDArray

from wellstat.chip import check_size
from wellstat.files.schema import NoWellsError
from wellstat.json_input import count_of
from wellstat.schema import InputError, TooLargeError

MAX_CELLS = 120_000_000
# Blank and short lines are filled out to the table's width, at 16 bytes a cell.
FREE_CELLS, CELLS_PER_BYTE = 8_000_000, 2
MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 2**20
HEAD_LINES = 300
LINE = "line"
# Left to choose among all, the library takes a lone "ü" for Japanese.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]

Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Sheet:
    cells: pl.DataFrame  # in columns "0", "1" and so on
    widths: NDArray[np.intp]  # how many cells each line has
    padded_lines: int  # below so many lines, no cell needs stripping
    decimal_point: bool = True  # whether `1.234` can only be a number near 1

    def lines(self) -> Iterator[Line]:
        rows = zip(self.cells.iter_rows(buffer_size=32), self.widths, strict=False)
        for number, (cells, width) in enumerate(rows, 1):
            yield number, [cell.strip() if cell else "" for cell in cells[:width]]

    def top(self, count: int) -> list[Line]:
        """So many of the first lines that are not blank."""
        return list(islice((one for one in islice(self.lines(), HEAD_LINES) if any(one[1])), count))

    @cached_property
    def head(self) -> list[Line]:
        return self.top(HEAD_LINES)

    def body(self, after: int, header: Sequence[str] = ()) -> pl.DataFrame:
        """The filled lines below line `after`, less repeats of `header`. A blank cell is null."""
        frame = self.cells.slice(after).with_row_index(LINE, after + 1)
        if self.padded_lines > after:
            frame = frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
        if all(column.has_nulls() for column in frame.get_columns()[1:]):
            frame = frame.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
        names = {str(i): name for i, name in enumerate(header) if name}
        if names and all((frame[i] == name).any() for i, name in names.items()):
            frame = frame.remove(pl.col(i) == name for i, name in names.items())
        if frame.is_empty():
            raise NoWellsError(f"The file has nothing below its header on line {after}.")
        return frame

    def check_widths(self, body: pl.DataFrame, width: int) -> None:
        if not (last := body[str(width - 1)]).has_nulls():
            return
        suspects = body[LINE].filter(last.is_null()).to_numpy()
        if len(short := suspects[self.widths[suspects - 1] < width]):
            raise InputError(
                f"Line {short[0]} stops after {self.widths[short[0] - 1]} of {width} cells. If the "
                "file was cut short, export it again; if not, fill or remove the line."
            )


def text_sheet(content: bytes, split_at_spaces: bool, of_wells: bool) -> Sheet:
    text = _utf8(content)
    if text.find(b"\n", 0, -1) < 0:  # an editor may have added one at the end
        text = text.replace(b"\r", b"\n")
    head = list(islice(io.BytesIO(text), HEAD_LINES))
    if max(map(len, head), default=0) > MAX_LINE_BYTES:
        raise TooLargeError(f"The file has a line of over {MAX_LINE_BYTES:,} bytes.")
    mark = _separator(head, split_at_spaces)
    if of_wells and mark not in text:  # each line is a well, so too many are refused unparsed
        check_size(1, count_of("\n", text) - 1)
    if mark == b" ":
        text = _single_spaced(text)
    elif b'"' in text and b' "' in text:  # a quote counts only at the very start of a cell
        for start, spaces in product((mark, b"\n"), range(1, 9)):
            text = text.replace(start + b" " * spaces + b'"', start + b'"')
    # C2 starts a no-break space.
    padding = max(text.rfind(byte) for byte in set(b' \t"\xc2') - set(mark))
    return Sheet(*_split(text, mark), text.count(b"\n", 0, padding + 1) + 1, mark == b",")


def _utf8(content: bytes) -> bytes:
    sample = content[:4096] if content.isascii() else content  # the rest has nothing to add
    if b"\0" in sample or not sample.isascii():
        found = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=99)
        # Other text is hardly ever valid UTF-8, but a short name may look better in a code page.
        in_utf8 = (one for one in found if one.encoding == "utf_8" and b"\0" not in sample)
        encoding = getattr(next(in_utf8, found.best()), "encoding", "latin_1")
        content = content.decode(encoding, "replace").removeprefix("\ufeff").encode()
    start = content[:4096].decode(errors="replace")
    if len(re.findall(r"[\0-\x08\x0e-\x19]", start)) > len(start) / 25:
        raise NoWellsError(
            "The file is not text, .xlsx, .npy, .npz, .mat, PNG, JPEG or TIFF. Save it as one "
            "of these."
        )
    declared = re.match(rb'(?i)"?sep=[^\r\n]*', content)  # for Excel; the cells show it too
    return content[declared.end() :] if declared else content


def _separator(head: list[bytes], split_at_spaces: bool) -> bytes:
    """The first mark that parts the usual lines alike. Titles and quoted text do not count."""
    marks = [b"\t", b";", b"|", b","] + [
        b" "
    ] * split_at_spaces  # after another, a comma is decimal
    starts = b"\n".join(line.strip(b" \r\n")[:2000] for line in head)
    text = re.sub(rb'"[^"\n]*"', b"a", starts)
    lines = [*filter(None, text.split(b"\n"))]
    usual = {m: mode([line.count(m) for line in reversed(lines)]) for m in marks if m in text}
    commonest = max(usual, key=lambda m: min(usual[m], 0.5) if m == b" " else usual[m], default=b"")
    if not usual.get(commonest):
        return b","
    alike = list(islice((line for line in lines if line.count(commonest) == usual[commonest]), 5))
    return next(m for m in usual if all(line.count(m) == alike[0].count(m) > 0 for line in alike))


def _single_spaced(text: bytes) -> bytes:
    """Plain replacements, since a pattern would keep an object for every match."""
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    text = text.replace(b"\r", b"").replace(b" \n", b"\n").replace(b"\n ", b"\n")
    return text.removeprefix(b"#").strip(b" ")  # NumPy starts a header with #


def _split(text: bytes, mark: bytes) -> tuple[pl.DataFrame, NDArray[np.intp]]:
    """Polars must be told the widest line, and does not tell a missing cell from a blank one."""
    limit = min(MAX_CELLS, FREE_CELLS + CELLS_PER_BYTE * len(text))
    most = min(MAX_COLUMNS, limit // (count_of("\n", text) + 1))
    is_quoted = b'"' in text and re.search(b'(?:^|[\n%b])"' % mark, text)  # else 5" is inches
    quote = b'"' if is_quoted else b""

    def cells_of(width: int) -> pl.DataFrame:
        return pl.read_csv(
            BOM_UTF8 + text if text[:1] == b"x" else text,  # it would inflate `x^...` as zlib
            has_header=False,
            separator=mark.decode(),
            quote_char=quote.decode() or None,
            schema=dict.fromkeys(map(str, range(width)), pl.String),
            missing_columns="insert",
            raise_if_empty=False,
        )

    # Most tables are as wide as their first line throughout, and their lines need no measuring.
    width = text.count(mark, 0, text.find(b"\n")) + 1
    if not quote and 1 < width <= most:
        with suppress(pl.exceptions.PolarsError):  # a line is wider
            cells = cells_of(width)
            is_even = not cells[str(width - 1)].has_nulls()
            return cells, np.full(len(cells), width) if is_even else _widths(
                text, mark, most, limit
            )
    widths = _widths(text, mark + quote, most, limit)
    try:
        return cells_of(widths.max()), widths
    except pl.exceptions.PolarsError as error:
        raise InputError("A quote in the file is out of place. Remove it.") from error


def _widths(text: bytes, marks: bytes, most: int, limit: int) -> NDArray[np.intp]:
    ends = text.translate(None, bytes({*range(256)} - {*marks, *b"\n"}))
    ends = re.sub(rb'"[^"]*"', b"", ends.replace(b'""', b"")) if b'"' in ends else ends
    if b'"' in ends:
        line = ends.count(b"\n", 0, ends.index(b'"')) + 1
        raise InputError(f"A quote on line {line} is never closed. Remove it, or export again.")
    if marks[:1] * most in ends:
        raise TooLargeError(
            f"The table spans over {limit:,} cells or {MAX_COLUMNS:,} columns. Remove blank "
            "ones, or split it."
        )
    breaks = np.flatnonzero(np.frombuffer(ends + b"\n", np.uint8) == ord("\n"))
    return np.ediff1d(breaks, to_begin=breaks[0] + 1)
