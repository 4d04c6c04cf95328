"""Read a picture, or the pictures of a zip, as a chip or a plate.

Imaging libraries are slow to import, so they load when a picture arrives.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from wellstat.chip import check_size
from wellstat.files.names import choose, key, listed, note_unused
from wellstat.files.picture_names import COLOURS, TRANSMITTED, grouped
from wellstat.files.planes import check_panels
from wellstat.files.schema import ReadOptions
from wellstat.files.unpack import File
from wellstat.readout import Readout
from wellstat.schema import InputError, TooLargeError
from wellstat.work import Work

if TYPE_CHECKING:
    from wellstat.geometry.imaging.wells import Found

_SIGNATURES = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
UNNAMED = "ch1"
MAX_SAMPLES = 1_600_000_000  # of a chip's pages and colours together


class Page(NamedTuple):
    file: str
    number: int


def is_picture(content: bytes) -> bool:
    return content.startswith(_SIGNATURES)


def count_panels(files: Mapping[str, File], options: ReadOptions) -> int:
    """By the files' names. Only the first is inflated, to check its header."""
    first = min(files)
    _pages(
        {first: files[first].read()}, {"": first}, ReadOptions() if len(files) > 1 else options, []
    )
    return len(_files_by_panel(sorted(files), options))


def read_pictures(
    files: Mapping[str, bytes], options: ReadOptions, notes: list[str], work: Work
) -> dict[str, Readout]:
    """Each panel's wells, placed on their lattice."""
    by_name = _files_by_panel(sorted(files), options)
    panels = {panel: _pages(files, own, options, notes) for panel, own in by_name.items()}
    if len({frozenset(pages) for pages in panels.values()}) > 1:
        each = "; ".join(f"{listed([p])} has {listed(c)}" for p, c in list(panels.items())[:12])
        raise InputError(f"Every chip of a plate needs the same channels, but {each}.")
    found, wells = {}, 0

    def within(panel: str, message: object) -> str:
        return f"In {listed([panel])}: {message}" if len(panels) > 1 else str(message)

    for index, (panel, pages) in enumerate(panels.items()):
        part, own = work.part(index / len(panels), (index + 1) / len(panels)), list[str]()
        try:
            found[panel] = _read_panel(files, pages, options, own, part)
        except InputError as error:
            raise type(error)(within(panel, error)) from error
        notes += own if len(panels) == 1 else [f"{listed([panel])}: {' '.join(own)}"]
        wells += next(iter(found[panel].readout.intensities.values())).size
        check_size(1, wells)
    is_automatic = set(options.named_thresholds.values()) <= {"auto"}
    if is_automatic and not any(one.shows_both for one in found.values()):
        for panel, one in found.items():
            if one.question:
                raise InputError(within(panel, one.question))
    readouts = {panel: one.readout for panel, one in found.items()}
    if len({readout.channels for readout in readouts.values()}) > 1:
        raise InputError(
            "The pictures do not all show the same colours. List the plate's in `channels`, "
            f"from {listed(COLOURS)}."
        )
    return readouts


def warm_up() -> None:
    """Load the libraries and the kernels, so that no job has to wait."""
    from wellstat.files import pages  # noqa: F401
    from wellstat.geometry.imaging import wells

    wells.warm_up()


def _read_panel(
    files: Mapping[str, bytes],
    pages: dict[str, Page],
    options: ReadOptions,
    notes: list[str],
    work: Work,
) -> "Found":
    from wellstat.files.pages import read_page
    from wellstat.geometry.imaging.colour_tables import grey_levels
    from wellstat.geometry.imaging.wells import read_wells

    frames, wanted = {}, [key(name) for name in options.channel_names]
    is_lone, colours = list(pages) == [UNNAMED], False
    for index, (name, page) in enumerate(pages.items()):
        work.report(0.2 * index / len(pages))
        planes = read_page(files[page.file], page.number)
        if len(planes) == 1:
            frames[name] = planes[0]
        elif (grey := grey_levels(planes)) is not None:
            frames[name] = grey
        elif not is_lone:  # one channel, tinted
            frames[name] = max(planes, key=lambda plane: plane[::4, ::4].std())
        elif wanted and set(wanted) <= set(COLOURS):
            frames = {colour: planes[COLOURS.index(colour)] for colour in wanted}
        else:
            frames, colours = dict(zip(COLOURS, planes, strict=True)), len(wanted) < len(COLOURS)
    found = read_wells(frames, notes, work.part(0.2, 1), colours=colours)
    if not is_lone:
        return found
    # How many channels a lone page holds is known only now.
    readout = found.readout
    names = _chosen(list(readout.channels), False, options, notes)
    intensities = {new: readout.intensities[old] for new, old in names.items()}
    return found._replace(readout=replace(readout, channels=tuple(names), intensities=intensities))


def _files_by_panel(files: list[str], options: ReadOptions) -> dict[str, dict[str, str]]:
    check_panels(panels := grouped(files, options.channel_names))
    only = options.panel and choose(panels, options.panel, "panels", "panel")
    return {only: panels[only]} if only else panels


def _pages(
    files: Mapping[str, bytes], own: dict[str, str], options: ReadOptions, notes: list[str]
) -> dict[str, Page]:
    """One panel's pages by channel, from the headers of its `own` files."""
    from wellstat.files.pages import read_header

    headers = {file: read_header(files[file]) for file in own.values()}
    if len({header.shape for header in headers.values()}) > 1:
        raise InputError(
            f"The pictures {listed(headers)} differ in size, so they cannot be laid over each "
            "other as the channels of one chip. Save them with the same crop."
        )
    if (samples := sum(header.samples for header in headers.values())) > MAX_SAMPLES:
        raise TooLargeError(
            f"A chip's pages and colours hold {samples // 10**6:,} megapixels together, and the "
            f"limit is {MAX_SAMPLES // 10**6:,}. Crop or bin them, or send fewer channels."
        )
    if "" in own:
        names = headers[own[""]].pages
        pages = {name or f"ch{n + 1}": Page(own[""], n) for n, name in enumerate(names)}
    elif stacks := [file for file, header in headers.items() if len(header.pages) > 1]:
        raise InputError(f"{listed(stacks)}: a file named for a channel must have one page.")
    else:
        pages = {name: Page(file, 0) for name, file in own.items()}
    if list(pages) != [UNNAMED]:
        is_named = UNNAMED not in pages or "" not in own
        pages = {n: pages[old] for n, old in _chosen(list(pages), is_named, options, notes).items()}
    check_size(len(pages), 0)
    return pages


def _chosen(
    names: list[str], is_named: bool, options: ReadOptions, notes: list[str]
) -> dict[str, str]:
    """For each channel to read, its name in the file. `channels` picks some, or names them all."""
    wanted, known = options.channel_names, {key(name): name for name in names}
    if len({key(name) for name in wanted}) < len(wanted):
        raise InputError("`channels` has a name twice. Give each channel its own.")
    matches = [key(name) in known for name in wanted]
    if len(wanted) == len(names) and not (all(matches) or (is_named and any(matches))):
        if len(names) > 1:
            notes.append(f"Read {listed(names)} as {listed(wanted)}, in that order.")
        return dict(zip(wanted, names, strict=True))
    chosen = [choose(names, name, "channels", "channels") for name in wanted]
    chosen = chosen or [name for name in names if not TRANSMITTED.fullmatch(key(name))] or names
    note_unused("Channels", names, chosen, notes)
    return {name: name for name in chosen}
