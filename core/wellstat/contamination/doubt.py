"""Allow for wells whose calls may be wrong.

The fit is repeated with the doubtful wells all negative and all positive, and every interval
spans the three. Wrong calls also hide leaks, whichever way they go, so the upper limit of the
rate is raised by as much as they could hide.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from wellstat.chip import INVALID, NEGATIVE, POSITIVE, Chip
from wellstat.contamination.diagnostics.verdict import judge
from wellstat.contamination.flags import poor_separation
from wellstat.contamination.results import (
    Channel,
    Contamination,
    FitResult,
    PlateResult,
    Region,
    Verdict,
)
from wellstat.intervals import two_sided
from wellstat.numbers import joined
from wellstat.schema import Estimate, Model, OpenEstimate

Result = TypeVar("Result", FitResult, PlateResult)

# Of the doubtful wells. A quarter are wrong where clusters are three spreads apart.
WRONG_SHARE = 1 / 3
# A correction for leaks is taken to be at most so many times too small.
MOST_SHORTFALL = 4
# An open upper limit stands at this many copies per well, past what any chip can count.
MOST_COPIES = 20


def allowing_for_doubt(
    panels: Mapping[str, Chip], fit: Callable[[Mapping[str, Chip]], Result]
) -> Result:
    """The result of `fit`, with intervals and a verdict that hold if doubtful calls are wrong."""
    result = fit(panels)
    doubted = {name: chip for name, chip in panels.items() if chip.doubtful}
    if not doubted:
        return result
    # The other panels of a plate need fitting again only if a rate is pooled with them.
    peers = panels if any(chip.lattice for chip in doubted.values()) else {}
    others = [
        fit({**peers, **dict(zip(doubted, changed, strict=True))})
        for changed in zip(*map(_extremes, doubted.values()), strict=True)
        if changed != tuple(doubted.values())
    ]
    if isinstance(result, FitResult):
        (chip,) = doubted.values()
        return _chip_result(result, others, chip)
    return _plate_result(result, others, panels)


def _extremes(chip: Chip) -> list[Chip]:
    """The chip with each channel's doubtful wells moved one way, and then the other.

    The first takes each channel the way that changes more calls. Where thresholds cut through
    clusters, that is the chip as it should have been called.
    """
    further, nearer = chip.calls.copy(), chip.calls.copy()
    for name, doubtful in chip.doubtful.items():
        index = chip.channels.index(name)
        doubtful = doubtful & (chip.calls[index] != INVALID)
        mostly_positive = 2 * chip.calls[index][doubtful].sum() > doubtful.sum()
        further[index][doubtful] = NEGATIVE if mostly_positive else POSITIVE
        nearer[index][doubtful] = POSITIVE if mostly_positive else NEGATIVE
    return [
        chip if np.array_equal(calls, chip.calls) else replace(chip, calls=calls)
        for calls in (further, nearer)
    ]


def _share_shown(chip: Chip) -> float:
    """How much of a leak's trace outlasts the wrong calls, in the worst channel.

    Chance errors multiply the correlation of two neighbours by the square of the correlation
    between a well's call and the truth.
    """
    shown = 1.0
    for name, doubtful in chip.doubtful.items():
        calls = chip.calls[chip.channels.index(name)]
        wells = max(int(np.count_nonzero(calls != INVALID)), 1)
        called = np.count_nonzero(calls == POSITIVE) / wells
        false, missed = (
            WRONG_SHARE * np.count_nonzero(calls[doubtful] == call) / wells
            for call in (POSITIVE, NEGATIVE)
        )
        true = called - false + missed
        if 0 < called < 1:
            covariance = called - false - called * true
            shown = min(shown, covariance**2 / (called * (1 - called) * true * (1 - true)))
    return float(shown)


def _chip_result(result: FitResult, others: list[FitResult], chip: Chip) -> FitResult:
    shown = _share_shown(chip)
    wider = _with_wider_leaks(result, others, shown, result.wells.valid)
    wider = _with_wider_channels(wider, others, shown)
    counts = [f"{np.count_nonzero(wells):,} in {name}" for name, wells in chip.doubtful.items()]
    flags = [*result.flags, poor_separation(f"({joined(counts)})")]
    update = {"covariance": _covariance(wider, chip), "flags": flags}
    return _judged_again(result, wider.model_copy(update=update))


def _plate_result(
    result: PlateResult, others: list[PlateResult], panels: Mapping[str, Chip]
) -> PlateResult:
    doubted, pooled = [name for name in panels if panels[name].doubtful], result.pooled_panels
    fits = result.panels | {
        name: _chip_result(result.panels[name], [one.panels[name] for one in others], panels[name])
        for name in doubted
    }
    flag = poor_separation(f"in panel{'s' * (len(doubted) > 1)} {joined(doubted)}")
    wider = result.model_copy(update={"panels": fits, "flags": [*result.flags, flag]})
    if set(doubted).isdisjoint(pooled):
        return wider

    wells = [fits[name].wells.valid for name in pooled]
    shown = float(np.average([_share_shown(panels[name]) for name in pooled], weights=wells))
    wider = _with_wider_leaks(wider, others, shown, sum(wells))
    for name, own in result.panels.items():  # the pooled rate corrects the sound panels too
        if name not in doubted and (applied := own.contamination.correction_rate):
            applied = _spanning(applied, [wider.contamination.rate], 1)
            leaks = own.contamination.model_copy(update={"correction_rate": applied})
            own = own.model_copy(update={"contamination": leaks})
            fits[name] = _with_wider_channels(own, [one.panels[name] for one in others], shown)
    return _judged_again(result, wider.model_copy(update={"panels": fits}))


def _with_wider_leaks(result: Result, others: list[Result], shown: float, wells: int) -> Result:
    own = result.contamination
    if own.rate is None:
        return result
    refits: list[Contamination] = [one.contamination for one in others]
    if any(one.rate is None for one in refits):  # called another way, the wells cannot tell
        shown = 0
    affected = _spanning(own.affected_wells, [one.affected_wells for one in refits], shown, wells)
    p_values = [one.p_value for one in (own, *refits) if one.p_value is not None]
    update = {"affected_wells": affected, "p_value": max(p_values, default=None)}
    wider = _spanning(own, refits, shown).model_copy(update=update)
    return result.model_copy(update={"contamination": wider})


def _with_wider_channels(result: FitResult, others: list[FitResult], shown: float) -> FitResult:
    own = {name: _less_hidden_leaks(one, shown) for name, one in result.channels.items()}
    channels = _spanning(own, [one.channels for one in others], shown)
    return result.model_copy(update={"channels": channels})


def _less_hidden_leaks(channel: Channel, shown: float) -> Channel:
    """Lower limits that hold if the correction was for only the share `shown` of the leaks."""
    plain, own = channel.uncorrected.copies_per_well.estimate, channel.copies_per_well.estimate
    if not (plain and own):
        return channel
    factor = min(own / plain, 1) ** (1 / max(shown, 1 / MOST_SHORTFALL) - 1)
    lowered = {
        name: value.model_copy(update={"low": value.low * factor})
        for name, value in channel
        if isinstance(value, OpenEstimate)
    }
    return channel.model_copy(update=lowered)


def _judged_again(narrow: Result, wide: Result) -> Result:
    """`wide`, with the verdict of its own intervals, unless something else has decided it."""
    before, after = _by_the_rate(narrow), _by_the_rate(wide)
    if narrow.verdict != before[0] or narrow.contamination.rate is None:
        return wide
    summary = (
        narrow.summary.replace(before[1], after[1]) if before[1] in narrow.summary else after[1]
    )
    summary += " This allows for wells whose calls are doubtful."
    return wide.model_copy(update={"verdict": after[0], "summary": summary})


def _by_the_rate(result: FitResult | PlateResult) -> tuple[Verdict, str]:
    fits = (
        [result]
        if isinstance(result, FitResult)
        else [result.panels[name] for name in result.pooled_panels]
    )
    spills = [one.spill.high for fit in fits for one in fit.channels.values() if one.spill]
    options = fits[0].provenance.options
    return judge(result.contamination.rate, [], set(), options, max(spills, default=0))


def _covariance(result: FitResult, chip: Chip) -> list[list[float]] | None:
    """Each channel's calls go wrong on their own, so the doubt adds to the diagonal alone."""
    if result.covariance is None or result.contamination.rate is None:
        return result.covariance
    covariance, z = np.array(result.covariance), two_sided(result.provenance.options.level)
    reaches = [
        _reach(one.copies_per_well) if name in chip.doubtful else 0
        for name, one in result.channels.items()
    ]
    variances = (np.array([*reaches, _reach(result.contamination.rate)]) / z) ** 2
    np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), variances))
    return cast(list[list[float]], covariance.tolist())


