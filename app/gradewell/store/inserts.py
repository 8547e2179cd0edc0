"""Inserts for the rows that every grade writes, at about half the CPU of `Table.insert`."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from gradewell.store.tables import UtcDateTime


def insert_rows(
    connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]], suffix: str = ""
) -> None:
    """All rows have the same keys. Values are not converted, so JSON columns are not for this."""
    names = tuple(rows[0])
    if connection.dialect.name == "postgresql" and (statement := _from_json(table, names)):
        document = to_json(rows, inf_nan_mode="strings").decode()
        connection.exec_driver_sql(f"{statement} {suffix}", (document,))
        return
    statement, converters = _compile(connection.dialect, table, names)
    values = [[row[name] for name in names] for row in rows]
    for index, convert in converters:
        for row in values:
            row[index] = convert(row[index])
    connection.exec_driver_sql(f"{statement} {suffix}", list(map(tuple, values)))


@lru_cache(32)
def _from_json(table: sa.Table, names: tuple[str, ...]) -> str | None:
    """One statement for all rows, where psycopg would send one for each. None if any is binary."""
    if any(isinstance(table.c[name].type, sa.LargeBinary) for name in names):
        return None
    columns = ", ".join(names)
    rows = f"json_populate_recordset(NULL::{table.name}, %s)"
    return f"INSERT INTO {table.name} ({columns}) SELECT {columns} FROM {rows}"


@lru_cache(32)
def _compile(
    dialect: sa.Dialect, table: sa.Table, names: tuple[str, ...]
) -> tuple[str, Sequence[tuple[int, Callable[[Any], Any]]]]:
    marks = ", ".join(["?" if dialect.name == "sqlite" else "%s"] * len(names))
    converters = [
        (index, convert)
        for index, kind in enumerate(table.c[name].type for name in names)
        if isinstance(kind, UtcDateTime)
        and (convert := kind.dialect_impl(dialect).bind_processor(dialect))
    ]
    return f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({marks})", converters
