import json

import numpy as np
import pytest

from tests.worker.jobs import chip
from wellstat.assay.analysis import assay_chip
from wellstat.assay.options import AssayOptions
from wellstat.chip import Chip
from wellstat.richness.simulation_schema import SimulationRequest
from wellstat.schema import Source
from wellstat.work import UNWATCHED
from wellstat_worker.compute import compute
from wellstat_worker.job_input import inflates_past, pack, unpack

SOURCE = Source(name="a\nb.csv", format="table", notes=["ø"])


def test_an_input_survives_packing():
    options = AssayOptions(method="abc", abc={"tolerance": 2}, seed=2**63 - 1, level=0.9)
    panels = {"B\n2": chip(7, 3), "A1": chip(33, 1)}
    *read, source = unpack(pack("plate", options, panels, SOURCE).packed)
    assert (AssayOptions(**read[0]), source) == (options, SOURCE)
    assert [(n, c.sha256()) for n, c in read[1].items()] == [
        (n, c.sha256()) for n, c in panels.items()
    ]


def test_a_large_chip_counts_as_large_however_small_it_packs():
    empty = Chip("square", ("a",), np.zeros((1, 1000, 1000), np.int8))
    packed = pack("fit", AssayOptions(), {"chip": empty}).packed
    assert len(packed) < 10_000
    assert [inflates_past(packed, size) for size in (250_000, 260_000)] == [True, False]


def test_a_job_gives_the_librarys_result_and_its_source():
    packed = pack("fit", AssayOptions(), {"chip": chip()}, SOURCE).packed
    expected = assay_chip({"chip": chip()}, AssayOptions(), UNWATCHED).model_dump(mode="json") | {
        "source": SOURCE.model_dump()
    }
    assert json.loads(compute("fit", packed, UNWATCHED).result) == expected


@pytest.mark.parametrize(
    ("method", "side", "channels", "panels", "lane"),
    [
        ("efficient", 1000, 3, 1, "quick"),
        ("efficient", 28, 2, 48, "quick"),
        ("published", 300, 3, 1, "quick"),
        ("efficient", 3000, 1, 1, "long"),
        ("efficient", 28, 2, 1536, "long"),
        ("abc", 28, 2, 1, "quick"),
        ("abc", 300, 3, 1, "long"),
    ],
)
def test_costly_fits_take_the_long_lane(method, side, channels, panels, lane):
    named = dict.fromkeys(map(str, range(panels)), chip(side, channels))
    assert pack("plate", AssayOptions(method=method), named).lane == lane


@pytest.mark.parametrize(("runs", "lane"), [(1000, "quick"), (100_000, "long")])
def test_costly_simulations_take_the_long_lane(runs, lane):
    sizes = {"min": 90, "max": 20000, "step": 50}
    request = SimulationRequest(draws=90, distinct=88, sizes=sizes, runs=runs)
    assert pack("richness_simulation", request).lane == lane
