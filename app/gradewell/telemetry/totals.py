"""Adds up the metrics of several processes."""

from collections.abc import Iterable
from copy import copy

from prometheus_client import Metric
from prometheus_client.samples import Sample

Reading = list[Metric]

_NOT_SUMMED = ("gradewell_build_info", "process_start_time_seconds")


def total(readings: Iterable[Reading]) -> Reading:
    metrics: dict[str, Metric] = {}
    samples: dict[str, dict[object, Sample]] = {}
    for metric in (metric for reading in readings for metric in reading):
        metrics.setdefault(metric.name, copy(metric))
        series = samples.setdefault(metric.name, {})
        combine = min if metric.name in _NOT_SUMMED else sum
        for sample in metric.samples:
            key = (sample.name, *sample.labels.items())
            values = [sample.value, series[key].value] if key in series else [sample.value]
            series[key] = sample._replace(value=combine(values))
    for name, metric in metrics.items():
        metric.samples = list(samples[name].values())
    return list(metrics.values())


def counts_only(reading: Reading) -> Reading:
    """Without the gauges, which mean nothing once their process has ended."""
    return [metric for metric in reading if metric.type != "gauge"]
