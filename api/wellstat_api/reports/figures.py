"""Numbers as people read them, in the report and at the terminal alike."""

import math

from wellstat.schema import Estimate, OpenEstimate

MISSING = "–"


def _decimals(value: float, digits: int) -> int:
    return digits - 1 - math.floor(math.log10(abs(value))) if value else 0


def _rounded(value: float, decimals: int) -> str:
    decimals = max(decimals, _decimals(value, 2))  # a small figure in a wide interval is not 0
    return f"{round(value, decimals):,.{max(decimals, 0)}f}" if value else "0"


def number(value: float) -> str:
    """Three significant digits."""
    return _rounded(value, _decimals(value, 3))


def parts(value: Estimate | OpenEstimate | None, percent: bool = False) -> tuple[str, str]:
    """An estimate and its interval, with the digits that the interval's width supports."""
    if value is None:
        return MISSING, ""
    scale, unit = (100, "%") if percent else (1, "")
    if value.high is None:
        best = MISSING if value.estimate is None else number(value.estimate * scale) + unit
        return best, f"at least {number(value.low * scale)}{unit}"
    decimals = _decimals((value.high - value.low or value.high) * scale, 2)
    best, low, high = (
        MISSING if figure is None else _rounded(figure * scale, decimals) + unit
        for figure in (value.estimate, value.low, value.high)
    )
    return best, f"{low} to {high}"


def p_value(value: float | None) -> str:
    if value is None:
        return MISSING
    return "< 0.0001" if value < 1e-4 else f"{value:.2g}"


def share(value: float) -> str:
    """A level or a limit that the caller chose, as a percentage with all its digits."""
    return f"{value * 100:.10g}%"


def round_step(at_least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that will do, for the ticks of an axis."""
    power = 10.0 ** math.floor(math.log10(at_least))
    return next(unit * power for unit in (1, 2, 5, 10) if unit * power >= at_least)
