"""Numbers and lists as people read them, in the report and at the terminal alike."""

import math
from collections.abc import Iterable

from wellstat.schema import Estimate, OpenEstimate

MISSING = "–"


def _decimals(value: float, digits: int) -> int:
    return digits - 1 - math.floor(math.log10(abs(value)))


def number(value: float, resolving: float = 0) -> str:
    """Three significant digits, or as many as show two digits of the difference `resolving`."""
    if not value:
        return "0"
    decimals = max(_decimals(value, 3), _decimals(resolving or value, 2))
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def parts(value: Estimate | OpenEstimate | None, percent: bool = False) -> tuple[str, str]:
    """An estimate and its interval, with enough digits to tell them apart."""
    if value is None:
        return MISSING, ""
    scale, unit = (100, "%") if percent else (1, "")
    width = 0 if value.high is None else value.high - value.low
    best, low, high = (
        MISSING if figure is None else number(figure * scale, width * scale) + unit
        for figure in (value.estimate, value.low, value.high)
    )
    return best, f"at least {low}" if value.high is None else f"{low} to {high}"


def with_interval(value: Estimate | OpenEstimate | None, percent: bool = False) -> str:
    best, interval = parts(value, percent)
    return f"{best} ({interval})" if interval else best


def p_value(value: float | None) -> str:
    if value is None:
        return MISSING
    return "< 0.0001" if value < 1e-4 else f"{value:.2g}"


def share(value: float) -> str:
    """A level or a limit that the caller chose, as a percentage with all its digits."""
    return f"{value * 100:.10g}%"


def joined(items: Iterable[str], most: int = 12, between: str = ", ") -> str:
    """The first few, and how many more there are."""
    names = list(items)
    return between.join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def round_step(at_least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that will do, for the ticks of an axis."""
    power = 10.0 ** math.floor(math.log10(at_least))
    return next(unit * power for unit in (1, 2, 5, 10) if unit * power >= at_least)
