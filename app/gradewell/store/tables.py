"""The tables. A change here needs a migration."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite would hand it back without its zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": text(condition), "postgresql_where": text(condition)}


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(referred_table_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("prefix", Text, nullable=False),
    Column("hash", Text, nullable=False, unique=True),
    Column("created_at", Moment, nullable=False),
    Column("revoked_at", Moment),
)

# Stored rubrics and templates. `key` is the name in lower case.
library = Table(
    "library",
    metadata,
    Column("project", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("latest_version", Integer, nullable=False),
    Column("published_version", Integer),
    Column("archived", Boolean, nullable=False),
)

library_versions = Table(
    "library_versions",
    metadata,
    Column("project", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("definition", JSON, nullable=False),
    Column("description", Text),
    Column("origin", Text, nullable=False),
    Column("file_hash", Text),
    Column("author", Text),
    Column("note", Text),
    Column("created_at", Moment, nullable=False),
    ForeignKeyConstraint(
        ["project", "kind", "key"], [library.c.project, library.c.kind, library.c.key]
    ),
)

# `item`, `options` and `result` are JSON, and hold the whole grade. The columns between them
# repeat what lists filter on.
grades = Table(
    "grades",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("mode", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("rubric_key", Text),
    Column("rubric_version", Integer),
    Column("judge", Text),
    Column("system", Text),
    Column("system_b", Text),
    Column("score", Double),
    Column("label", Text),
    Column("winner", Text),
    Column("passed", Boolean),
    Column("item", Text, nullable=False),
    Column("options", Text),
    Column("result", Text),
    Index(None, "project", "id"),
)

# One row for each key of a grade's metadata. `tag` is a hash of the key and its value.
grade_tags = Table(
    "grade_tags",
    metadata,
    Column("grade_id", ForeignKey(grades.c.id, ondelete="CASCADE"), primary_key=True),
    Column("tag", Text, primary_key=True),
    Index(None, "tag", "grade_id"),
)

calls = Table(
    "calls",
    metadata,
    Column("grade_id", ForeignKey(grades.c.id, ondelete="CASCADE"), primary_key=True),
    Column("id", Text, primary_key=True),
    Column("cache_key", Text),
    Column("reusable", Boolean, nullable=False),
    Column("body", Text, nullable=False),
    Index(None, "cache_key", "grade_id", **_where("reusable")),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("project", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("resource_ids", JSON, nullable=False),
    Column("held_until", Moment, nullable=False),
    Column("created_at", Moment, nullable=False, index=True),
)
