"""Inserts and updates of the rows that every grade writes, at a fraction of SQLAlchemy's CPU.

All the rows of a call have the same keys. Only times are converted, so no column may be `JSON`.
PostgreSQL gets them as one JSON document, since psycopg would send a statement for each row.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from gradewell.store.tables import UtcDateTime

Rows = Sequence[Mapping[str, Any]]


def insert_rows(connection: sa.Connection, table: sa.Table, rows: Rows, suffix: str = "") -> None:
    names = tuple(rows[0])
    assert len(set(map(len, rows))) == 1, "A column that the first row lacks would be lost."
    columns = ", ".join(names)
    insert = f"INSERT INTO {table.name} ({columns})"
    is_sqlite = connection.dialect.name == "sqlite"
    if is_sqlite or any(isinstance(table.c[name].type, sa.LargeBinary) for name in names):
        marks = ", ".join(["?" if is_sqlite else "%s"] * len(names))
        _run_for_each(connection, f"{insert} VALUES ({marks}) {suffix}", table, names, rows)
    else:
        statement = f"{insert} SELECT {columns} FROM {_from_json(table)} {suffix}"
        connection.exec_driver_sql(statement, {"rows": _as_json(rows)})


def update_rows(connection: sa.Connection, table: sa.Table, rows: Rows) -> None:
    """Each row holds its primary key and its new values. Of two for one key, the last wins."""
    keys = tuple(table.primary_key.columns.keys())
    names = tuple(name for name in rows[0] if name not in keys)
    update = f"UPDATE {table.name} AS stored SET ({', '.join(names)})"
    if connection.dialect.name == "sqlite":
        marks, found = ", ".join("?" * len(names)), " AND ".join(f"{key} = ?" for key in keys)
        _run_for_each(connection, f"{update} = ({marks}) WHERE {found}", table, names + keys, rows)
        return
    latest = {tuple(row[key] for key in keys): row for row in rows}
    values = ", ".join(f"given.{name}" for name in names)
    # The planner takes any document for 100 rows. The arrays make it use the index for a few.
    found = " AND ".join(f"stored.{k} = given.{k} AND stored.{k} = ANY(%({k})s)" for k in keys)
    connection.exec_driver_sql(
        f"{update} = ROW({values}) FROM {_from_json(table)} AS given WHERE {found}",
        {key: list({row[key] for row in rows}) for key in keys}
        | {"rows": _as_json(list(latest.values()))},
    )


def _from_json(table: sa.Table) -> str:
    return f"json_populate_recordset(NULL::{table.name}, %(rows)s)"


def _as_json(rows: Rows) -> str:
    return to_json(rows, inf_nan_mode="strings").decode()


def _run_for_each(
    connection: sa.Connection, statement: str, table: sa.Table, names: tuple[str, ...], rows: Rows
) -> None:
    values = [[row[name] for name in names] for row in rows]
    for index, convert in _time_converters(connection.dialect, table, names):
        for row in values:
            row[index] = convert(row[index])
    connection.exec_driver_sql(statement, list(map(tuple, values)))


@lru_cache(32)
def _time_converters(
    dialect: sa.Dialect, table: sa.Table, names: tuple[str, ...]
) -> Sequence[tuple[int, Callable[[Any], Any]]]:
    return [
        (index, convert)
        for index, kind in enumerate(table.c[name].type for name in names)
        if isinstance(kind, UtcDateTime)
        and (convert := kind.dialect_impl(dialect).bind_processor(dialect))
    ]
