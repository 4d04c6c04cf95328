"""What a file states about its panels: their samples, roles, targets, dilutions and volumes."""

import re
from collections.abc import Mapping
from typing import Any

from wellstat.chip import MAX_NAME_LENGTH, Chip
from wellstat.files.names import key, listed
from wellstat.layout import LOADING
from wellstat.schema import InputError

_BLANK = "ntc|blank|notemplate(control)?"
_POSITIVE = "pos(itive)?(control|ctrl)?"


def role_of(kind: str | None, sample: str | None = None) -> str | None:
    """A negative control is not taken for a blank, since it may hold the wild type."""
    if re.fullmatch(rf"({_BLANK})\d*", key(kind or sample or "")):
        return "blank"
    return "positive" if re.fullmatch(_POSITIVE, key(kind or "")) else None


def to_number(cell: str | None) -> float:
    """0 where there is none."""
    match = re.fullmatch(r"\d{1,12}([.,]\d+)?([eE][-+]?\d\d?)?", cell or "")
    return float(match[0].replace(",", ".")) if match else 0


def plate_options(stated: Mapping[str, Mapping[str, Any]], notes: list[str]) -> dict[str, Any]:
    """From the options of each panel's own request, those that all share, and their layout."""
    first, *others = stated.values()
    shared = {n: v for n, v in first.items() if all(own.get(n) == v for own in others)}
    layout, unused = {}, dict[str, Any]()
    for panel, own in stated.items():
        apart = {n: v for n, v in own.items() if n not in shared and n != "layout"}
        loading = {name: apart.pop(name) for name in LOADING if name in apart}
        layout[panel] = loading | own.get("layout", {}).get(panel, {})
        unused |= apart
    if "thresholds" in unused:
        raise InputError("The files differ in `thresholds`. Set it for all, or fit each alone.")
    if unused:
        notes.append(f"Fields not used, since the panels differ in them: {listed(unused)}.")
    return shared | {"layout": {panel: entry for panel, entry in layout.items() if entry}}


def layout_of(stated: Mapping[str, Any], panels: Mapping[str, Chip]) -> dict[str, Any]:
    """Keep what is filled in, and is about the panels and channels that were read."""
    layout = {}
    spellings: dict[str, str] = {}  # HER2 and HEr2 are one target
    for name, chip in panels.items():
        fields = dict(stated.get(name, {}))
        fields["sample"] = (fields.get("sample") or "")[:MAX_NAME_LENGTH]
        fields["targets"] = {
            channel: spellings.setdefault(target.casefold(), target[:MAX_NAME_LENGTH])
            for channel, target in fields.get("targets", {}).items()
            if target and channel in chip.channels
        }
        if filled := {field: value for field, value in fields.items() if value}:
            layout[name] = filled
    return layout
