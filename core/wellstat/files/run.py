"""The files of one run, from a zip or a folder, as one plate."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from threading import Lock
from typing import Any

from wellstat.chip import MAX_CHANNELS, check_size
from wellstat.files.names import DYE, ONLY_PANEL, listed, natural, note_unused, well_in
from wellstat.files.planes import size_of
from wellstat.files.schema import Contents, NoWellsError
from wellstat.files.stated import plate_options
from wellstat.files.unpack import File
from wellstat.readout import Readout
from wellstat.schema import InputError
from wellstat.work import Work

OWN_FORMATS = {"table", "grid", "npy", "npz", "mat", "json", "wells.csv"}  # no instrument's
MOST_THREADS = 2  # one inflates while the other parses; more would only multiply the memory
Reader = Callable[[bytes, list[str]], Contents]


def read_run(files: Mapping[str, File], read: Reader, notes: list[str], work: Work) -> Contents:
    """A file of one chip is named for its well or, failing that, for itself."""
    said: dict[str, list[str]] = {name: [] for name in _without_doubles(files)}
    cells, inflating = list[int](), Lock()  # not every Python lets threads share a zip

    def attempt(name: str) -> Contents | InputError:
        check_size(1, sum(cells) // MAX_CHANNELS)
        with inflating:
            content = files[name].read()
        try:
            contents = read(content, said[name])
        except InputError as error:
            return error
        cells.append(sum(size_of(one) * len(one.channels) for one in contents.readouts.values()))
        return contents

    few = Work(work.report, lambda: min(work.threads(), MOST_THREADS))
    outcomes = dict(zip(said, few.map(attempt, list(said)), strict=True))
    errors = {name: one for name, one in outcomes.items() if isinstance(one, InputError)}
    found = {name: one for name, one in outcomes.items() if isinstance(one, Contents)}
    found = _wells_among(found, errors, files)
    _refuse_channel_files([name for name, one in found.items() if ONLY_PANEL in one.readouts])

    readouts: dict[str, Readout] = {}
    layout: dict[str, Any] = {}
    parts = [renamed(*pair) for pair in zip(found.values(), _panel_names([*found]), strict=True)]
    for name, contents in zip(found, parts, strict=True):
        for panel, readout in contents.readouts.items():
            if panel in readouts:
                readout = _joined(readouts[panel], readout, contents.format, [name, panel])
            readouts[panel] = readout
        layout |= contents.layout
    summaries = {n: e.layout for n, e in errors.items() if isinstance(e, NoWellsError) and e.layout}
    if len(summaries) == 1:  # several may be of different runs
        (stated,) = summaries.values()
        for panel in stated.keys() & readouts.keys():
            targets = stated[panel]["targets"] | layout.get(panel, {}).get("targets", {})
            layout[panel] = stated[panel] | {"targets": targets}
        notes.append(f"Took the samples and targets from {listed(summaries)}.")
        errors = {name: error for name, error in errors.items() if name not in summaries}

    notes.append(f"Read {len(found)} files of the zip.")
    notes += [n for name in found for n in said[name] if "The table starts" not in n]
    notes += [f"Left out {listed([name])}. {error}" for name, error in errors.items()]
    note_unused("Files", files, {*found, *errors, *summaries}, notes)
    in_order = {panel: readouts[panel] for panel in sorted(readouts, key=natural)}
    options = plate_options({panel: one.options for one in parts for panel in one.readouts}, notes)
    return Contents(parts[0].format, in_order, layout, options)


def renamed(contents: Contents, name: str) -> Contents:
    """Give a file's one unnamed panel this name."""
    if list(contents.readouts) != [ONLY_PANEL]:
        return contents

    def moved(panels: dict[str, Any]) -> dict[str, Any]:
        return {name if panel == ONLY_PANEL else panel: one for panel, one in panels.items()}

    options = {n: moved(value) if n == "layout" else value for n, value in contents.options.items()}
    return Contents(contents.format, moved(contents.readouts), moved(contents.layout), options)


