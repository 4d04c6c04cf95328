"""A fitted chip or plate, with all that its reports show."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from wellstat.assay.options import AssayOptions
from wellstat.assay.results import ChipAssay, PlateAssay
from wellstat.chip import Chip
from wellstat.files.names import ONLY_PANEL
from wellstat.schema import Flag

Result = ChipAssay | PlateAssay


@dataclass(frozen=True)
class Run:
    result: Result
    panels: Mapping[str, Chip] = field(default_factory=dict)  # only pictures and wells need them
    metadata: Mapping[str, object] = field(default_factory=dict)
    date: datetime = field(default_factory=lambda: datetime.now(UTC))
    job: str | None = None

    @property
    def plate(self) -> PlateAssay | None:
        return self.result if isinstance(self.result, PlateAssay) else None

    @cached_property
    def fits(self) -> dict[str, ChipAssay]:
        """By panel. A lone chip that has no name of its own has the empty one."""
        if isinstance(self.result, PlateAssay):
            return self.result.panels
        return {"" if self.result.panel in (None, ONLY_PANEL) else self.result.panel: self.result}

    @cached_property
    def chips(self) -> Mapping[str, Chip]:
        """Under the same names as `fits`."""
        if self.plate:
            return self.panels
        return dict(zip(self.fits, self.panels.values(), strict=True))

    @property
    def title(self) -> str:
        """The file, and for a lone chip its panel and sample."""
        parts = [self.result.source.name if self.result.source else None]
        if isinstance(self.result, ChipAssay):
            parts += [*self.fits, self.result.layout.sample if self.result.layout else None]
        parts += [str(self.metadata.get(label) or "") for label in ("name", "sample")]
        named = " · ".join(dict.fromkeys(filter(None, parts)))
        return named or ("Plate" if self.plate else "Chip")

    @property
    def options(self) -> AssayOptions:
        """The first panel's. Only the layout, the volume and the dilution differ between panels."""
        return next(iter(self.fits.values())).provenance.options

    @cached_property
    def has_positions(self) -> bool:
        """Without them there is no verdict worth a headline."""
        return any(fit.wells.lattice for fit in self.fits.values())

    @property
    def has_picture(self) -> bool:
        return any(chip.picture for chip in self.panels.values())

    @property
    def failed_controls(self) -> list[Flag]:
        return [flag for flag in self.result.flags if flag.code == "control_failed"]

    @property
    def leak_summary(self) -> str:
        """The summary without the failed control that heads it, which reports set apart."""
        heading = "".join(f"{flag.message} " for flag in self.failed_controls)
        return self.result.summary.removeprefix(heading)

    @property
    def answer_comes_first(self) -> bool:
        """Before the verdict on leaks."""
        is_named = self.plate and (self.plate.samples or self.plate.groups)
        return bool(is_named or self.failed_controls or not self.has_positions)

    def remarks(self) -> dict[tuple[str, str], list[str]]:
        """Each flag's code and message once, with the samples and panels that share it.

        A flag of the whole chip or plate names none.
        """
        own = [flag for flag in self.result.flags if flag not in self.failed_controls]
        remarks: dict[tuple[str, str], list[str]] = {}
        if self.plate:
            parts = (self.plate.samples, self.plate.groups, self.plate.panels)
            for name, part in (item for named in parts for item in named.items()):
                for flag in part.flags:
                    if flag not in self.result.flags:
                        remarks.setdefault((flag.code, flag.message), []).append(name)
        return {(flag.code, flag.message): [] for flag in own} | remarks
