"""A grid of calls as typed in a spreadsheet, perhaps with titles and numbered edges."""

import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from wellstat.chip import MAX_CHANNELS, MAX_WELLS, Lattice, check_size
from wellstat.files.names import listed
from wellstat.files.planes import BLANK, UNKNOWN
from wellstat.files.sheets import Line, Sheet
from wellstat.files.values import CALL_HELP, call_of, check_dashes, letter_number
from wellstat.schema import InputError, TooLargeError

MAX_GRID_LINES = 100_000

_call_of = lru_cache(256)(call_of)
_EDGE_LABEL = re.compile(r"(?i)([a-z]*)[ _]?(\d{1,9})(?:\.0)?|([a-z]{1,2})")


@dataclass
class _Block:
    title: str
    title_cells: int = 0
    lines: list[Line] = field(default_factory=list)


def starts_grid(cells: list[str]) -> bool:
    """Whether this line is a grid's first row or its column numbers."""
    cells = spread(cells)
    return numbers_columns(cells) or not _is_title(cells)


def read_grids(
    sheet: Sheet, lattice: Lattice | None, notes: list[str]
) -> dict[str, NDArray[np.int8]]:
    """Each grid by the title above it."""
    blocks, skipped, count = [_Block("")], {}, 0
    empty_rows = set()  # of empty cells, as against a line with nothing on it
    for number, cells in sheet.lines():
        cells = spread(cells)
        count += len(cells)
        if number > MAX_GRID_LINES or count > 2 * MAX_WELLS:
            raise TooLargeError(
                f"The grid has over {MAX_GRID_LINES:,} lines or {MAX_WELLS:,} wells. If the "
                "file has a line for each well, give it a header such as `row,column,FAM`."
            )
        if not "".join(cells).strip():
            if len(cells) > 1:
                empty_rows.add(number)
            continue
        is_numbers = numbers_columns(cells)
        if not is_numbers and not _is_title(cells):
            blocks[-1].lines.append((number, list(map(sys.intern, cells))))  # a word is kept once
            continue
        skipped[number] = cells
        if blocks[-1].lines:
            blocks.append(_Block(""))
        if not is_numbers or not blocks[-1].title:
            blocks[-1].title = (cells[0] if is_numbers else " ".join(cells)).strip()
            blocks[-1].title_cells = 0 if is_numbers else sum(map(bool, cells))
    blocks = [block for block in blocks if block.lines]
    if not blocks:
        raise InputError("The grid has column numbers, but no calls (1, 0 or x) below them.")
    if skipped:
        _check_titles(skipped, len(blocks[0].lines[0][1]))
        lines = ", ".join(map(str, list(skipped)[:20]))
        notes.append(f"Lines taken for titles or column numbers, not wells: {lines}.")
    grids = {}
    # Cells first: a table without a header would otherwise be refused as several grids.
    planes = [_calls(block.lines, empty_rows, lattice, notes) for block in blocks]
    for block, calls in zip(blocks, planes, strict=True):
        if len(blocks) > 1 and (not block.title or block.title in grids):
            raise InputError(
                f"The file has several grids, and the one at line {block.lines[0][0]} has no "
                "title of its own. Put a channel's name above each, or remove the text between."
            )
        grids[block.title] = calls
        if 1 < calls.shape[1] <= min(block.title_cells, MAX_CHANNELS + 2):
            raise InputError(
                f"{listed([block.title])} may be a grid's title or a table's header. Remove a "
                "title; in a header, name each channel with a word, such as FAM."
            )
    for number, cells in skipped.items():
        if numbers_columns(cells):
            _check_direction([cell for cell in cells if cell.strip()][-2:], number, lattice)
    return grids


