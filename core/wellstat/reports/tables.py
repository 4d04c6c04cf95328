"""The tables that the report, the terminal and a notebook all show."""

from collections.abc import Mapping
from typing import NamedTuple

from wellstat import numbers
from wellstat.assay.results import AssayChannel, ChipAssay, Limit, PlateAssay, Sample
from wellstat.reports.run import Run
from wellstat.schema import Estimate, OpenEstimate

_YES_NO = {True: "yes", False: "no", None: ""}


class Cell(NamedTuple):
    text: str
    interval: str = ""


Row = dict[str, Cell | str | None]


class Table(NamedTuple):
    title: str
    note: str
    header: list[str]
    rows: list[list[Cell]]


def answer_tables(run: Run) -> list[Table]:
    """What a lab reports: its groups and samples if they are named, or else each channel."""
    samples = run.plate.samples if run.plate else {}
    parts: Mapping[str, Sample | ChipAssay] = samples or run.fits
    label = "sample" if samples else "panel"
    return [
        *(_groups(run.plate) if run.plate else []),
        *(_samples(run, samples) if samples else _channels(run)),
        *_against_reference(run, label, parts),
        *_linkage(run, label, parts),
    ]


def detail_tables(run: Run) -> list[Table]:
    """Where it leaks, and the panels behind the samples."""
    has_samples = run.plate and run.plate.samples
    return _places(run) + (_channels(run) if has_samples else [])


def panel_tables(run: Run) -> list[Table]:
    """Each panel's rate. The report adds a bar to each row."""
    if not run.plate or not run.has_positions:
        return []
    pooled = set(run.plate.pooled_panels)
    rows: list[Row] = [
        {
            "panel": name,
            "verdict": fit.verdict,
            "walls that leak": _figure(fit.contamination.rate, percent=True),
            "pooled": _YES_NO[name in pooled],
            "left out": f"{fit.wells.left_out:,}",
        }
        for name, fit in run.fits.items()
    ]
    note = f"The pooled rate rests on {len(pooled)} of {len(rows)} panels."
    if (p_value := run.plate.agreement_p_value) is not None:
        note += f" Against one rate for all of them, p is {numbers.p_value(p_value)}."
    return _table("Leaks, panel by panel", note, rows)


def _samples(run: Run, samples: Mapping[str, Sample]) -> list[Table]:
    unit, field = _unit(run)
    rows: list[Row] = [
        {
            "sample": name,
            "role": None if sample.role == "unknown" else sample.role,
            "target": channel.target or key,
            f"copies/{unit}": _figure(getattr(channel, field)),
            "detected": _YES_NO[channel.detected],
            "limit of detection": _limit(channel.limit_of_detection, field),
            "positive": f"{channel.positive:,}",
            "panels": _few(channel.panels),
            "CV": None if channel.cv is None else f"{channel.cv:.1%}",
            "flags": ", ".join(dict.fromkeys(flag.code.replace("_", " ") for flag in sample.flags)),
        }
        for name, sample in samples.items()
        for key, channel in sample.channels.items()
    ]
    note = f"With {numbers.share(run.options.level)} intervals. Replicates are merged."
    if unit == "well" and _is_diluted(run):
        note += (
            " Each sample is shown as in its least diluted panel. Give the volume of a well to get "
            "copies per µL of the undiluted sample."
        )
    return _table("Samples", note, rows)


def _channels(run: Run) -> list[Table]:
    unit, field = _unit(run)
    notes = [f"With {numbers.share(run.options.level)} intervals."]
    if run.has_positions:
        notes.append(
            "The first figure allows for leaks and for wells left out. The uncorrected one is the "
            "plain Poisson figure that instruments report."
        )
    if run.plate and any(fit.contamination.correction_rate for fit in run.fits.values()):
        notes.append("Panels that leak alike are corrected with the plate's rate.")
    if unit == "well":
        notes.append("Give the volume of a well to get copies per µL.")
    elif _is_diluted(run):
        notes.append("The dilution is included.")
    if any(fit.verdict == "unreliable" for fit in run.fits.values()):
        notes.append("† The model does not describe these wells; do not rely on the correction.")

    def row(panel: str, fit: ChipAssay, name: str, channel: AssayChannel) -> Row:
        text, interval = numbers.parts(getattr(channel, field))
        plain = getattr(channel.uncorrected, field)
        return {
            "panel": panel,
            "sample": fit.layout.sample if fit.layout else None,
            "channel": name,
            "target": channel.target,
            "positive": f"{channel.positive:,}",
            "valid": f"{channel.valid:,}",
            f"copies/{unit}": Cell(f"{text} †" if fit.verdict == "unreliable" else text, interval),
            "uncorrected": _figure(plain) if run.has_positions else None,
            "spill": _figure(channel.spill, percent=True) if channel.spill else None,
        }

    rows = [row(name, fit, *one) for name, fit in run.fits.items() for one in fit.channels.items()]
    return _table(f"Copies per {unit}", " ".join(notes), rows)


