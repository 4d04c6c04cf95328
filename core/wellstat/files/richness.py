"""How often each kind was seen, from a file of labels, of counts or of their histogram."""

import re
from collections import Counter

from wellstat.files.histogram import is_plainly_histogram, may_be_histogram, read_histogram
from wellstat.files.names import choose, key, listed, note_unused
from wellstat.files.pool_table import (
    COUNTS,
    LABELS,
    NO_LABEL,
    WELLS,
    named_columns,
    names_kinds,
    only_sheet,
    plate_cells,
)
from wellstat.files.unpack import unpack
from wellstat.files.values import Column
from wellstat.richness.schema import MAX_SAMPLES, Holds, TableOptions
from wellstat.schema import InputError, Source, TooLargeError

Samples = dict[str, dict[int, int]]  # by name, the number of kinds for each count

_DESIGNED = re.compile(r"(guide|s?grna|oligo|otu|asv)s?(id|name)?")  # a table lists each once
_CHROMOSOME = re.compile(r"chr(om|omosome)?")
_COORDINATES = re.compile(r"chr(om|omosome)?|start|end|stop|length|strand")  # beside a chromosome
_SAMPLE = re.compile(r"(sample|condition|replicate|day|time|timepoint)(id|name)?")
_TOTALS = ["total", "sum", "grand total"]
_HOLDS_HELP = "Set `holds` to `labels` (a line for each well) or `counts` (a line for each kind)."


def read_samples(content: bytes, name: str, how: TableOptions) -> tuple[Samples, Source]:
    """Whatever `how` leaves out is told from the file or, if the file leaves it open, asked for."""
    notes: list[str] = []
    sheet = only_sheet(unpack(content, notes), how.holds)
    holds: Holds
    may_be_plate = not how.column and how.holds in (None, "labels")
    if may_be_plate and (plate := plate_cells(sheet, how.header)):
        holds, samples = "labels", {name: _tally(plate, notes)}
        notes.append(f"Read columns {plate.name} as labels.")
    else:
        columns = named_columns(sheet, how.column, how.header, notes)
        holds, samples = _from_columns(columns, how, notes)
    if empty := [title for title, sample in samples.items() if not sample]:
        if len(empty) == len(samples):
            raise InputError(f"The file holds no kind that was seen, in {listed(empty)}.")
        notes.append(f"Samples left out for having no counts: {listed(empty)}.")
    samples = {title: sample for title, sample in samples.items() if sample}
    return samples, Source(name=name, format=holds, notes=notes)


def _from_columns(
    columns: dict[str, Column], how: TableOptions, notes: list[str]
) -> tuple[Holds, Samples]:
    if pair := _histogram(columns, how):
        counts, kinds = (listed([column.name]) for column in pair)
        notes.append(f"Read a histogram: counts in column {counts}, and their kinds in {kinds}.")
        note_unused("Columns", columns, [column.name for column in pair], notes)
        return "histogram", {pair[1].name: read_histogram(*pair)}

    several = _sample_columns(columns) if how.holds != "labels" else []
    if how.column or not several:
        names = [choose(columns, how.column or _likely(columns, how.holds), "columns", "column")]
    else:
        names = several
    others = {name: column for name, column in columns.items() if name not in names}
    if names[0] in several:
        holds: Holds = "counts"
    else:
        if not how.column:
            _check_choice(columns[names[0]], others)
        holds = how.holds or _holds(columns[names[0]], others)
    notes.append(f"Read column{'s' * (len(names) > 1)} {listed(names)} as {holds}.")
    note_unused("Columns", columns, names, notes)
    if holds == "labels":
        return holds, {names[0]: _tally(columns[names[0]], notes)}
    _check_kinds(others)
    chosen = [columns[name] for name in names]
    if len(several) > 1:
        chosen = _gaps_as_zeros(chosen, notes)
    samples = {column.name: _counts(column) for column in chosen}
    lines = len(chosen[0].cells)
    if any(sum(sample.values()) < lines for sample in samples.values()):
        notes.append(
            f"Counts of 0 are left out. If the {lines:,} lines are the whole design, give that "
            "number as the prior's max."
        )
    return holds, samples


