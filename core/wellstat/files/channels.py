"""Which columns of a table are channels, and the call on each of its lines."""

import re

import numpy as np
from numpy.typing import NDArray

from wellstat.chip import INVALID, MAX_CHANNELS
from wellstat.files import planes
from wellstat.files.header import Table
from wellstat.files.names import DYE, choose, key, listed
from wellstat.files.schema import ReadOptions
from wellstat.files.values import Column, call_of
from wellstat.schema import InputError

# A call for each line, and which lines are this channel's; None is all of them.
Channel = tuple[NDArray[np.int8], NDArray[np.bool_] | None]

MAX_PLATE_CHANNELS = 32  # panels may differ in their targets

_CALL_SUFFIX = re.compile(r"(?i)(?<=\w)[ _.](pos|positive|call)$")
_INTENSITY_WORD = re.compile(r"(?i)[\W_]*(amp(litude)?|rfu|intensity|fluorescence|signal)[\W_]*")
_NEVER_CALLS = re.compile(
    r"(run|plate|chip|batch|lot|sample|well|rep|replicate|repeat|day|field|tile|block|group|"
    r"cycle|dilution|volume|time|index|idx|id|z|column\d+|unnamed\d+)(id|no|number|name)?|"
    r".*(threshold|intensity|rfu|amplitude|comments?|notes?|remarks?)|.+ct(value|quality|call)|"
    r"(single|double|dual|triple|both|any|either|all|total|sum)(pos|neg|(posi|nega)tives?)?|"
    r"samplerconc|chamberandpanelpanelid"
)
_QUALITY_WORDS = re.compile(
    r"\b(qc|quality|flag(ged)?|ok|good|bad|pass(ed)?|fail(ed)?|status|mask(ed)?|edge|border|"
    r"bubble|dust|empty|filled|loaded|outlier|saturated|omit(ted)?|keep|used?|usable|ignored?|"
    r"control|checked|selected|(in)?valid|reject(ed)?|excluded?)\b"
)


def read_channels(
    table: Table, options: ReadOptions, point_is_sure: bool, notes: list[str]
) -> dict[str, Channel]:
    """Columns taken for channels are removed from `table.others`."""
    valid = None
    for role in ("valid", "invalid"):
        if role in table.roles:
            marked = table.roles[role].validity(marks_invalid=role == "invalid")
            valid = marked if valid is None else valid & marked

    as_written = []

    def calls(
        name: str, column: Column, threshold: float | None, lines: NDArray[np.bool_] | None
    ) -> Channel:
        column = column if lines is None else column.filter(lines)
        if threshold is None:
            found = column.calls()
        elif re.search(r"\bc[tq]\b", _words(column.name)):
            raise InputError(f"{listed([column.name])} holds cycles, not intensities. Give calls.")
        else:
            numbers = column.numbers(options.decimal, point_is_sure)
            found = planes.above(numbers, threshold, name, notes)
        if valid is not None:  # all bits set is INVALID, and this is far quicker than `where`
            found = found | (valid if lines is None else valid[lines]).view(np.int8) + INVALID
        as_written.append(found)
        found = planes.settle_blanks(found, name, notes)
        if lines is None:
            return found, None
        on_every_line = np.zeros(len(lines), np.int8)
        on_every_line[lines] = found
        return on_every_line, lines

    if "channel" not in table.roles:
        columns = _channel_columns(table, options, notes)
        channels = {name: calls(name, *source, None) for name, source in columns.items()}
        planes.check_crosses(as_written)
        return channels

    rivals = [n for n, c in table.others.items() if _is_channel_name(n) and _holds_calls(c)]
    if rivals and "channel" not in options.column_by_role:
        raise InputError(
            f"The channels may be the columns {listed(rivals)}, or be named in "
            f"{listed([table.roles['channel'].name])}. List the first in `channels`, or give "
            "the second its role in `columns`."
        )
    names, of_line = table.roles["channel"].labels()
    thresholds = planes.thresholds_of(names, options)
    channels, used = {}, set()
    chosen = planes.chosen_channels(names, options, notes)
    if len(chosen) > MAX_PLATE_CHANNELS:
        raise InputError(f"The file has {len(chosen)} channels. Choose some with `channels`.")
    for name in chosen:
        role = "intensity" if name in thresholds else "call"
        if role not in table.roles and "value" in [key(c.name) for c in table.roles.values()]:
            role = "intensity"  # `value` may hold either
        if role not in table.roles:
            raise InputError(
                f"Column {listed([table.roles['channel'].name])} names the channels, but "
                f"{listed([name])} has no {role} column. Name it in `columns`, as in "
                f"`{role}=Result`; intensities also need `thresholds`."
            )
        used.add(role)
        lines = of_line == names.index(name)
        channels[name] = calls(name, table.roles[role], thresholds.get(name), lines)
    for role in sorted({"call", "intensity"} & set(table.roles) - used):
        unused = table.roles.pop(role)
        table.others[unused.name] = unused
    planes.check_crosses(as_written)
    return channels


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _channel_columns(
    table: Table, options: ReadOptions, notes: list[str]
) -> dict[str, tuple[Column, float | None]]:
    """Each channel's column and threshold, in a table with a column for each."""
    others = table.others
    forced = [table.roles.pop(role) for role in ("call", "intensity") if role in table.roles]
    others.update({column.name: column for column in forced})
    # A threshold for FAM makes `FAM Amplitude` the channel FAM.
    asked = {*map(key, options.threshold_by_channel)} - {""}
    dyes = {name: _INTENSITY_WORD.sub("", name) for name in others}
    spellings = [key(dye) for dye in dyes.values()]
    for name, dye in dyes.items():  # each is put back, to keep their order
        is_meant = key(dye) in asked and spellings.count(key(dye)) == 1
        others[dye if is_meant else name] = others.pop(name)
    thresholds = planes.thresholds_of(others, options)
    # `FAM_pos` is the channel FAM, unless the caller thresholds the column `FAM` anew.
    column_of = {name: name for name in others}
    for name, column in others.items():
        short = _CALL_SUFFIX.sub("", name)
        if short != name and not (short in others and _holds_calls(others[short])):
            del column_of[name]
            if short not in thresholds and _holds_calls(column):
                column_of[short] = name
    if options.channels:
        shorts = [n if n in column_of else _CALL_SUFFIX.sub("", n) for n in options.channel_names]
        names = [choose(column_of, name, "other columns", "channels") for name in shorts]
    else:
        names = [column.name for column in forced if column.name in column_of] or _likely_channels(
            {name: others[column] for name, column in column_of.items()}, thresholds
        )
    if len(names) > MAX_CHANNELS:
        raise InputError(
            f"{len(names)} columns hold calls ({listed(names, 12)}). Choose up to "
            f"{MAX_CHANNELS} with `channels`."
        )
    columns = {
        name: (others.pop(column_of[name]), thresholds.get(name)) for name in dict.fromkeys(names)
    }
    notes.append(f"Columns taken for channels: {listed(c.name for c, _ in columns.values())}.")
    return columns


