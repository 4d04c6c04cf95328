"""Chips of every lattice, with masks, and with widths around the boundaries of words."""

from typing import get_args

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from wellstat.chip import Lattice

LATTICES = get_args(Lattice)
quick = settings(max_examples=120, deadline=None, derandomize=True, database=None)
_sides = st.sampled_from([1, 2, 3, 7, 58, 59, 60, 63, 64, 65, 123, 128, 129, 200])


@st.composite
def masks(draw):
    """A lattice, its valid wells, and a generator for whatever else the test needs."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    valid = rng.random((draw(_sides), draw(_sides))) >= draw(st.sampled_from([0, 0.1, 0.6]))
    valid.flat[0] = True
    return draw(st.sampled_from(LATTICES)), valid, rng
