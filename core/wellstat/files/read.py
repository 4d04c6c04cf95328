"""Read a chip or a plate from a file of any supported format, from a frame or from an array."""

import io
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from wellstat.chip import INVALID, MAX_PANELS, Chip, Lattice, check_size
from wellstat.files import arrays, pictures, planes
from wellstat.files.names import ONLY_PANEL, choose, choose_channels, listed, note_unused, well_in
from wellstat.files.run import OWN_FORMATS, read_run, renamed, without_uncalled
from wellstat.files.schema import Contents, Reading, ReadOptions, Thresholds
from wellstat.files.spellings import LONE_CHANNEL
from wellstat.files.stated import layout_of
from wellstat.files.unpack import JSON, File, files_in, is_npz
from wellstat.grid import ChipGrid
from wellstat.json_input import parse_chips
from wellstat.readout import Readout, Threshold
from wellstat.schema import InputError, Source
from wellstat.work import UNWATCHED, Work

if TYPE_CHECKING:
    import polars as pl


def read_file(content: bytes, name: str, options: ReadOptions, work: Work = UNWATCHED) -> Reading:
    """The format is told from the content. `name` is recorded, and may name the well."""
    notes: list[str] = []
    files, part = files_in(
        content, name if PurePosixPath(name).name else "file", options.part, notes
    )
    options = options.model_copy(update={"part": part})
    if shown := _pictures_among(files, options):
        used = {name: files[name].read() for name in shown}
        contents = Contents("picture", pictures.read_pictures(used, options, notes, work))
        note_unused("Files", files, shown, notes)
    elif len(files) > 1:
        contents = read_run(files, lambda file, said: _read(file, options, said), notes, work)
    else:
        contents = _read(next(iter(files.values())).read(), options, notes)
    contents = renamed(contents, well_in(next(iter(shown or files))) or ONLY_PANEL)
    return _reading(contents, name, options, notes)


def read_frame(frame: "pl.DataFrame", options: ReadOptions) -> Reading:
    """A frame is read as the CSV file that it would make, whose line 2 is its first row."""
    if nested := [
        name for name, kind in frame.schema.items() if kind.is_nested() or kind.is_object()
    ]:
        raise InputError(f"The frame's columns {listed(nested)} hold more than numbers or text.")
    return read_file(frame.write_csv().encode(), "data frame", options)


def read_array(array: ArrayLike, options: ReadOptions) -> Reading:
    """Rows × columns, with the channels on an optional first or last axis. Masked is invalid.

    With no `lattice`, a large array of intensities is read as the TIFF that it would make.
    """
    if not options.lattice and (pixels := arrays.as_pixels(array)) is not None:
        import tifffile  # slow to import

        kind = "rgb" if pixels.shape[-1] in (3, 4) else "minisblack"
        tifffile.imwrite(tiff := io.BytesIO(), pixels, photometric=kind)
        try:
            return read_file(tiff.getvalue(), "array", options)
        except InputError as error:
            raise type(error)(
                f"With no `lattice`, the array was taken for a picture. {error} If each number "
                f"is a well, set `lattice` to one of {', '.join(get_args(Lattice))}."
            ) from error
    notes: list[str] = []
    contents = Contents("array", {ONLY_PANEL: arrays.read_array(array, options, notes)})
    return _reading(contents, "array", options, notes)


def picture_panels(content: bytes, options: ReadOptions) -> int:
    """How many panels a picture or a zip of pictures will give; 0 for any other file."""
    files, part = files_in(content, "file", options.part, [])
    shown = _pictures_among(files, options.model_copy(update={"part": part}))
    return pictures.count_panels({name: files[name] for name in shown}, options) if shown else 0


def _pictures_among(files: dict[str, File], options: ReadOptions) -> list[str]:
    """Beside an instrument's export, or as many tables of wells, pictures are only plots."""
    shown = sorted(name for name, file in files.items() if pictures.is_picture(file.read(8)))
    tables = 0
    for name in sorted(files.keys() - shown, key=lambda name: files[name].size) if shown else ():
        with suppress(InputError):
            kind = _read(files[name].read(), options, []).format
            tables += 1 if kind in OWN_FORMATS else len(shown)
        if tables >= len(shown):
            return []
    return shown


def chips_of(readouts: Mapping[str, Readout], thresholds: Thresholds = None) -> dict[str, Chip]:
    """Place the wells that have only x and y, and call those that have intensities."""
    thresholds = _by_channel(thresholds, readouts)
    if any(one.positions is not None and not one.lattice for one in readouts.values()):
        from wellstat.geometry.placement import place  # these load numba and scipy

        readouts = {name: place(one) for name, one in readouts.items()}
    if any(one.intensities for one in readouts.values()):
        from wellstat.calling.plate import call_plate

        return call_plate(readouts, thresholds)
    return {name: one.chip(one.calls) for name, one in readouts.items()}


def _by_channel(thresholds: Thresholds, readouts: Mapping[str, Readout]) -> Thresholds:
    """Thresholds under the channels' own names."""
    if not isinstance(thresholds, dict):
        return thresholds
    channels = dict.fromkeys(name for one in readouts.values() for name in one.channels)
    found: dict[str, Threshold] = {}
    for spelling, threshold in thresholds.items():
        if spelling == LONE_CHANNEL:
            spelling, *others = channels
            if others:
                raise InputError(
                    f"There are several channels: {listed(channels)}. Name each in `thresholds`, "
                    f"as in `{spelling}={threshold}`."
                )
        name = choose(channels, spelling, "channels", "thresholds")
        light = [one.intensities[name] for one in readouts.values() if name in one.intensities]
        are_bits = all((np.isnan(p) | (p == 0) | (p == 1)).all() for p in light)
        splits_bits = threshold != "auto" and 0 <= threshold < 1
        if not light or (are_bits and any((p == 1).any() for p in light) and not splits_bits):
            raise InputError(
                f"{listed([name])} holds calls of 0 and 1, not intensities. "
                "Leave it out of `thresholds`."
            )
        if name in found:
            raise InputError(f"`thresholds` names {listed([name])} twice. Remove one.")
        found[name] = threshold
    return found


