"""Chips and plates come in, as JSON or as files, and become jobs."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict, Field, field_validator

from wellstat.assay.options import AssayOptions, check
from wellstat.chip import MAX_PANELS, MAX_WELLS
from wellstat.contamination.lattice.bitgrid import critical_rate
from wellstat.contamination.options import check_limit
from wellstat.files.names import ONLY_PANEL
from wellstat.files.planes import size_of, without_void_panels
from wellstat.files.read import chips_of, picture_panels, read_file
from wellstat.files.schema import ReadOptions, Thresholds
from wellstat.grid import ChipGrid
from wellstat.json_input import has_few_values, parse_chips
from wellstat.layout import Name
from wellstat.schema import InputError, Model, Source, TooLargeError
from wellstat_api import examples
from wellstat_api.bodies import FORM, JSON, Body, with_body
from wellstat_api.form_body import as_form, parse_form
from wellstat_api.offload import HelperCrashError
from wellstat_api.openapi import body_of, refusals
from wellstat_api.problems import ProblemError, invalid_field
from wellstat_api.scratch import filed_if_large, mapped
from wellstat_api.submission import JOB_ROUTE, Submission, Submitter
from wellstat_worker.job_input import JobInput, Kind, Panels, pack, pack_picture

router = APIRouter(tags=["contamination"], responses=refusals(413, 422, 429))

Parsed = tuple[JobInput, Submission]
Ignored = Annotated[
    Any,
    Field(description="Ignored, so that a simulated chip can be posted with its truth."),
]

# Their names may also be written in UTF-16, or with escapes, which have lost their zeros here.
_OTHER_FORMS = re.compile(rb'"(intensities|x|y|counts)"\s*:|\\u[67]|\0')


class Calls(Model):
    thresholds: Thresholds = Field(
        None, description=ReadOptions.model_fields["thresholds"].description
    )


class FitRequest(Submission, AssayOptions, Calls):
    model_config = ConfigDict(json_schema_extra={"examples": [examples.FIT]})

    chip: ChipGrid
    seeds: Ignored = None
    open_walls: Ignored = None


class PlateRequest(Submission, AssayOptions, Calls):
    model_config = ConfigDict(json_schema_extra={"examples": [examples.PLATE]})

    panels: dict[Name, ChipGrid] = Field(min_length=1, max_length=MAX_PANELS)

    @field_validator("panels", mode="before")
    @classmethod
    def _few_enough(cls, panels: object) -> object:
        """pydantic would read every panel before it counts them."""
        if isinstance(panels, dict) and len(panels) > MAX_PANELS:
            raise TooLargeError(f"A plate has at most {MAX_PANELS:,} panels. Split it.")
        return panels

    @field_validator("panels")
    @classmethod
    def _small_enough(cls, panels: dict[str, ChipGrid]) -> dict[str, ChipGrid]:
        if sum(size_of(grid.readout) for grid in panels.values()) > MAX_WELLS:
            raise TooLargeError(f"A plate has at most {MAX_WELLS:,} wells in all. Split it.")
        return panels


class Upload(Submission, AssayOptions, ReadOptions):
    """Send an object as JSON text, or as a field for each member: `metadata.sample`."""

    model_config = ConfigDict(json_schema_extra=as_form)

    file: bytes = Field(
        description="A picture, a table, an instrument's export or a zip of a run. "
        "Repeat the field for a run of several files."
    )

    @field_validator("layout", mode="before")
    @classmethod
    def _layout_from_file(cls, given: object) -> object:
        from wellstat.files.layout import read_layout  # only helpers load the table library

        return read_layout(given) if isinstance(given, bytes) else given


@router.post("/v1/fits", openapi_extra=body_of(FitRequest, JSON), **JOB_ROUTE)
async def fit_chip(request: Request, submit: Submitter) -> Response:
    """Estimate how much one chip leaks, and its concentrations corrected for that."""
    return await submit(*await with_body(request, JSON, _parse_fit, is_quick=_only_calls))


@router.post("/v1/fits/upload", openapi_extra=body_of(Upload, FORM), **JOB_ROUTE)
async def upload_chip(request: Request, submit: Submitter) -> Response:
    """The same, from a file of one chip."""
    return await submit(*await _upload(request, "fit"))


@router.post("/v1/plates", openapi_extra=body_of(PlateRequest, JSON), **JOB_ROUTE)
async def fit_plate(request: Request, submit: Submitter) -> Response:
    """Fit each of many named panels, and pool their contamination rate."""
    return await submit(*await with_body(request, JSON, _parse_plate))


@router.post("/v1/plates/upload", openapi_extra=body_of(Upload, FORM), **JOB_ROUTE)
async def upload_plate(request: Request, submit: Submitter) -> Response:
    """The same, from a file of one or more panels."""
    return await submit(*await _upload(request, "plate"))


async def _upload(request: Request, kind: Kind) -> Parsed:
    try:
        job, filed, submission = await with_body(request, FORM, partial(_parse_and_file, kind))
    except HelperCrashError:
        raise InputError(
            "Reading this file crashed, so it is probably damaged. Save it again."
        ) from None
    return replace(job, packed=mapped(filed)), submission


def _parse_and_file(kind: Kind, body: Body) -> tuple[JobInput, bytes | Path, Submission]:
    """The job's input, which may hold a whole picture, leaves the helper apart from the rest."""
    job, submission = _parse_upload(kind, body)
    return replace(job, packed=b""), filed_if_large(bytes(job.packed)), submission


