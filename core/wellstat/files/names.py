"""Match the names in a file however they are spelled, and quote them in messages."""

import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from wellstat.numbers import joined
from wellstat.schema import InputError

ONLY_PANEL = "chip"
DYE = re.compile(
    r"6?fam|vic|hex|tet|joe|aby|jun|rox|tamra|fitc|gfp|evagreen|sybr(green)?|(texas|far)?red|green|"
    r"blue|yellow|orange|crimson|(cy|atto|alexa|alexafluor|quasar)\d+"
)
_LIGHT = "(?:amplitude|rfu|intensity|fluorescence|fluo|signal|mean|value)"
CALL_SUFFIX = re.compile(r"(?i)(?<=\w)[ _.](pos|positive|call)$")
_AFFIX = re.compile(rf"(?i)^({_LIGHT}+[\W_]+)+|([\W_]*{_LIGHT}){{1,3}}[\W_]*$|[ _.]amp$")


def key(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def stem(name: str) -> str:
    """The channel that a column is named for: FAM, for `FAM Amplitude` and `FAM_pos`."""
    return _AFFIX.sub("", CALL_SUFFIX.sub("", name[:200]))


def natural(name: str) -> tuple[str, str]:
    """Sorts A2 before A10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name


def is_dye(name: str) -> bool:
    """Or a numbered channel."""
    return bool(DYE.fullmatch(key(name)) or re.fullmatch(r"(c|ch|chan|channel)\d+", key(name)))


def well_in(path: str) -> str | None:
    """A01, for `run_A01_Amplitude.csv`."""
    well = r"(?<![^\W_])(?:[A-P](?:0[1-9]|1\d|2[0-4])|[A-H][1-9])(?![^\W_])"
    wells: list[str] = re.findall(well, PurePosixPath(path).name)
    return wells[-1] if wells else None


def listed(names: Iterable[str], most: int = 40) -> str:
    """Names from a file or a caller: quoted, and shortened."""
    shortened = (name if len(name) <= 60 else f"{name[:28]}...{name[-29:]}" for name in names)
    return joined(map(repr, shortened), most)


def note_unused(
    things: str, names: Iterable[str], used: Collection[object], notes: list[str]
) -> None:
    if others := listed((name for name in names if name not in used), 200):
        notes.append(f"{things} not used: {others}.")


def find(names: Collection[str], wanted: str) -> str | None:
    """The one of `names` that is meant: as it stands, as we quote it, or ever more loosely."""
    spellings = (
        str,
        lambda name: listed([name])[1:-1],
        key,
        lambda name: re.sub(r"(?<!\d)0+(?=\d)", "", key(name)),  # A01 is A1
        lambda name: key(stem(name)),
    )
    for spelled in spellings:
        forms = {wanted, wanted.strip("'\""), spelled(wanted)} - {""}
        if matches := [name for name in names if spelled(name) in forms]:
            return matches[0] if len(matches) == 1 else None
    return None


def choose(names: Collection[str], wanted: str | None, things: str, option: str) -> str:
    """The one of `names` that the caller's `option` asks for."""
    if wanted is not None and (name := find(names, wanted)) is not None:
        return name
    mend = f"Choose with `{option}`" if wanted is None else f"`{option}` names {listed([wanted])}"
    raise InputError(f"{mend}; the file's {things} are {listed(names)}.")


def choose_channels(names: Collection[str], wanted: list[str], things: str) -> list[str]:
    """A name with a comma in it, such as `FAM, raw`, arrives in two pieces."""
    chosen, rest = [], list(wanted)
    while rest:
        pieces = 2 if key("".join(rest[:2])) in {*map(key, names)} - {key(rest[0])} else 1
        chosen.append(choose(names, ", ".join(rest[:pieces]), things, "channels"))
        del rest[:pieces]
    return list(dict.fromkeys(chosen))
