"""Lets each of a chain of generators work on many values in a row."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_SECONDS = 0.002


def read_ahead(values: Iterable[T]) -> Iterator[T]:
    """The same values, and any error in the same place, but taken for 2 ms at a time.

    A step that is repeated stays in the processor's caches, and runs quicker than one that takes
    turns with others. The time bounds the memory too, as a large value is slow to make.
    """
    run: list[T] = []
    deadline = time.perf_counter() + _SECONDS
    try:
        for value in values:
            run.append(value)
            if time.perf_counter() > deadline:
                yield from run
                run, deadline = [], time.perf_counter() + _SECONDS
    except Exception:
        yield from run
        raise
    yield from run
