"""The counts that jobs.lua keeps, for the metrics and for readiness."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class LaneFigures:
    queued: int
    oldest_seconds: float
    workers: int


@dataclass(frozen=True)
class Figures:
    """The whole service's state. `ended`, `seconds`, `lost` and `webhooks` only ever grow."""

    lanes: dict[str, LaneFigures]
    jobs: dict[str, int]  # stored, by status
    ended: dict[tuple[str, str], int]  # by kind and status
    seconds: dict[str, float]  # of running, by kind
    lost: int  # attempts whose worker was lost
    webhooks: dict[str, int]  # delivered, failed
    webhooks_pending: int

    @property
    def ready(self) -> bool:
        return all(lane.workers for lane in self.lanes.values())


def read_figures(lanes: list[Any], flat: list[bytes], pending: int) -> Figures:
    pairs = zip(flat[::2], flat[1::2], strict=True)
    counts = [(name.decode().split(), int(count)) for name, count in pairs]

    def group(first: str) -> list[tuple[list[str], int]]:
        return [(name[1:], count) for name, count in counts if name[0] == first]

    return Figures(
        lanes={name.decode(): LaneFigures(n, age / 1e6, up) for name, n, age, up in lanes},
        jobs={status: count for (status,), count in group("jobs")},
        ended={(kind, status): count for (kind, status), count in group("ended")},
        seconds={kind: count / 1e6 for (kind,), count in group("microseconds")},
        lost=sum(count for _, count in group("lost")),
        webhooks={status: count for (status,), count in group("webhooks")},
        webhooks_pending=pending,
    )
