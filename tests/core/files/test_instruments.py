"""Synthetic files in the layouts that instruments export."""

import numpy as np
import pytest

from tests.core.files.samples import CALLS, WELLS, chip, read
from wellstat.schema import InputError

BIOMARK = [
    ["Chip Run Info", "run.bml", "48.770"],
    ["Export Type", "Detailed Table Results"],
    [],
    ["Experiment Information"] * 3 + ["FAM-MGB"] * 3 + ["User"],
    ["Chamber and Panel"] * 2 + ["Sample"] + ["Ct"] * 3 + ["Defined"],
    ["Chamber ID", "Panel ID", "Name", "Value", "Call", "Target", "Comments"],
    *(
        [f"P{p:02}-X{c + 1:02}-Y{r + 1:02}", p, "S", 999, "Pass", ("No Hit", "Hit")[hit], ""]
        for p in (1, 2)
        for r, c, _, hit, _ in WELLS
    ),
]
QIACUITY = [
    ["sep=", ""],
    ["Plate name", "Well", "Sample", "Channel", "Partition", "Is invalid", "Is positive", "RFU"],
    *(
        ["P", well, "S", channel, i + 1, 1 - w[2], w[3 + k], 10.5 + 90 * w[3 + k]]
        for well in ("A1", "B1")
        for k, channel in enumerate("GY")
        for i, w in enumerate(WELLS)
    ),
]
ABSOLUTE_Q = [
    ["Plate", "Well ID", "Index", "Reject", "ROX", "FAM", "FAM_pos", "FAM_target", "FAM_threshold"],
    *(
        ["P", "A1", i + 1, not valid, 900.5, 10.5 + 90 * vic, bool(fam), "T 1", 50]
        for i, (_, _, valid, fam, vic) in enumerate(WELLS)
    ),
]


def test_biomark_is_square_and_called_by_target():
    reading = read(BIOMARK, lattice=None)
    assert (reading.source.format, list(reading.panels)) == ("biomark", ["P01", "P02"])
    panel = reading.panels["P02"]
    assert (panel.lattice, panel.channels) == ("square", ("FAM-MGB",))
    assert np.array_equal(panel.calls[0], CALLS[0] == 1)


def test_biomark_refuses_another_lattice_and_a_cut_file():
    with pytest.raises(InputError, match="lattice is `square`"):
        read(BIOMARK)
    with pytest.raises(InputError, match="cut short"):
        read(BIOMARK[:-5], lattice=None)


@pytest.mark.parametrize("thresholds", [None, "G=50,Y=50"])
def test_qiacuity_has_no_positions_whatever_the_lattice(thresholds):
    panels = read([*QIACUITY[:2], *QIACUITY[:1:-1]], thresholds=thresholds).panels
    assert list(panels) == ["A1", "B1"]
    assert (panels["B1"].lattice, panels["B1"].channels) == (None, ("G", "Y"))
    assert np.array_equal(panels["B1"].calls, CALLS.reshape(2, 1, -1))


def test_absolute_q_keeps_its_own_calls_unless_given_a_threshold():
    (name, panel), *_ = read(ABSOLUTE_Q).panels.items()
    assert (name, panel.lattice, panel.channels) == ("A1", None, ("FAM",))
    assert np.array_equal(panel.calls.ravel(), CALLS[0].ravel())
    assert np.array_equal(chip(ABSOLUTE_Q, thresholds="FAM=50").calls.ravel(), CALLS[1].ravel())


def test_two_plates_in_one_export_are_not_merged():
    with pytest.raises(InputError, match="list the same well"):
        read([*ABSOLUTE_Q, *(["Q", *row[1:]] for row in ABSOLUTE_Q[1:])])


@pytest.mark.parametrize(
    "header", [["FAM", "VIC"], ["c0", "c1"], ["ch1", "ch2"], ["positive"], ["G", "Y"]]
)
def test_columns_of_calls_are_not_taken_for_a_grid(header):
    found = chip([header, *(well[3 : 3 + len(header)] for well in WELLS)])
    assert (found.lattice, found.calls.shape) == (None, (len(header), 1, 120))


def test_an_index_is_not_taken_for_a_grids_row_numbers():
    found = chip([["", "FAM", "VIC"], *([i, *well[3:]] for i, well in enumerate(WELLS))])
    assert (found.lattice, found.channels) == (None, ("FAM", "VIC"))


def test_a_header_of_numbers_is_not_taken_for_a_title():
    with pytest.raises(InputError, match="a grid's title or a table's header"):
        read([[488, 647], *(well[3:] for well in WELLS)])
