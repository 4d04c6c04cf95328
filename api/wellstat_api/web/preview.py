"""What the page shows of a file to help mend its fit. These calls are the page's alone."""

import base64
import json
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from fastapi import APIRouter, Request, Response

from wellstat.chip import NEGATIVE
from wellstat.files.read import read_file
from wellstat.files.schema import ReadOptions
from wellstat.files.unpack import JSON as JSON_START
from wellstat.files.unpack import files_in
from wellstat.schema import InputError
from wellstat_api.bodies import FORM, JSON, Body, with_body
from wellstat_api.form_body import parse_form
from wellstat_api.submission import PRIVATE

if TYPE_CHECKING:
    from wellstat.files.sheets import Sheet

SHOWN_CELLS, SHOWN_LENGTH = 3, 40

router = APIRouter(prefix="/preview")


class Preview(ReadOptions):
    file: bytes


@router.post("/columns")
async def preview_columns(request: Request) -> Response:
    """The names in a table's header, each with its first cells."""
    return Response(await with_body(request, FORM, _columns), headers=PRIVATE, media_type=JSON)


@router.post("/intensities")
async def preview_intensities(request: Request) -> Response:
    """A plot of the wells as they were measured, for each channel that is given a threshold."""
    plots = await with_body(request, FORM, _intensities, large=True)  # it may be a picture
    return Response(plots, headers=PRIVATE, media_type=JSON)


def _parsed(body: Body) -> tuple[str, Preview]:
    name, fields = parse_form(body)
    return name, Preview.model_validate(fields)


def _columns(body: Body) -> str:
    """Of a run's files, the largest table stands for all."""
    from wellstat.files.spreadsheet import open_sheets  # only helpers load the table library

    name, form = _parsed(body)
    files, part = files_in(form.file, name, form.part, [])
    for file in sorted(files.values(), key=lambda file: file.size, reverse=True):
        content = file.read()
        with suppress(InputError):  # it is no table
            sheets = {} if JSON_START.match(content) else open_sheets(content)
            for sheet in [sheets[part]] if part in sheets else sheets.values():
                if columns := _header(sheet, form):
                    return json.dumps(columns)
    return "[]"


def _header(sheet: "Sheet", options: ReadOptions) -> list[dict[str, Any]]:
    from wellstat.files.formats import recognise
    from wellstat.files.header import MAX_TABLE_COLUMNS, header_index
    from wellstat.files.typed_grid import is_row_of_wells, numbers_columns

    known = recognise(sheet)
    index = known[1] if known else header_index(sheet, options)
    if index is None:  # the first full line may be a header that only the user can recognise
        widths = [len(cells) for _, cells in sheet.head]
        _, cells = sheet.head[index := widths.index(max(widths))]
        if is_row_of_wells(cells) or numbers_columns(cells):
            return []
    names, *below = (cells for _, cells in sheet.head[index : index + 1 + SHOWN_CELLS])
    return [
        {"name": name, "cells": [cells[at][:SHOWN_LENGTH] for cells in below if at < len(cells)]}
        for at, name in enumerate(names[:MAX_TABLE_COLUMNS])
        if name
    ]


def _intensities(body: Body) -> str:
    from wellstat.reports.intensities import intensity_plots

    name, form = _parsed(body)
    chips = read_file(form.file, name, form).panels
    # Only under a given threshold does a chip keep its intensities uncorrected.
    measured = dict.fromkeys(
        channel
        for chip in chips.values()
        for channel, calling in chip.calling.items()
        if calling.by == "threshold"
    )
    plots = []
    for channel in measured:
        all_grey = {
            panel: replace(
                chip,
                calls=np.minimum(chip.calls, NEGATIVE),
                intensities={channel: chip.intensities[channel]},
            )
            for panel, chip in chips.items()
            if channel in chip.intensities
        }
        (plot,) = intensity_plots(all_grey)
        picture = f"data:image/png;base64,{base64.b64encode(plot.png).decode()}"
        axes = {"low": plot.y.ticks[0], "high": plot.y.ticks[-1], "panels": plot.panels}
        plots.append({"channel": channel, "picture": picture, **axes})
    return json.dumps(plots)