def _histogram(columns: dict[str, Column], how: TableOptions) -> tuple[Column, Column] | None:
    """The columns of counts and of kinds, if the table is a histogram."""
    numeric = {name: column for name, column in columns.items() if column.is_numeric()}
    if len(numeric) < 2:
        if how.holds == "histogram":
            raise InputError(
                "A histogram has two columns of numbers: a count, and how many kinds had it. This "
                f"file has {listed(columns)}."
            )
        return None
    first, second, *_ = numeric.values()
    if how.holds == "histogram":
        if how.column:
            counts = choose([first.name, second.name], how.column, "numbers", "column")
            is_swapped = counts == second.name
        else:  # as `sort -n | uniq -c` writes it
            is_swapped = may_be_histogram(second, first) and not may_be_histogram(first, second)
        return (second, first) if is_swapped else (first, second)
    is_named = _is_id(first.name) or WELLS.fullmatch(key(first.name))
    if how.holds == "labels" or is_named or not may_be_histogram(first, second):
        return None
    is_plain = is_plainly_histogram(first, second)
    if is_plain and not (how.holds or how.column):
        return first, second
    is_unclear = (is_plain or len(columns) == 2) and not how.column
    if is_unclear or (is_plain and not how.holds):
        raise _histogram_doubt(first, second)
    return None


def _histogram_doubt(first: Column, second: Column) -> InputError:
    return InputError(
        f"Columns {listed([first.name, second.name])} may say how many kinds were seen how often. "
        "If so, set `holds` to `histogram`; if not, to `counts`, and name their `column`."
    )


def _sample_columns(columns: dict[str, Column]) -> list[str]:
    """In a table with a line for each kind, the columns of counts; none in any other table."""
    kinds, samples = [], []
    for name, column in columns.items():
        if WELLS.fullmatch(key(name)):
            if key(name).startswith("well"):
                return []
        elif _is_id(name) or not column.is_numeric():
            if column.cells.n_unique() > 0.9 * len(column.cells):  # a few names may stand twice
                kinds.append(name)
        elif column.whole_numbers().count() > column.cells.count() / 2:
            is_index = name == "1" and (column.whole_numbers().diff() == 1).all()  # from pandas
            if not is_index:
                samples.append(name)
    if any(_CHROMOSOME.fullmatch(key(name)) for name in columns):
        samples = [name for name in samples if not _COORDINATES.fullmatch(key(name))]
    samples = [name for name in samples if COUNTS.fullmatch(key(name))] or samples
    if len(samples) > MAX_SAMPLES:
        raise TooLargeError(f"The table has over {MAX_SAMPLES:,} samples. Split it.")
    is_designed = any(_DESIGNED.fullmatch(key(name)) for name in kinds)
    return samples if is_designed or (kinds and len(samples) > 1) else []


def _is_id(name: str) -> bool:
    return _is_one_kind(name) or bool(re.search(r"(?i:(^|[\W_])id)$|[a-z]I[Dd]$", name))


def _gaps_as_zeros(columns: list[Column], notes: list[str]) -> list[Column]:
    """Joining samples into one table leaves a gap where a sample lacks a kind."""
    gaps = [c.cells.str.to_lowercase().is_in(NO_LABEL).fill_null(True) for c in columns]
    if count := sum(gap.sum() for gap in gaps):
        notes.append(f"Took {count:,} blank or NA cells as counts of 0.")
    return [c.holding(c.cells.set(gap, "0")) for c, gap in zip(columns, gaps, strict=True)]


def _likely(columns: dict[str, Column], holds: Holds | None) -> str | None:
    numeric = [name for name, column in columns.items() if column.is_numeric()]
    counts = [name for name in columns if COUNTS.fullmatch(key(name))]
    labels = [name for name in columns if LABELS.fullmatch(key(name))]
    rest = [name for name in columns if not WELLS.fullmatch(key(name))]
    numeric = [name for name in numeric if name in rest and name not in labels]
    if holds == "labels":
        choices = labels or rest
    else:
        choices = counts or numeric or (labels if holds is None else []) or rest
    return choices[0] if len(choices) == 1 else None