def _holds_calls(column: Column) -> bool:
    """A typing slip must not hide a channel, so most cells being calls is enough."""
    calls = [call for call in map(call_of, column.sample()) if call >= 0]
    return 2 * calls.count(planes.UNKNOWN) < len(calls)


def _may_mark_wells(column: Column) -> bool:
    if not _QUALITY_WORDS.search(_words(column.name)):
        return False
    return _holds_calls(column) or (not column.is_numeric() and column.cells.n_unique() > 1)


def _is_channel_name(name: str) -> bool:
    return bool(DYE.fullmatch(key(name)) or re.fullmatch(r"(c|ch|channel)\d", key(name)))


def _likely_channels(columns: dict[str, Column], thresholds: dict[str, float]) -> list[str]:
    names = []
    for name, column in columns.items():
        if name in thresholds:
            names.append(name)
        elif _NEVER_CALLS.fullmatch(key(name)):
            continue
        elif _may_mark_wells(column):
            raise InputError(
                f"Column {listed([name])} may mark wells as good or bad. Give it the role "
                "`valid` or `invalid` in `columns`, or list the `channels`."
            )
        elif _holds_calls(column):
            names.append(name)
    for name, column in columns.items():
        words = set(_words(name).split())
        is_derived = words & {"neg", "negative", "negatives", "not", "only"}
        if name in names and (is_derived or len(words & {*map(key, names)} - {key(name)}) > 1):
            raise InputError(
                f"Column {listed([name])} seems to mark negative wells, or to combine channels. "
                "List the `channels`: each is a column with 1 for a positive well."
            )
        is_covered = any(key(name) in key(channel) for channel in names)
        if _is_channel_name(name) and not is_covered and column.sample():
            raise InputError(
                f"Column {listed([name])} holds values such as {listed(column.sample()[:1])}, "
                f"not calls. Give it a threshold, as in `thresholds` {name}=1200, or list the "
                "`channels` without it."
            )
    if not names:
        raise InputError(
            f"No column holds calls such as 1 and 0. Without a role: {listed(columns) or 'none'}. "
            "Name the `channels`, and give intensities `thresholds`, as in `FAM=1200`."
        )
    return names
