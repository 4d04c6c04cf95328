"""The kinds of job, the lane that each job waits in, and its input as Redis stores it."""

import hashlib
import io
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from mmap import mmap
from typing import Any, Literal

from wellstat.assay.options import AssayOptions
from wellstat.chip import Chip
from wellstat.contamination.options import AbcSettings, FitOptions, PublishedSettings
from wellstat.files.schema import ReadOptions
from wellstat.richness.simulation_schema import SimulationRequest
from wellstat.schema import Source
from wellstat_worker.stored_chip import chip_from_bytes, chip_to_bytes

Kind = Literal["fit", "plate", "richness_simulation"]
Lane = Literal["quick", "long"]
Panels = Mapping[str, Chip]

# A job's cost is in seconds on one core. It only chooses the lane, so rough figures will do.
QUICK_COST = 0.5
SECONDS_TO_FIT_A_CALL, SECONDS_TO_SIMULATE_A_CALL, SECONDS_TO_DRAW = 1e-7, 2e-10, 4e-9
CALLS_OF_OVERHEAD = 30_000  # for each panel
QUICK_PICTURE_BYTES = 2**24


@dataclass(frozen=True)
class JobInput:
    """`packed` is a line of JSON and then each panel, deflated; or that line and a picture."""

    kind: Kind
    lane: Lane
    packed: bytes | mmap
    sha256: str
    name: str | None = None  # of the file, for the list of jobs
    transient: bool = False  # it is not kept once the job has ended


def pack(
    kind: Kind,
    options: FitOptions | SimulationRequest,
    panels: Panels | None = None,
    source: Source | None = None,
) -> JobInput:
    panels = panels or {}
    chips = {name: chip_to_bytes(chip) for name, chip in panels.items()}
    header = {
        "options": options.model_dump(mode="json"),
        "source": source and source.model_dump(mode="json"),
        "panels": {name: len(chip) for name, chip in chips.items()},
    }
    plain = b"".join([json.dumps(header).encode(), b"\n", *chips.values()])
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)  # on chips, the quickest and the tightest
    packed = deflater.compress(plain) + deflater.flush()
    lane: Lane = "quick" if _cost(options, panels) <= QUICK_COST else "long"
    digest = hashlib.sha256(plain).hexdigest()
    return JobInput(kind, lane, packed, digest, source.name if source else None)


def pack_picture(
    kind: Kind, options: AssayOptions, content: bytes, name: str, reading: ReadOptions
) -> JobInput:
    """Finding the wells is left to a worker, where it shows progress and can be stopped."""
    header = {
        "options": options.model_dump(mode="json"),
        "name": name,
        "reading": reading.model_dump(mode="json", exclude_none=True),
    }
    packed = b"".join([json.dumps(header).encode(), b"\n", content])
    is_quick = len(content) <= QUICK_PICTURE_BYTES and options.method == "efficient"
    digest = hashlib.sha256(packed).hexdigest()
    return JobInput(kind, "quick" if is_quick else "long", packed, digest, name, transient=True)


def unpack(packed: bytes) -> tuple[dict[str, Any], dict[str, Chip], Source | None]:
    """The options, which have yet to be validated, the panels and their source."""
    stream = io.BytesIO(zlib.decompress(packed))
    header = json.loads(stream.readline())
    return (
        header["options"],
        {name: chip_from_bytes(stream.read(size)) for name, size in header["panels"].items()},
        header["source"] and Source.model_validate(header["source"]),
    )


def is_picture(packed: bytes) -> bool:
    return packed.startswith(b"{")  # no deflated stream starts so


def unpack_picture(packed: bytes) -> tuple[AssayOptions, bytes, str, ReadOptions]:
    line, _, content = packed.partition(b"\n")
    header = json.loads(line)
    options, reading = AssayOptions(**header["options"]), ReadOptions(**header["reading"])
    return options, content, header["name"], reading


def inflates_past(packed: bytes, size: int) -> bool:
    """A large chip with few positives packs as small as a small one."""
    return len(zlib.decompressobj().decompress(packed, size + 1)) > size


def _cost(options: FitOptions | SimulationRequest, panels: Panels) -> float:
    if isinstance(options, SimulationRequest):
        return options.total_draws * SECONDS_TO_DRAW
    published = options.published or PublishedSettings()
    further_chips = {
        "efficient": 0,
        "published": 50 * published.simulations * published.starts,
        "abc": (options.abc or AbcSettings()).simulations,
    }[options.method]
    sizes = (chip.calls.size + CALLS_OF_OVERHEAD for chip in panels.values())
    return sum(sizes) * (SECONDS_TO_FIT_A_CALL + further_chips * SECONDS_TO_SIMULATE_A_CALL)
