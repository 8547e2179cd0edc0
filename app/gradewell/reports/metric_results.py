"""The metric results of a report's grades as arrays. They are parsed once for all its summaries."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic_core import from_json

from gradewell.schemas.metrics import Value
from gradewell.stats.categorical import Categorical, Integers


class MetricResults:
    """Numbers the different results. Each public list and array has an entry for each number.

    `texts` holds each grade's as JSON: for each key, the value, whether it passed, and any error.
    """

    def __init__(self, texts: Categorical[str | None]) -> None:
        self._text_of_row = texts.codes
        keys, given, ends = [], list[tuple[Any, ...]](), [0]
        for text in texts.values:
            for key, (value, passed, error) in from_json(text or "{}").items():
                keys.append(key)
                # With the type, true is not taken for 1.
                result = (None, None, None, error) if error else (value, type(value), passed, None)
                given.append(result)
            ends.append(len(keys))
        self._starts, self._sizes = np.array(ends[:-1], int), np.diff(ends)
        results = Categorical.of(given)
        self._keys, self._results = Categorical.of(keys), results.codes
        self._keys_by_side = Categorical.of(
            [_for_side(key, side) for side in ("a", "b", None) for key in self._keys.values]
        )

        self.values: list[Value | None] = [result[0] for result in results.values]
        """None where the metric failed or was skipped."""
        self.errors = Categorical.of([result[3] for result in results.values])
        self.has_value = np.array([value is not None for value in self.values], bool)
        self.numbers = np.array([None if type(one) is str else one for one in self.values], float)
        self.passes = np.array([result[2] for result in results.values], float)

    def by_key(self, rows: Integers, sides: Integers) -> Iterator[tuple[str, Integers, Integers]]:
        """Each key, with the places among `rows` that have it, and the numbers of their results.

        A row with a side gives only the results of that one of a pair's two systems.
        """
        if not self.values:
            return
        texts = self._text_of_row[rows]
        sizes = self._sizes[texts]
        places = np.repeat(np.arange(len(rows)), sizes)
        before = np.cumsum(sizes) - sizes
        entries = (self._starts[texts] - before)[places] + np.arange(len(places))
        # A side's keys follow those of the side before it, with `NO_SIDE` last.
        sided = sides[places].astype(int) * len(self._keys.values) + self._keys.codes[entries]
        for key, own in self._keys_by_side.take(sided).split():
            if key is not None:
                yield key, places[own], self._results[entries[own]]


def _for_side(key: str, side: str | None) -> str | None:
    """A pair's `length.a` is `length` for side `a`, and nothing for side `b`."""
    name, *rest = key.split(".")
    if side is None or not rest or rest[0] not in ("a", "b"):
        return key
    return ".".join([name, *rest[1:]]) if rest[0] == side else None
