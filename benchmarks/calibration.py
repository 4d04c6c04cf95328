"""A seeded study of bias, precision, coverage and false alarms on synthetic chips.

python -m benchmarks.calibration [--chips N] [WORD ...]
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np

from benchmarks import bound
from benchmarks.faults import Case, make_chip, true_rate
from wellstat.contamination.fit import fit_chip
from wellstat.contamination.options import FitOptions
from wellstat.contamination.plate import fit_plate
from wellstat.work import Work

SPARSE, USUAL = (0.05, 0.06, 0.03), (0.3, 0.2, 0.4)
ONE_THREAD = Work(threads=lambda: 1)


PANEL = {"shape": (11, 70), "lattice": "square"}
MAIN = [
    Case("sparse", SPARSE, 0.02),
    Case("sparse", SPARSE, 0.1),
    Case("usual", USUAL, 0),
    Case("usual", USUAL, 0.005),
    Case("usual", USUAL, 0.02),
    Case("usual", (0.3, 0.3, 0.3), 0.1),
    Case("heavy", (0.8, 0.7, 0.6), 0.05),
]
SOUND = [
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
    Case("a few molecules", (0.0002, 0.2), 0.02),
    Case("a full channel", (0.99, 0.2), 0.02),
    Case("near critical", (0.02, 0.07, 0.05), 0.22),
    Case("near critical", (0.02, 0.05), 0.3),
    Case("near critical", (0.02, 0.05), 0.33),
    Case("near critical", (0.1, 0.3), 0.45, lattice="square"),
]
FAULTY = [
    Case(artefact, seeding, rate, (150, 150), artefact=artefact)
    for artefact in ("gradient", "bubbles", "rims", "linked")
    for seeding, rate in ((USUAL, 0), (SPARSE, 0.02), (USUAL, 0.1))
] + [
    Case(artefact, seeding, rate, (150, 150), artefact=artefact)
    for artefact, seeding, rate in (
        ("gradient down", (0.8,), 0),
        ("spill", USUAL, 0),
        ("spill", USUAL, 0.02),
        ("spill", SPARSE, 0),
        ("spill", (0.2,), 0),
        ("spill to one side", USUAL, 0),
        ("partial leaks", USUAL, 0),
        ("dust", (0.002, 0.001), 0),
        ("dust", (0.003,), 0),
        ("dust", SPARSE, 0.02),
        ("fibres", (0.002, 0.001), 0),
        ("hairs", (0.0005, 0.2), 0),
        ("small bubbles", (0.5,), 0),
        ("small bubbles", (0.5,), 0.02),
        ("small bubbles", USUAL, 0),
        ("leaking disc", USUAL, 0),
        ("leaking disc", (0.1,), 0.01),
        ("leaking edge", SPARSE, 0),
        ("leaking band", USUAL, 0.005),
        ("leaking ring", USUAL, 0),
        ("leaking rim", USUAL, 0),
        ("lifted seal", USUAL, 0),
        ("crack", SPARSE, 0),
        ("leaks down a diagonal", USUAL, 0),
        ("streaks", USUAL, 0),
        ("short streaks", USUAL, 0),
        ("wrong offset", USUAL, 0.02),
    )
]
UNSEEN = [
    Case(artefact, seeding, rate, (150, 150), artefact=artefact)
    for artefact, seeding, rate in (
        ("selective leaks", USUAL, 0),
        ("selective leaks", USUAL, 0.01),
        ("smears", (0.002, 0.001), 0),
        ("smears", (0.01,), 0),
        ("smears", SPARSE, 0.02),
        ("oval bubbles", (0.5,), 0),
        ("oval bubbles", USUAL, 0.01),
        ("leaking spots", USUAL, 0),
        ("leaking spots", SPARSE, 0.005),
        ("leaking wedge", USUAL, 0.005),
        ("leaking wedge", (0.1,), 0),
    )
]
FAULTY += [
    Case("leaks down columns", (0.1,), 0.01, (150, 150), "square", artefact="leaks down columns"),
    Case("supercritical", (0.01, 0.01), 0.4, artefact="supercritical"),
]
# The case of a plate's 48 panels, and the rate of the first where that differs.
PLATES = [
    (Case("sound", (0.1, 0.2), 0, **PANEL), None),
    (Case("all leak", (0.1, 0.2), 0.02, **PANEL), None),
    (Case("one leaks", (0.1, 0.2), 0, **PANEL), 0.08),
    (Case("a bubble on each", (0.5,), 0, **PANEL, artefact="small bubbles"), None),
    (Case("spill", (0.1, 0.2), 0, **PANEL, artefact="spill"), None),
    (Case("dust on a quarter", (0.02,), 0, **PANEL, artefact="dust"), None),
    (Case("smears on a quarter", (0.1, 0.05), 0, **PANEL, artefact="smears"), None),
    (Case("an oval bubble on each", (0.5,), 0, **PANEL, artefact="oval bubbles"), None),
]


def study(case, chips, method="efficient", with_bound=False, seed=0):
    """Fit this many chips. Arrays run over each channel's seeding probability, then the rate."""
    truth = np.array([*case.seeding, true_rate(case)])

    def fit_one(index):
        chip, walls = make_chip(case, np.random.default_rng([seed, index]))
        result = fit_chip(chip, FitOptions(method=method), ONE_THREAD)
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
        "verdicts": Counter(result.verdict for result in results),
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
    rate = f"{true_rate(case):.2g}"
    many = f"{min(case.seeding)}–{max(case.seeding)}"
    return chip, ", ".join(map(str, case.seeding)) if len(case.seeding) < 4 else many, rate


