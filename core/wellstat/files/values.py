"""What the cells of a column mean: calls, yes or no, positions, intensities or labels."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wellstat.chip import INVALID, MAX_PANELS, NEGATIVE, POSITIVE
from wellstat.files.names import listed, natural
from wellstat.files.planes import BLANK, CROSS, MAX_NUMBER, MAX_SLIPS, UNKNOWN
from wellstat.schema import InputError, TooLargeError

_YES = "1 true t yes y wahr vrai verdadero vero ja oui"
_NO = "0 false f no n falsch faux falso nein non"
_GOOD, _BAD = "valid ok good pass accepted", "invalid bad fail rejected excluded"
_CALLS = {
    word: call
    for call, words in {
        POSITIVE: f"{_YES} + pos positive p hit detected",
        NEGATIVE: f"{_NO} - neg negative nohit notdetected",
        INVALID: "invalid rejected excluded",
        CROSS: "x",
        BLANK: "-1 na n/a #n/a nan null none",
    }.items()
    for word in words.split()
} | {"": BLANK}
_NUMBER = {
    "point": r"^[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][+-]?\d+)?$",
    "comma": r"^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?$",
}
NUMERIC = re.compile(r"[-+]?\d[\d.,\s]*([eE][-+]?\d+)?%?")
CALL_HELP = "Use 1, 0 and x, or words such as positive, negative and invalid"


@lru_cache(256)
def _word(cell: str) -> str:
    """1.0 is 1. A reason may follow `Invalid`, as in Roche's flags."""
    text = "".join(cell.casefold().replace("−", "-").split())
    return re.sub(r"(?<=\d)([.,]0+)?(e\+?0+)?$|(?<=^invalid).*", "", text)


def call_of(cell: str) -> int:
    return _CALLS.get(_word(cell), UNKNOWN)


def letter_number(letters: str) -> int:
    """A is 1, and AA is 27."""
    return reduce(lambda number, letter: 26 * number + ord(letter) - 64, letters.upper(), 0)


def check_dashes(spellings: set[str], where: str) -> None:
    if {"-", "0"} <= set(map(_word, spellings)):
        raise InputError(f"{where} has both 0 and -. Write 0 for negative and x for invalid.")


def decimal_mark(text: pl.Series) -> str | None:
    """The mark under which more of these cells are numbers."""
    point, comma = (text.str.contains(_NUMBER[mark]).sum() for mark in ("point", "comma"))
    return None if point == comma else "comma" if comma > point else "point"


