"""report.html: one printable page with everything inside it."""

import base64
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from wellstat import numbers
from wellstat.contamination.results import FitResult
from wellstat.reports import charts, tables
from wellstat.reports.intensities import intensity_plots
from wellstat.reports.map import chip_map
from wellstat.reports.overlay import overlay
from wellstat.reports.run import Run
from wellstat.reports.sheet import as_jpeg, as_png

MAX_CLOSE_UPS = 4
_CONCERN = ("pass", "inconclusive", "unreliable", "fail")


def report_html(run: Run) -> str:
    fits, chips = run.fits, run.chips
    rates = [run.result.contamination.rate, *(fit.contamination.rate for fit in fits.values())]
    # One interval that is open to 100% would squeeze the others into a point.
    reaches = (rate.high if rate.high < 1 else 1.2 * rate.estimate for rate in rates if rate)
    mapped = [(name, chips[name]) for name in fits if chips[name].lattice]
    mapped.sort(key=lambda panel: _concern(fits[panel[0]]), reverse=True)
    return _render(
        "report.html",
        run,
        options=run.options,
        map=as_png(chip_map(run)) if run.has_positions else None,
        overlay=as_jpeg(overlay(run)) if run.has_picture else None,
        plots=intensity_plots(chips),
        rate_axis=charts.Axis.over([min(1, 1.2 * run.options.max_rate), *reaches]),
        close_ups=[
            (name, charts.agreement(chip, fits[name]), charts.correlation(chip, fits[name]))
            for name, chip in mapped[:MAX_CLOSE_UPS]
        ],
        panel_tables=tables.panel_tables(run),
    )


def notebook_html(run: Run) -> str:
    """The verdict and the tables alone, in the notebook's own style."""
    return _render("notebook.html", run)


def _render(template: str, run: Run, **values: object) -> str:
    page = _environment().get_template(template)
    answer, details = tables.answer_tables(run), tables.detail_tables(run)
    return page.render(run=run, result=run.result, answer=answer, details=details, **values)


def _concern(fit: FitResult) -> tuple[int, float]:
    p_value = fit.contamination.p_value
    return _CONCERN.index(fit.verdict), -1 if p_value is None else -p_value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"z_colours": charts.Z_COLOURS}
    environment.filters |= {
        "commas": "{:,}".format,
        "number": numbers.number,
        "parts": numbers.parts,
        "p_value": numbers.p_value,
        "share": numbers.share,
        "inline": lambda data, kind: f"data:image/{kind};base64,{base64.b64encode(data).decode()}",
    }
    return environment
