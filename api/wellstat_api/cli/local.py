"""Fits one file in this process. Imports wait until they are needed, for a quick start."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from wellstat.contamination.options import FitOptions
from wellstat.files.schema import ReadOptions
from wellstat.work import Work
from wellstat_api.reports.panels import Result


@dataclass(frozen=True)
class FileToFit:
    content: bytes
    name: str
    reading: ReadOptions
    options: FitOptions
    metadata: Mapping[str, str]


@dataclass(frozen=True)
class Fitted:
    """A result, and a way to get its "report.html" or "map.png"."""

    result: Result
    render: Callable[[str], bytes]


def fit_here(file: FileToFit, work: Work) -> Fitted:
    from wellstat.files.read import read_file

    read = read_file(file.content, file.name, file.reading)
    given = file.options.model_dump(exclude_unset=True)
    options = FitOptions.model_validate(read.fit_options | given)
    result: Result
    if len(read.panels) > 1:
        from wellstat.contamination.plate import fit_plate

        result = fit_plate(read.panels, options, work)
    else:
        from wellstat.contamination.fit import fit_chip

        (chip,) = read.panels.values()
        result = fit_chip(chip, options, work)
    result = result.model_copy(update={"source": read.source})

    def render(view: str) -> bytes:
        from wellstat_api.reports.map import map_png
        from wellstat_api.reports.page import report_html

        if view == "map.png":
            return map_png(result, read.panels)
        return report_html(result, read.panels, file.metadata).encode()

    return Fitted(result, render)
