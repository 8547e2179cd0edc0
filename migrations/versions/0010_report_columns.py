"""Each grade's kind and the hashes of its tags, and on SQLite an index of all that reports read"""

import hashlib
import zlib
from base64 import b64encode
from collections import defaultdict

import sqlalchemy as sa
from alembic import op
from pydantic_core import to_json

revision = "0010"
down_revision = "0009"

_AT_ONCE = 2000
_KIND = (
    "mode, status, error_code, score, scale_low, scale_high, pass_score, fractional, label, "
    "winner, orders, passed, system, system_b, rubric_key, judge"
)
_NEXT_GRADES = sa.text(
    f"SELECT id, {_KIND} FROM grades WHERE id > :after ORDER BY id LIMIT {_AT_ONCE}"
).columns(fractional=sa.Boolean, passed=sa.Boolean)
_THEIR_TAGS = sa.text(
    "SELECT grades.id, source, key, value FROM grades JOIN item_tags USING (item_id)"
    " WHERE grades.id BETWEEN :first AND :last"
)


def upgrade() -> None:
    op.add_column("grades", sa.Column("kind", sa.Text(), nullable=False, server_default=""))
    op.add_column("grades", sa.Column("tag_hashes", sa.Text(), nullable=False, server_default=""))
    connection, after = op.get_bind(), ""
    while grades := connection.execute(_NEXT_GRADES, {"after": after}).all():
        after = grades[-1].id
        hashes = _tag_hashes(connection, grades[0].id, after)
        _update(connection, [(to_json(row[1:]).decode(), hashes[row.id], row.id) for row in grades])
    if connection.dialect.name == "sqlite":
        filters = ["project", "id", "batch_id", "trial", "item_id", "rubric_key", "rubric_version"]
        read = ["cluster", "cost_usd", "created_at", "turn", "kind", "metrics", "tag_hashes"]
        op.create_index("ix_grades_reported", "grades", filters + read)


def _tag_hashes(connection: sa.Connection, first: str, last: str) -> dict[str, str]:
    found = defaultdict[str, str](str)
    tags = connection.execute(_THEIR_TAGS, {"first": first, "last": last})
    for grade_id, source, key, value in tags:
        name = f"{source}.{key}".encode()
        whole = hashlib.blake2b(name + b"\0" + value.encode(), digest_size=8).digest()
        found[grade_id] += b64encode(zlib.crc32(name).to_bytes(4, "little") + whole).decode()
    return found


def _update(connection: sa.Connection, rows: list[tuple[str, str, str]]) -> None:
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("UPDATE grades SET kind = ?, tag_hashes = ? WHERE id = ?", rows)
    else:
        connection.exec_driver_sql(
            "UPDATE grades SET kind = new.kind, tag_hashes = new.tag_hashes"
            " FROM unnest(%b::text[], %b::text[], %b::text[]) AS new (kind, tag_hashes, id)"
            " WHERE grades.id = new.id AND grades.id BETWEEN %s AND %s",
            (*map(list, zip(*rows, strict=True)), rows[0][2], rows[-1][2]),
        )
