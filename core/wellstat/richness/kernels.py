"""Compiled sums over pool sizes, at a cost that does not grow with the counts.

The weight of a size s is s! / (s − x)! / s^(x + decay), for x distinct kinds. With decay equal to
the number of repeats that is the likelihood; a prior s^-p adds p to the decay.

A size is passed as its offset from the smallest one allowed, so that a narrow range beyond 2^53
keeps its integers.
"""

from math import exp, inf, lgamma, log, log1p, pi, sqrt

import numpy as np
from numpy.typing import NDArray

from wellstat.jit import kernel

Floats = NDArray[np.float64]
# The distinct kinds, the decay, and the unseen kinds at offset 0.
Shape = tuple[float, float, float]

NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(12)
# Within a panel the log weight falls by no more than this, and the unseen kinds grow by no more
# than this factor. Twelve nodes then integrate it to about 13 digits.
PANEL_FALL, PANEL_GROWTH = 6.0, 4.0
NEGLIGIBLE = 36.0  # e^-36 is below a float's precision
FEW_SIZES = 48  # are summed one by one
ROUNDING = 1e-14  # a cumulative probability this close to a level has reached it


@kernel
def _log_remainder(step: float, ratio: float) -> float:
    """log(ratio) − step, where ratio is 1 + step, with no digit lost near 1 or near 0."""
    if abs(step) > 0.1:
        return log(ratio) - step
    v = step / (2 + step)
    w = v * v
    series = 1 / 3 + w * (1 / 5 + w * (1 / 7 + w * (1 / 9 + w * (1 / 11 + w / 13))))
    return v * (2 * w * series - step)


@kernel
def _stirling_remainder(n: float) -> float:
    """What Stirling's formula lacks of log Γ(n)."""
    if n < 16:
        return lgamma(n) - (n - 0.5) * log(n) + n - 0.5 * log(2 * pi)
    w = 1 / (n * n)
    return (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w / 1188)))) / n


@kernel
def _log_rise(shape: Shape, offset: float, step: float) -> float:
    """How much the log weight grows from an offset to `step` above it.

    This is Stirling's formula for four log-gammas, with their large terms cancelled on paper.
    Subtracting the log-gammas themselves would lose every digit.
    """
    x, decay, unseen = shape
    size = x + unseen + offset
    rest, whole = unseen + offset + 1, size + 1
    next_rest, next_whole = rest + step, whole + step
    seen_share = x / next_whole
    shrink = -step * x / (whole * next_rest)
    shrink_remainder = _log_remainder(shrink, rest * next_whole / (whole * next_rest))
    seen_remainder = _log_remainder(-seen_share, next_rest / next_whole)
    return (
        rest * shrink_remainder
        - step * (seen_share * shrink + seen_remainder)
        - 0.5 * (shrink_remainder + shrink)
        - x * log1p(step / (size * next_whole))
        - decay * log1p(step / size)
        + (_stirling_remainder(next_whole) - _stirling_remainder(whole))
        - (_stirling_remainder(next_rest) - _stirling_remainder(rest))
    )


@kernel
def _log_weight_past(shape: Shape, peak: float, offset: float, beyond: float) -> float:
    """At offset + beyond, given apart so that a large offset does not round the fraction off."""
    distance = (offset - peak) + beyond
    if distance < 0:
        return -_log_rise(shape, offset + beyond, -distance)
    return _log_rise(shape, peak, distance)


@kernel
def log_weight(shape: Shape, peak: float, offset: float) -> float:
    """The log weight of an offset, relative to that of another."""
    return _log_weight_past(shape, peak, offset, 0.0)


@kernel
def find_peak(shape: Shape, last: float) -> float:
    """The offset with the most weight, up to `last`. The weight has one peak."""
    x, decay, _ = shape
    if decay == 0:
        return last
    rising, falling = -1.0, min(last, np.ceil(x * x / decay))
    while True:
        middle = np.floor((rising + falling) / 2)
        if not rising < middle < falling:
            return falling
        if _log_rise(shape, middle, 1.0) > 0:
            rising = middle
        else:
            falling = middle