def _check_choice(chosen: Column, others: dict[str, Column]) -> None:
    """Refuse a column that we picked, where another one suggests a different reading."""
    lines = len(chosen.cells)
    never_repeats = chosen.cells.n_unique() == lines
    for name, other in others.items():
        if WELLS.fullmatch(key(name)):
            continue
        if COUNTS.fullmatch(key(chosen.name)):
            is_id = re.fullmatch(r".*id|\d+", key(name)) or _is_one_kind(name)
            if len(others) == 1 and other.is_numeric() and not is_id:
                raise _histogram_doubt(chosen, other)
        elif names_kinds([chosen.name]) and never_repeats and 1 < other.cells.n_unique() < lines:
            raise InputError(
                f"Column {listed([chosen.name])} never repeats, so it may only name the lines, "
                f"and {listed([name])} the kinds. Choose with `column`."
            )


def _is_one_kind(name: str) -> bool:
    """Numbers under `clone` name the clones, but under `clones` they may count them."""
    return names_kinds([name]) and not key(name).endswith("s")


def _holds(chosen: Column, others: dict[str, Column]) -> Holds:
    if COUNTS.fullmatch(key(chosen.name)):
        # Beside wells or bare numbers, these may be reads per well or a frequency table.
        has_kinds = any(LABELS.fullmatch(key(n)) or not c.is_numeric() for n, c in others.items())
        if (has_kinds or not others) and not any(WELLS.fullmatch(key(n)) for n in others):
            return "counts"
    elif not chosen.is_numeric():
        ends_in_number = chosen.cells.str.contains(r"^\d+\s|\s\d+$").all()
        if not (ends_in_number and chosen.cells.is_unique().all()):  # as `uniq -c` writes
            return "labels"
    elif _is_one_kind(chosen.name):
        return "labels"
    raise InputError(f"Column {listed([chosen.name])} may hold labels or counts. {_HOLDS_HELP}")


def _check_kinds(others: dict[str, Column]) -> None:
    """Refuse lines that are not kinds, by the columns beside the counts."""
    lists_each_once = any(c.cells.is_unique().all() for c in others.values() if not c.is_numeric())
    for name, other in others.items():
        is_total = other.cells.str.to_lowercase().is_in(_TOTALS).fill_null(False)
        other.refuse(is_total, "Remove the line of totals")
        if LABELS.fullmatch(key(name)) and len(others) == 1:
            other.refuse(other.cells.is_null(), "Name the kind, or remove a line of totals")
            other.refuse(~other.cells.is_first_distinct(), "List each kind once, with its total")
        if _SAMPLE.fullmatch(key(name)) and other.cells.n_unique() > 1 and not lists_each_once:
            raise InputError(
                f"Column {listed([name])} names several samples, whose lines would be counted as "
                "different kinds. Give each sample a column of counts, or a file of its own."
            )


def _counts(chosen: Column) -> dict[int, int]:
    counts = chosen.whole_numbers()
    chosen.refuse((counts < 0).fill_null(True), "A count is a whole number, in digits alone")
    if len(counts) > 4 and counts[-1] == counts[:-1].sum() > 0:
        raise InputError(
            f"Line {chosen.lines[-1]} holds the sum of the counts above it. Remove the line of "
            "totals; if it is a kind, move it up."
        )
    return Counter(counts.filter(counts > 0).to_list())


def _tally(chosen: Column, notes: list[str]) -> dict[int, int]:
    labels = chosen.cells.filter(~chosen.cells.str.to_lowercase().is_in(NO_LABEL)).drop_nulls()
    labels = labels.str.normalize("NFKC")  # an accent can be typed in two ways
    if skipped := len(chosen.cells) - len(labels):
        notes.append(f"Skipped {skipped:,} wells whose label is blank, NA, none or empty.")
    kinds = labels.unique(maintain_order=True)
    if kinds.str.to_lowercase().n_unique() < len(kinds):
        notes.append("Labels that differ only in letter case were counted as different kinds.")
    return Counter(labels.unique_counts().to_list())
