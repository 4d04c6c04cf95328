"""A seeded study of bias, precision, coverage and false alarms on synthetic chips.

python -m benchmarks.calibration [--chips N] [WORD ...]
"""

import argparse
from collections import Counter
from dataclasses import dataclass

import numpy as np

from benchmarks import baseline, bound
from wellstat.contamination.fit import fit_chip
from wellstat.contamination.options import FitOptions
from wellstat.work import Work

SPARSE, USUAL = (0.05, 0.06, 0.03), (0.3, 0.2, 0.4)


@dataclass(frozen=True)
class Case:
    name: str
    seeding: tuple
    rate: float
    shape: tuple = (100, 100)
    lattice: str = "hex-even-rows"
    invalid: float = 0
    artefact: str = ""


PANEL = {"shape": (11, 70), "lattice": "square"}
SOUND = [
    Case("sparse", SPARSE, 0.02),
    Case("sparse", SPARSE, 0.1),
    Case("usual", USUAL, 0),
    Case("usual", USUAL, 0.005),
    Case("usual", USUAL, 0.02),
    Case("usual", (0.3, 0.3, 0.3), 0.1),
    Case("heavy", (0.8, 0.7, 0.6), 0.05),
    Case("one channel", (0.05,), 0),
    Case("one channel", (0.9,), 0),
    Case("one channel", (0.05,), 0.02),
    Case("one channel", (0.5,), 0.1),
    Case("eight channels", (0.1, 0.2, 0.05, 0.3, 0.15, 0.25, 0.5, 0.02), 0.02),
    Case("masked", (0.1, 0.3), 0.1, lattice="square", invalid=0.15),
    Case("masked", (0.2, 0.1), 0.03, (65, 150), "hex-odd-columns", 0.1),
    Case("large", SPARSE, 0.02, (300, 300)),
    Case("20 positives", (0.026,), 0, **PANEL),
    Case("20 positives", (0.024,), 0.02, **PANEL),
    Case("20 positives", (0.018,), 0.1, **PANEL),
    Case("small", (0.1, 0.05, 0.07), 0.06, (25, 25)),
    Case("a rare channel", (0.0005, 0.2), 0.02),
    Case("a full channel", (0.99, 0.2), 0.02),
    Case("near critical", (0.02, 0.07, 0.05), 0.22),
    Case("near critical", (0.02, 0.05), 0.3),
    Case("near critical", (0.02, 0.05), 0.33),
    Case("near critical", (0.1, 0.3), 0.45, lattice="square"),
]
FAULTY = [
    Case(artefact, seeding, rate, (200, 200), artefact=artefact)
    for artefact in ("gradient", "bubbles", "rims", "linked")
    for seeding, rate in ((USUAL, 0), (USUAL, 0.02), (SPARSE, 0.02), (USUAL, 0.1))
] + [
    Case(artefact, USUAL, rate, (200, 200), artefact=artefact)
    for artefact, rate in (("streaks", 0), ("wrong offset", 0.02), ("solid patch", 0))
]
FAULTY += [
    Case("gradient down", (0.8,), 0, (200, 200), artefact="gradient down"),
    Case("tiny bubbles", (0.5,), 0, (200, 200), artefact="tiny bubbles"),
    Case("supercritical", (0.01, 0.01), 0.4, artefact="supercritical"),
]


def make_chip(case, rng):
    """A synthetic chip, and its walls."""
    row, column = np.indices(case.shape)
    spots = [
        np.hypot(row - rng.uniform(0.1, 0.9) * len(row), column - rng.uniform(0.1, 0.9) * len(row))
        - rng.uniform(8, 14)
        for _ in range(8 if case.artefact in ("bubbles", "rims", "solid patch") else 0)
    ]
    outside = np.min(spots, axis=0, initial=np.inf)  # the distance from the nearest spot
    valid = (rng.random(case.shape) >= case.invalid) & ((outside > 0) | (case.artefact != "rims"))
    walls = baseline.walls_of(case.lattice, valid)

    copies = -np.log1p(-np.array(case.seeding))[:, None] * np.ones(valid.size)
    if case.artefact == "gradient":
        copies *= 0.5 + column.ravel() / column.max()
    if case.artefact == "gradient down":
        copies *= 1.5 - row.ravel() / row.max()
    if case.artefact == "streaks":
        copies *= np.where(rng.random(len(row)) < 0.05, 1.8, 1)[row.ravel()]
    linked = 0.3 * copies[0] * (case.artefact == "linked")
    copies[:2] -= linked
    seeds = rng.poisson(copies) > 0
    seeds[:2] |= rng.poisson(linked) > 0
    colours = baseline.leak(seeds & valid.ravel(), walls[:, rng.random(walls.shape[1]) < case.rate])

    if case.artefact == "bubbles":
        colours[:, outside.ravel() < 0] = False
    if case.artefact == "tiny bubbles":
        centres = rng.random(valid.size) < 0.004
        colours[:, np.concatenate([walls[0, centres[walls[1]]], walls[1, centres[walls[0]]]])] = (
            False
        )
        colours[:, centres] = False
    if case.artefact == "rims":
        colours[0] |= (outside.ravel() < 1.2) & (rng.random(valid.size) < 0.6)
    if case.artefact == "solid patch":
        colours[:, spots[0].ravel() < -2] = True
    named = "hex-odd-rows" if case.artefact == "wrong offset" else case.lattice
    return baseline.as_chip(named, valid, colours), walls


