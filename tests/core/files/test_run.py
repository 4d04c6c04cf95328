"""A zip of a run's files is one plate."""

import json

import numpy as np
import pytest

from tests.core.files.formats.test_bio_rad import LIGHT, ON, amplitudes
from tests.core.files.samples import CHIP, HEADER, WELLS, positives, read, table, text, zipped
from wellstat import fit
from wellstat.files.read import picture_panels
from wellstat.files.schema import ReadOptions
from wellstat.grid import as_rows
from wellstat.schema import InputError

COUNTS = dict(zip(("Ch1", "Ch2"), ON.sum(axis=1).tolist(), strict=True))
WELL, PLAIN = text(amplitudes()), text([HEADER, *WELLS])
RESULTS = (
    "Well,Sample,TargetType,Target,Concentration,Positives,Negatives,AcceptedDroplets\n"
    "A01,S 1,Ch1Unknown,KRAS,245,400,1600,2000,,7\nA01,S 1,Ch2Reference,RPP30,245,400,1600,2000\n"
    "A02,H2O,Ch1NTC,KRAS,No Call,0,0,2000\nA02,H2O,Ch2NTC,RPP30,0,0,2000,2000\n"
    "H12,not exported,Ch1Unknown,KRAS,0,0,2000,2000\n"
)
RUN = {"run/r_A02_Amplitude.csv": text(amplitudes(1)), "run/r_A01_Amplitude.csv": WELL}


def test_a_runs_results_table_gives_its_samples_targets_and_volume():
    reading = read(zipped(RUN | {"run/r.csv": RESULTS}))
    shared = {"targets": {"Ch1": "KRAS", "Ch2": "RPP30"}, "well_volume_nl": 0.91}
    assert reading.options["layout"] == {
        "A01": {"sample": "S 1", **shared},
        "A02": {"sample": "H2O", "role": "blank", **shared},
    }
    assert positives(reading.panels["A01"]) == COUNTS
    assert positives(reading.panels["A02"]) == COUNTS | {"Ch2": 0}  # Ch1 had no call


def test_other_files_of_a_run_are_named_and_left_out():
    others = {
        "r.qlp": b"IILQ\0\0",
        "plot_A01.png": b"\x89PNG\r\n\x1a\n" + bytes(99),
        "setup.csv": "a,b\n1,2,3\n",
        "clusters.csv": "Well,Target 1,Count,Ch1 Mean\nA01,0,5,900\n",
        "r_A03_Amplitude.csv": WELL.partition("\n")[0],
    }
    content = zipped(RUN | others)
    reading = read(content)
    assert list(reading.panels) == ["A01", "A02"]
    assert all(name in " ".join(reading.source.notes) for name in others)
    assert picture_panels(content, ReadOptions()) == 0


@pytest.mark.parametrize("name", ["r_A03_Amplitude.csv", "renamed.csv"])
def test_a_damaged_well_is_never_skipped(name):
    with pytest.raises(InputError, match=f"In '{name}': Line 2002"):
        read(zipped(RUN | {name: WELL + "1,2,3,4\n"}))


def test_one_well_of_a_run_can_be_chosen():
    assert list(read(zipped(RUN), panel="a1").panels) == ["A01"]
    assert list(read(zipped(RUN), part="r_A02_Amplitude.csv").panels) == ["A02"]


@pytest.mark.parametrize(
    ("files", "panels"),
    [
        (["x_B10.csv", "x_B2.csv"], ["B2", "B10"]),
        (["film.csv", "oil.csv"], ["film", "oil"]),
        (["A01_mon.csv", "A01_tue.csv"], ["A01_mon", "A01_tue"]),
        (["a/chip.csv", "b/chip.csv"], ["a/chip.csv", "b/chip.csv"]),
    ],
)
def test_tables_in_a_zip_are_panels_named_for_their_files(files, panels):
    others = {"README.txt": "Two chips, 2 May\n", "layout.csv": "well,sample\nB2,S1\nB10,S2\n"}
    found = read(zipped(dict.fromkeys(files, PLAIN) | others)).panels
    assert list(found) == panels
    assert {panel.sha256() for panel in found.values()} == {CHIP.sha256()}


@pytest.mark.parametrize("files", [["FAM.csv", "VIC.csv"], ["A01_FAM.csv", "A01_Cy5.csv"]])
def test_the_channels_of_one_chip_are_not_taken_for_a_plate(files):
    with pytest.raises(InputError, match="channels of one chip"):
        read(zipped(dict.fromkeys(files, PLAIN)))


