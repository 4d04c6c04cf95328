"""Fluidigm Biomark's Detailed Table Results: a line for each chamber, under three header rows."""

from itertools import zip_longest

from wellstat.files.header import Table, read_table
from wellstat.files.names import key, listed
from wellstat.files.schema import ReadOptions
from wellstat.files.sheets import Sheet
from wellstat.files.stated import role_of, to_number
from wellstat.schema import InputError

NAME = "biomark"


def matches(keys: list[str]) -> bool:
    return "chamberid" in keys and bool({"panelid", "target"} & set(keys))


def split(sheet: Sheet, index: int) -> Table:
    rows = [cells for _, cells in sheet.head[max(index - 2, 0) : index + 1]]
    if len(rows) < 3 or "target" not in map(key, rows[2]):
        raise InputError("Export the Biomark run as Detailed Table Results, and leave it unedited.")
    headings = list(zip_longest(*rows, fillvalue=""))
    table = read_table(sheet, index, [_name(*heading) for heading in headings])
    probes = [probe for probe, group, name in headings if key(group + name) == "cttarget"]
    table.channel_columns, table.lattice = probes, "square"

    chambers = table.free.pop("Chamber ID")
    parts = chambers.cells.str.extract_groups(r"(?i)^(P\d+)-X(\d+)-Y(\d+)$").struct.unnest()
    chambers.refuse(parts["1"].is_null(), "A chamber is written as P01-X01-Y01")
    if parts["1"].unique_counts().n_unique() > 1:
        raise InputError(
            "The panels have different numbers of chambers, so the export is cut short or "
            "edited. Export it again."
        )
    table.roles = dict(zip(("panel", "column", "row"), map(chambers.holding, parts), strict=True))
    return table


def describe(table: Table, options: ReadOptions, notes: list[str]) -> None:
    probes = table.channel_columns or []
    stated = ["Sample Name", "Sample Type", "Sample rConc.", *(f"{p} Name" for p in probes)]
    panels = table.first_in_panels(stated)
    loads = {panel: to_number(cells["Sample rConc."]) for panel, cells in panels.items()}
    for panel, cells in panels.items():
        sample = cells["Sample Name"]
        # rConc is a relative concentration, so a sample's strongest panel counts as undiluted.
        top = max(loads[p] for p in panels if panels[p]["Sample Name"] == sample)
        table.layout[panel] = {
            "sample": sample,
            "role": role_of(cells["Sample Type"]),
            "dilution": top / loads[panel] if sample and top > loads[panel] > 0 else None,
            "targets": {probe: cells[f"{probe} Name"] for probe in probes},
        }
    if any(fields["dilution"] for fields in table.layout.values()):
        notes.append("Took the dilutions from `rConc.`: a sample's highest counts as undiluted.")
    spellings: dict[str, list[str]] = {}
    for sample in dict.fromkeys(filter(None, (cells["Sample Name"] for cells in panels.values()))):
        spellings.setdefault(key(sample), []).append(sample)
    notes += [
        f"The samples {listed(alike)} differ only in punctuation or case, and were kept apart."
        for alike in spellings.values()
        if len(alike) > 1
    ]


def _name(probe: str, group: str, name: str) -> str:
    """A probe's call is `Target`: its `Call` only rates the curve."""
    if key(name) == "chamberid":
        return "Chamber ID"
    if key(group) == "ct":
        return probe if key(name) == "target" else f"{probe} Ct {name}"
    return f"{group} {name}".strip()
