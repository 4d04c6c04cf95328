"""Match the names in a file however they are spelled, and quote them in messages."""

import re
from collections.abc import Collection, Iterable

from wellstat.chip import Lattice
from wellstat.schema import InputError

ONLY_PANEL = "chip"
DYE = re.compile(r"fam|vic|hex|aby|jun|tamra|cy\d+|atto\d+|evagreen|sybr|red|green|blue|yellow")


def key(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def listed(names: Iterable[str], most: int = 40) -> str:
    quoted = [repr(name[:60]) for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def choose(names: Collection[str], wanted: str | None, things: str, option: str) -> str:
    """The one of `names` that the caller's `option` asks for."""
    if wanted is not None and wanted in names:
        return wanted
    matches = [name for name in names if wanted is not None and key(name) == key(wanted)]
    if len(matches) == 1:
        return matches[0]
    mend = f"Choose with `{option}`" if wanted is None else f"`{option}` names {listed([wanted])}"
    raise InputError(f"{mend}; the file's {things} are {listed(names)}.")


def settle_lattice(asked: Lattice | None, fixed: Lattice | None = None) -> Lattice:
    """The lattice that the file fixes, or else the one that the caller asked for."""
    if fixed and asked and fixed != asked:
        raise InputError(f"This file's lattice is `{fixed}`, not `{asked}`. Leave `lattice` out.")
    if lattice := fixed or asked:
        return lattice
    raise InputError(
        "The file does not say how its wells lie. Set `lattice` to square, hex-even-rows, "
        "hex-odd-rows, hex-even-columns or hex-odd-columns."
    )
