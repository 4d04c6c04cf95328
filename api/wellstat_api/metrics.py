"""Prometheus metrics: this process's requests, and the jobs of the whole service."""

from collections.abc import Iterator, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from wellstat_worker.stats import Stats

_PROCESS = CollectorRegistry()
ProcessCollector(registry=_PROCESS)
REQUEST_SECONDS = Histogram(
    "wellstat_http_request_duration_seconds",
    "Time to answer, waits included.",
    ["method", "route", "status"],
    buckets=(0.001, 0.005, 0.025, 0.05, 0.25, 1, 5, 30, 120),
    registry=_PROCESS,
)


def exposition(stats: Stats | None) -> bytes:
    """`stats` is None while the store does not answer."""
    store = SimpleNamespace(collect=lambda: _store_metrics(stats))
    return generate_latest(_PROCESS) + generate_latest(store)


def _store_metrics(stats: Stats | None) -> Iterator[Metric]:
    yield _gauge("store_up", "1 if Redis answers.", stats is not None)
    if stats is None:
        return
    yield _gauge("queued_jobs", "Jobs that wait for a worker.", stats.queued, "lane")
    yield _gauge("oldest_queued_seconds", "Their longest wait.", stats.oldest_seconds, "lane")
    yield _gauge("workers", "Workers that checked in lately.", stats.workers, "lane")
    yield _gauge("jobs", "Stored jobs.", stats.jobs, "status")
    yield _counter("jobs_ended", "Jobs ended.", stats.ended, "kind", "status")
    yield _counter("job_seconds", "Time spent running jobs.", stats.seconds, "kind")
    yield _counter("attempts_lost", "Runs cut off.", stats.lost)
    yield _counter("webhooks", "Webhooks settled.", stats.webhooks, "status")
    yield _gauge("webhooks_pending", "Webhooks still to send.", stats.webhooks_pending)
    yield _gauge("store_full", "1 while new jobs are refused for memory or disk.", stats.full)
    yield _gauge("store_memory_bytes", "Memory that Redis uses.", stats.memory_bytes)
    yield _gauge("store_memory_limit_bytes", "Its maxmemory, or 0.", stats.memory_limit_bytes)
    yield _gauge("disk_reserve_bytes", "Less free refuses new jobs.", stats.disk_reserve_bytes)
    if stats.disk_free_bytes is not None:
        yield _gauge("disk_free_bytes", "Free in the data folder.", stats.disk_free_bytes)


def _metric(
    family: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    text: str,
    values: float | Mapping[Any, float],
    *labels: str,
) -> Metric:
    """With several labels, each key of `values` is a tuple."""
    metric = family(f"wellstat_{name}", text, labels=labels)
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        metric.add_metric([key] if len(labels) == 1 else key, value)
    return metric


_gauge, _counter = partial(_metric, GaugeMetricFamily), partial(_metric, CounterMetricFamily)
