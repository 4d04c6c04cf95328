"""Bio-Rad's amplitudes: a file for each well, from QuantaSoft or QX Manager."""

import re
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from wellstat.calling.intensities import in_order, rounding_step
from wellstat.calling.threshold import split_ordered
from wellstat.chip import INVALID, NEGATIVE, POSITIVE
from wellstat.files.header import Table, roles_by_name
from wellstat.files.names import ONLY_PANEL, key, stem
from wellstat.files.schema import ReadOptions
from wellstat.files.values import Column

NAME = "bio-rad amplitudes"
# QuantaSoft numbers the quadrants of the plot. 0 is a droplet that it did not classify.
CALL_OF_CLUSTER = np.array([[INVALID, 0, 1, 1, 0], [INVALID, 0, 0, 1, 1]], np.int8)
MAX_CHANNELS = 6
MIN_CLUSTER = 10  # droplets; water controls have a few bright ones that an operator leaves out
_AMPLITUDE = r"(ch|assay)\damplitude"


def matches(keys: list[str]) -> bool:
    places = [i for i, name in enumerate(keys) if re.fullmatch(_AMPLITUDE, name)]
    return bool(places) and (places[0] == 0 or "cluster" in keys)


def describe(table: Table, options: ReadOptions, notes: list[str]) -> None:
    names = sorted(table.named(_AMPLITUDE), key=key)
    # QX Manager leaves the space out of `Ch1 Amplitude`, and adds a column for each target.
    has_targets = re.fullmatch(r"Ch\dAmplitude", names[0])
    targets = [name for name, column in table.free.items() if has_targets and _is_target(column)]
    if not table.has_titles and len(targets) != len(names):  # the file was edited
        targets = []
    if not (clusters := table.take("cluster")) and not targets:
        return
    table.intensities = {stem(name): table.free.pop(name) for name in names}
    table.channels = list(table.intensities)
    if clusters:
        _add_clusters(table, clusters, options, notes)
    else:
        _add_targets(table, {name: unclassified(table.free.pop(name)) for name in targets}, options)


def _add_clusters(table: Table, clusters: Column, options: ReadOptions, notes: list[str]) -> None:
    numbers = np.nan_to_num(clusters.whole_numbers().to_numpy()).astype(np.intp)
    sizes = np.bincount(numbers, minlength=5) if 0 <= numbers.min() <= numbers.max() <= 4 else None
    # With most droplets in 0, no call was made, or it is another program's numbering.
    if len(table.channels) > 2 or sizes is None or sizes[0] > len(numbers) / 2:
        notes.append("The clusters are not QuantaSoft's 1 to 4, so the amplitudes were called.")
        return
    if np.count_nonzero(sizes[1:]) == 1 and _shows_two_clusters(table, options):
        table.layout = {ONLY_PANEL: {"uncalled": table.channels}}  # unless the results disagree
    for name, calls in zip(table.channels, CALL_OF_CLUSTER, strict=False):
        if table.intensities[name].cells.count():
            table.calls[name] = clusters.called(calls.take(numbers))


def _shows_two_clusters(table: Table, options: ReadOptions) -> bool:
    """Where QuantaSoft says `No Call`, it puts every droplet in one cluster, as for water."""
    for column in table.intensities.values():
        light = in_order(column.numbers(options.decimal, table.likely_decimal).astype(np.float32))
        positives = len(light) and split_ordered(light, rounding_step(light)).positives
        if MIN_CLUSTER <= positives <= len(light) - MIN_CLUSTER:
            return True
    return False


def unclassified(target: Column) -> Column:
    """QX Manager writes u for a droplet that is neither positive nor negative."""
    return target.holding(target.cells.str.replace("(?i)^u$", "invalid"))


def _is_target(column: Column) -> bool:
    is_role = roles_by_name([column.name]).keys() & {"valid", "invalid", "panel"}
    return not is_role and {"0", "1", "u"} >= {*column.sample} != set()


def _add_targets(table: Table, targets: dict[str, Column], options: ReadOptions) -> None:
    """The file does not say which channel shows a target, but its positives are bright there."""
    amplitudes = table.intensities
    if len(targets) != len(amplitudes) and options.thresholds:
        return
    names = {target: f"Target {target}" if target.isdigit() else target for target in targets}
    table.intensities = {}
    if len(targets) <= len(amplitudes) <= MAX_CHANNELS:
        light = [c.numbers(options.decimal, table.likely_decimal) for c in amplitudes.values()]
        lift = np.array([[_lift(t.calls, one) for one in light] for t in targets.values()])
        # Where the light does not tell, the order does.
        score, rows = np.log1p(lift) + np.eye(*lift.shape) / 2, range(len(targets))
        best = max(
            permutations(range(len(light)), len(targets)), key=lambda p: score[rows, p].sum()
        )
        channel_of = {target: table.channels[i] for target, i in zip(targets, best, strict=True)}
        if len(targets) == len(amplitudes):
            names, table.intensities = channel_of, amplitudes
            table.layout = {
                ONLY_PANEL: {"targets": {names[t]: t for t in names if not t.isdigit()}}
            }
        else:
            shown = [target for target, row in zip(targets, lift, strict=True) if row.any()]
            table.intensities = {names[target]: amplitudes[channel_of[target]] for target in shown}
    table.calls = {names[target]: column for target, column in targets.items()}
    table.channels = list(table.intensities if len(targets) == len(amplitudes) else table.calls)


def _lift(calls: NDArray[np.int8], light: NDArray[np.float64]) -> float:
    """How many spreads of the negatives the positives stand above them."""
    positive, negative = (
        light[(calls == call) & ~np.isnan(light)] for call in (POSITIVE, NEGATIVE)
    )
    if not (len(positive) and len(negative)):
        return 0
    return float(max(positive.mean() - negative.mean(), 0) / (negative.std() + 1))
