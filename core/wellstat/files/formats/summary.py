"""A vendor's table of results. It has no wells, but Bio-Rad's says what each panel holds."""

import math
import re
from statistics import median
from typing import Any, NoReturn

from wellstat.files.names import key
from wellstat.files.schema import NoWellsError
from wellstat.files.sheets import Sheet
from wellstat.files.stated import role_of, to_number

NAME = "summary"
# By a name in the header: whose summary it is, and what to send instead.
EXPORTS = {
    "accepteddroplets": ("Bio-Rad's", "a zip of the amplitude files with it, or the cluster data"),
    "partitionsvalid": ("QIAcuity's", "the export of RFU values"),
    "conccpul": ("Absolute Q's", "the export of the partitions' fluorescence"),
    "totalnumberofdroplets": ("Naica's", "the droplets' data for each chamber"),
    "": ("a", "a table with a line for each well, or with counts of their patterns"),
}
DROPLET_VOLUMES_NL = (0.85, 0.91)  # those that QuantaSoft has assumed
MIN_CONCENTRATION = 10  # copies/µL; a lower one is printed with under three digits


def matches(keys: list[str]) -> bool:
    counted = "positives|partitionspositive|positive(partitions|droplets)|.*numberofpositive.*"
    has_counts = any(re.fullmatch(counted, key) for key in keys)
    has_places = {"row", "x"} & set(keys)
    return has_counts and not has_places and any(re.search("conc|negative|total", k) for k in keys)


def split(sheet: Sheet, index: int) -> NoReturn:
    keys = [key(cell) for cell in sheet.head[index][1]]
    whose, instead = next(EXPORTS[name] for name in EXPORTS if name in (*keys, ""))
    raise NoWellsError(
        f"This is {whose} summary of results, which does not list the wells. Send {instead}.",
        _layout(sheet, index, keys) if {"accepteddroplets", "well"} <= set(keys) else None,
    )


def _layout(sheet: Sheet, index: int, keys: list[str]) -> dict[str, Any]:
    """There is a line for each well and target, in QuantaSoft's words or in QX Manager's."""
    wells: dict[str, list[dict[str, str]]] = {}
    for number, cells in sheet.lines():
        line = {name: cell.strip() for name, cell in zip(keys, cells, strict=False)}
        if number > sheet.head[index][0] and line.get("well"):
            wells.setdefault(line["well"], []).append(line)
    volume = _droplet_volume([line for lines in wells.values() for line in lines])
    layout = {}
    for well, lines in wells.items():
        targets, roles, uncalled = dict[str, str](), set(), []
        for place, line in enumerate(lines, 1):
            kind = _cell(line, "sampletype|targettype|typeassay")  # such as Ch1NTC
            roles.add(role_of(re.sub(r"^Ch\d", "", kind)))
            channels = [f"Ch{kind[2]}", f"Assay{kind[2]}"] if re.match(r"Ch\d", kind) else []
            if not (target := _cell(line, "target|assay")).isdigit():
                targets |= dict.fromkeys(channels or [f"Target {place}"], target)
            if key(_cell(line, "concentration|conccopies.*")) == "nocall":
                uncalled += channels
        layout[well] = {
            "sample": _cell(lines[0], "sample|sampledescription1"),
            "role": roles.pop() if len(roles) == 1 else None,
            "targets": targets,
            "well_volume_nl": volume,
            "uncalled": uncalled,
        }
    return layout


def _cell(line: dict[str, str], pattern: str) -> str:
    return next((cell for name, cell in line.items() if re.fullmatch(pattern, name)), "")


def _droplet_volume(lines: list[dict[str, str]]) -> float | None:
    """The volume that the printed concentrations imply."""
    volumes = []
    for line in lines:
        patterns = ("negatives", "accepteddroplets", "concentration|conccopies.*")
        negative, accepted, copies = (to_number(_cell(line, pattern)) for pattern in patterns)
        if copies >= MIN_CONCENTRATION and 0 < negative < accepted:
            volumes.append(1000 * math.log(accepted / negative) / copies)
    if not volumes or not 0.5 < (volume := median(volumes)) < 1.2:  # else it was edited
        return None
    return next((v for v in DROPLET_VOLUMES_NL if abs(v / volume - 1) < 0.005), round(volume, 3))