@dataclass
class Column:
    name: str
    cells: pl.Series  # text, or null if blank
    lines: pl.Series

    def refuse(self, bad: pl.Series | NDArray[np.bool_], cause: str) -> None:
        """Name the first cell that is `bad`, if there is one."""
        if bad.any():
            at = int(np.argmax(np.asarray(bad)))
            cell = "nothing" if self.cells[at] is None else listed([self.cells[at]])
            raise InputError(
                f"Line {self.lines[at]} has {cell} in column {listed([self.name])}. {cause}."
            )

    def holding(self, cells: pl.Series) -> "Column":
        """The same column, with its cells translated."""
        return Column(self.name, cells.cast(pl.String), self.lines)

    def called(self, calls: NDArray[np.int8]) -> "Column":
        """The same column, where a format knows which calls its cells stand for."""
        column = replace(self)
        column.calls = calls
        return column

    @cached_property
    def sample(self) -> list[str]:
        """Some filled cells, from top to bottom."""
        filled = self.cells.drop_nulls() if self.cells.has_nulls() else self.cells
        return filled.gather_every(len(filled) // 97 + 1).to_list()

    def is_numeric(self) -> bool:
        return 2 * sum(bool(NUMERIC.fullmatch(cell)) for cell in self.sample) > len(self.sample)

    @cached_property
    def holds(self) -> Literal["calls", "numbers", "words"]:
        """A typing slip must not hide a channel, so most cells being calls is enough."""
        calls = [cell for cell in self.sample if call_of(cell) in (NEGATIVE, POSITIVE)]
        others = [cell for cell in self.sample if call_of(cell) == UNKNOWN]
        numbers = [*filter(NUMERIC.fullmatch, others)]
        if len(others) < len(calls) and len(set(numbers)) <= MAX_SLIPS:
            return "calls"
        return "numbers" if 2 * len(numbers) > len(others) else "words"

    def says_valid(self) -> bool:
        words = (word for word in map(_word, self.sample) if word != "invalid")
        return next(words, None) == "valid" and all(word == "valid" for word in words)

    def _spellings(self) -> tuple[list[str], NDArray[np.integer]]:
        """The distinct cells, and which of them is on each line."""
        text = self.cells.fill_null("") if self.cells.has_nulls() else self.cells
        few = list(dict.fromkeys(self.sample))
        if 0 < len(few) <= 4:  # comparing is then several times quicker than hashing
            matches = [(text == spelling).cast(pl.UInt8).to_numpy() for spelling in few]
            if sum(map(np.count_nonzero, matches)) == len(text):
                return few, reduce(np.add, (match * np.uint8(i) for i, match in enumerate(matches)))
        distinct = text.unique(maintain_order=True)
        return distinct.to_list(), text.cast(pl.Enum(distinct)).to_physical().to_numpy()

    def _translate(self, meaning: Callable[[str], int], cause: str) -> NDArray[np.int8]:
        """Look up each spelling once."""
        spellings, of_line = self._spellings()
        meanings = np.zeros(len(spellings), np.int8)
        for index, spelling in enumerate(spellings):
            meanings[index] = meaning(spelling)
            if meanings[index] == UNKNOWN:
                self.refuse(of_line == index, cause)
        check_dashes(set(spellings), f"Column {listed([self.name])}")
        return meanings.take(of_line)

    @cached_property
    def calls(self) -> NDArray[np.int8]:
        cause = f"{CALL_HELP}. If these are intensities, name the column in `thresholds`"
        return self._translate(call_of, cause)

    def validity(self, marks_invalid: bool) -> NDArray[np.bool_]:
        """Under `valid`, an x is a tick to some and a cross to others."""
        good, bad = (f"{_NO} ", f"{_YES} x") if marks_invalid else (_YES, _NO)
        words = dict.fromkeys(f"{_GOOD} {good}".split(" "), 1)
        words |= dict.fromkeys(f"{_BAD} {bad}".split(), 0)
        cause = "Use 1 and 0, or yes and no"
        return self._translate(lambda cell: words.get(_word(cell), UNKNOWN), cause).view(np.bool_)

    def whole_numbers(self, kind: type[pl.DataType] = pl.Int64) -> pl.Series:
        """Null where a cell is none. Beside a plain 735, 1.787 and 1,787 can only be thousands."""
        if not (plain := self.cells.cast(kind, strict=False)).has_nulls():
            return plain
        text = self.cells.str.replace_all(r"\s", "")
        is_grouped = text.str.contains(r"^[1-9]\d{0,2}([.,]\d{3})+$").fill_null(False)
        if text.str.contains(r"^[1-9]\d{0,2}$").any():
            text = text.str.replace_all("[.,]", "").zip_with(is_grouped, text)
        elif not text.str.contains(r"^0[.,]000$").any():
            text = text.set(is_grouped, None)
        numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        return numbers.set((numbers % 1 != 0).fill_null(True), None).cast(kind, strict=False)

    def positions(self) -> NDArray[np.int32]:
        if self.is_numeric():
            numbers = self.whole_numbers(pl.Int32)
        else:
            letters = self.cells.str.extract("^([A-Za-z]{1,3})$")
            known = {name: letter_number(name) for name in letters.drop_nulls().unique()}
            numbers = letters.replace_strict(known, default=None, return_dtype=pl.Int32)
        cause = "Each line must be a well, numbered 1, 2, 3 or A, B, C: remove any totals"
        self.refuse(numbers.is_null(), cause)
        return numbers.to_numpy()

    def labels(self) -> tuple[list[str], NDArray[np.uint16]]:
        """The distinct labels, sorted so that line order does not matter, and each line's."""
        self.refuse(self.cells.is_null(), "Fill it on every line")
        spellings, of_line = self._spellings()
        if len(spellings) > MAX_PANELS:
            raise TooLargeError(
                f"Column {listed([self.name])} has over {MAX_PANELS:,} different names. Split "
                "the file, or rename the column if it does not hold panels or channels."
            )
        names: dict[str, tuple[int, str]] = {}
        for spelling in sorted(spellings, key=natural):
            names.setdefault(_label(spelling), (len(names), spelling))
        codes = np.array([names[_label(spelling)][0] for spelling in spellings], np.uint16)
        return [name for _, name in names.values()], codes.take(of_line)

    def numbers(self, decimal: str | None, likely: str | None = None) -> NDArray[np.float64]:
        """NaN where a cell is blank. `likely` is the mark that the rest of the file suggests."""
        numbers = self.cells.cast(pl.Float64, strict=False)
        if numbers.null_count() > self.cells.null_count() or (decimal or likely) != "point":
            blanks = [word for word, call in _CALLS.items() if call < 0 and word != "-1"]
            text = self.cells.str.to_lowercase().replace(blanks, None)
            text = text.str.replace_all(r"[\s'\u2019]", "").str.replace("−", "-")
            if not (mark := decimal or decimal_mark(text)):
                other = {"point": ",", "comma": "."}.get(likely or "", ".,")
                unsure = text.str.contains(rf"[{other}]\d{{3}}$").fill_null(False)
                self.refuse(unsure, "That may be a decimal or a thousands mark: set `decimal`")
                mark = likely or "point"
            digits = text.str.replace_all("," if mark == "point" else ".", "", literal=True)
            numbers = digits.str.replace(",", ".").cast(pl.Float64, strict=False)
            bad = text.is_not_null() & (numbers.is_null() | ~text.str.contains(_NUMBER[mark]))
            self.refuse(bad, f"That is not a number with a decimal {mark}")
        values = numbers.to_numpy()
        self.refuse(abs(values) > MAX_NUMBER, f"A number must be finite, and under {MAX_NUMBER}")
        return values


def _label(spelling: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", spelling).casefold().split())