def _coverage(found):
    percents = [f"{100 * share:.0f}" for share in (found["cover"][-1], *found["cover"][:-1])]
    lowest, highest = min(percents[1:], key=int), max(percents[1:], key=int)
    return percents[0], lowest if lowest == highest else f"{lowest}–{highest}"


def print_sound(cases, chips, with_bound):
    _header(
        *("bias of μ", "error of μ", "÷ bound", "`published` ÷ bound", "worst λ ÷ bound"),
        *("cover μ %", "cover λ %", "p < 0.05 %", "flagged %"),
    )
    for case in cases:
        # The bound is for unbiased estimators, which needs a rate well clear of 0.
        regular = with_bound and 0 < case.rate <= 0.1 and np.prod(case.shape) > 5000
        found = study(case, chips, with_bound=regular)
        ratios = ["–"] * 3
        if regular:
            *seeding, rate = found["over bound"]
            paper = study(case, chips // 6, "published")["error"][-1] / found["error"][-1]
            ratios = [f"{ratio:.2f}" for ratio in (rate, rate * paper, max(seeding))]
        errors = f"{found['bias'][-1]:+.4f}", f"{found['error'][-1]:.4f}"
        shares = (f"{100 * found[name]:.1f}" for name in ("alarms", "flagged"))
        _row(*_label(case), *errors, *ratios, *_coverage(found), *shares)


def _percents(counts, total):
    shown = (item for item in counts.most_common() if item[1] >= 0.025 * total)
    return ", ".join(f"{word} {100 * count / total:.0f}" for word, count in shown)


def print_faulty(cases, chips):
    _header("bias of μ", "worst bias of λ %", "cover μ %", "cover λ %", "verdicts %", "flags %")
    for case in cases:
        found, numbers = study(case, chips), ["–"] * 4
        if found["unreliable"] < 0.5:
            worst = max(found["bias"][:-1] / case.seeding, key=abs)
            numbers = [f"{found['bias'][-1]:+.4f}", f"{100 * worst:+.1f}", *_coverage(found)]
        shares = (_percents(found[name], chips) for name in ("verdicts", "flags"))
        _row(*_label(case), *numbers, *shares)


def study_plates(case, first_rate, plates, panels=48):
    """Each share is of plates, or of their panels but the first."""
    cases = [replace(case, rate=first_rate or case.rate)] + [case] * (panels - 1)

    def fit_one(plate):
        rng = np.random.default_rng([plate, 1])
        chips = {f"P{index}": make_chip(one, rng)[0] for index, one in enumerate(cases)}
        return fit_plate(chips, work=ONE_THREAD)

    def covers(estimate, truth):
        return estimate is not None and estimate.low <= truth <= estimate.high

    results = [fit_one(plate) for plate in range(plates)]
    others = [list(result.panels.values())[1:] for result in results]
    seeding = [one.channels["A"].seeding_probability for plate in others for one in plate]
    return {
        "cover rate": np.mean([covers(one.contamination.rate, case.rate) for one in results]),
        "cover seeding": np.mean([covers(one, case.seeding[0]) for one in seeding]),
        "another fails": np.mean([any(one.verdict == "fail" for one in plate) for plate in others]),
        "first fails": np.mean([one.panels["P0"].verdict == "fail" for one in results]),
        "verdicts": Counter(result.verdict for result in results),
        "flags": Counter(flag.code for result in results for flag in result.flags),
    }


def print_plates(cases, plates):
    _header("cover μ %", "cover λ %", "first fails %", "another fails %", "verdicts %", "flags %")
    for case, first_rate in cases:
        found = study_plates(case, first_rate, plates)
        names = "cover rate", "cover seeding", "first fails", "another fails"
        shares = (_percents(found[name], plates) for name in ("verdicts", "flags"))
        _row(*_label(case), *(f"{100 * found[name]:.0f}" for name in names), *shares)


def print_seeds(chips):
    """How far the seed moves the rate, in standard errors."""
    case, spreads = Case("", SPARSE, 0.02, (300, 300)), []
    for index in range(chips):
        chip = make_chip(case, np.random.default_rng(index))[0]
        fits = (fit_chip(chip, FitOptions(seed=seed), ONE_THREAD) for seed in range(20))
        rates = np.array(
            [(one.contamination.rate.estimate, one.covariance[-1][-1]) for one in fits]
        )
        spreads.append((rates[:, 0] - rates[:, 0].mean()) / rates[:, 1].mean() ** 0.5)
    print(f"\nseeds: standard deviation {np.std(spreads):.2f}, at most {np.abs(spreads).max():.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the cases whose name has one of these")
    parser.add_argument("--chips", type=int, default=1000, help="fewer for all but the main cases")
    parser.add_argument("--bound", action="store_true", help="for every sound case; it is slow")
    args = parser.parse_args()

    def is_chosen(name):
        return any(word in name for word in args.words or [""])

    print_sound([case for case in MAIN if is_chosen(f"main {case.name}")], args.chips, True)
    sound = [case for case in SOUND if is_chosen(f"sound {case.name}")]
    print_sound(sound, args.chips // 2, args.bound)
    print_faulty([case for case in FAULTY if is_chosen(f"faulty {case.name}")], args.chips // 5)
    print_faulty([case for case in UNSEEN if is_chosen(f"unseen {case.name}")], args.chips // 5)
    print_plates([one for one in PLATES if is_chosen(f"plates {one[0].name}")], args.chips // 10)
    if is_chosen("seeds"):
        print_seeds(args.chips // 100)
