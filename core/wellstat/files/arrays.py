"""NumPy's .npy and .npz files, and MATLAB's .mat files."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wellstat.chip import INVALID, MAX_CHANNELS, Chip, Lattice, check_size
from wellstat.files import matlab, planes
from wellstat.files.names import choose, listed, settle_lattice
from wellstat.files.schema import ReadOptions
from wellstat.files.unpack import member, members
from wellstat.schema import InputError

Array = NDArray[Any]

PAPER_ARRAYS = ("wells_after_contamination", "experiment_matrix")
PAPER_LATTICES: dict[float, Lattice] = {0: "hex-even-rows", 1: "hex-odd-rows"}


def read_npy(content: bytes, options: ReadOptions, notes: list[str]) -> Chip:
    return _chip(_split(_npy(content), options), None, options, notes)


def read_npz(content: bytes, options: ReadOptions, notes: list[str]) -> Chip:
    names = [name.removesuffix(".npy") for name in members(content)]
    return _read_named(names, lambda name: _npy(member(content, f"{name}.npy")), options, notes)


def read_mat(content: bytes, options: ReadOptions, notes: list[str]) -> Chip:
    found = _parsed(lambda: matlab.variables(content))
    arrays = {name: array for name, array in found.items() if array is not None}
    name = options.part or next((name for name in PAPER_ARRAYS if name in arrays), "")
    is_papers = name in arrays and (name in PAPER_ARRAYS or "shape" in arrays)
    if not is_papers or arrays[name].ndim != 3:
        grids = [name for name, array in arrays.items() if array.size > 1]
        _note_unused([name for name in found if name not in grids], notes)
        return _read_named(grids, arrays.__getitem__, options, notes)

    offset = arrays.get("shape", np.empty(0)).ravel()
    if offset.size and (offset.size > 1 or offset[0] not in PAPER_LATTICES):
        raise InputError("`shape` must be 0 (hex-even-rows) or 1 (hex-odd-rows).")
    lattice = settle_lattice(options.lattice, PAPER_LATTICES[offset[0]] if offset.size else None)
    notes.append(f"Read {listed([name])} as {lattice}; its first plane marks the valid wells.")
    _note_unused([n for n in found if n not in (name, "shape")], notes)
    rows, columns, depth = arrays[name].shape
    check_size(depth - 1, rows * columns)
    valid, *colours = arrays[name].transpose(2, 0, 1)
    named = dict(zip(planes.name_channels(len(colours), options), colours, strict=True))
    return _chip(named, valid, options.model_copy(update={"lattice": lattice}), notes)


def _read_named(
    names: list[str], load: Callable[[str], Array], options: ReadOptions, notes: list[str]
) -> Chip:
    """One array holds the chip, or each holds a channel. One called `valid` is a mask."""
    mask = next((name for name in names if name.lower() == "valid"), None)
    used = [name for name in names if name != mask]
    if not used:
        raise InputError("The file holds no array of calls.")
    if options.part or len(used) == 1:
        used = [choose(used, options.part or used[0], "arrays", "part")]
        named = _split(load(used[0]), options)
    else:
        things = "arrays (`part` picks one that holds every channel)"
        used = planes.channels_among(used, things, options, [])
        named = {name: load(name) for name in used}
    notes.append(f"Read {listed(used)}" + (f"; {mask!r} marks the valid wells." if mask else "."))
    _note_unused([name for name in names if name not in (*used, mask)], notes)
    return _chip(named, load(mask) if mask else None, options, notes)


def _note_unused(names: list[str], notes: list[str]) -> None:
    if names:
        notes.append(f"Arrays not used: {listed(names)}.")


def _split(array: Array, options: ReadOptions) -> dict[str, Array]:
    """The channels are the first or the last of three axes."""
    if array.ndim != 3:
        return {planes.name_channels(1, options)[0]: array}
    counts = [len(options.channel_names)] if options.channels else range(1, MAX_CHANNELS + 1)
    axes = [axis for axis in (0, 2) if array.shape[axis] in counts]
    if len(axes) != 1:
        raise InputError(
            f"The array's shape is {array.shape}, which does not show where the channels are. "
            f"Put 1 to {MAX_CHANNELS} on its first or last axis and name them in `channels`, "
            "or save an array for each."
        )
    layers = np.moveaxis(array, axes[0], 0)
    return dict(zip(planes.name_channels(len(layers), options), layers, strict=True))


def _chip(
    named: dict[str, Array], valid: Array | None, options: ReadOptions, notes: list[str]
) -> Chip:
    thresholds = planes.thresholds_of(named, options)
    calls = {}
    for name, array in named.items():
        check_size(len(named), array.size)
        if array.ndim not in (1, 2) or not array.size:
            raise InputError(f"{listed([name])} must be rows × columns, not {array.shape}.")
        if valid is not None and (valid.shape != array.shape or not np.isin(valid, (0, 1)).all()):
            raise InputError("The mask of valid wells needs a 0 or 1 for each well.")
        values = np.atleast_2d(array if valid is None else np.where(valid, array, 0))
        if name in thresholds:
            calls[name] = planes.above(values.astype(float), thresholds[name], name, notes)
        else:
            calls[name] = _calls(values, name)
        if valid is not None:
            calls[name][np.atleast_2d(valid == 0)] = INVALID
    return planes.chip_of(calls, options.lattice, notes)


def _calls(values: Array, name: str) -> NDArray[np.int8]:
    blank = np.isnan(values) | (values == INVALID)
    if (bad := ~blank & (values != 0) & (values != 1)).any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(
            f"Channel {listed([name])} has {values[row, column]} at row {row}, column {column}. "
            "Use 1, 0, and -1 or NaN for invalid; give intensities `thresholds`."
        )
    return np.where(blank, np.int8(planes.BLANK), values == 1)


def _parsed(parse: Callable[[], Any]) -> Any:
    try:
        return parse()
    except InputError:
        raise
    except Exception as error:  # these parsers meet damage with a dozen kinds of exception
        raise InputError(
            f"The file is damaged or holds no plain array ({error!s:.100}). Save it again."
        ) from error


def _npy(content: bytes) -> Array:
    array: Array = _parsed(lambda: np.lib.format.read_array(io.BytesIO(content)))
    if array.dtype.kind not in "biuf":
        raise InputError("The array must hold numbers or booleans.")
    return array
