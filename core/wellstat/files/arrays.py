"""NumPy's arrays with their .npy and .npz files, and MATLAB's .mat files."""

import io
import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wellstat.chip import INVALID, MAX_CHANNELS, Lattice, check_size
from wellstat.files import planes
from wellstat.files.names import choose, find, listed, note_unused
from wellstat.files.schema import ReadOptions
from wellstat.files.spellings import LONE_CHANNEL
from wellstat.files.unpack import check_bytes, members
from wellstat.readout import Readout
from wellstat.schema import InputError

Array = NDArray[Any]

# Version 4 has no signature. It starts with a type, two sizes, a flag and the length of a name.
MAT = re.compile(rb"MATLAB 5\.0 MAT-file|[\0-4]\0\0\0.{8}[\0\1]\0\0\0.\0\0\0[A-Za-z]", re.DOTALL)
PAPER_ARRAYS = ("wells_after_contamination", "experiment_matrix")
PAPER_LATTICES: dict[float, Lattice] = {0: "hex-even-rows", 1: "hex-odd-rows"}
_MATLAB_NUMBERS = re.compile(r"double|single|u?int\d+|logical|sparse")
SMALLEST_PICTURE = 30  # pixels a side: six wells, five pixels apart


def read_array(array: ArrayLike, options: ReadOptions, notes: list[str]) -> Readout:
    if isinstance(array, list | tuple) and any(isinstance(one, str | os.PathLike) for one in array):
        raise InputError(
            "To read several files as a plate, give their folder, or a mapping of each panel's "
            "name to its path. An array must hold numbers or booleans."
        )
    return _readout(_split(_parsed(np.asanyarray, array), options), None, options, notes)


