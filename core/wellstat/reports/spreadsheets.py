"""result.csv and samples.csv: flat lines, with the same columns whatever was fitted."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence

from wellstat.assay.results import Linkage, Target
from wellstat.reports.run import Run
from wellstat.schema import Estimate, Flag, OpenEstimate

Cell = str | float | None
Line = dict[str, Cell]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# Where a spreadsheet would start a formula, even one that splits lines at semicolons.
_FORMULA = re.compile(r"""(^|;)(?=[ "]*[=+\-@])""")


def as_csv(lines: Sequence[Line]) -> bytes:
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(lines[0])
    writer.writerows(map(as_plain_cell, line.values()) for line in lines)
    return marked(out.getvalue())


def marked(text: str) -> bytes:
    """Excel reads UTF-8 only after a byte order mark."""
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def as_plain_cell(cell: Cell) -> Cell:
    """Control characters become spaces, and what a spreadsheet would run gets an apostrophe."""
    return _FORMULA.sub(r"\1'", _CONTROL.sub(" ", cell)) if isinstance(cell, str) else cell


def result_lines(run: Run) -> Iterator[Line]:
    """A line for each panel and channel."""
    result, plate, record = run.result, run.plate, _record(run)
    pooled = set(plate.pooled_panels) if plate else set()
    for panel, fit in run.fits.items():
        options = fit.provenance.options
        for name, channel in fit.channels.items():
            yield {
                "file": result.source.name if result.source else None,
                "panel": panel,
                "channel": name,
                "verdict": fit.verdict,
                "flags": _codes(fit.flags),
                "positive": channel.positive,
                "valid": channel.valid,
                "left_out": fit.wells.left_out,
                **_with_ends("copies_per_ul", channel.copies_per_ul),
                **_with_ends("uncorrected_copies_per_ul", channel.uncorrected.copies_per_ul),
                **_with_ends("copies_per_well", channel.copies_per_well),
                **_with_ends("uncorrected_copies_per_well", channel.uncorrected.copies_per_well),
                **_with_ends("seeding_probability", channel.seeding_probability),
                **_with_ends("rate", fit.contamination.rate),
                "p_value": fit.contamination.p_value,
                **_with_ends("affected_wells", fit.contamination.affected_wells),
                "plate_verdict": plate.verdict if plate else None,
                "plate_flags": _codes(plate.flags) if plate else None,
                "pooled": int(panel in pooled) if plate else None,
                **_with_ends("plate_rate", plate.contamination.rate if plate else None),
                "level": options.level,
                "max_rate": options.max_rate,
                "well_volume_nl": options.well_volume_nl,
                "dilution": float(options.dilution),
                "lattice": fit.wells.lattice,
                "method": fit.provenance.method,
                "seed": fit.provenance.seed,
                "version": fit.provenance.version,
                "chip_sha256": fit.provenance.chip_sha256,
                "sample": fit.layout.sample if fit.layout else None,
                "role": fit.layout.role if fit.layout else None,
                "group": fit.layout.group if fit.layout else None,
                **_assay(channel, fit.linkage),
                **_with_ends("spill", channel.spill),
                "called_by": channel.calling.by if channel.calling else None,
                "threshold": channel.calling.threshold if channel.calling else None,
                "uncertain": channel.calling.uncertain if channel.calling else None,
                **record,
            }


def sample_lines(run: Run) -> Iterator[Line]:
    """A line for each sample and target of a plate."""
    source, record = run.result.source, _record(run)
    for name, sample in run.plate.samples.items() if run.plate else ():
        for channel in sample.channels.values():
            line: Line = {
                "file": source.name if source else None,
                "sample": name,
                "role": sample.role,
                "channel": channel.channel,
                **_with_ends("copies_per_ul", channel.copies_per_ul),
                **_with_ends("copies_per_well", channel.copies_per_well),
                "detected": None if channel.detected is None else int(channel.detected),
                "cv": channel.cv,
                "positive": channel.positive,
                "valid": channel.valid,
                "panels": " ".join(channel.panels),
                "flags": _codes(sample.flags),
                "plate_flags": _codes(run.result.flags),
                **_assay(channel, sample.linkage),
            }
            for limit in ("limit_of_blank", "limit_of_detection"):
                for unit in ("copies_per_ul", "copies_per_well"):
                    line[f"{limit}_{unit}"] = getattr(getattr(channel, limit), unit, None)
            yield line | record


def _assay(channel: Target, linkage: Linkage | None) -> Line:
    return {
        "target": channel.target,
        **_with_ends("ratio", channel.ratio),
        **_with_ends("fraction", channel.fraction),
        **_with_ends("copy_number", channel.copy_number),
        **_with_ends("linked_copies_per_ul", linkage.copies_per_ul if linkage else None),
        **_with_ends("linked_copies_per_well", linkage.copies_per_well if linkage else None),
        **_with_ends("linked_share", linkage.share if linkage else None),
    }


def _record(run: Run) -> Line:
    metadata = json.dumps(dict(run.metadata), ensure_ascii=False, default=str)
    return {
        "date": run.date.isoformat(timespec="seconds"),
        "job": run.job,
        "metadata": metadata if run.metadata else None,
    }


def _codes(flags: list[Flag]) -> str:
    return " ".join(flag.code for flag in flags)


def _with_ends(name: str, value: Estimate | OpenEstimate | None) -> Line:
    return {
        name: value.estimate if value else None,
        f"{name}_low": value.low if value else None,
        f"{name}_high": value.high if value else None,
    }
