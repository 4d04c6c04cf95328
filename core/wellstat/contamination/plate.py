"""Fit one rate to the panels of a plate, and judge and correct each panel in its light."""

from collections.abc import Callable, Container, Iterable, Mapping
from typing import TypeVar

from wellstat.chip import MAX_PANELS, Chip
from wellstat.contamination import tuning
from wellstat.contamination.analysis import Analysis, analysed, dusted, rivals_of, screened
from wellstat.contamination.doubt import allowing_for_doubt
from wellstat.contamination.estimators.data import FEWEST_TELLING_WELLS
from wellstat.contamination.fit import fit_alone
from wellstat.contamination.lattice.bitgrid import critical_rate
from wellstat.contamination.options import FitOptions, check_limit
from wellstat.contamination.plates.comparison import Comparison, compare
from wellstat.contamination.plates.outcome import plate_result
from wellstat.contamination.plates.panels import corrected_by_plate, judged_among
from wellstat.contamination.plates.pooling import Pool, pool_panels, sort_out
from wellstat.contamination.reported import lowest
from wellstat.contamination.results import FitResult, PlateResult
from wellstat.schema import InputError
from wellstat.work import UNWATCHED, Work

_DEFAULTS = FitOptions()
_CALLS_FOR_THREADS = 5000  # in a panel

Outcome = TypeVar("Outcome")


def fit_plate(
    panels: Mapping[str, Chip], options: FitOptions = _DEFAULTS, work: Work = UNWATCHED
) -> PlateResult:
    """The pooled rate always comes from the efficient moments, whatever the panels' method."""
    if not 1 <= len(panels) <= MAX_PANELS:
        raise InputError(f"A plate needs 1 to {MAX_PANELS} panels; this one has {len(panels)}.")
    for lattice in {chip.lattice for chip in panels.values()}:
        if lattice:
            check_limit(options.max_rate, critical_rate(lattice))
    return allowing_for_doubt(panels, lambda chips: _Plate(chips, options, work).fit())


class _Plate:
    """Small panels are simulated once, all together. Only those that stand out get a fit alone."""

    def __init__(self, chips: Mapping[str, Chip], options: FitOptions, work: Work) -> None:
        self.chips, self.options, self.work, self.done = chips, options, work, 0.0
        alone = self._each(chips, lambda name, own: screened(chips[name], own), 0.1)
        self.analyses = dusted(chips, alone)
        self.fitted_alone: set[str] = set()

    def fit(self) -> PlateResult:
        chips, options = self.chips, self.options
        is_default = options.method == "efficient"
        self._fit_alone(
            name for name in chips if not (is_default and _is_plain(self.analyses[name]))
        )
        pool, comparison = self._pool_and_compare()
        if comparison.outliers:
            pool = self._pool(without=comparison.outliers)

        results, low = {}, 0.0
        count = sum(bool(one.data and one.data.can_tell) for one in self.analyses.values())
        if (
            is_default
            and pool
            and pool.fitted.rate
            and pool.names[1:]
            and not comparison.is_scattered
        ):
            low = lowest(pool.fitted.rate, pool.rivals)
            results = corrected_by_plate(chips, self.analyses, pool, comparison, count, options)
        rest = [name for name in chips if name not in results]
        self._fit_alone(rest)

        def alone(name: str, work: Work) -> FitResult:
            analysis = self.analyses[name]
            if is_default:
                analysis = judged_among(analysis, count, low, options.level)
            return fit_alone(chips[name], analysis, options, work)

        results |= self._each(rest, alone, 1)
        self.work.report(1)
        in_order = {name: results[name] for name in chips}
        return plate_result(chips, self.analyses, pool, comparison, in_order, options)

    def _pool_and_compare(self) -> tuple[Pool | None, Comparison]:
        """Once more if a fit alone finds a panel unreliable, or its targets linked."""
        for _ in range(2):
            pool, comparison = self._pool(), Comparison()
            if pool is None or pool.fitted.rate is None or len(pool.names) == 1:
                break
            # The plate's few runs are too rough for the far tails, where a panel is accused.
            odd = compare(pool.rates, pool.conditions, tuning.CLOSER_LOOK_P_VALUE).suspects
            # A panel that its rate singles out needs no more evidence of spill than a chip does.
            self._fit_alone(odd, among=1)
            self._fit_alone(name for name in pool.names if name in pool.misfits)
            comparison = compare(pool.rates, pool.evidence(self.analyses))
            now = {name: len(data.species) for name, data in sort_out(self.analyses)[0].items()}
            if list(now.values()) == [len(data.species) for data in pool.fitted.datasets]:
                break
        return pool, comparison

    def _pool(self, without: Container[str] = ()) -> Pool | None:
        datasets = sort_out(self.analyses)[0]
        datasets = {name: data for name, data in datasets.items() if name not in without}
        if sum(data.telling_wells for data in datasets.values()) < FEWEST_TELLING_WELLS:
            return None
        pool = pool_panels(self.chips, datasets, self.options, self._stage(0.3))
        pooled = {name: self.analyses[name] for name in datasets}
        rivals = rivals_of(self.chips, pooled, pool.fitted, self.options, self._stage(0.1))
        return pool._replace(rivals=rivals)

    def _fit_alone(self, names: Iterable[str], among: int | None = None) -> None:
        def one(name: str, work: Work) -> Analysis:
            return analysed(
                self.chips[name], self.analyses[name], self.options, work, among or len(self.chips)
            )

        new = [name for name in names if name not in self.fitted_alone]
        share = (0.6 if self.options.method == "efficient" else 0.1) * len(new) / len(self.chips)
        self.analyses |= self._each(new, one, share)
        self.fitted_alone.update(new)

    def _stage(self, share: float) -> Work:
        """So much of the work that is left."""
        start, self.done = self.done, self.done + share * (1 - self.done)
        return self.work.part(start, self.done)

    def _each(
        self, names: Iterable[str], run: Callable[[str, Work], Outcome], share: float
    ) -> dict[str, Outcome]:
        names, work = list(names), self._stage(share)
        # Small panels spend their time in Python, where threads only get in each other's way.
        large = sum(self.chips[name].calls.size for name in names) > _CALLS_FOR_THREADS * len(names)
        done, total = [0.0] * len(names), 0.0

        def lanes() -> int:
            return min(work.threads(), len(names)) if large else 1

        def one(index: int) -> Outcome:
            def report(share: float) -> None:
                nonlocal total
                total, done[index] = total + share - done[index], share
                work.report(total / len(done))

            own = Work(report, lambda: max(work.threads() // lanes(), 1) if large else 1)
            try:
                return run(names[index], own)
            except InputError as error:
                raise InputError(f"Panel {names[index]}: {error}") from error

        return dict(zip(names, Work(threads=lanes).map(one, range(len(names))), strict=True))


def _is_plain(analysis: Analysis) -> bool:
    """Whether the plate's own simulations serve this panel as well as a fit alone would."""
    is_small = analysis.data is not None and analysis.data.grid.wells < tuning.LARGEST_SMALL_PANEL
    is_clean = analysis.leaking is None and analysis.specks is None
    return is_small and is_clean and not analysis.is_unreliable