def without_uncalled(contents: Contents, notes: list[str]) -> dict[str, Readout]:
    """Drop the calls of the channels where QuantaSoft made none, and left one cluster."""
    readouts = dict(contents.readouts)
    for panel, fields in contents.layout.items():
        one = readouts.get(panel)
        if one and (uncalled := sorted(one.intensities.keys() & fields.pop("uncalled", ()))):
            calls = {name: plane for name, plane in one.calls.items() if name not in uncalled}
            readouts[panel] = replace(one, calls=calls)
            notes.append(
                f"{listed([panel])}: QuantaSoft made no call in {listed(uncalled)}, so the "
                "amplitudes were called."
            )
    return readouts


def _without_doubles(files: Mapping[str, File]) -> list[str]:
    """QIAcuity adds a file of its reference dye, and Naica gives each chamber twice."""
    fewest = min(name.count("_REF_") for name in files)
    marked = (name for name in files if name.count("_REF_") > fewest)
    references = {name for name in marked if b"Partition" in files[name].read(999)}
    raw = {name.replace("CompensatedData", "RawData") for name in files if "Compens" in name}
    return sorted(files.keys() - references - raw, key=natural)


def _wells_among(
    found: dict[str, Contents], errors: dict[str, InputError], files: Mapping[str, File]
) -> dict[str, Contents]:
    """An instrument writes other tables beside its wells, but a damaged well is never skipped."""
    kinds = {contents.format for contents in found.values()}
    exported = {name for name in found if found[name].format not in OWN_FORMATS}
    suffixes = {PurePosixPath(name).suffix for name in found}
    starts = {files[name].read(40) for name in exported} if errors else set()
    for name, error in sorted(errors.items(), key=lambda item: isinstance(item[1], NoWellsError)):
        has_suffix = PurePosixPath(name).suffix in suffixes
        is_like = files[name].read(40) in starts if exported else has_suffix
        is_extra = not is_like and not (well_in(name) and has_suffix)
        if not found or not (is_extra or isinstance(error, NoWellsError)):
            raise type(error)(f"In {listed([name])}: {error}") from error
    twice = "bio-rad clusters" if "bio-rad amplitudes" in kinds else None
    return {
        name: contents
        for name, contents in found.items()
        if contents.format != twice and (name in exported or not exported or well_in(name))
    }


def _refuse_channel_files(files: list[str]) -> None:
    """One chip's channels, taken for two chips, would count its leaks twice."""
    dyes = [{*filter(DYE.fullmatch, re.findall(r"[a-z\d]+", name.lower()))} for name in files]
    share_wells = len({*map(well_in, files)}) < len(files)
    if share_wells and all(dyes) and any(dye != dyes[0] for dye in dyes):
        raise InputError(
            f"{listed(files, 4)} seem to be the channels of one chip. Put them in one file, or "
            "choose one with `part`. If they are different chips, name each for its well."
        )


def _panel_names(files: list[str]) -> list[str]:
    wells = [well_in(name) or PurePosixPath(name).stem for name in files]
    stems = [PurePosixPath(name).stem for name in files]
    return next(names for names in (wells, stems, files) if len(set(names)) == len(files))


def _joined(one: Readout, other: Readout, kind: str, names: list[str]) -> Readout:
    """QIAcuity writes a file for each channel, each with every partition."""
    if kind != "qiacuity" or {*one.channels} & {*other.channels} or size_of(one) != size_of(other):
        raise InputError(
            f"{listed(names[:1])} holds panel {listed(names[1:])} again, or with other wells. Send "
            "one run's complete files, or choose one with `part`."
        )
    calls, intensities = {**one.calls, **other.calls}, {**one.intensities, **other.intensities}
    return Readout(None, tuple(sorted(one.channels + other.channels)), calls, intensities)
