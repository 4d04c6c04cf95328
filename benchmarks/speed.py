"""Every speed target, as ratios taken in one run.

python -m benchmarks.speed

It needs `wrk`, and starts its own service.
"""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial

import numpy as np

from benchmarks import baseline, pictures, reading, responsiveness
from benchmarks.calibration import PANEL, SPARSE, Case, make_chip
from tests.processes import start_service, wellstat
from wellstat import library
from wellstat.contamination.estimators.data import chip_data
from wellstat.contamination.estimators.matching import simulate_moments
from wellstat.contamination.estimators.moments import moments_of
from wellstat.contamination.fit import fit_chip
from wellstat.contamination.lattice import counting
from wellstat.contamination.plate import fit_plate
from wellstat.contamination.recipe import ChipRecipe
from wellstat.contamination.synthetic import synthetic_chip
from wellstat.contamination.synthetic_picture import Scene, picture_of
from wellstat.grid import as_rows
from wellstat.richness.estimate import estimate_richness
from wellstat.richness.schema import RichnessRequest
from wellstat.work import Work

USUAL = Case("usual", SPARSE, 0.02, (300, 300))
EIGHT = (*SPARSE, *SPARSE, 0.05, 0.06)
CLIFFS = [  # with the most that each may cost, in usual fits
    (Case("ten times the wells", SPARSE, 0.02, (949, 949)), 11),
    (Case("eight channels", EIGHT, 0.02, (300, 300)), 4),
    (Case("heavily loaded", (0.8, 0.7, 0.6), 0.02, (300, 300)), 4),
    (Case("20% invalid", SPARSE, 0.02, (300, 300), invalid=0.2), 4),
    (Case("near critical, 0.32", SPARSE, 0.32, (300, 300)), 4),
    (Case("spill", SPARSE, 0.02, (300, 300), artefact="spill"), 4),
    (Case("a leaking region", SPARSE, 0.02, (300, 300), artefact="leaking disc"), 4),
]
PLATES = [
    (Case("48 small panels", (0.2, 0.1), 0.02, **PANEL), 48, 5),
    (Case("1,536 tiny panels", (0.2, 0.1), 0.02, (10, 10), "square"), 1536, 60),
]
AVX2_ALONE = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+bmi2,+popcnt"}


def median_seconds(run, inputs):
    """After one call that is not timed."""
    run(inputs[0])
    seconds = []
    for one in inputs:
        start = time.perf_counter()
        run(one)
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))


def chips_of(case, count=15):
    return [make_chip(case, np.random.default_rng(seed))[0] for seed in range(count)]


def in_new_process(function, **variables):
    command = [sys.executable, "-c", f"from benchmarks import speed; speed.{function.__name__}()"]
    subprocess.run(command, env=os.environ | variables, check=True)


def print_simulator():
    """Needs an empty numba cache, since only freshly compiled code can be inspected."""
    chip, walls = make_chip(USUAL, rng := np.random.default_rng(0))

    def plain(_):
        colours = baseline.random_colours(rng, chip.calls[0].size, walls, SPARSE, USUAL.rate)
        baseline.paper_moments(colours, walls)

    data = chip_data(chip.lattice, chip.calls == 1, chip.calls[0] >= 0)
    moments, runs = moments_of(data, USUAL.rate, np.array(SPARSE)), np.arange(100)
    parameters, alone = np.tile([*SPARSE, USUAL.rate], (len(runs), 1)), Work(threads=lambda: 1)
    ours = median_seconds(
        lambda seed: simulate_moments(data, moments, parameters, runs, seed, alone), range(15)
    ) / len(runs)
    theirs = median_seconds(plain, range(50))
    [assembly] = counting._count_runs.inspect_asm().values()
    wide, narrow = (len(re.findall(rf"\tvp\w+\t.*%{size}mm", assembly)) for size in "zy")
    print(
        f"one simulated chip, {os.environ.get('NUMBA_CPU_NAME', 'this processor')}: "
        f"{ours * 1e6:.0f} µs against {theirs * 1e6:.0f}: {theirs / ours:.0f}× (aim: 60); "
        f"{wide} 512-bit and {narrow} 256-bit integer instructions"
    )


def print_memory():
    recipe = ChipRecipe(rows=3162, columns=3162, seeding=dict(zip("ABCDEFGH", EIGHT, strict=True)))
    chip, start = synthetic_chip(recipe), time.perf_counter()
    fit_chip(chip)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000  # kB on Linux
    seconds = time.perf_counter() - start
    print(f"ten million wells, eight channels: {seconds:.1f} s, {peak:.0f} MB (aim: 1,000)")


