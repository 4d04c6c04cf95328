"""The library's front door: `wellstat.read`, `wellstat.fit` and `wellstat.simulate`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from pydantic import ValidationError

from wellstat.assay.options import AssayOptions, check, layout_of, merged, only_for
from wellstat.chip import Chip
from wellstat.contamination.recipe import ChipRecipe
from wellstat.files.folders import content_of
from wellstat.files.names import DYE, ONLY_PANEL, key, listed
from wellstat.files.read import read_array, read_file, read_frame
from wellstat.files.schema import Reading, ReadOptions
from wellstat.files.stated import plate_options
from wellstat.fitted import ChipFit, PlateFit, showing
from wellstat.reports.run import Result, Run
from wellstat.schema import InputError, Source, explain
from wellstat.work import UNWATCHED, Work

if TYPE_CHECKING:
    import polars as pl


class Plate(dict[str, Chip]):
    """A file's panels by name. Each remembers the sample and volume that the file states."""

    def __repr__(self) -> str:
        return f"<Plate of {len(self)} panels: {listed(self)}>"


@dataclass(frozen=True, eq=False, repr=False)
class _ReadChip(Chip):
    """Remembers what its file states, so that reading and then fitting loses nothing."""

    reading: Reading | None = None


def read(source: Any, /, **options: Any) -> Chip | Plate:
    """Read a chip or a plate, place its wells on their lattice, and call them.

    Args:
        source: The path of a file or of a run's folder; a pandas or polars frame with a row for
            each well; or an array of calls, intensities or a picture's pixels, which may be masked.
        **options: What the source leaves open: `lattice`, `channels`, `thresholds`, `columns`,
            `panel`, `part` and `decimal`.

    Returns:
        A `Chip`, or a `Plate` of them if there are several panels.

    Raises:
        InputError: The source cannot be read, or could be read in two ways.

    Example:
        >>> read([[0, 1, 0], [0, 1, 1]], lattice="square", channels=["FAM"])
        <Chip of 2×3 square wells: FAM>
    """
    with _plain_errors():
        readings = _by_panel(_reading(source, ReadOptions(**options)))
    plate = Plate()
    for name, reading in readings.items():
        own = {field.name: getattr(reading.panels[name], field.name) for field in fields(Chip)}
        plate[name] = _ReadChip(**own, reading=reading)
    return plate if len(plate) > 1 else plate.popitem()[1]


@overload
def fit(source: Chip | np.ndarray, /, **options: Any) -> ChipFit: ...
@overload
def fit(source: Mapping[str, Any], /, **options: Any) -> PlateFit: ...
@overload
def fit(source: Any, /, **options: Any) -> ChipFit | PlateFit: ...
def fit(source: Any, /, **options: Any) -> ChipFit | PlateFit:
    """Measure how much a chip or a plate leaks, and correct its concentrations.

    Args:
        source: A `Chip`, or anything that `read` takes. A mapping of names to those is a plate.
        **options: Those of `read`, and those of a fit: `well_volume_nl`, `dilution`, `max_rate`,
            `level`, `seed`, `method`, `reference`, `linked`, `layout` (a mapping, a frame or a
            path) and the rest of the manual's. `metadata` adds lines to the report.

    Returns:
        The result, which can give a frame, a plot and the report.

    Raises:
        InputError: The source or an option cannot be used.

    References:
        F. Beck and B. Mélykúti, Parameter estimation in a subcritical percolation model with
        colouring, Stochastics 91(5), 2019.

    Example:
        >>> fit(simulate(rate=0.02), well_volume_nl=0.755).verdict
        'fail'
    """
    metadata = dict(options.pop("metadata", None) or {})
    known = [*ReadOptions.model_fields, *AssayOptions.model_fields, "metadata"]
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"There is no option {listed(unknown)}. There are {', '.join(known)}.")
    for_reading = {name: options.pop(name) for name in ReadOptions.model_fields if name in options}
    with _plain_errors():
        given = AssayOptions(**options | {"layout": _layout(options.get("layout"))})
        reading = _reading(source, ReadOptions(**for_reading))
        result = fit_reading(reading, given, as_plate=isinstance(source, Mapping))
    return showing(Run(result, reading.panels, metadata))


def simulate(**recipe: Any) -> Chip:
    """Draw a synthetic chip with a known leak rate.

    Args:
        **recipe: `lattice`, `rows`, `columns`, `seeding` (each channel's share of wells that hold
            its target), `rate`, `invalid_share` and `seed`.

    Example:
        >>> simulate(rows=50, columns=80, seeding={"FAM": 0.3}, rate=0.01)
        <Chip of 50×80 hex-even-rows wells: FAM>
    """
    from wellstat.contamination.synthetic import synthetic_chip

    with _plain_errors():
        return synthetic_chip(ChipRecipe(**recipe))