GRID = {"lattice": CHIP.lattice, "channels": {"FAM": as_rows(CHIP.calls[0])}}


def saved(**requests):
    return zipped({f"{name}.json": json.dumps(body) for name, body in requests.items()})


@pytest.mark.slow
@pytest.mark.parametrize("dilutions", [(10, 100), (10, 10), (None, 10)])
def test_saved_requests_keep_their_dilutions_and_volumes(tmp_path, dilutions):
    for name, dilution in zip("ab", dilutions, strict=True):
        body = {"chip": GRID, "well_volume_nl": 0.5} | ({"dilution": dilution} if dilution else {})
        (tmp_path / f"{name}.json").write_text(json.dumps(body))
    for panel, dilution in zip(fit(tmp_path).panels.values(), dilutions, strict=True):
        found = panel.channels["FAM"]
        expected = found.copies_per_well.estimate * (dilution or 1) / 0.5e-3
        assert found.copies_per_ul.estimate == pytest.approx(expected)


def test_saved_requests_keep_their_layouts_and_the_options_that_they_share():
    lone = {"chip": GRID, "max_rate": 0.1, "seed": 1, "layout": {"chip": {"sample": "S"}}}
    plate = {"panels": {"B01": GRID, "B02": GRID}, "max_rate": 0.1, "dilution": 2}
    content = saved(A01=lone, plate=plate | {"layout": {"b1": {"dilution": 5}}})
    reading = read(content)
    layout = {"A01": {"sample": "S"}, "B01": {"dilution": 5}, "B02": {"dilution": 2}}
    assert reading.options == {"max_rate": 0.1, "layout": layout}
    assert "the panels differ in them: 'seed'" in " ".join(reading.source.notes)
    assert read(content, panel="B01").options["layout"] == {"B01": {"dilution": 5}}


def test_saved_requests_keep_a_threshold_that_they_share():
    body = {"chip": {"lattice": CHIP.lattice, "intensities": {"FAM": LIGHT[:1].tolist()}}}
    high = body | {"thresholds": 1e6}
    assert positives(read(saved(a=high, b=high)).panels["b"]) == {"FAM": 0}
    with pytest.raises(InputError, match="differ in `thresholds`"):
        read(saved(a=high, b=body))
    chosen = read(saved(a=high, b=body), thresholds=3000)
    assert positives(chosen.panels["a"]) == {"FAM": COUNTS["Ch1"]}


@pytest.mark.parametrize("layout", [[1], {"chip": 5}, {"chip": {}, "CHIP": {}}, {"other": {}}])
def test_a_saved_requests_layout_must_fit_its_panels(layout):
    with pytest.raises(InputError, match="`layout`"):
        read(json.dumps({"chip": GRID, "layout": layout}))


def qiacuity(channel, index, partitions=2000):
    return "sep=,\n" + text(
        table(
            Well=np.repeat(["A1", "B1"], partitions),
            Sample=np.repeat(["S", "NTC"], partitions),
            Channel=channel,
            **{"Cycled volume": np.repeat([0.68, 0.7], partitions)},
            Partition=np.tile(np.arange(partitions), 2),
            **{"Is invalid": 0, "Is positive": np.tile(ON[index, :partitions], 2)},
            RFU=np.tile(LIGHT[index, :partitions], 2),
        )
    )


def test_qiacuitys_files_are_the_channels_of_one_plate():
    files = {
        "p_Y.csv": qiacuity("Y", 1),
        "p_G.csv": qiacuity("G", 0),
        "p_REF_.csv": qiacuity("R", 0),
    }
    reading = read(zipped(files))
    assert np.array_equal(reading.panels["B1"].calls[:, 0], ON)
    assert reading.options["layout"] == {
        "A1": {"sample": "S", "well_volume_nl": pytest.approx(0.34)},
        "B1": {"sample": "NTC", "role": "blank", "well_volume_nl": pytest.approx(0.35)},
    }
    assert read(zipped(files), channels="Y", thresholds="Y=3000").panels["A1"].channels == ("Y",)


@pytest.mark.parametrize("other", [qiacuity("G", 1), qiacuity("Y", 1, 1500)], ids=["twice", "cut"])
def test_qiacuitys_files_must_fit_together(other):
    with pytest.raises(InputError, match="holds panel 'A1' again, or with other wells"):
        read(zipped({"a.csv": qiacuity("G", 0), "b.csv": other}))
