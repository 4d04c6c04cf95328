"""Whether a sample holds a target at all, and how little of it could be told from a blank."""

import math
from collections.abc import Mapping
from typing import Any

from wellstat.assay.controls import Assay, Controls, Count, alike, total
from wellstat.assay.panel import Panel
from wellstat.assay.results import Limit
from wellstat.chip import NEGATIVE, POSITIVE


def detection_of(
    assay: Assay,
    panels: list[Panel],
    scale: Mapping[str, float],
    per_ul: float | None,
    controls: Controls,
) -> dict[str, Any]:
    """These fields of a `SampleChannel`. `scale` turns a panel's copies into the sample's."""
    own = {one.name: one.result.channels[assay[0]] for one in panels}
    counts = [Count(one.positive, one.valid) for one in own.values()]
    positive, valid = total(counts)
    fields: dict[str, Any] = {"positive": positive, "valid": valid}
    if limits := controls.limits(assay, valid):
        undiluted_wells = sum(one.valid / scale[name] for name, one in own.items())
        fields["false_positive_rate"] = limits.false_positive_rate
        for kind, lit in (("blank", limits.blank), ("detection", limits.detection)):
            copies = -math.log1p(-min(lit, valid - 0.5) / valid) * valid / undiluted_wells
            limit = Limit(copies_per_well=copies, copies_per_ul=per_ul and copies * per_ul)
            fields[f"limit_of_{kind}"] = limit

    role = panels[0].entry.role
    if role == "blank":  # it cannot be measured against itself
        is_lit = any(map(controls.beyond_any_blank, counts))
        return fields | {"detected": is_lit if valid else None}
    fewest = most = positive
    for chip in (one.chip for one in panels if assay[0] in one.chip.doubtful):
        calls = chip.calls[chip.channels.index(assay[0])][chip.doubtful[assay[0]]]
        fewest -= int((calls == POSITIVE).sum())
        most += int((calls == NEGATIVE).sum())
    answers = {controls.detected(assay, Count(lit, valid)) for lit in {fewest, most}}
    # A failed control vouches for no negative: the reaction may have failed, or the sample's many
    # positives may be real although the contaminated blank has as many.
    failed = {one.role for one in controls.failures if alike(one.assay, assay)}
    unproven = "positive" in failed and role == "unknown"
    unproven |= "blank" in failed and controls.beyond_any_blank(Count(most, valid))
    is_open = len(answers) > 1 or (answers == {False} and unproven)
    return fields | {"detected": None if is_open else answers.pop()}
