"""Call every channel of every panel."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from wellstat.calling.correction import corrected
from wellstat.calling.intensities import Mask, Values
from wellstat.calling.questions import may_be_counts, refuse_bright_only, refuse_counts
from wellstat.calling.separation import given_doubt, own_doubt
from wellstat.calling.threshold import Channel
from wellstat.chip import INVALID, NEGATIVE, POSITIVE, Calling, Chip
from wellstat.readout import Readout, Threshold
from wellstat.schema import InputError

Calls = NDArray[np.int8]
# The calls, the intensities as the threshold met them, how they were called, and the doubtful ones.
Called = tuple[Calls, Values, Calling, Mask | None]


def call_plate(
    panels: Mapping[str, Readout],
    thresholds: Mapping[str, Threshold] | Literal["auto"] | None = None,
) -> dict[str, Chip]:
    """A chip for each panel.

    A channel keeps the instrument's calls unless `thresholds` gives it a number or `auto`. One
    with intensities alone is `auto`. A number applies to the intensities as they were measured.
    """
    measured = dict.fromkeys(name for panel in panels.values() for name in panel.intensities)
    asked = dict.fromkeys(measured, thresholds) if thresholds == "auto" else thresholds or {}
    channels, chips = corrected(panels), {}
    for panel, readout in panels.items():
        calls, light, calling, doubtful = dict(readout.calls), {}, {}, {}
        for name, raw in readout.intensities.items():
            if channel := channels.get(name, {}).get(panel):
                called = _call(raw, calls.get(name), channel, asked.get(name))
                calls[name], light[name], calling[name], doubt = called
                if doubt is not None:
                    doubtful[name] = doubt
            else:  # it has no valid well
                calls.setdefault(name, np.full(raw.shape, INVALID, np.int8))
        try:
            chips[panel] = readout.chip(
                calls, intensities=light, calling=calling, doubtful=doubtful
            )
        except InputError as error:
            if len(panels) == 1:
                raise
            raise type(error)(f"Panel {panel}: {error}") from error
    for name in measured:
        refuse_counts(name, panels, chips)
    refuse_bright_only(chips)
    return chips


def _call(raw: Values, given: Calls | None, channel: Channel, asked: Threshold | None) -> Called:
    values, split = channel.values, channel.split
    by: Literal["instrument", "threshold"]
    threshold: float | None
    if asked is not None and asked != "auto":
        by, threshold, calls = "threshold", asked, _above(raw, asked)
        calls[np.isnan(values)] = INVALID  # what the instrument rejected stays rejected
        if 0 <= asked < 1 and may_be_counts(raw):  # any molecule is a positive, beyond doubt
            return calls, raw, Calling(by=by, threshold=threshold, uncertain=0), None
    elif asked is None and given is not None:
        by, threshold, calls = "instrument", _threshold_behind(given, raw), given
    else:
        uncertain, doubtful = own_doubt(channel)
        calling = Calling(by="automatic", threshold=split.threshold, uncertain=uncertain)
        return _above(values, split.threshold), values, calling, doubtful
    uncertain, doubtful = given_doubt(channel, calls == POSITIVE)
    return calls, raw, Calling(by=by, threshold=threshold, uncertain=uncertain), doubtful


def _above(values: Values, threshold: float) -> Calls:
    with np.errstate(over="ignore"):  # a threshold may be past the range of float32
        calls = (values > threshold).view(np.int8)
    calls[~np.isfinite(values)] = INVALID
    return calls


def _threshold_behind(calls: Calls, values: Values) -> float | None:
    """Midway between the brightest negative and the dimmest positive, if they are in order."""
    low = np.fmax.reduce(values[calls == NEGATIVE], initial=-np.inf)
    high = np.fmin.reduce(values[calls == POSITIVE], initial=np.inf)
    return (float(low) + float(high)) / 2 if -np.inf < low < high < np.inf else None


def warm_up() -> None:
    """Compile every kernel, or load it from disk, so that no call has to wait."""
    wells = np.random.default_rng(0).random((16, 16), np.float32)
    call_plate({"": Readout("square", ("a",), intensities={"a": wells})})
