"""A plot of the richness posterior."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wellstat.richness.schema import RichnessResult

BLUE, ORANGE = "#0072b2", "#d55e00"
CAVEATS = {
    "posterior": "",
    "lower_bound": "\nNo repeats: the curve's right side comes from the prior alone",
    "chao1": "\nThe posterior takes kinds as equally common, which these are not",
}


def save_plot(result: RichnessResult, title: str, path: Path) -> None:
    """The result must have a curve."""
    sizes, heights = np.array([(p.size, p.probability) for p in result.curve or []], float).T
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel="kinds in the pool", ylabel="probability of each size")
    if sizes[-1] > 10 * sizes[0] and len(sizes) < sizes[-1] - sizes[0]:
        heights *= sizes * np.log(10)  # so that areas on the logarithmic axis are probabilities
        axes.set(xscale="log", ylabel="probability per tenfold range")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.xaxis.set_major_formatter("{x:,.0f}")

    low, high = float(result.interval.low), float(result.interval.high or sizes[-1])
    inside = (low <= sizes) & (sizes <= high)
    label = f"posterior, {result.prior.kind} prior"
    if len(sizes) < 60:
        axes.bar(sizes, heights, color=BLUE, alpha=0.3)
        axes.bar(sizes[inside], heights[inside], color=BLUE, label=label)
    else:
        axes.plot(sizes, heights, color=BLUE, label=label)
        axes.fill_between(sizes, heights, where=inside.tolist(), color=BLUE, alpha=0.2, lw=0)
    if result.use == "chao1" and result.chao1:
        axes.axvspan(result.chao1.low, result.chao1.high, color=ORANGE, alpha=0.15, lw=0)
        axes.axvline(result.chao1.estimate, color=ORANGE, label="Chao1")

    axes.set_title(title + CAVEATS[result.use], loc="left", fontsize="medium", wrap=True)
    axes.set_ylim(bottom=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=150)
