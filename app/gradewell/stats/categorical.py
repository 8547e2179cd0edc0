"""Long columns of few different values, held as NumPy arrays of small numbers."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T", bound=Hashable)
U = TypeVar("U", bound=Hashable)

Integers = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Categorical(Generic[T]):
    """Row `n` holds `values[codes[n]]`. No value is listed twice, but some may be in no row."""

    values: list[T]
    codes: Integers

    @staticmethod
    def of(column: Sequence[U]) -> "Categorical[U]":
        if column and column[0] == column[-1] and column.count(column[0]) == len(column):
            return Categorical([column[0]], np.zeros(len(column), np.uint8))  # Usual, and quick.
        code_of = defaultdict[U, int](count().__next__)
        codes = np.fromiter(map(code_of.__getitem__, column), np.int32, len(column))
        return Categorical(list(code_of), codes.astype(np.min_scalar_type(len(code_of))))

    @staticmethod
    def joined(pieces: "Sequence[Categorical[U]]") -> "Categorical[U]":
        """One piece's rows after another's."""
        merged = Categorical.of([value for piece in pieces for value in piece.values])
        new_codes = np.split(merged.codes, np.cumsum([len(piece.values) for piece in pieces])[:-1])
        codes = [new[piece.codes] for new, piece in zip(new_codes, pieces, strict=True)]
        return Categorical(merged.values, np.concatenate(codes))

    def at(self, row: int) -> T:
        return self.values[int(self.codes[row])]

    def take(self, rows: Integers) -> "Categorical[T]":
        return Categorical(self.values, self.codes[rows])

    def map(self, function: Callable[[T], U]) -> "Categorical[U]":
        return Categorical.of([function(value) for value in self.values]).take(self.codes)

    def split(self) -> Iterator[tuple[T, Integers]]:
        """Each value that is in a row, with its rows in order."""
        order = np.argsort(self.codes, kind="stable")
        in_order = self.codes[order]
        starts = run_starts(in_order).tolist()
        for start, end in zip(starts, [*starts[1:], len(order)], strict=False):
            yield self.values[int(in_order[start])], order[start:end]


def run_starts(column: NDArray[Any]) -> Integers:
    """The rows at which a run of equal values begins."""
    is_start = np.ones(len(column), bool)
    is_start[1:] = column[1:] != column[:-1]
    return np.flatnonzero(is_start)


def combinations(*columns: Integers) -> tuple[Integers, Integers]:
    """Numbers the different combinations of codes from 0, in their order.

    Returns each row's number, and for each number a row that has it.
    """
    size = len(columns[0])
    numbers, limit = np.zeros(size, np.int64), 1
    for codes in columns:
        if (width := int(codes.max(initial=0)) + 1) > 1:
            numbers *= width
            numbers += codes
            limit *= width
        if limit > 4 * size:  # Too many to have a place for each.
            found, numbers = np.unique(numbers, return_inverse=True)
            limit = len(found)
    examples = np.full(limit, -1)
    examples[numbers] = np.arange(size)
    is_found = examples >= 0
    return (np.cumsum(is_found) - 1)[numbers], examples[is_found]