def _read(content: bytes, options: ReadOptions, notes: list[str]) -> Contents:
    if JSON.match(content):
        return _read_json(content, options, notes)
    if content.startswith(b"\x93NUMPY"):
        array = arrays.load_npy(content)
        return Contents("npy", {ONLY_PANEL: arrays.read_array(array, options, notes)})
    if is_npz(content):
        return Contents("npz", {ONLY_PANEL: arrays.read_npz(content, options, notes)})
    if arrays.MAT.match(content):
        return Contents("mat", {ONLY_PANEL: arrays.read_mat(content, options, notes)})
    from wellstat.files.spreadsheet import read_spreadsheet  # polars is slow to import

    return read_spreadsheet(content, options, notes)


def _read_json(content: bytes, options: ReadOptions, notes: list[str]) -> Contents:
    """The body of a request for a fit or a plate, or a bare chip."""
    body = parse_chips(content)
    if "chip" in body:
        grids = {ONLY_PANEL: body.pop("chip")}
    elif "panels" in body:
        grids = body.pop("panels")
    else:
        grids, body = {ONLY_PANEL: body}, {}
    if not isinstance(grids, dict) or not grids:
        raise InputError("`panels` must be an object with a chip under each name.")
    planes.check_panels(grids)
    if layout := body.pop("layout", None):
        body["layout"] = _by_panel(layout, grids)
    if options.thresholds:  # the caller's take their place
        body.pop("thresholds", None)
    readouts, wells = {}, 0
    for name, grid in planes.without_void_panels(grids, notes).items():
        try:
            readouts[name] = readout = ChipGrid.model_validate(grid).readout
        except ValidationError as error:
            first = error.errors()[0]
            cause = first.get("ctx", {}).get("error")
            kind = type(cause) if isinstance(cause, InputError) else InputError
            field = listed([".".join(map(str, (name, *first["loc"])))])
            raise kind(f"In {field}: {cause or first['msg'] + '.'}") from error
        wells += planes.size_of(readout)
        check_size(1, wells)
    return Contents("json", readouts, options=body)


def _by_panel(layout: object, panels: Mapping[str, object]) -> dict[str, Any]:
    """A request's layout under the panels' own names."""
    if isinstance(layout, dict) and all(isinstance(entry, dict) for entry in layout.values()):
        names = [n if n in panels else choose(panels, n, "panels", "layout") for n in layout]
        if len(set(names)) == len(names):
            return dict(zip(names, layout.values(), strict=True))
    raise InputError("`layout` must name each panel once, with an object of its fields.")


def _reading(contents: Contents, name: str, options: ReadOptions, notes: list[str]) -> Reading:
    planes.check_panels(contents.readouts)
    check_size(1, sum(map(planes.size_of, contents.readouts.values())))
    readouts = _chosen_channels(without_uncalled(contents, notes), options, notes)
    only = options.panel and choose(readouts, options.panel, "panels", "panel")
    stated = dict(contents.options)
    thresholds = (
        options.thresholds or ReadOptions(thresholds=stated.pop("thresholds", None)).thresholds
    )
    panels = chips_of(readouts, thresholds)  # all of them, since they inform each other's calls
    if only:
        panels = {only: panels[only]}
        notes.append(f"Read only panel {listed([only])}.")
    for chip in panels.values() if options.lattice else ():
        # Which rows of a honeycomb count as shifted depends on how its x and y were turned.
        kind = slice(None if chip.positions is None else len("hex"))
        if chip.lattice and chip.lattice[kind] != str(options.lattice)[kind]:
            raise InputError(f"This file's lattice is `{chip.lattice}`. Leave `lattice` out.")
    layout = layout_of(contents.layout, panels) | stated.pop("layout", {})
    if layout := {panel: entry for panel, entry in layout.items() if panel in panels}:
        stated["layout"] = layout
    source = Source(name=name, format=contents.format, notes=list(dict.fromkeys(notes)))
    return Reading(panels, source, stated, is_one_of_many=bool(only))


def _chosen_channels(
    readouts: Mapping[str, Readout], options: ReadOptions, notes: list[str]
) -> dict[str, Readout]:
    """Keep the channels that were asked for, in each panel where they have a valid well."""
    names = list(dict.fromkeys(name for one in readouts.values() for name in one.channels))
    chosen = choose_channels(names, options.channel_names, "channels")
    note_unused("Channels", names, chosen or names, notes)
    kept: dict[str, Readout] = {}
    left_out: dict[str, list[str]] = {}
    for panel, one in readouts.items():
        own = [name for name in chosen or one.channels if name in one.channels]
        calls = {n: p for n, p in one.calls.items() if n in own and p.max(initial=-1) > INVALID}
        light = {n: p for n, p in one.intensities.items() if n in own and not np.isnan(p).all()}
        if channels := tuple(name for name in own if name in calls or name in light):
            check_size(len(channels), 0)
            kept[panel] = replace(one, channels=channels, calls=calls, intensities=light)
        if empty := [name for name in own if name not in channels]:
            left_out.setdefault(listed(empty), []).append(panel)
    for empty_names, panels in left_out.items():
        notes.append(
            f"{listed(panels, MAX_PANELS)}: left out {empty_names}, for want of a valid well."
        )
    if not kept:
        raise InputError("The file has no valid well. Check the column that marks them.")
    return kept
