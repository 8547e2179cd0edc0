"""Reads many rows as a few arrays.

The database packs each column into one text. That is several times quicker than a Python object
for each row and column, and other threads can run meanwhile.
"""

from binascii import unhexlify
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from gradewell.stats.categorical import Categorical, combinations
from gradewell.store.database import Connection

Ids = NDArray[np.bytes_]
"""Each is the 16 bytes that an id spells in hex."""
Column = sa.ColumnElement[Any]

_SAMPLE_ROWS = 60
_USUAL_SHARE = 0.95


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
    """Values as JSON has them: a time is text, and SQLite's booleans are 0 and 1."""
    values: list[Any] = from_json(text or "[]")
    return values


class PackedCategories:
    """Packs columns that have few different values, most of them only one.

    Those that hardly vary in the first rows are only compared with their usual values, which is
    quicker than writing them out. A row where any differs gives them all.
    """

    def __init__(
        self, connection: Connection, columns: Mapping[str, Column], where: Sequence[Column]
    ) -> None:
        query = sa.select(*(one.label(name) for name, one in columns.items()))
        query = query.add_columns(_as_json(connection, list(columns.values())).label("as_json"))
        sample = connection.execute(query.where(*where).limit(_SAMPLE_ROWS)).mappings().all()
        self._steady = [name for name in columns if _is_steady([row[name] for row in sample])]
        self._varying = [name for name in columns if name not in self._steady]
        self.aggregates = [packed(connection, columns[name]) for name in self._varying]
        if self._steady:
            steady_part = itemgetter(*self._steady)
            commonest = Counter(map(steady_part, sample)).most_common(1)[0][0]
            usual = next(row for row in sample if steady_part(row) == commonest)
            as_json = dict(zip(columns, unpack(usual["as_json"]), strict=True))
            self._usual = [as_json[name] for name in self._steady]
            is_usual = [columns[name].is_not_distinct_from(usual[name]) for name in self._steady]
            own = _as_json(connection, [columns[name] for name in self._steady])
            unusual = sa.case((sa.and_(*is_usual), sa.null()), else_=own)
            self.aggregates.append(packed(connection, unusual))

    def unpack(self, texts: Sequence[str | None]) -> dict[str, Categorical[Any]]:
        """From the values of `aggregates`."""
        read = [Categorical.of(unpack(text)) for text in texts]
        found = dict(zip(self._varying, read, strict=False))
        if self._steady:
            rows = [unpack(text) if text else self._usual for text in read[-1].values]
            for place, name in enumerate(self._steady):
                found[name] = Categorical.of([row[place] for row in rows]).take(read[-1].codes)
        return found


def zipped(columns: Sequence[Categorical[Any]]) -> Categorical[tuple[Any, ...]]:
    """The columns as one column of tuples."""
    codes, examples = combinations(*(one.codes for one in columns))
    values = ([one.values[code] for code in one.codes[examples].tolist()] for one in columns)
    return Categorical(list(zip(*values, strict=True)), codes.astype(np.int32))


def _is_steady(values: Sequence[Any]) -> bool:
    return bool(values) and max(Counter(values).values()) >= _USUAL_SHARE * len(values)


def _as_json(connection: Connection, columns: Sequence[Column]) -> Column:
    """The text of a JSON array. Joining it to nothing makes SQLite forget that it is JSON."""
    is_sqlite = connection.dialect.name == "sqlite"
    array = (sa.func.json_array if is_sqlite else sa.func.json_build_array)(*columns)
    return sa.cast(array, sa.Text) + ""
