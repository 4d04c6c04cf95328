"""From a job's stored input to its result. A new kind of job is a branch here, and a route."""

from typing import NamedTuple

from wellstat.assay.analysis import assay_chip, assay_plate
from wellstat.assay.options import AssayOptions
from wellstat.files.read import read_file
from wellstat.library import options_for
from wellstat.richness.simulation import simulate_likelihood
from wellstat.richness.simulation_schema import SimulationRequest
from wellstat.schema import Source
from wellstat.work import Work
from wellstat_worker.job_input import Kind, is_picture, pack, unpack, unpack_picture
from wellstat_worker.records import verdict_fields
from wellstat_worker.script import Argument

READING_SHARE = 0.8  # of the work on a picture


class Computed(NamedTuple):
    result: bytes  # as JSON
    listed: tuple[Argument, ...] = ()  # the record's fields for the list of jobs
    kept: bytes | None = None  # takes the place of a transient input


def compute(kind: Kind, packed: bytes, work: Work) -> Computed:
    source: Source | None
    kept = None
    if is_picture(packed):
        given, content, name, read_options = unpack_picture(packed)
        reading = read_file(content, name, read_options, work.part(0, READING_SHARE))
        options, source = options_for(reading, given)
        panels, work = reading.panels, work.part(READING_SHARE, 1)
        kept = bytes(pack(kind, options, panels, source).packed)
    else:
        fields, panels, source = unpack(packed)
        if kind == "richness_simulation":
            simulated = simulate_likelihood(SimulationRequest(**fields), work)
            return Computed(simulated.model_dump_json().encode())
        options = AssayOptions(**fields)

    assay = assay_chip if kind == "fit" else assay_plate
    result = assay(panels, options, work).model_copy(update={"source": source})
    control_failed = any(flag.code == "control_failed" for flag in result.flags)
    listed = verdict_fields(result.verdict, result.contamination.rate, control_failed)
    return Computed(result.model_dump_json().encode(), listed, kept)