def options_for(reading: Reading, given: AssayOptions) -> tuple[AssayOptions, Source]:
    """The caller's options over those that the file states, checked against its panels."""
    stated = {n: value for n, value in reading.options.items() if n in AssayOptions.model_fields}
    options, source = merged(stated, given), reading.source
    if reading.is_one_of_many:
        options = only_for(options, reading.panels)
    check(options, reading.panels)
    if unused := [name for name in reading.options if name not in stated]:
        notes = [*source.notes, f"Fields not used: {listed(unused)}."]
        source = source.model_copy(update={"notes": notes})
    return options, source


def fit_reading(
    reading: Reading, given: AssayOptions, work: Work = UNWATCHED, as_plate: bool = False
) -> Result:
    from wellstat.assay.analysis import assay_chip, assay_plate

    options, source = options_for(reading, given)
    assay = assay_plate if as_plate or len(reading.panels) > 1 else assay_chip
    return assay(reading.panels, options, work).model_copy(
        update={"source": source if source.name else None}
    )


def _reading(source: Any, options: ReadOptions) -> Reading:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return read_file(content_of(path), path.absolute().name, options)
    if _is_frame(source):
        return read_frame(_as_polars(source), options)
    if isinstance(source, Mapping):
        return _plate(source, options)
    if not isinstance(source, Chip):
        return read_array(source, options)
    if options.model_fields_set:
        raise InputError(
            f"A Chip has been read already. Leave out {listed(options.model_fields_set)}."
        )
    if isinstance(source, _ReadChip) and source.reading:
        return replace(source.reading, panels=dict.fromkeys(source.reading.panels, source))
    return Reading({ONLY_PANEL: source}, Source(name="", format="chip", notes=[]))


def _by_panel(reading: Reading) -> dict[str, Reading]:
    """Each panel as if it had been read alone."""
    stated = reading.options.get("layout")
    layout = layout_of(AssayOptions(layout=stated), reading.panels) if stated else {}
    alone = {}
    for name, chip in reading.panels.items():
        own = {name: layout[name].model_dump(exclude_unset=True)} if name in layout else {}
        alone[name] = Reading({name: chip}, reading.source, reading.options | {"layout": own})
    return alone


def _plate(sources: Mapping[Any, Any], options: ReadOptions) -> Reading:
    """What a panel's own file states goes with it, under the panel's new name."""
    if len(sources) > 1 and all(DYE.fullmatch(key(str(name))) for name in sources):
        raise InputError(
            f"A mapping is a plate, but {listed(map(str, sources))} look like the channels of one "
            "chip. Stack them in one array, and name them in `channels`."
        )
    panels, stated, origins = {}, {}, []
    for name, source in ((str(name), source) for name, source in sources.items()):
        reading, *others = _by_panel(_reading(source, options)).values()
        if others:
            raise InputError(f"{listed([name])} holds several panels. Fit it on its own.")
        (panels[name],) = reading.panels.values()
        layout = dict(zip([name], reading.options["layout"].values(), strict=False))
        stated[name] = reading.options | {"layout": layout}
        origins.append(reading.source)
    if not panels:
        raise InputError("A plate needs at least one panel.")

    notes = list(dict.fromkeys(note for origin in origins for note in origin.notes))
    shared = plate_options(stated, notes)
    origin = origins[0].model_copy(update={"notes": notes})
    if any(one.name != origin.name for one in origins):
        origin = Source(name="Plate" if notes else "", format="chips", notes=notes)
    return Reading(panels, origin, shared)


def _layout(given: Any) -> Any:
    if not (isinstance(given, str | os.PathLike) or _is_frame(given)):
        return given
    from wellstat.files.layout import read_layout

    if _is_frame(given):
        return read_layout(_as_polars(given).write_csv().encode())
    return read_layout(content_of(Path(given)))


def _is_frame(source: object) -> bool:
    return hasattr(source, "columns") and hasattr(source, "dtypes")


def _as_polars(frame: Any) -> "pl.DataFrame":
    """polars' own conversion from pandas needs pyarrow for any column of text."""
    import polars as pl

    if isinstance(frame, pl.DataFrame):
        return frame
    columns = []
    for name, column in (frame.reset_index() if any(frame.index.names) else frame).items():
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            columns.append(pl.Series(str(name), column.to_numpy()))
        else:
            cells = column.astype(object).where(column.notna(), None).tolist()
            columns.append(pl.Series(str(name), cells, strict=False))
    if len({column.name for column in columns}) < len(columns):
        raise InputError("Give each column of the frame a name of its own.")
    return pl.DataFrame(columns)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError(explain(error)) from None
