"""JSON of up to ten million wells, parsed in memory that its size bounds."""

import json
import re
from codecs import BOM_UTF8
from collections import Counter
from typing import Any

import numpy as np

from wellstat.schema import InputError, TooLargeError

# Values and names are counted before parsing, by their commas and colons.
MAX_VALUES = 2_000_000  # each becomes a Python object
MAX_NAMES = 200_000  # each may become several errors, which pydantic gathers without limit
MAX_TEXT_BYTES = 2**27
MAX_WIDE_BYTES = 2**24  # in strings that are not all ASCII
FEW_VALUES, FEW_NAMES = 5000, 200

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_ROW = re.compile(rb"\[([\s01,nul]++)\]")
_STRING_OR_ROW = re.compile(_STRING.pattern + b"|" + _ROW.pattern, re.DOTALL)


def count_of(character: str, text: bytes) -> int:
    """Five times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(character)))


def has_few_values(body: bytes) -> bool:
    return count_of(",", body) <= FEW_VALUES and count_of(":", body) <= FEW_NAMES


def parse_chips(body: bytes) -> Any:
    """For a body in which every array of 0, 1 and null is a row of wells."""
    if not has_few_values(body):
        _check_count(count_of('"', body) // 2 + count_of("[", body), MAX_VALUES, "values")
        if _ROW.search(body):
            body = _STRING_OR_ROW.sub(_row_as_string, body)
    return parse_json(body)


def parse_json(body: bytes) -> Any:
    _check_count(count_of(",", body), MAX_VALUES, "values")
    _check_count(count_of(":", body), MAX_NAMES, "names")
    _check_count(len(body), MAX_TEXT_BYTES, "characters")
    try:
        text = _as_ascii(body) if len(body) > MAX_WIDE_BYTES else body
        return json.loads(text, object_pairs_hook=_object)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        near = error.doc[max(error.pos - 20, 0) : error.pos + 20]
        raise InputError(f"This is not JSON: {error.msg}, near {near!r}.") from None
    except (ValueError, RecursionError):
        raise InputError(
            "The JSON cannot be read. Use UTF-8, and ordinary numbers and depth."
        ) from None


def _check_count(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise TooLargeError(
            f"The JSON holds over {limit:,} {things}. Send less at once, and check that any "
            "wells are written 0, 1 or null."
        )


def _as_ascii(body: bytes) -> str:
    """One emoji makes Python hold all the text around it at four bytes a character."""
    if not (encoding := json.detect_encoding(body)).startswith("utf-8"):
        body = body.decode(encoding).encode()
    _check_count(count_of('"', body) // 2, MAX_VALUES + MAX_NAMES, "values")
    wide_bytes = 0

    def escaped(string: re.Match[bytes]) -> bytes:
        nonlocal wide_bytes
        text = string[0]
        if text.isascii() and b"\\u" not in text:
            return text
        wide_bytes += len(text)
        _check_count(wide_bytes, MAX_WIDE_BYTES, "bytes of text that is not ASCII")
        return json.dumps(json.loads(text)).encode()

    return _STRING.sub(escaped, body).removeprefix(BOM_UTF8).decode("ascii")


def _row_as_string(match: re.Match[bytes]) -> bytes:
    """`[0, 1, null]` as `"01x"`, which means the same and takes a byte a well, not eight."""
    if match[1] is None:
        return match[0]
    cells = match[1].replace(b"null", b"x").translate(None, b" \t\r\n")
    wells, commas = cells[::2], cells[1::2]
    if len(cells) % 2 and not wells.translate(None, b"01x") and not commas.strip(b","):
        return b'"%b"' % wells
    return match[0]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON lets a repeated name replace the first, which would drop a channel or a panel."""
    members = dict(pairs)
    if len(members) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InputError(f"The name {name!r:.60} stands twice in one object. Rename or remove one.")
    for pair in pairs:
        for text in pair:
            if isinstance(text, str) and not text.isascii():
                text.encode()  # refuses half a surrogate pair, which could never be sent back
    return members
