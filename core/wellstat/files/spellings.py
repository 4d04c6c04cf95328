"""Options as a form or a command line spells them, such as `FAM=1200,VIC=850.5`."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real

from wellstat.schema import InputError

MAX_TEXT = 2000
LONE_CHANNEL = "*"  # stands for the name that a bare threshold leaves out
# A comma parts two pairs only after a value and before another name with its `=`.
_PAIR = re.compile(r"\s*([^=]+)=([^=]+?)(?:(?:;|,(?!\d[\d.]*\s*[,;]))(?=[^=]+=)|[,;\s]*$)")
_BARE = r"\s*[-+.\d][-+.,\deE]*\s*"


def names(given: object) -> object:
    """`FAM,VIC`, or a JSON array."""
    if isinstance(given, tuple) and len(given) == 1:  # as one use of a command's option gives it
        given = given[0]
    if not isinstance(given, str):
        return given
    if given.lstrip().startswith('["'):
        with suppress(ValueError, RecursionError):
            return json.loads(given)
    return [_unquoted(name) for name in re.split("[,;]", given) if name.strip()] or None


def columns(given: object, roles: tuple[str, ...]) -> object:
    """`row=Y,column=X`."""
    pairs = _pairs(given, "columns", "row=Y,column=X")
    if not all(str(role).lower() in roles for role in pairs):
        raise InputError(f"The roles in `columns` are {', '.join(roles)}.")
    return {role.lower(): name for role, name in pairs.items()} or None


def thresholds(given: object, decimal: str | None) -> object:
    """`auto`, `1200`, or `FAM=1200,VIC=auto`."""
    if _is_auto(given):
        return "auto"
    if isinstance(given, Real) or (isinstance(given, str) and re.fullmatch(_BARE, given)):
        given = {LONE_CHANNEL: given}
    pairs = _pairs(given, "thresholds", "FAM=1200,VIC=850.5")
    return {name: _threshold(value, decimal) for name, value in pairs.items()} or None


def _is_auto(given: object) -> bool:
    return isinstance(given, str) and given.strip().lower() == "auto"


def _unquoted(name: str) -> str:
    """Our messages put names in quotes."""
    return re.sub(r"""^(['"`])(.+)\1$""", r"\2", name.strip())


def _pairs(given: object, option: str, example: str) -> dict[str, object]:
    if isinstance(given, tuple):  # an option that was repeated
        given = ";".join(map(str, given))
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    if not isinstance(given, str):
        raise InputError(f"Give `{option}` as a mapping, or as text such as `{example}`.")
    pairs: dict[str, object] = {}
    text, at = given.strip(), 0
    while at < len(text):
        match = _PAIR.match(text, at) if len(text) <= MAX_TEXT else None
        if not match or _unquoted(match[1]) in pairs:
            raise InputError(f"Write `{option}` as in `{example}`, with each name once.")
        pairs[_unquoted(match[1])], at = _unquoted(match[2]), match.end()
    return pairs


def _threshold(value: object, decimal: str | None) -> float | str:
    if _is_auto(value):
        return "auto"
    with suppress(ValueError, OverflowError):
        number = _number(value.strip(), decimal) if isinstance(value, str) else value
        if isinstance(number, Real) and not isinstance(number, bool) and math.isfinite(number):
            return float(number)
    raise InputError(
        "Each of `thresholds` must be a number or `auto`, as in `FAM=1200,VIC=850.5`. For a "
        "comma in a number, set `decimal`."
    )


def _number(text: str, decimal: str | None) -> float:
    thousands = {"comma": ".", "point": ","}.get(decimal or "")
    if thousands and re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([.,]\d*)?", text):
        text = text.replace(thousands, "")
    return float(text.replace(",", ".") if decimal == "comma" else text)
