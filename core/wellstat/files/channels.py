"""Which of a table's other columns are channels. One that is unclear is asked about."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from wellstat.chip import MAX_CHANNELS, NEGATIVE, POSITIVE
from wellstat.files.header import Table, roles_by_name
from wellstat.files.names import (
    CALL_SUFFIX,
    choose_channels,
    find,
    is_dye,
    key,
    listed,
    note_unused,
    stem,
)
from wellstat.files.schema import MAX_PLATE_CHANNELS, NoWellsError, ReadOptions
from wellstat.files.values import Column
from wellstat.schema import InputError

MIN_EXPECTED = 7  # where so many positives are due, chance gives none once in 1,000 tries

_DESCRIPTION = re.compile(  # of `key(name)`
    r"(run|plate|chip|batch|lot|sample|well|rep|replicate|repeat|day|date|field|tile|block|group|"
    r"cycle|dilution|volume|time|index|idx|id|label|z|column\d+|unnamed\d+)(id|no|number|name)?|"
    r"(single|double|dual|triple|both|any|either|all|total|sum)(pos|neg|(posi|nega)tives?)?|"
    r".*(comments?|notes?|remarks?|threshold|ct(value|quality|call))"
)
# The rest are of `_words(name)`.
_MEASUREMENT = re.compile(
    r"\b(area|size|diameter|radius|perimeter|circularity|sd|std|stdev|stddev|min|max|"
    r"background|threshold|c[tq])\b"
)
_INTENSITY = re.compile(r"\b(amplitude|rfu|intensity|fluorescence|signal)\b|^(mean|value)$")
_NOT_POSITIVES = re.compile(
    r"\b(qc|quality|flag(ged)?|ok|good|bad|pass(ed)?|fail(ed)?|status|mask(ed)?|edge|border|"
    r"bubble|dust|empty|filled|loaded|outlier|saturated|omit(ted)?|keep|used?|usable|ignored?|"
    r"control|checked|selected|(in)?valid|reject(ed)?|excluded?|neg(atives?)?|not|only)\b"
)


def take_channels(table: Table, options: ReadOptions, notes: list[str]) -> None:
    """Unless the caller or a format lists the channels, no column of calls may be left over."""
    if "channel" in table.roles:
        _take_lines(table, options, notes)
    elif not table.channels:
        _take_columns(table, options, notes)
    if not options.channels and table.channel_columns is None:
        _ask(n for n, c in table.free.items() if c.holds == "calls" and not is_description(c))


def is_description(column: Column) -> bool:
    """Of a line or of a well's shape, and so neither a channel nor a mask."""
    is_measurement = _MEASUREMENT.search(_words(column.name)) and column.holds != "calls"
    return bool(is_measurement or _DESCRIPTION.fullmatch(key(column.name)))


def _ask(columns: Iterable[str]) -> None:
    if names := listed(columns):
        raise InputError(
            f"Column {names} may be a channel, or may mark wells as good or bad, or name panels. "
            "Give it the role `valid`, `invalid` or `panel` in `columns`, or list the `channels`."
        )


def _take_lines(table: Table, options: ReadOptions, notes: list[str]) -> None:
    """Where each line names its channel."""
    roles = table.roles
    if "call" not in roles and "intensity" in roles and roles["intensity"].holds == "calls":
        roles["call"] = roles.pop("intensity")  # `value` may hold either
    if not ({"call", "intensity"} & roles.keys() and {"row", "x", "index"} & roles.keys()):
        raise InputError(
            "With a channel column, each line needs a `call` or an `intensity`, and a `row` and "
            "a `column` or an `index` to tell which well it is. Name them in `columns`."
        )
    names, of_line = roles["channel"].labels()
    wanted = {find(names, name) for name in options.channel_names} or {*names} - {table.passive_dye}
    table.channels = [name for name in names if name in wanted] or names
    if len(table.channels) > MAX_PLATE_CHANNELS:
        raise InputError(f"The file has {len(names)} channels. Choose some with `channels`.")
    note_unused("Channels", names, table.channels, notes)
    table.lines_of = {name: of_line == names.index(name) for name in table.channels}
    table.calls, table.intensities = (
        dict.fromkeys(table.channels, roles[role]) if role in roles else {}
        for role in ("call", "intensity")
    )


def _take_columns(table: Table, options: ReadOptions, notes: list[str]) -> None:
    """Where each channel has its own: `FAM_pos` and `FAM Amplitude` are both FAM."""
    forced = [table.roles.pop(role) for role in ("call", "intensity") if role in table.roles]
    free = table.free = table.free | {column.name: column for column in forced}
    numbers = [name for name, column in free.items() if column.holds == "numbers"]
    asked = options.named_thresholds
    measured = [column for name in asked if (column := find(numbers, name) or find(free, name))]
    if options.channels:
        columns = {stem(name) or name: name for name in free} | {name: name for name in free}
        names = [columns[n] for n in choose_channels(columns, options.channels, "other columns")]
    else:
        names = [c.name for c in forced] or table.channel_columns or _likely(table, measured)
    stems = {key(stem(name)) for name in names} - {""}
    for name in [*names, *(n for n in free if n not in names and key(stem(n)) in stems)]:
        kind = table.intensities if name in (*numbers, *measured) else table.calls
        own = name if kind is table.calls and not CALL_SUFFIX.search(name) else stem(name)
        channel = next((channel for channel in table.channels if key(channel) == key(own)), own)
        if channel in kind or not channel.strip("0123456789"):
            channel = name
        if name in names or channel in table.channels:
            kind[channel] = free.pop(name)
            table.channels = list(dict.fromkeys([*table.channels, channel]))
    taken = [column.name for column in (*table.calls.values(), *table.intensities.values())]
    notes.append(f"Columns taken for channels: {listed(taken)}.")
    if len(table.calls) == len(table.intensities) == 1:  # one channel, if either names no dye
        (called,), (light,) = table.calls, table.intensities
        if not stem(light) or "call" in roles_by_name([called]):
            table.channels = [name := light if stem(light) else called]
            table.calls = {name: table.calls[called]}
            table.intensities = {name: table.intensities[light]}
    if len(table.channels) > MAX_CHANNELS:
        raise InputError(f"Choose up to {MAX_CHANNELS} of {listed(taken, 12)} with `channels`.")
    if table.calls and not (table.channel_columns or {"row", "x", "count"} & table.roles.keys()):
        _ask_about_counts(table)