def print_fits(client):
    def as_json(chip):
        rows = dict(zip(chip.channels, map(as_rows, chip.calls), strict=True))
        return {"lattice": chip.lattice, "channels": rows}

    def post(request):
        path, body = request
        job = client.post(path, content=body, headers=responsiveness.JSON | responsiveness.WAIT)
        assert b'"status":"succeeded"' in job.content, job.text  # parsing is the client's time
        return job.headers["location"]

    def timed(chips):
        bodies = [("/v1/fits", json.dumps({"chip": as_json(chip)})) for chip in chips]
        return np.array([median_seconds(post, bodies), median_seconds(fit_chip, chips)])

    def show(name, seconds, aim):
        cells = (f"{s * 1e3:7.1f} ms{s / u:5.1f}×" for s, u in zip(seconds, usual, strict=True))
        print(f"{name:22}{''.join(cells)}{aim:6}")

    chips = chips_of(USUAL, 45)
    usual, theirs = timed(chips), median_seconds(baseline.paper_fit, chips[:3])
    ratio = theirs / usual[0]
    print(f"300×300 fit through HTTP: {ratio:.0f}× the baseline's {theirs:.1f} s (aim: 400)")
    print(f"{'':22}{'HTTP':>16}{'library':>16}{'aim':>6}")
    show("usual", usual, "")
    for case, aim in CLIFFS:
        show(case.name, timed(chips_of(case)), aim)
    for case, count, aim in PLATES:
        panels = {f"P{index}": chip for index, chip in enumerate(chips_of(case, count))}
        plate = "/v1/plates", json.dumps({"panels": {n: as_json(c) for n, c in panels.items()}})
        seconds = median_seconds(post, [plate] * 5), median_seconds(fit_plate, [panels] * 5)
        show(case.name, seconds, aim)

    jobs = [post(("/v1/fits", json.dumps({"chip": as_json(chip)}))) for chip in chips[:9]]
    fits = [library.fit(chip) for chip in chips[:9]]
    drawn = median_seconds(lambda job: client.get(f"{job}/report.html").raise_for_status(), jobs)
    show("the report", (drawn, median_seconds(lambda fit: fit.save_report(os.devnull), fits)), 4)

    rng = np.random.default_rng(0)
    counts = [Counter(rng.poisson(rng.lognormal(0, 1, 100_000)).tolist()) for _ in range(15)]
    pools = [{"frequency_counts": {n: kinds for n, kinds in one.items() if n}} for one in counts]
    asked = median_seconds(
        lambda pool: client.post("/v1/richness", json=pool).raise_for_status(), pools
    )
    show("a skewed pool", (asked, median_seconds(lambda pool: estimate_richness(**pool), pools)), 1)


def print_uploads(client):
    def upload(path, content, **fields):
        files = {"file": ("upload", content)}
        job = client.post(path, files=files, data=fields, headers=responsiveness.WAIT)
        assert job.json()["status"] == "succeeded", job.text

    small, large = (
        [pictures.as_tiff(picture_of(pictures.chip_of(side, seed))) for seed in range(count)]
        for side, count in ((120, 7), (390, 3))
    )
    ours, slow = (median_seconds(partial(upload, "/v1/fits/upload"), n) for n in (small, large))
    theirs = median_seconds(lambda one: pictures.watershed_calls(one, Scene().pitch), small[:3])
    print(f"a 2-megapixel picture: {ours * 1e3:.0f} ms, {theirs / ours:.1f}× scikit-image (aim: 8)")
    print(f"{len(large[0]) / len(small[0]):.1f}× the pixels: {slow / ours:.1f}× the time (aim: 11)")

    runs, wells = [reading.droplet_run()] * 3, [f"{r}{c}" for r in "ABCDEFGH" for c in range(1, 13)]
    layout = json.dumps({well: {"sample": f"S{n // 3}"} for n, well in enumerate(wells)})
    ours = median_seconds(
        partial(upload, "/v1/plates/upload", thresholds="auto", layout=layout), runs
    )
    theirs = median_seconds(reading.unzip_and_read, runs)
    print(f"96 droplet wells to samples: {ours:.2f} s, {ours / theirs:.1f}× polars (aim: 3)")


def print_richness():
    rng = np.random.default_rng(0)

    def seconds(largest):
        draws = np.round(largest / 10 ** rng.random(2000))
        samples = np.column_stack([draws, draws - draws ** rng.uniform(0, 0.99, 2000)]).astype(int)
        asked = [RichnessRequest(draws=t, distinct=max(x, 1)) for t, x in samples.tolist()]
        return median_seconds(estimate_richness, asked)

    few, many = seconds(100), seconds(1e12)
    print(f"a posterior: {few * 1e6:.0f} µs up to 100 draws, {many / few:.1f}× that up to 10^12")


def print_start_up():
    def seconds(*command):
        return median_seconds(lambda _: subprocess.check_output(command), range(9))

    for words, module in (
        ("--help", "numpy"),
        ("fit examples/chip.json", "numba"),
        ("fit examples/chip.tif", "numba"),
        ("fit examples/chip.csv --lattice hex-even-rows", "numba"),
    ):
        ours, bare = (
            seconds(*wellstat(*words.split())),
            seconds(sys.executable, "-c", f"import {module}"),
        )
        print(f"wellstat {words}: {ours:.2f} s, {ours / bare:.1f}× import {module} (aim: 3)")


def main():
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder:
        in_new_process(print_memory)  # first, as a child starts from its parent's peak
        for index, processor in enumerate(({}, AVX2_ALONE)):
            in_new_process(print_simulator, NUMBA_CACHE_DIR=f"{folder}/{index}", **processor)
        with start_service(folder) as service, responsiveness.connect(service.url) as client:
            print_fits(client)
            print_uploads(client)
    print_richness()
    print_start_up()
    reading.main()
    responsiveness.main()


if __name__ == "__main__":
    main()