def as_pixels(array: ArrayLike) -> Array | None:
    """With the axes that a TIFF needs, if the array is large enough and holds more than calls."""
    if not isinstance(array, np.ndarray) or np.ma.is_masked(array) or array.dtype.kind not in "uif":
        return None
    if array.ndim not in (2, 3) or sorted(array.shape)[-2] < SMALLEST_PICTURE:
        return None
    if len(np.unique(array.flat[:: array.size // 10_000 | 1])) <= 4 + planes.MAX_SLIPS:
        return None
    is_colour = array.dtype == np.uint8 and array.shape[-1] in (3, 4)
    is_last = array.shape[-1] <= MAX_CHANNELS and not is_colour
    return np.moveaxis(array, -1, 0) if is_last else array


def read_npz(content: bytes, options: ReadOptions, notes: list[str]) -> Readout:
    files = {name.removesuffix(".npy"): file for name, file in members(content).items()}
    return _read_named(files, lambda file: load_npy(file.read()), options, notes)


def read_mat(content: bytes, options: ReadOptions, notes: list[str]) -> Readout:
    from scipy.io import loadmat, whosmat  # slow to import

    def load(name: str) -> Array:
        array = _parsed(loadmat, io.BytesIO(content), variable_names=[name])[name]
        if not isinstance(array, np.ndarray):  # sparse; unchecked, its indices may point anywhere
            check_size(1, math.prod(array.shape))
            _parsed(getattr(array, "check_format", bool))  # version 4 is checked as it is read
            array = _parsed(array.toarray)
        return np.asarray(array)

    found = [v for v in _parsed(whosmat, io.BytesIO(content)) if not v[0].startswith("__")]
    shapes = {name: shape for name, shape, kind in found if _MATLAB_NUMBERS.fullmatch(kind)}
    name = options.part or next((name for name in PAPER_ARRAYS if name in shapes), "")
    is_papers = len(shapes.get(name, ())) == 3 and (name in PAPER_ARRAYS or "shape" in shapes)
    grids = {n: n for n, shape in shapes.items() if math.prod(shape) > 1}
    used = [name, "shape"] if is_papers else list(grids)
    check_bytes((math.prod(shapes.get(n, ())) for n in used), content)  # a byte each, at least
    note_unused("Arrays", (name for name, _, _ in found), used, notes)
    if not is_papers:
        return _read_named(grids, load, options, notes)

    offset = load("shape").ravel() if "shape" in shapes else np.empty(0)
    if offset.size and (offset.size > 1 or offset[0] not in PAPER_LATTICES):
        raise InputError("`shape` must be 0 (hex-even-rows) or 1 (hex-odd-rows).")
    lattice = planes.required(PAPER_LATTICES[offset[0]] if offset.size else options.lattice)
    notes.append(f"Read {listed([name])} as {lattice}; its first plane marks the valid wells.")
    rows, columns, depth = shapes[name]
    check_size(depth - 1, rows * columns)
    valid, *colours = load(name).transpose(2, 0, 1)
    named = dict(zip(planes.name_channels(len(colours), options), colours, strict=True))
    return _readout(named, valid, options.model_copy(update={"lattice": lattice}), notes)


def _read_named(
    stored: Mapping[str, Any], load: Callable[[Any], Array], options: ReadOptions, notes: list[str]
) -> Readout:
    """One array holds the chip, or each holds a channel. One called `valid` is a mask."""
    mask = next((name for name in stored if name.lower() == "valid"), None)
    used = [name for name in stored if name != mask]
    if not used:
        raise InputError("The file holds no array of calls or intensities.")
    if options.part or len(used) == 1:
        used = [choose(used, options.part or used[0], "arrays", "part")]
        named = _split(load(stored[used[0]]), options)
    else:
        things = "arrays (`part` picks one that holds every channel)"
        used = planes.channels_among(used, things, options)
        named = {name: load(stored[name]) for name in used}
    notes.append(f"Read {listed(used)}" + (f"; {mask!r} marks the valid wells." if mask else "."))
    note_unused("Arrays", stored, (*used, mask), notes)
    return _readout(named, load(stored[mask]) if mask else None, options, notes)


def _split(array: Array, options: ReadOptions) -> dict[str, Array]:
    """The channels are the first or the last of three axes, or of two for a list of wells."""
    is_list = array.ndim == 2 and not options.lattice and len(options.channel_names) > 1
    if array.ndim != 3 and not is_list:
        return {planes.name_channels(1, options)[0]: array}
    counts = [len(options.channels)] if options.channels else range(1, MAX_CHANNELS + 1)
    axes = [axis for axis in (0, -1) if array.shape[axis] in counts]
    if len(axes) != 1:
        raise InputError(
            f"The array's shape is {array.shape}, which does not show where the channels are. "
            f"Put 1 to {MAX_CHANNELS} on its first or last axis and name them in `channels`, "
            "or save an array for each."
        )
    layers = np.moveaxis(array, axes[0], 0)
    return dict(zip(planes.name_channels(len(layers), options), layers, strict=True))


def _readout(
    named: dict[str, Array], valid: Array | None, options: ReadOptions, notes: list[str]
) -> Readout:
    asked = options.named_thresholds
    measured = {*named} if LONE_CHANNEL in asked else {find(named, name) for name in asked}
    found = {}
    for name, array in named.items():
        check_size(len(named), array.size)
        if array.dtype.kind not in "biuf":
            raise InputError("The array must hold numbers or booleans.")
        if array.ndim not in (1, 2) or not array.size:
            raise InputError(f"{listed([name])} must be rows × columns, not {array.shape}.")
        if valid is not None and (valid.shape != array.shape or not np.isin(valid, (0, 1)).all()):
            raise InputError("The mask of valid wells needs a 0 or 1 for each well.")
        masked = np.ma.getmaskarray(array) | (False if valid is None else valid == 0)
        values, masked = np.atleast_2d(np.asarray(array), masked)
        found[name] = _plane(values, masked, name, name in measured)
    if not options.lattice and any(min(plane.shape) > 1 for plane in found.values()):
        raise InputError(
            f"{planes.NO_LATTICE} If the array is wells × channels, name the `channels` instead. "
            "If it is a picture, give it as a PNG, JPEG or TIFF file."
        )
    return planes.readout_of(found, options.lattice, notes)


def _plane(values: Array, masked: NDArray[np.bool_], name: str, is_measured: bool) -> Array:
    """Calls, if that is what most of the wells hold; or else intensities."""
    blank = np.isnan(values) | (values == INVALID)
    stray = ~(masked | blank | (values == 0) | (values == 1))
    mostly_stray = 2 * np.count_nonzero(stray) > np.count_nonzero(~(masked | blank))
    if is_measured or mostly_stray or len(np.unique(values[stray])) > planes.MAX_SLIPS:
        values = np.where(masked, np.nan, values.astype(np.float64))
        if (abs(values) > planes.MAX_NUMBER).any():
            raise InputError(f"Channel {listed([name])} has an infinite or vast intensity.")
        return np.ascontiguousarray(values, np.float32)
    if stray.any():
        row, column = np.unravel_index(stray.argmax(), stray.shape)
        raise InputError(
            f"Channel {listed([name])} has {values[row, column]} at row {row}, column {column}. "
            "Use 1, 0, and -1 or NaN for invalid. If these are intensities, name the channel in "
            "`thresholds`."
        )
    return np.where(masked, np.int8(INVALID), np.where(blank, np.int8(planes.BLANK), values == 1))


def _parsed(parse: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    try:
        return parse(*arguments, **keywords)
    except Exception as error:  # these parsers meet damage with a dozen kinds of exception
        raise InputError(
            f"The data is damaged or holds no plain array ({error!s:.100}). Save it again."
        ) from error


def load_npy(content: bytes) -> Array:
    return np.asarray(_parsed(np.lib.format.read_array, io.BytesIO(content)))
