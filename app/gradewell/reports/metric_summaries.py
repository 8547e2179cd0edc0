"""Summarizes metrics for a report: means, pass rates, calculators and whole-dataset metrics."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from gradewell.core.errors import Invalid
from gradewell.core.names import with_parent_keys
from gradewell.core.outcomes import Failure
from gradewell.core.rubrics import plain
from gradewell.metrics.catalog import Catalog, ConfiguredMetric
from gradewell.metrics.hosting.pool import JobCaller
from gradewell.metrics.scores import MetricError, passes
from gradewell.reports.intervals import interval
from gradewell.reports.metric_results import MetricResults
from gradewell.reports.table import GradeTable, Selection
from gradewell.schemas.metrics import Value
from gradewell.schemas.reports import MetricSummary
from gradewell.stats.categorical import Integers
from gradewell.stats.cluster_sums import clustered_mean

_MOST_CATEGORIES = 101
_MOST_KEYS = 1000
_CALCULATORS: dict[str, Callable[[Sequence[float]], float]] = {
    "median": statistics.median,
    "min": min,
    "max": max,
    "sum": math.fsum,
}


class MetricLookup:
    """Finds the metric that wrote a key of the results: the batch's own, or else by its name."""

    def __init__(self, catalog: Catalog, specs: list[Any]) -> None:
        self.catalog = catalog
        self.batch_metrics: dict[str, ConfiguredMetric] = {}
        self.notes: list[str] = []
        for form in specs:
            try:
                metric = catalog.choose(form)
            except Invalid as error:
                self.notes.append(f"A metric's own calculator was not used. {error.message}")
            else:
                self.batch_metrics[metric.key] = metric

    def for_key(self, key: str) -> ConfiguredMetric | None:
        name = key.partition(".")[0]
        with suppress(Invalid):
            return self.batch_metrics.get(name) or self.catalog.choose(name)
        return None


class _MetricValues:
    """The totals of one metric key. Values are kept only if a calculator needs them all.

    `own` has, for each of `clusters`, the number of one of the `results`.
    """

    def __init__(
        self,
        metric: ConfiguredMetric | None,
        results: MetricResults,
        own: Integers,
        clusters: Integers,
    ) -> None:
        self.metric = metric
        self.calculator = metric.info.calculator if metric else "mean"
        self.has_custom_calculator = bool(metric and metric.own_calculator)
        has_value, numbers = results.has_value[own], results.numbers[own]
        without = {error: len(rows) for error, rows in results.errors.take(own[~has_value]).split()}
        self.count, self.skipped = int(has_value.sum()), without.get(None, 0)
        self.errors = Counter({error: count for error, count in without.items() if error})
        self.is_binary = bool((np.isnan(numbers) | (numbers == 0) | (numbers == 1)).all())
        self.numbers = clustered_mean(clusters, numbers)
        self.passes = clustered_mean(clusters, results.passes[own])
        self.categories, self.has_booleans = Counter[str](), False
        if self.is_binary or (metric and metric.info.allowed_values):
            self._count_categories(results, own[has_value])
        self.values: list[Any] | None = None
        if self.has_custom_calculator or self.calculator in _CALCULATORS:
            self.values = [results.values[number] for number in own[has_value].tolist()]

    def _count_categories(self, results: MetricResults, own: Integers) -> None:
        """It stops at one more than can be listed."""
        for number, count in zip(*np.unique(own, return_counts=True), strict=True):
            value = results.values[number]
            self.categories[_category(value)] += int(count)
            self.has_booleans |= isinstance(value, bool)
            if len(self.categories) > _MOST_CATEGORIES:
                break

    def summary(self, errors: Counter[str]) -> MetricSummary:
        pass_rate = interval(self.passes.share())
        span = (self.metric and self.metric.info.range) or (None, None)
        mean = interval(self.numbers.share() if self.is_binary else self.numbers.mean(*span))
        mean = mean or pass_rate  # Categories have no mean but the share that pass.
        figure = pass_rate if self.calculator == "pass_rate" else mean
        value: Value | None = figure.value if figure else None
        if self.values is not None:
            numbers = [one for one in self.values if not isinstance(one, str)]
            value = (
                _CALCULATORS[self.calculator](numbers)
                if numbers and not self.has_custom_calculator
                else None
            )
        possible = self.metric and self.metric.info.allowed_values
        if not possible and self.is_binary and self.numbers.count:
            possible = [False, True] if self.has_booleans else [0, 1]
        for one in possible or ():
            self.categories[_category(one)] += 0
        listed = (possible or self.is_binary) and len(self.categories) <= _MOST_CATEGORIES
        return MetricSummary(
            count=self.count,
            skipped=self.skipped,
            failed=errors.total(),
            errors=errors,
            mean=mean,
            pass_rate=pass_rate,
            distribution=dict(sorted(self.categories.items())) if listed else {},
            calculator=self.calculator,
            value=value,
        )


class MetricTally:
    """The metric results of a set of grades, key by key."""

    def __init__(self, lookup: MetricLookup, table: GradeTable, selection: Selection) -> None:
        self._lookup = lookup
        results = table.metric_results
        self._values = {
            key: _MetricValues(
                lookup.for_key(key), results, own, table.clusters[selection.rows[places]]
            )
            for key, places, own in islice(results.by_key(*selection), _MOST_KEYS)
        }

    def summaries(self) -> dict[str, MetricSummary]:
        return {key: self._values[key].summary(self._errors(key)) for key in sorted(self._values)}

    async def calculate(self, summaries: dict[str, MetricSummary]) -> None:
        """Runs the users' custom calculators, and puts their results into `summaries`."""
        for key, values in self._values.items():
            if values.metric and values.has_custom_calculator and values.values:
                job = {"do": "calculate", "values": values.values}
                try:
                    summaries[key].value = await self._lookup.catalog.do(
                        values.metric, job, JobCaller()
                    )
                except MetricError as error:
                    summaries[key].error = Failure(code=error.code, message=error.message)

    def _errors(self, key: str) -> Counter[str]:
        """The failures of a key, with those of its metric: `rouge` fails for `rouge.recall` too."""
        errors = Counter[str]()
        for other in with_parent_keys(key):
            if other in self._values:
                errors += self._values[other].errors
        return errors


async def dataset_summaries(
    catalog: Catalog, metric: ConfiguredMetric, predictions: list[Any], references: list[Any]
) -> dict[str, MetricSummary]:
    """Runs a whole-dataset metric, and returns a summary for each value that it gives."""

    def summary(**found: Any) -> MetricSummary:
        return MetricSummary(count=len(predictions), calculator="dataset", **found)

    if not predictions:
        return {metric.key: summary()}
    job = {"do": "check", "item": {"predictions": predictions, "references": references}}
    try:
        scores = await catalog.do(metric, job, JobCaller())
        values = {name: score["value"] for name, score in scores.items()}
        met = passes(metric.pass_condition, values)
    except MetricError as error:
        return {metric.key: summary(error=Failure(code=error.code, message=error.message))}
    return {
        f"{metric.key}.{name}" if name else metric.key: summary(value=value, passed=met.get(name))
        for name, value in values.items()
    }


def _category(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else str(plain(value))