@kernel
def _add_up(shape: Shape, peak: float, after: float, last: float) -> tuple[float, float]:
    """The sums of weight and of weight × offset over (after, last], within one panel."""
    mass = moment = 0.0
    if last - after <= FEW_SIZES:
        for step in range(int(last - after)):
            weight = exp(log_weight(shape, peak, last - step))
            mass, moment = mass + weight, moment + weight * (last - step)
        return mass, moment

    # Integrate over the logarithm of the unseen kinds, in which heavy tails are smooth.
    start = shape[2] + after + 1.5
    half_span = log1p((last - after) / start) / 2
    for node in range(len(NODES)):
        beyond = start * np.expm1(half_span * (1 + NODES[node]))
        weight = exp(_log_weight_past(shape, peak, after, 0.5 + beyond))
        weight *= NODE_WEIGHTS[node] * half_span * (start + beyond)
        mass, moment = mass + weight, moment + weight * (after + 0.5 + beyond)

    # Euler and Maclaurin's terms, from differences at both ends, turn the integral into the sum.
    if last - after < 1e8:
        for end, sign in ((after, -1.0), (last, 1.0)):
            for shift, factor in ((-1, -17.0), (0, 291.0), (1, -291.0), (2, 17.0)):
                weight = sign * factor / 5760 * exp(log_weight(shape, peak, end + shift))
                mass, moment = mass + weight, moment + weight * (end + shift)
    return mass, moment


@kernel
def _walk(shape: Shape, peak: float, end: float, power: int) -> list[float]:
    """Panel edges from the peak toward `end`, while weight × size^power still counts."""
    x, _, unseen = shape
    direction = 1.0 if end > peak else -1.0
    edges, edge, height = [peak], peak, 0.0
    while edge != end and (
        height + power * max(0.0, log((x + unseen + edge) / (x + unseen + peak))) > -NEGLIGIBLE
    ):
        room = (unseen + edge + 1) * abs(PANEL_GROWTH**direction - 1)
        while True:
            step = max(1.0, np.floor(room))
            trial = end if step >= abs(end - edge) else edge + direction * step
            trial_height = log_weight(shape, peak, trial)
            if height - trial_height <= PANEL_FALL or step == 1:
                break
            room = abs(trial - edge) * 0.9 * sqrt(PANEL_FALL / (height - trial_height))
        edge, height = trial, trial_height
        edges.append(edge)
    return edges


@kernel
def tabulate(shape: Shape, last: float) -> tuple[float, Floats, float]:
    """The peak, a table of panel edges over the weight up to each, and the mean offset."""
    peak = find_peak(shape, last)
    has_mean = shape[1] > 2 or last < inf
    edges = _walk(shape, peak, 0.0, 0)[::-1] + _walk(shape, peak, last, 1 + has_mean)[1:]
    edges.insert(0, edges[0] - 1)
    table = np.zeros((2, len(edges)))
    table[0, 0], total_moment = edges[0], 0.0
    for panel in range(1, len(edges)):
        mass, moment = _add_up(shape, peak, edges[panel - 1], edges[panel])
        table[0, panel], table[1, panel] = edges[panel], table[1, panel - 1] + mass
        total_moment += moment
    return peak, table, total_moment / table[1, -1] if has_mean else inf


@kernel
def cumulative(shape: Shape, peak: float, table: Floats, offset: float) -> float:
    """The probability of this offset or less."""
    edges, masses = table[0], table[1]
    if not edges[0] < offset < edges[-1]:
        return 1.0 if offset > edges[0] else 0.0
    panel = 0
    while edges[panel + 1] < offset:
        panel += 1
    mass = masses[panel] + _add_up(shape, peak, edges[panel], offset)[0]
    return float(min(1.0, mass / masses[-1]))


@kernel
def quantile(shape: Shape, peak: float, table: Floats, level: float) -> float:
    """The smallest offset whose cumulative probability reaches the level."""
    edges, masses = table[0], table[1]
    target = (level - ROUNDING) * masses[-1]
    panel = 0
    while masses[panel + 1] < target:
        panel += 1
    short, enough = float(edges[panel]), float(edges[panel + 1])
    # Newton's steps from the panel's heavier end never overshoot by more than the rounding.
    at, mass = (enough, masses[panel + 1]) if enough <= peak else (short, masses[panel])
    while enough - short > 1:
        step = (target - mass) / exp(log_weight(shape, peak, at))
        if abs(target - mass) < 1e-15 * target or max(abs(step), 1) < 1e-15 * at:
            return at  # floats can tell no closer
        trial = min(max(np.ceil(at + step), short + 1), enough - 1)
        if not short < trial < enough:
            break
        added = _add_up(shape, peak, min(at, trial), max(at, trial))[0]
        at, mass = trial, mass + added if trial > at else mass - added
        short, enough = (short, at) if mass >= target else (at, enough)
    return enough