def study(case, chips, method="efficient", with_bound=False, seed=0):
    """Fit this many chips. Arrays run over each channel's seeding probability, then the rate."""
    truth = np.array([*case.seeding, case.rate])

    def fit_one(index):
        chip, walls = make_chip(case, np.random.default_rng([seed, index]))
        result = fit_chip(chip, FitOptions(method=method), Work(threads=lambda: 1))
        score = with_bound and bound.score_twice(chip, walls, case.seeding, case.rate, index)
        return result, score

    results, scores = zip(*map(fit_one, range(chips)), strict=True)
    told = [index for index, result in enumerate(results) if result.contamination.rate]
    found = np.array(
        [
            [
                (one.estimate, one.low, one.high)
                for one in (
                    *(channel.seeding_probability for channel in results[index].channels.values()),
                    results[index].contamination.rate,
                )
            ]
            for index in told
        ]
    ).reshape(len(told), len(truth), 3)
    errors, count = found[..., 0] - truth, max(len(told), 1)
    return {
        "told": len(told) / chips,
        "bias": errors.sum(axis=0) / count,
        "error": np.sqrt(np.square(errors).sum(axis=0) / count),
        "cover": ((found[..., 1] <= truth) & (truth <= found[..., 2])).sum(axis=0) / count,
        "over bound": with_bound and bound.error_over_bound(errors, np.array(scores)[told]),
        "alarms": np.mean([(result.contamination.p_value or 1) < 0.05 for result in results]),
        "flagged": np.mean([bool(result.flags) for result in results]),
        "unreliable": np.mean([result.verdict == "unreliable" for result in results]),
        "flags": Counter(code for result in results for code in {f.code for f in result.flags}),
    }


def _row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _header(*cells):
    print()
    _row("chip", "λ", "μ", *cells)
    _row(*["---"] * (3 + len(cells)))


def _label(case):
    chip = f"{case.name}, {case.lattice.split('-')[0]} {case.shape[0]}×{case.shape[1]}"
    many = f"{min(case.seeding)}–{max(case.seeding)}"
    return chip, ", ".join(map(str, case.seeding)) if len(case.seeding) < 4 else many, case.rate


def _coverage(found):
    percents = [f"{100 * share:.0f}" for share in (found["cover"][-1], *found["cover"][:-1])]
    lowest, highest = min(percents[1:], key=int), max(percents[1:], key=int)
    return percents[0], lowest if lowest == highest else f"{lowest}–{highest}"


def print_sound(cases, chips):
    _header(
        *("bias of μ", "error of μ", "÷ bound", "`published` ÷ bound", "worst λ ÷ bound"),
        *("cover μ %", "cover λ %", "p < 0.05 %", "flagged %"),
    )
    for case in cases:
        # The bound is for unbiased estimators, which needs a rate well clear of 0.
        regular = 0 < case.rate <= 0.1 and np.prod(case.shape) > 5000
        found = study(case, chips, with_bound=regular)
        ratios = ["–"] * 3
        if regular:
            *seeding, rate = found["over bound"]
            paper = study(case, chips // 4, "published")["error"][-1] / found["error"][-1]
            ratios = [f"{ratio:.2f}" for ratio in (rate, rate * paper, max(seeding))]
        errors = f"{found['bias'][-1]:+.4f}", f"{found['error'][-1]:.4f}"
        shares = (f"{100 * found[name]:.1f}" for name in ("alarms", "flagged"))
        _row(*_label(case), *errors, *ratios, *_coverage(found), *shares)


def print_faulty(cases, chips):
    _header(
        *("bias of μ", "bias of `published`", "cover μ %", "cover λ %", "p < 0.05 %"),
        *("unreliable %", "flags %"),
    )
    for case in cases:
        found, paper = study(case, chips), study(case, max(chips // 10, 1), "published")
        numbers = ["–"] * 4
        if found["unreliable"] < 0.5:
            numbers = [f"{one['bias'][-1]:+.4f}" for one in (found, paper)] + [*_coverage(found)]
        flags = ", ".join(
            f"{code} {100 * count / chips:.0f}"
            for code, count in found["flags"].most_common()
            if count >= 0.03 * chips
        )
        shares = (f"{100 * found[name]:.0f}" for name in ("alarms", "unreliable"))
        _row(*_label(case), *numbers, *shares, flags)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the cases whose name has one of these")
    parser.add_argument("--chips", type=int, default=1000, help="a third as many with artefacts")
    args = parser.parse_args()
    sound, faulty = (
        [case for case in cases if any(word in case.name for word in args.words or [""])]
        for cases in (SOUND, FAULTY)
    )
    print_sound(sound, args.chips)
    print_faulty(faulty, args.chips // 3)