def _against_reference(
    run: Run, label: str, parts: Mapping[str, Sample | ChipAssay]
) -> list[Table]:
    rows: list[Row] = [
        {
            label: name,
            "target": channel.target or key,
            "ratio": _figure(ratio),
            "fraction": _figure(channel.fraction, percent=True),
            "copy number": _figure(channel.copy_number),
        }
        for name, part in parts.items()
        for key, channel in part.channels.items()
        if (ratio := channel.ratio) and (ratio.low or ratio.high is not None)  # else it is empty
    ]
    copies = run.options.reference_copies
    note = f"Copy numbers take the reference to have {copies:g} in a genome."
    return _table(f"Against {run.options.reference}", note, rows)


def _linkage(run: Run, label: str, parts: Mapping[str, Sample | ChipAssay]) -> list[Table]:
    unit, field = _unit(run)
    rows: list[Row] = [
        {
            label: name,
            "channels": " + ".join(part.linkage.channels),
            f"linked copies/{unit}": _figure(getattr(part.linkage, field)),
            "share": _figure(part.linkage.share, percent=True),
        }
        for name, part in parts.items()
        if part.linkage
    ]
    note = "Molecules with all of these targets, and their share of those with any."
    return _table("Linkage", note, rows)


def _groups(plate: PlateAssay) -> list[Table]:
    rows: list[Row] = [
        {
            "group": name,
            "chips": str(len(group.panels)),
            "verdict": group.verdict,
            "walls that leak": _figure(group.contamination.rate, percent=True),
            "compared with": group.compared_with,
            "difference": _figure(group.difference, percent=True) if group.difference else None,
        }
        for name, group in plate.groups.items()
    ]
    note = f"Against one rate for all groups, p is {numbers.p_value(plate.groups_p_value)}."
    return _table("Groups", "" if plate.groups_p_value is None else note, rows)


def _places(run: Run) -> list[Table]:
    def row(panel: str, place: str, rate: Estimate) -> Row:
        return {"panel": panel, "where": place, "walls that leak": _figure(rate, percent=True)}

    rows = []
    for panel, fit in run.fits.items():
        for region in fit.contamination.regions:
            place = "rows {}–{}, columns {}–{}".format(*region.rows, *region.columns)
            rows.append(row(panel, f"{place} ({region.wells:,} wells)", region.rate))
        for direction, rate in fit.contamination.by_direction or ():
            if rate:
                rows.append(row(panel, direction.replace("_", " "), rate))
    return _table("Where it leaks", "Rows and columns count from 0.", rows)


def _table(title: str, note: str, rows: list[Row]) -> list[Table]:
    """One table, or none without rows. A column with nothing in it is left out."""
    if not rows:
        return []
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    cells = [[row[name] or "" for name in header] for row in rows]
    whole = [[Cell(one) if isinstance(one, str) else one for one in row] for row in cells]
    return [Table(title, note, header, whole)]


def _unit(run: Run) -> tuple[str, str]:
    """The unit that every panel has, and the field that holds it."""
    if all(fit.provenance.options.well_volume_nl for fit in run.fits.values()):
        return "µL", "copies_per_ul"
    return "well", "copies_per_well"


def _is_diluted(run: Run) -> bool:
    return any(fit.provenance.options.dilution != 1 for fit in run.fits.values())


def _figure(value: Estimate | OpenEstimate | None, percent: bool = False) -> Cell:
    return Cell(*numbers.parts(value, percent))


def _limit(limit: Limit | None, field: str) -> str | None:
    return numbers.number(getattr(limit, field)) if limit else None


def _few(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 4 else f"{len(names)} panels"
