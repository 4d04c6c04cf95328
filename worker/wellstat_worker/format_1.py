"""Jobs that were stored in format 1, by the first release."""

import json
import zlib

from wellstat.assay.options import AssayOptions
from wellstat.richness.simulation_schema import SimulationRequest
from wellstat.schema import Estimate
from wellstat_worker.job_input import JobInput, unpack
from wellstat_worker.records import name_fields, verdict_fields
from wellstat_worker.script import Argument


def listed_fields(packed: bytes, metadata: bytes, result: bytes | None) -> tuple[Argument, ...]:
    """Such a record has its name only inside its input, and its verdict inside its result."""
    try:
        header = zlib.decompressobj().decompress(packed, 2**22).partition(b"\n")[0]
        source = json.loads(header)["source"]
    except (zlib.error, ValueError):  # one damaged job must not hide the list
        source = None
    fields = name_fields(source and source["name"], json.loads(metadata))
    if result:
        outcome = json.loads(result)
        rate = outcome.get("contamination", {}).get("rate")  # a simulation has none
        fields += verdict_fields(outcome.get("verdict"), rate and Estimate(**rate))
    return fields


def is_same_input(job: JobInput, stored: bytes) -> bool:
    """The same request packs to other bytes now, so its fingerprint cannot tell."""
    model = SimulationRequest if job.kind == "richness_simulation" else AssayOptions

    def content(packed: bytes) -> object:
        options, panels, _ = unpack(packed)
        return model(**options), [(name, chip.sha256()) for name, chip in panels.items()]

    return not job.transient and content(bytes(job.packed)) == content(stored)