def _likely(table: Table, measured: list[str]) -> list[str]:
    """Calls are a channel unless they may be a mask. Other numbers need a name that says so."""
    free = {n: c for n, c in table.free.items() if n in measured or not is_description(c)}
    calls, numbers = ([n for n in free if free[n].holds == kind] for kind in ("calls", "numbers"))
    light = [n for n in numbers if n in measured or is_dye(stem(n)) or _INTENSITY.search(_words(n))]
    known = {key(stem(name)) for name in (*calls, *light)}
    others = {name: free[name].cells for name in numbers if key(stem(name)) not in known}
    if unknown := [n for n, c in others.items() if c.n_unique() > 1 and not _numbers_lines(c)]:
        raise InputError(
            f"The numbers in {listed(unknown)} may be intensities, positions or counts of wells. "
            "List the `channels`, and give any other role in `columns`, as in `row=Y,column=X` "
            "or `count=Wells`."
        )
    is_alone = len(light) == 1 and len(calls) <= 1  # else a bare `intensity` is of no one channel
    firsts = {key(stem(name)): name for name in [*reversed(light), *measured]}.values()
    light = [n for n in light if n in measured or (n in firsts and (stem(n) or is_alone))]
    if not (names := [n for n in free if n in (*calls, *light, *measured) or is_dye(n)]):
        raise (InputError if {"row", "x"} & table.roles.keys() else NoWellsError)(
            "No column holds calls such as 1 and 0, or is named for a dye. Without a role: "
            f"{listed(table.free) or 'none'}. List the `channels`."
        )
    words = [n for n, c in free.items() if n not in names and _has_few_words(c)]
    unsure = [name for name in calls if not is_dye(stem(name))]
    _ask(name for name in (*unsure, *words) if _NOT_POSITIVES.search(_words(name)))
    if not {"row", "x", "index", "count", "panel"} & table.roles.keys():
        _ask(words)  # several panels would pass for one, since no well can be listed twice
    # `KRAS_pos` says that it holds calls, and so does `positive` beside one channel's light.
    if not (len(calls) == len(light) == 1 and "call" in roles_by_name(calls)):
        unsure = [name for name in unsure if not CALL_SUFFIX.search(name)]
        _ask(unsure if any(is_dye(stem(name)) for name in (*calls, *light)) else [])
        if len(calls) <= MAX_CHANNELS:
            _ask(n for n in (*unsure, *words) if _is_obeyed(free[n], [free[c] for c in calls]))
    return names


def _has_few_words(column: Column) -> bool:
    """A blank counts as one, since a lab may mark only the wells with a bubble."""
    return column.holds == "words" and 1 < len({*column.sample}) + column.cells.has_nulls() <= 8


def _is_obeyed(mask: Column, channels: list[Column]) -> bool:
    """Whether the wells of one of its values lack the positives that chance would give them."""
    valid = np.logical_and.reduce([channel.calls >= NEGATIVE for channel in channels])
    others = [channel.calls[valid] == POSITIVE for channel in channels if channel is not mask]
    if not others or valid.sum() <= MIN_EXPECTED:
        return False
    is_calls = mask.holds == "calls"
    levels = (mask.calls if is_calls else mask.cells.fill_null("").rank("dense").to_numpy())[valid]
    sizes = np.bincount(levels)
    return (is_calls and not sizes[NEGATIVE]) or any(
        (sizes * positive.mean() > MIN_EXPECTED)[np.bincount(levels, positive) == 0].any()
        for positive in (*others, np.logical_or.reduce(others))
    )


def _ask_about_counts(table: Table) -> None:
    """With no more lines than combinations of calls, any column of numbers may count wells."""
    columns = [*table.free.values(), *(c for role, c in table.roles.items() if role == "index")]
    if numbers := [c for c in columns if c.holds == "numbers" and not _numbers_lines(c.cells)]:
        lines = len(numbers[0].cells)
        labels = [c for c in table.free.values() if c.holds != "numbers"] + [*table.roles.values()]
        groups = [count for column in labels if (count := column.cells.n_unique()) < lines]
        if lines <= max(groups, default=1) * 2 ** len(table.calls):
            raise InputError(
                f"Each line may stand for many wells. If {listed(c.name for c in numbers)} counts "
                "them, say so in `columns`, as in `count=Wells`; if not, remove it."
            )


def _numbers_lines(cells: pl.Series) -> bool:
    steps = cells.cast(pl.Int64, strict=False).diff().slice(1)
    return len(cells) > 1 and bool((steps == 1).all(ignore_nulls=False))


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()
