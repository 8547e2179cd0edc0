"""Summarizes metrics for a report: means, pass rates, calculators and whole-dataset metrics."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from gradewell.core.errors import Invalid
from gradewell.core.names import with_parent_keys
from gradewell.core.outcomes import Failure
from gradewell.core.rubrics import plain
from gradewell.metrics.catalog import Catalog, ConfiguredMetric
from gradewell.metrics.hosting.pool import JobCaller
from gradewell.metrics.scores import MetricError, passes
from gradewell.reports.intervals import interval
from gradewell.reports.table import NO_SIDE
from gradewell.schemas.metrics import Value
from gradewell.schemas.reports import MetricSummary
from gradewell.stats.categorical import Categorical, Integers, combinations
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


class _Result(NamedTuple):
    """A metric's result under one key. With the type, true is not taken for 1."""

    value: Value | None
    type: type
    passed: bool | None
    error: str | None


class _MetricValues:
    """The totals of one metric key. Values are kept only if a calculator needs them all.

    `results` has a row for each of `clusters`.
    """

    def __init__(
        self, metric: ConfiguredMetric | None, results: Categorical[_Result], clusters: Integers
    ) -> None:
        self.metric = metric
        self.calculator = metric.info.calculator if metric else "mean"
        self.has_custom_calculator = bool(metric and metric.own_calculator)
        self.categories = Counter[str]()
        self.errors = Counter[str]()
        self.count = self.skipped = 0
        self.is_binary, self.has_booleans = True, False
        for result, count in zip(results.values, np.bincount(results.codes).tolist(), strict=True):
            self._add(result, count)
        values = [None if one.error else one.value for one in results.values]
        numbers = np.array([None if isinstance(one, str) else one for one in values], float)
        passed = np.array([None if one.error else one.passed for one in results.values], float)
        self.numbers = clustered_mean(clusters, numbers[results.codes])
        self.passes = clustered_mean(clusters, passed[results.codes])
        self.values: list[Value] | None = None
        if self.has_custom_calculator or self.calculator in _CALCULATORS:
            by_row = (values[code] for code in results.codes.tolist())
            self.values = [one for one in by_row if one is not None]

    def _add(self, result: _Result, count: int) -> None:
        if result.error:
            self.errors[result.error] += count
        elif (value := result.value) is None:
            self.skipped += count
        else:
            self.count += count
            self.is_binary &= isinstance(value, str) or value in (0, 1)
            if len(self.categories) <= _MOST_CATEGORIES:
                self.categories[_category(value)] += count
                self.has_booleans |= isinstance(value, bool)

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
    """The metric results of a set of grades, key by key. `texts` holds each grade's as JSON."""

    def __init__(
        self,
        lookup: MetricLookup,
        texts: Categorical[str | None],
        clusters: Integers,
        sides: Integers,
    ) -> None:
        self._lookup = lookup
        self._values: dict[str, _MetricValues] = {}
        if not any(texts.values):
            return
        sets, examples = combinations(texts.codes, sides)
        by_key: dict[str, tuple[list[int], list[_Result]]] = {}
        given = zip(texts.codes[examples].tolist(), sides[examples].tolist(), strict=True)
        for number, (code, side) in enumerate(given):
            for key, result in _results(texts.values[code], side):
                if key in by_key or len(by_key) < _MOST_KEYS:
                    numbers, results = by_key.setdefault(key, ([], []))
                    numbers.append(number)
                    results.append(result)
        for key, (numbers, results) in by_key.items():
            places = np.full(len(examples), -1)
            places[numbers] = np.arange(len(numbers))
            places = places[sets]
            has_key = places >= 0
            own = Categorical.of(results).take(places[has_key])
            self._values[key] = _MetricValues(lookup.for_key(key), own, clusters[has_key])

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


def _results(text: str | None, side: int) -> Iterable[tuple[str, _Result]]:
    """With a side, only the results of that one of a pair's two systems."""
    found = {}
    for key, (value, passed, error) in from_json(text or "{}").items():
        if side != NO_SIDE and "." in key:
            name, *rest = key.split(".")
            if rest[0] == "ba"[side]:
                continue
            key = ".".join([name, *rest[1:]]) if rest[0] == "ab"[side] else key
        found[key] = _Result(value, type(value), passed, error)
    return found.items()


def _category(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else str(plain(value))
