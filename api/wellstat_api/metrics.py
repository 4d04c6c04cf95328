"""Prometheus metrics: this process's requests, and the jobs of the whole service."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from wellstat_worker.figures import Figures

_PROCESS = CollectorRegistry()
ProcessCollector(registry=_PROCESS)
REQUEST_SECONDS = Histogram(
    "wellstat_http_request_duration_seconds",
    "Time to answer, waits included.",
    ["method", "route", "status"],
    buckets=(0.001, 0.005, 0.025, 0.05, 0.25, 1, 5, 30, 120),
    registry=_PROCESS,
)


def exposition(figures: Figures | None) -> bytes:
    """`figures` is None while the store does not answer."""
    return generate_latest(_PROCESS) + generate_latest(_Jobs(figures))


@dataclass(frozen=True)
class _Jobs:
    figures: Figures | None

    def collect(self) -> Iterator[Metric]:
        figures = self.figures
        yield GaugeMetricFamily("wellstat_store_up", "1 if Redis answers.", figures is not None)
        if figures is None:
            return
        for name, field, text in (
            ("queued_jobs", "queued", "Jobs that wait for a worker."),
            ("oldest_queued_seconds", "oldest_seconds", "The longest wait among them."),
            ("workers", "workers", "Workers that checked in lately."),
        ):
            values = {lane: getattr(of, field) for lane, of in figures.lanes.items()}
            yield _gauge(name, text, "lane", values)
        yield _gauge("jobs", "Stored jobs.", "status", figures.jobs)
        ended = CounterMetricFamily("wellstat_jobs_ended", "Jobs ended.", labels=["kind", "status"])
        for labels, count in figures.ended.items():
            ended.add_metric(labels, count)
        yield ended
        yield _counter("job_seconds", "Time spent running jobs.", "kind", figures.seconds)
        yield CounterMetricFamily("wellstat_attempts_lost", "Runs cut off.", figures.lost)
        yield _counter("webhooks", "Webhooks settled.", "status", figures.webhooks)
        pending = figures.webhooks_pending
        yield GaugeMetricFamily("wellstat_webhooks_pending", "Webhooks still to send.", pending)


def _gauge(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    return _filled(GaugeMetricFamily(f"wellstat_{name}", text, labels=[label]), values)


def _counter(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    return _filled(CounterMetricFamily(f"wellstat_{name}", text, labels=[label]), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[str, float]) -> Metric:
    for label, value in values.items():
        family.add_metric([label], value)
    return family