def _only_calls(content: bytes) -> bool:
    """Intensities and positions load kernels, and a few counts can stand for millions of wells."""
    outline = content.translate(None, b"01")  # without its calls, a body is short to search
    return has_few_values(outline) and not _OTHER_FORMS.search(outline)


def _parse_fit(body: Body) -> Parsed:
    fit = FitRequest.model_validate(parse_chips(body.read()))
    return _job("fit", fit, {ONLY_PANEL: fit.chip}, None)


def _parse_plate(body: Body) -> Parsed:
    fields = parse_chips(body.read())
    notes: list[str] = []
    if isinstance(fields, dict) and isinstance(fields.get("panels"), dict):
        fields["panels"] = without_void_panels(fields["panels"], notes)
    plate = PlateRequest.model_validate(fields)
    # Notes need a source, whose name the job takes. With no file, the metadata has that name.
    name = plate.metadata.get("name") or plate.metadata.get("sample") or "Plate"
    source = Source(name=str(name), format="json", notes=notes) if notes else None
    return _job("plate", plate, plate.panels, source)


def _job(
    kind: Kind,
    request: FitRequest | PlateRequest,
    grids: dict[str, ChipGrid],
    source: Source | None,
) -> Parsed:
    panels = chips_of({name: grid.readout for name, grid in grids.items()}, request.thresholds)
    options = request.only(AssayOptions)
    check(options, panels)
    _check_limit(options, panels)
    return pack(kind, options, panels, source), request.only(Submission)


def _parse_upload(kind: Kind, body: Body) -> Parsed:
    from wellstat.library import options_for

    name, fields = parse_form(body)
    form = Upload.model_validate(fields)
    given, read_options = form.only(AssayOptions), form.only(ReadOptions)
    if panels := picture_panels(form.file, read_options):
        _check_kind(kind, panels)
        return pack_picture(kind, given, form.file, name, read_options), form.only(Submission)
    reading = read_file(form.file, name, read_options)
    _check_kind(kind, len(reading.panels))
    options, source = options_for(reading, given)
    _check_limit(options, reading.panels)
    return pack(kind, options, reading.panels, source), form.only(Submission)


def _check_limit(options: AssayOptions, panels: Panels) -> None:
    """The fit would refuse it too, but only as a failed job."""
    for lattice in {chip.lattice for chip in panels.values() if chip.lattice}:
        try:
            check_limit(options.max_rate, critical_rate(lattice))
        except InputError as error:
            raise invalid_field("max_rate", str(error)) from None


def _check_kind(kind: Kind, panels: int) -> None:
    if kind == "fit" and panels > 1:
        raise ProblemError(
            422,
            "several_panels",
            f"The file holds {panels} panels. Send it to /v1/plates/upload, "
            "or choose one with `panel`.",
        )