def _reach(value: Estimate | OpenEstimate) -> float:
    """From the estimate to the further limit."""
    centre = value.low if value.estimate is None else value.estimate
    return max(centre - value.low, (MOST_COPIES if value.high is None else value.high) - centre)


def _spanning(own: Any, others: list[Any], shown: float, most: float = 1) -> Any:
    """`own`, with every interval in it widened to hold the same interval of the others.

    An `Estimate` is an amount of leaking. It is 0 in a fit that lacks it, and wrong calls may have
    left only the share `shown` of it to see.
    """
    found = [one for one in others if one is not None]
    if isinstance(own, Estimate):
        low = min(one.low if one else 0 for one in (own, *others))
        hidden = min(own.high / shown, most) if shown else most
        high = float(max(hidden, *(one.high for one in (own, *found))))
        return own.model_copy(update={"low": low, "high": high})
    if isinstance(own, OpenEstimate):
        highs: list[Any] = [one.high for one in (own, *found)]
        low = min(one.low for one in (own, *found))
        return own.model_copy(update={"low": low, "high": None if None in highs else max(highs)})
    if isinstance(own, Model):
        fields = [dict(one or ()) for one in others]
        return own.model_copy(update=_spanning(dict(own), fields, shown))
    if isinstance(own, dict):
        return {key: _spanning(own[key], [one.get(key) for one in found], shown) for key in own}
    if isinstance(own, list):
        return [_spanning(region, [_at(region, one) for one in found], shown) for region in own]
    return own


def _at(place: Region, regions: list[Region]) -> Region | None:
    """The first of the regions that overlaps the place."""
    for one in regions:
        sides = (one.rows, place.rows), (one.columns, place.columns)
        if all(first[0] <= second[1] and second[0] <= first[1] for first, second in sides):
            return one
    return None
