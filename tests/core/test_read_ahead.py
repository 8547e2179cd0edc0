from itertools import count, islice

import pytest

from gradewell.core.read_ahead import read_ahead


def test_values_come_in_order_even_if_they_never_end():
    assert list(islice(read_ahead(count()), 100_000)) == list(range(100_000))


def test_an_error_comes_after_the_values_before_it():
    values = read_ahead(map(int, "12x"))

    assert (next(values), next(values)) == (1, 2)
    with pytest.raises(ValueError, match="'x'"):
        next(values)