def _check_titles(titles: dict[int, list[str]], width: int) -> None:
    """A row dropped for a typing slip would shift every row below it."""
    for number, cells in titles.items():
        text = "".join("".join(cells).split())
        is_like_calls = len(re.sub("[01xXoOlI]", "", text)) <= max(1, width // 4) < len(text) / 2
        if is_like_calls and abs(len(text) - width) <= 1 and not numbers_columns(cells):
            raise InputError(
                f"Line {number} looks like a row of wells, but has "
                f"{listed(re.findall('[^01xX]', text), 1)}. Use 1, 0 and x, or remove the line."
            )


def _check_direction(labels: list[str], line: int, lattice: Lattice | None) -> None:
    if lattice and lattice != "square" and _numbers(labels) == sorted(_numbers(labels))[::-1]:
        raise InputError(
            f"The labels at line {line} count down, so it is unclear which wells are shifted. "
            "Sort the grid so that they count up, or remove them to take the wells as they stand."
        )


def spread(cells: list[str]) -> list[str]:
    """A row may be one cell, such as 01x0."""
    is_packed = len(cells) == 1 and re.fullmatch(r"\s*[01xX]{2,}\s*", cells[0])
    return list(cells[0].strip()) if is_packed else cells


def _is_title(cells: list[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    calls = sum(_call_of(cell) != UNKNOWN for cell in filled)
    if calls == 0:  # a lone 7 or A labels a blank row
        return len(filled) != 1 or len(cells) == 1 or not re.fullmatch(r"\d+|A", filled[0])
    return 2 * calls <= len(filled) and not _EDGE_LABEL.fullmatch(filled[0])


def _numbers(labels: list[str], prefixes: str = ".*") -> list[int]:
    """Those of the first labels that count by ones, as 1, 2, 3 or C, B, A or V1, V2, V3 do."""
    numbers = []
    for label in labels:
        match = _EDGE_LABEL.fullmatch(label.strip())
        if not match or not re.fullmatch(prefixes, (match[1] or "").lower()):
            break
        numbers.append(int(match[2]) if match[2] else letter_number(match[3]))
        if len(numbers) > 1 and abs(numbers[-1] - numbers[0]) != len(numbers) - 1:
            return numbers[:-1]
    return numbers


def _are_numbered(labels: list[str], prefixes: str = ".*") -> bool:
    in_step = len(_numbers(labels, prefixes)) == len(labels) > 1
    return in_step and any(_call_of(label) == UNKNOWN for label in labels)


def numbers_columns(cells: list[str]) -> bool:
    labels = [cell for cell in cells if cell.strip()]
    # A short `c1,c2,c3` names channels, and its table has no positions.
    prefixes = ".*" if len(labels) > MAX_CHANNELS + 1 else "|v|col|column"
    if _are_numbered(labels, prefixes):
        return True
    return len(labels) > 3 and _are_numbered(labels[1:], prefixes)


def _has_row_labels(lines: list[Line], column: int, lattice: Lattice | None) -> bool:
    labels = [cells[column].strip() for _, cells in lines]
    if _are_numbered(labels):
        _check_direction(labels, lines[0][0], lattice)
        return True
    if (at := len(_numbers(labels))) and len(set(labels)) > max(len(labels) / 2, 4):
        raise InputError(
            f"Line {lines[at][0]} is labelled {listed([labels[at]])} after "
            f"{listed([labels[at - 1]])}. List every row once and in order, with x for the wells "
            "of a missing one. A table with a line for each well needs a header."
        )
    return False


def _calls(
    lines: list[Line], empty_rows: set[int], lattice: Lattice | None, notes: list[str]
) -> NDArray[np.int8]:
    numbers = [number for number, _ in lines]
    width = Counter(len(cells) for _, cells in lines).most_common(1)[0][0]
    for number, cells in lines:
        if len(cells) < width or "".join(cells[width:]).strip():
            raise InputError(
                f"Line {number} has {len(cells)} cells, but the grid's other lines have {width}. "
                "If the file was cut short, save it again; if not, fill short rows with x."
            )
    filled = [i for i in range(width) if any(cells[i].strip() for _, cells in lines)]
    if is_labelled := len(filled) > 1 and _has_row_labels(lines, filled[0], lattice):
        notes.append("Took the grid's first column for row labels, not wells.")
        filled = filled[1:]
    if filled[-1] - filled[0] >= len(filled):
        raise InputError(
            "A blank column splits the grid. Put each channel's grid below the last, under "
            "its name; or fill a column of invalid wells with x."
        )
    check_size(1, len(lines) * len(filled))
    rows = [cells[filled[0] : filled[-1] + 1] for _, cells in lines]
    calls = np.full((len(rows), len(filled)), BLANK, np.int8)
    for number, row, row_calls in zip(numbers, rows, calls, strict=True):
        row_calls[:] = list(map(_call_of, row))
        if row_calls.max() == UNKNOWN:
            raise InputError(
                f"Line {number} has {listed([row[row_calls.argmax()]])} in a grid of calls. "
                f"{CALL_HELP}. A table with a line for each well needs a header such as "
                "`row,column,FAM`."
            )
    check_dashes(set().union(*rows), "The grid")
    if not is_labelled:
        _check_gaps(numbers, empty_rows, any("" in row for row in rows), notes)
    return calls


def _check_gaps(
    numbers: list[int], empty_rows: set[int], has_blank_wells: bool, notes: list[str]
) -> None:
    """Blank lines are skipped, unless they may part two grids or be rows of blank wells."""
    starts = [i for i in range(1, len(numbers)) if numbers[i] > numbers[i - 1] + 1]
    heights = {end - start for start, end in pairwise([0, *starts, len(numbers)])}
    if starts and len(heights) == 1 and heights != {1}:
        raise InputError(
            f"The blank line above line {numbers[starts[0]]} may part two grids. Put a "
            "channel's name above each grid, or remove the blank lines."
        )
    below_empty = [i for i in starts if numbers[i] - 1 in empty_rows and heights != {1}]
    if doubtful := starts if has_blank_wells else below_empty:
        raise InputError(
            f"The blank line above line {numbers[doubtful[0]]} may be a row of invalid wells. "
            "Fill it with x, or remove it."
        )
    if starts:
        notes.append("Skipped blank lines within the grid: they are not rows of wells.")
