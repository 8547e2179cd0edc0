"""Reads many rows as a few arrays.

The database packs each column into one text. That is several times quicker than a Python object
for each row and column, and other threads can run meanwhile.
"""

from binascii import unhexlify
from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from gradewell.stats.categorical import Categorical, Integers, combinations
from gradewell.store.database import Connection

Ids = NDArray[np.bytes_]
"""Each is the 16 bytes that an id spells in hex."""
Column = sa.ColumnElement[Any]


def packed_ids(column: Column) -> Column:
    """An aggregate for `unpack_ids`."""
    return sa.func.aggregate_strings(column, "")


def unpack_ids(text: str | None) -> Ids:
    return np.frombuffer(unhexlify(text or ""), "S16")


def id_at(ids: Ids, place: int) -> str:
    """By a slice, since NumPy drops the last zero bytes of a single element."""
    return ids[place : place + 1].tobytes().hex()


def is_among(connection: Connection, column: Column, ids: Ids) -> Column:
    """The ids go as one parameter, as there may be more than a statement can have."""
    texts = ids.tobytes().hex(" ", 16).split()
    if connection.dialect.name == "sqlite":
        rows = sa.func.json_each(to_json(texts).decode()).table_valued("value")
        return column.in_(sa.select(rows.c.value))
    return column == sa.any_(sa.literal(texts, sa.ARRAY(sa.Text)))


def packed(connection: Connection, column: Column) -> Column:
    """An aggregate for `unpack`."""
    if connection.dialect.name == "sqlite":
        return sa.func.json_group_array(column)
    return sa.cast(sa.func.json_agg(column), sa.Text)


def unpack(text: str | None) -> list[Any]:
    """Values as JSON has them, so SQLite's booleans are 0 and 1."""
    values: list[Any] = from_json(text or "[]")
    return values


def packed_categories(connection: Connection, column: Column) -> Column:
    """An aggregate for `unpack_categories`. A constant is not repeated for each row."""
    if isinstance(column, sa.BindParameter):
        return sa.literal(to_json([column.value]).decode())
    return packed(connection, column)


def unpack_categories(text: str | None, rows: int) -> Categorical[Any]:
    column = Categorical.of(unpack(text))
    return Categorical(column.values, np.broadcast_to(column.codes, rows))


def packed_lines(column: Column) -> Column:
    """An aggregate for `unpack_lines`. No value may be null or empty, or hold a line break."""
    return sa.func.aggregate_strings(column, "\n")


def unpack_lines(text: str | None) -> list[str]:
    return text.split("\n") if text else []


def packed_times(connection: Connection, column: Column) -> Column:
    """An aggregate for `unpack_times`."""
    is_sqlite = connection.dialect.name == "sqlite"
    return packed(connection, column if is_sqlite else sa.func.timezone("UTC", column))


def unpack_times(text: str | None) -> Integers:
    """In microseconds since 1970."""
    times = Categorical.of(unpack(text))
    return np.array(times.values, "datetime64[us]").astype(np.int64)[times.codes]


def zipped(columns: Sequence[Categorical[Any]]) -> Categorical[tuple[Any, ...]]:
    """The columns as one column of tuples."""
    codes, examples = combinations(*(one.codes for one in columns))
    values = ([one.values[code] for code in one.codes[examples].tolist()] for one in columns)
    return Categorical(list(zip(*values, strict=True)), codes.astype(np.int32))
