"""The fields of a job's record. It repeats the name and verdict, so a list reads no results."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from wellstat.schema import Estimate
from wellstat_worker.jobs import JobSummary, MetadataValue
from wellstat_worker.script import Argument, UnavailableError

READABLE_FORMATS = (b"1", b"2")
EPOCH = datetime.fromtimestamp(0, UTC)
MICROSECOND = timedelta(microseconds=1)


def labels(metadata: Mapping[str, MetadataValue]) -> list[str]:
    """Values are compared as text, since a query string has no types."""
    return [json.dumps([key, _text(value)]) for key, value in metadata.items()]


def searchable(name: str) -> bytes:
    return name.casefold().encode(errors="replace")


def name_fields(name: str | None, metadata: Mapping[str, MetadataValue]) -> tuple[Argument, ...]:
    given = (name, metadata.get("name"), metadata.get("sample"))
    name = next((_text(value) for value in given if value not in (None, "")), "")
    return "name", name.encode(errors="replace"), "search", searchable(name)


def verdict_fields(
    verdict: str | None, rate: Estimate | None, control_failed: bool = False
) -> tuple[Argument, ...]:
    stored_rate = rate.model_dump_json() if rate else ""
    return "verdict", verdict or "", "rate", stored_rate, "control_failed", int(control_failed)


def _text(value: MetadataValue) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def microseconds(moment: datetime) -> int:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // MICROSECOND


def _time(stored: bytes | None) -> datetime | None:
    return EPOCH + int(stored) * MICROSECOND if stored else None


def read_summary(record: Sequence[Any]) -> JobSummary:
    """The fields come in the order of SUMMARY in lua/records.lua."""
    job_id, version, kind, status, progress, attempts, *rest = record
    if version not in READABLE_FORMATS:
        raise UnavailableError("A newer wellstat stored this job. Upgrade this one to read it.")
    created, started, finished, metadata, error, callback, calls, *listed = rest
    name, verdict, rate, control_failed = listed
    return JobSummary.model_validate(
        {
            "id": job_id,
            "kind": kind.decode(),
            "name": name or None,
            "status": status.decode(),
            "control_failed": control_failed == b"1",
            "verdict": verdict.decode() if verdict else None,
            "rate": json.loads(rate) if rate else None,
            "progress": progress,
            "attempts": attempts,
            "created_at": _time(created),
            "started_at": _time(started),
            "finished_at": _time(finished),
            "metadata": json.loads(metadata),
            "error": error and json.loads(error),
            "callback": callback and {"status": callback.decode(), "attempts": calls},
        }
    )
