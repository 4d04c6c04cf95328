"""What a caller may ask of a whole analysis, and how its names are matched to a plate's."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pydantic import Field, field_validator

from wellstat.chip import MAX_PANELS, Chip
from wellstat.contamination.options import FitOptions
from wellstat.files.names import listed
from wellstat.layout import LOADING, Layout, Name, PanelLayout
from wellstat.readout import Readout
from wellstat.schema import InputError

MAX_LINKED = 5
UNNAMED = PanelLayout.model_construct()


class AssayOptions(FitOptions):
    reference: Name | None = Field(
        None, description="The channel or target that the others are compared with."
    )
    reference_copies: float = Field(
        2, gt=0, le=1e6, description="The reference's copies per genome, for copy numbers."
    )
    linked: list[Name] | None = Field(
        None,
        description="Two to five channels or targets that may lie on one molecule, as `FAM,HEX`.",
    )
    max_false_positives: float = Field(
        1e-4, gt=0, lt=1, description="The share of a sound blank's wells that may be positive."
    )
    layout: Layout | None = Field(
        None, max_length=MAX_PANELS, description="What was put in each panel, by its name."
    )

    @field_validator("linked", mode="before")
    @classmethod
    def _from_text(cls, given: object) -> object:
        if isinstance(given, list | tuple) and len(given) == 1:
            (given,) = given
        if isinstance(given, str):
            return [name.strip() for name in re.split("[,;]", given) if name.strip()]
        return given

    @field_validator("linked")
    @classmethod
    def _two_to_five(cls, names: list[str] | None) -> list[str] | None:
        if names is not None and not 2 <= len(set(names)) == len(names) <= MAX_LINKED:
            raise InputError(f"Name 2 to {MAX_LINKED} different channels or targets, as FAM,HEX.")
        return names


def merged(stated: Mapping[str, Any], given: AssayOptions) -> AssayOptions:
    """The caller's options laid over those that a file states, down to a panel's targets."""
    own = given.model_dump(exclude_unset=True)
    if own.get("method", stated.get("method")) != stated.get("method"):
        stated = {name: value for name, value in stated.items() if name not in ("published", "abc")}
    from_file = AssayOptions.model_validate({"layout": stated.get("layout")}).layout or {}
    layout = {name: entry.model_dump(exclude_unset=True) for name, entry in from_file.items()}
    was = AssayOptions(dilution=stated.get("dilution", 1)).dilution
    for entry in layout.values():
        if given.well_volume_nl:
            entry.pop("well_volume_nl", None)
        if entry.get("dilution"):  # a dilution series keeps its steps, or its replicates disagree
            entry["dilution"] *= own.get("dilution", was) / was
    theirs = own.pop("layout", None) or {}
    for name, panel in _matched(theirs, layout).items():
        under, over = layout.get(panel or name, {}), theirs[name]
        targets = dict(under.get("targets", {}))
        for channel, match in _matched(over.get("targets", {}), targets).items():
            targets[match or channel] = over["targets"][channel]
        layout[panel or name] = under | over | {"targets": targets}
    return AssayOptions.model_validate({**stated, **own, "layout": layout or None})


def only_for(options: AssayOptions, panels: Collection[str]) -> AssayOptions:
    """Without the layout of any other panel."""
    layout = options.layout or {}
    kept = {name: layout[name] for name, panel in _matched(layout, panels).items() if panel}
    return options.model_copy(update={"layout": kept or None})


def check(options: AssayOptions, panels: Mapping[str, Chip | Readout]) -> None:
    """Refuse options that name a panel, a channel or a target that is not there."""
    layout_of(options, panels)


def layout_of(options: AssayOptions, panels: Mapping[str, Chip | Readout]) -> Layout:
    """The layout, with the plate's spelling of panels and channels, and one of each target."""
    given, layout = options.layout or {}, {}
    matches, spelling = _matched(given, panels), dict[str, str]()
    if missing := [name for name, panel in matches.items() if panel is None]:
        raise InputError(
            f"The layout names {listed(missing, 12)}, but the panels are {listed(panels)}."
        )
    for panel, entry in zip(map(str, matches.values()), given.values(), strict=True):
        channels = _matched(entry.targets, panels[panel].channels)
        if missing := [name for name, channel in channels.items() if channel is None]:
            raise InputError(
                f"The layout gives {listed([panel])} a target in {listed(missing)}, but its "
                f"channels are {listed(panels[panel].channels)}."
            )
        targets = {
            channels[name]: spelling.setdefault(target.casefold(), target)
            for name, target in entry.targets.items()
        }
        layout[panel] = entry.model_copy(update={"targets": targets})
    assays = [(one.channels, layout.get(name, UNNAMED)) for name, one in panels.items()]
    if options.reference and not [one for one in assays if channel_of(options.reference, *one)]:
        raise InputError(f"`reference` names {listed([options.reference])}, but {_on(assays)}.")
    if options.linked and not [one for one in assays if linked_channels(options, *one)]:
        raise InputError(
            f"`linked` needs a panel with {listed(options.linked)}, each in a channel of its own, "
            f"but {_on(assays)}."
        )
    return layout


def for_panel(options: AssayOptions, name: str, entry: PanelLayout | None) -> AssayOptions:
    """The options that give one panel's numbers: its own entry alone, and its own loading."""
    if entry is None:
        return options.model_copy(update={"layout": None}) if options.layout else options
    own = {field: getattr(entry, field) for field in LOADING if getattr(entry, field)}
    return options.model_copy(update={"layout": {name: entry}, **own})


def channel_of(name: str, channels: Collection[str], entry: PanelLayout) -> str | None:
    """The channel with this name, or else the one with this target."""
    if channel := _matched([name], channels)[name]:
        return channel
    target = _matched([name], set(entry.targets.values()))[name]
    found = [channel for channel, its in entry.targets.items() if its == target]
    if len(found) > 1:
        raise InputError(f"{listed([name])} is the target of {listed(found)}. Name one channel.")
    return found[0] if found else None


def linked_channels(
    options: AssayOptions, channels: Collection[str], entry: PanelLayout
) -> list[str]:
    """None of them, unless the panel has them all."""
    wanted = options.linked or []
    found = [channel for name in wanted if (channel := channel_of(name, channels, entry))]
    return found if len(set(found)) == len(wanted) else []


def _matched(names: Collection[str], known: Collection[str]) -> dict[str, str | None]:
    """For each name the known one that it spells exactly, or else the only one that is like it."""
    alike: dict[str, str | None] = {}
    if not all(name in known for name in names):
        for name in known:
            alike[_key(name)] = None if _key(name) in alike else name
    matches = {name: name if name in known else alike.get(_key(name)) for name in names}
    first: dict[str, str] = {}
    for name, match in matches.items():
        if match and first.setdefault(match, name) != name:
            raise InputError(f"The layout has both {listed([first[match], name])}. Keep one.")
    return matches


def _key(name: str) -> str:
    """Without case, spaces or leading zeros, so that `a1` is `A01`. A sign may tell two apart."""
    return re.sub(r"\s+|(?<![\d.])0+(?=\d)", "", name.casefold())


def _on(assays: Sequence[tuple[Collection[str], PanelLayout]]) -> str:
    channels = dict.fromkeys(name for names, _ in assays for name in names)
    targets = dict.fromkeys(name for _, entry in assays for name in entry.targets.values())
    return f"the channels are {listed(channels)}" + (
        f" and the targets are {listed(targets)}" if targets else ""
    )
