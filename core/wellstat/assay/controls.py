"""Blanks and positive controls: whether they hold, and the limits that blanks set."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import scipy

from wellstat.assay.options import UNNAMED, AssayOptions
from wellstat.assay.results import ChipAssay
from wellstat.schema import Flag

# That a blank at `max_false_positives` fails. A plate may have dozens of blank channels.
FALSE_ALARM = 0.001
_MOST_LISTED = 6

Assay = tuple[str, str | None]  # a channel, and its target if that is named


class Count(NamedTuple):
    positive: int
    valid: int


class Limits(NamedTuple):
    """In positive wells and in molecules, among all the wells of a sample."""

    false_positive_rate: float
    blank: int
    detection: float


class Control(NamedTuple):
    """One channel of one control panel."""

    panel: str
    role: str
    assay: Assay
    wells: Count


class Controls:
    def __init__(self, panels: Mapping[str, ChipAssay], options: AssayOptions) -> None:
        self._options = options
        self._blanks: dict[Assay, Count] = {}  # pooled
        self.failures: list[Control] = []  # those of one panel stand together
        for one in _controls(panels, "blank"):
            self._blanks[one.assay] = total([self._blanks.get(one.assay, Count(0, 0)), one.wells])
            if self.beyond_any_blank(one.wells):
                self.failures.append(one)
        # Positive controls may share out the targets, as a mutant and a wild type do.
        positives = _controls(panels, "positive")
        lit = [one for one in positives if self.detected(one.assay, one.wells)]
        lit_panels, lit_assays = {one.panel for one in lit}, {one.assay for one in lit}
        self.failures += [
            one for one in positives if one.panel not in lit_panels or one.assay not in lit_assays
        ]

    def beyond_any_blank(self, count: Count) -> bool:
        expected = self._options.max_false_positives * count.valid
        return count.positive > 0 and bool(
            scipy.special.pdtrc(count.positive - 1, expected) < FALSE_ALARM
        )

    def limits(self, assay: Assay, wells: int) -> Limits | None:
        """The false positives to come are negative binomial, from Jeffreys' prior on their rate."""
        positive, valid = total(count for its, count in self._blanks.items() if alike(its, assay))
        if not valid or not wells:
            return None
        level, rate = self._options.level, positive / valid
        blank = math.ceil(scipy.special.nbdtrik(level, positive + 0.5, valid / (valid + wells)))
        detection = float(scipy.special.gammaincinv(blank + 1, level)) - rate * wells
        return Limits(rate, blank, max(detection, blank))

    def detected(self, assay: Assay, count: Count) -> bool | None:
        if limits := self.limits(assay, count.valid):
            return count.positive > limits.blank
        if self.beyond_any_blank(count):
            return True
        return None if count.positive or not count.valid else False


def alike(one: Assay, other: Assay) -> bool:
    """A control whose target has no name stands for any target in its channel."""
    (channel, target), (other_channel, other_target) = one, other
    return channel == other_channel and (not target or other_target in (None, target))


def label(assay: Assay) -> str:
    channel, target = assay
    return f"{target} ({channel})" if target and target != channel else channel


def total(counts: Iterable[Count]) -> Count:
    return Count(*map(sum, zip((0, 0), *counts, strict=True)))


def control_failed(failures: list[Control]) -> list[Flag]:
    """The flag, if there is cause."""
    if not failures:
        return []
    found = [_described(one) for one in failures[:_MOST_LISTED]]
    if more := failures[_MOST_LISTED:]:
        found.append(f"and {len(more)} more")
    message = f"A control failed: {'; '.join(found)}."
    if any(one.role == "blank" for one in failures):
        message += " Positives in the samples may be contamination."
    if any(one.role == "positive" for one in failures):
        message += " Negative samples may be failed reactions."
    if not all(one.assay[1] for one in failures):
        message += " If a control is not meant for every channel, name its targets in the layout."
    return [Flag(code="control_failed", message=message)]


def _described(failure: Control) -> str:
    wells = failure.wells.positive
    lit = f"{wells:,} positive well{'s' * (wells != 1)} in {label(failure.assay)}"
    if failure.role == "blank":
        return f"the blank {failure.panel} has {lit}"
    return f"the positive control {failure.panel} has {'only ' * (wells > 0)}{lit}"


def _controls(panels: Mapping[str, ChipAssay], role: str) -> list[Control]:
    """A control that names targets is for those alone."""
    return [
        Control(name, role, (channel, one.target), Count(one.positive, one.valid))
        for name, panel in panels.items()
        if (entry := panel.layout or UNNAMED).role == role
        for channel, one in panel.channels.items()
        if one.target or not entry.targets
    ]
