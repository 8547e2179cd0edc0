"""The tables. A change here needs a migration."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
    text,
)


class UtcDateTime(TypeDecorator[datetime]):
    """A time in UTC. SQLite would hand it back without its zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


def _partial(condition: str) -> dict[str, Any]:
    return {"sqlite_where": text(condition), "postgresql_where": text(condition)}


NOT_GRADED = "status <> 'graded'"
NOT_IN_BATCH = "batch_id IS NULL"
FROM_METADATA = "source = 'metadata'"
"""A query must repeat these to the letter, or SQLite will not use their partial indexes."""

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(referred_table_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

# `requests` counts those of one `minute`, for a key that has a limit on them.
# `created_by` is the name of the person or key that made it, and `parent_id` the id of such a key.
# `person_id` is the person who made it or its first ancestor, and stays when they are removed.
api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("prefix", Text, nullable=False),
    Column("hash", Text, nullable=False, unique=True),
    Column("created_at", UtcDateTime, nullable=False),
    Column("revoked_at", UtcDateTime),
    Column("limits", JSON, nullable=False),
    Column("minute", UtcDateTime),
    Column("requests", Integer, nullable=False),
    Column("created_by", Text),
    Column("person_id", Text),
    Column("parent_id", Text),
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
    Column("created_at", UtcDateTime, nullable=False),
    ForeignKeyConstraint(
        ["project", "kind", "key"], [library.c.project, library.c.kind, library.c.key]
    ),
)

# Each publish and archive of a rubric or template. `actor` is null where a file did it.
library_events = Table(
    "library_events",
    metadata,
    Column("project", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("action", Text, nullable=False),
    Column("version", Integer),
    Column("origin", Text, nullable=False),
    Column("actor", Text),
    Column("created_at", UtcDateTime, nullable=False),
    ForeignKeyConstraint(
        ["project", "kind", "key"], [library.c.project, library.c.kind, library.c.key]
    ),
)

# `content` is the item as JSON, and `original` what its row in the user's file held beyond that.
# In a batch, the id ends in the item's position. An item is deleted with its last grade.
items = Table(
    "items",
    metadata,
    Column("id", Text, primary_key=True),
    Column("content", Text, nullable=False),
    Column("original", Text),
)

# One row for each key of an item's `metadata` and `fields`, with its value as text. Long keys and
# values are shortened. Only metadata is indexed by value, to keep wide files cheap to store.
item_tags = Table(
    "item_tags",
    metadata,
    Column("item_id", ForeignKey(items.c.id, ondelete="CASCADE"), primary_key=True),
    Column("source", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Index(None, "key", "value", "item_id", **_partial(FROM_METADATA)),
    sqlite_with_rowid=False,
)

# `hash` is the SHA-256 of `data`. An image is deleted with the last item that holds it.
images = Table(
    "images",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("media_type", Text, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

item_images = Table(
    "item_images",
    metadata,
    Column("item_id", ForeignKey(items.c.id, ondelete="CASCADE"), primary_key=True),
    Column("hash", ForeignKey(images.c.hash), primary_key=True, index=True),
)

# One item under one rubric. `rubric`, `options` and `result` are JSON, and the other columns repeat
# what lists and reports need, so that those read no item. Where `rubric` or `options` is null, the
# batch's applies, unless 0.1.0 stored a rubric in the item's content. `cluster` is a hash of the
# instruction, and `subject` is what the grade's labels belong to. `turn` is its place in the order
# of grading, where its batch has a random one. `report_columns` has `kind` and `tag_hashes`.
grades = Table(
    "grades",
    metadata,
    Column("id", Text, primary_key=True),
    Column("item_id", ForeignKey(items.c.id), nullable=False),
    Column("project", Text, nullable=False),
    Column("batch_id", Text),
    Column("created_at", UtcDateTime, nullable=False),
    Column("mode", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("error_code", Text),
    Column("rubric_key", Text),
    Column("rubric_version", Integer),
    Column("judge", Text),
    Column("system", Text),
    Column("system_b", Text),
    Column("cluster", BigInteger, nullable=False),
    Column("score", Double),
    Column("scale_low", Double),
    Column("scale_high", Double),
    Column("label", Text),
    Column("winner", Text),
    Column("passed", Boolean),
    Column("metrics", Text),
    Column("doubt", Double),
    Column("pass_score", Double),
    Column("fractional", Boolean, nullable=False),
    Column("orders", Text),
    Column("model", Text),
    Column("cost_usd", Double),
    Column("trial", Boolean, nullable=False),
    Column("subject", Text, index=True),
    Column("options", Text),
    Column("result", Text),
    Column("rubric", Text),
    Column("turn", Integer),
    Column("kind", Text, nullable=False, server_default=""),
    Column("tag_hashes", Text, nullable=False, server_default=""),
    Index(None, "batch_id", "turn", **_partial("turn IS NOT NULL")),
    Index(None, "item_id", "id"),
    Index(None, "project", "id"),
    Index("ix_grades_unsettled", "status", "id", **_partial(NOT_GRADED)),
    Index("ix_grades_single", "status", "id", **_partial(NOT_IN_BATCH)),
    # Holds all that reports read, so that they need not page through the results. PostgreSQL limits
    # the size of an index entry, and so does without.
    Index(
        "ix_grades_reported",
        *("project", "id", "batch_id", "trial", "item_id", "rubric_key", "rubric_version"),
        *("cluster", "cost_usd", "created_at", "turn", "kind", "metrics", "tag_hashes"),
    ).ddl_if(dialect="sqlite"),
)

# `body` is a `CallRecord` as JSON. A cached call holds only its own few fields there, and takes the
# rest from the call that `reused_grade_id` and `reused_id` name.
calls = Table(
    "calls",
    metadata,
    Column("grade_id", ForeignKey(grades.c.id, ondelete="CASCADE"), primary_key=True),
    Column("id", Text, primary_key=True),
    Column("cache_key", Text),
    Column("reusable", Boolean, nullable=False),
    Column("body", Text, nullable=False),
    Column("reused_grade_id", Text),
    Column("reused_id", Text),
    Index(None, "cache_key", "grade_id", **_partial("reusable")),
    Index(None, "reused_grade_id", "reused_id", **_partial("reused_grade_id IS NOT NULL")),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("project", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("resource_ids", JSON, nullable=False),
    Column("held_until", UtcDateTime, nullable=False),
    Column("created_at", UtcDateTime, nullable=False, index=True),
)

# The fields are described on `BatchRecord`.
batches = Table(
    "batches",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("mode", Text, nullable=False),
    Column("judge", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("judge_signature", Text, nullable=False),
    Column("model", Text),
    Column("name", Text),
    Column("status", Text, nullable=False, index=True),
    Column("status_code", Text),
    Column("status_reason", Text),
    Column("background", Boolean, nullable=False),
    Column("by_annotator", Boolean, nullable=False),
    Column("key_id", Text),
    Column("webhook", Text),
    Column("total", Integer, nullable=False),
    Column("graded", Integer, nullable=False),
    Column("failed", Integer, nullable=False),
    Column("next_position", Integer),
    Column("calls", BigInteger, nullable=False),
    Column("prompt_tokens", BigInteger, nullable=False),
    Column("completion_tokens", BigInteger, nullable=False),
    Column("cost_usd", Double),
    Column("max_cost_usd", Double),
    Column("cap_used_usd", Double, nullable=False, server_default="0"),
    Column("label_overlap", Double, nullable=False),
    Column("longest_reply", Integer),
    Column("dearest_call", Double, nullable=False),
    Column("questions_each", Double, nullable=False),
    Column("tokens_each", Double, nullable=False),
    Column("image_chars_each", Double, nullable=False, server_default="0"),
    Column("cost_each", Double),
    Column("done_at_start", Integer, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("touched_at", UtcDateTime, nullable=False),
    Column("started_at", UtcDateTime),
    Column("finished_at", UtcDateTime),
    Column("resumes_at", UtcDateTime),
    Column("down_since", UtcDateTime),
    Column("warnings", JSON, nullable=False),
    Column("metric_keys", JSON, nullable=False),
    Column("setup", JSON, nullable=False),
    Column("metadata", JSON, nullable=False, server_default="{}"),
    Column("hold", Integer),
    Column("provider_jobs", JSON(none_as_null=True)),
    Column("sample", JSON(none_as_null=True)),
    Column("cascade", JSON(none_as_null=True)),
    Column("saved", JSON(none_as_null=True)),
    Column("monitor_id", Text, index=True),
    Index(None, "project", "id"),
)

# One row for each key of a batch's `metadata`, with its value as text, to filter by.
batch_tags = Table(
    "batch_tags",
    metadata,
    Column("batch_id", ForeignKey(batches.c.id, ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# A search for the causes of a batch's low grades, under one rubric or, if `rubric_key` is empty,
# all. `id` is also that of the batch which then puts each low grade under a cause.
cause_analyses = Table(
    "cause_analyses",
    metadata,
    Column("id", Text, primary_key=True),
    Column("batch_id", ForeignKey(batches.c.id, ondelete="CASCADE"), nullable=False, index=True),
    Column("rubric_key", Text, nullable=False),
    Column("request", JSON, nullable=False),
    Column("causes", JSON, nullable=False),
    Column("usage", JSON, nullable=False),
    Column("error", JSON(none_as_null=True)),
    Column("created_at", UtcDateTime, nullable=False),
)

# `body` is an `AlignmentRecord` as JSON, and the columns before it repeat what queries need.
# `examples` is JSON too: its labelled items, which never change.
alignments = Table(
    "alignments",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("rubric_key", Text, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("resumes_at", UtcDateTime),
    Column("batch_id", Text),
    Column("worker_id", Text),
    Column("touched_at", UtcDateTime, nullable=False),
    Column("body", Text, nullable=False),
    Column("examples", Text, nullable=False),
)

# The fields are described on `MonitorRecord`. `key` is the name in lower case.
monitors = Table(
    "monitors",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("definition", JSON, nullable=False),
    Column("key_id", Text),
    Column("batch_id", Text),
    Column("next_item", Integer, nullable=False),
    Column("counts", JSON, nullable=False),
    Column("problem", Text),
    Column("alert_state", JSON(none_as_null=True)),
    Column("created_at", UtcDateTime, nullable=False),
    Index(None, "project", "key", unique=True),
)

# The spans that a monitor has picked, so that one which is sent again is not graded again.
monitor_spans = Table(
    "monitor_spans",
    metadata,
    Column("monitor_id", ForeignKey(monitors.c.id, ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("item_id", ForeignKey(items.c.id, ondelete="CASCADE"), nullable=False, index=True),
)

# One row for each monitor, with its latest day. It is apart from `monitors`, which is locked before
# a batch, because workers change it while they hold a batch's lock.
monitor_spending = Table(
    "monitor_spending",
    metadata,
    Column("monitor_id", ForeignKey(monitors.c.id, ondelete="CASCADE"), primary_key=True),
    Column("day", Date, nullable=False),
    Column("cap_used_usd", Double, nullable=False),
    Column("cost_usd", Double),
    Column("dearest_call", Double, nullable=False),
)

# Items that a worker has claimed. The id is also that of the job, and `owner` changes each time
# the job starts, which tells an earlier run to stop. `reserved` is dollars for calls in flight.
chunks = Table(
    "chunks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("batch_id", ForeignKey(batches.c.id, ondelete="CASCADE"), nullable=False, index=True),
    Column("positions", JSON, nullable=False),
    Column("owner", Text),
    Column("reserved", Double, nullable=False),
    # The private worker that runs it. Null for a chunk on the shared queue.
    Column("worker_id", Text),
    # The batch had no spending cap when this run began, so its calls reserve nothing.
    Column("uncapped", Boolean, nullable=False, server_default=false()),
)

# The fields are described on `Job`. There is no foreign key, since a job outlives a deleted batch.
provider_jobs = Table(
    "provider_jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("batch_id", Text, nullable=False, index=True),
    Column("key_id", Text),
    Column("judge", Text, nullable=False),
    Column("identity", Text, nullable=False),
    Column("requests", Integer, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("reserved_usd", Double, nullable=False),
    Column("state", Text, nullable=False),
    Column("upload_id", Text),
    Column("remote_id", Text),
    Column("failures", Integer, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("absent_after", UtcDateTime),
    Column("due_at", UtcDateTime, nullable=False),
    Column("batch_status", Text, nullable=False),
    Column("owner", Text),
    Column("leased_until", UtcDateTime, nullable=False),
)

# The fields are described on `ProviderRequest`.
provider_requests = Table(
    "provider_requests",
    metadata,
    Column("id", Text, primary_key=True),
    Column("batch_id", Text, nullable=False),
    Column("item_id", ForeignKey(items.c.id, ondelete="CASCADE"), nullable=False, index=True),
    Column("slot", Text, nullable=False),
    Column("judge", Text, nullable=False),
    Column("identity", Text, nullable=False),
    Column("request", LargeBinary, nullable=False),
    Column("size", Integer, nullable=False),
    Column("prompt_tokens", Integer, nullable=False),
    Column("most_prompt_tokens", Integer, nullable=False),
    Column("reply_tokens", Integer, nullable=False),
    Column("max_tokens", Integer),
    Column("budget_max_tokens", Integer),
    Column("failures", Integer, nullable=False),
    Column("job_limit", Integer),
    Column("job_id", Text),
    Column("result", LargeBinary),
    Index(None, "batch_id", "item_id", "id"),
    Index(None, "job_id", "id"),
)

# Times in these two are seconds on the database's clock, which all processes share.
workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
    # True for a command or a user's program, which takes nothing from the shared queue.
    Column("private", Boolean),
)

judge_rates = Table(
    "judge_rates",
    metadata,
    Column("judge", Text, primary_key=True),
    Column("requests_free_at", Double, nullable=False),
    Column("tokens_free_at", Double, nullable=False),
)

# The models that a judge's latest replies named, oldest first, by the judge's cache identity.
judge_models = Table(
    "judge_models",
    metadata,
    Column("identity", Text, primary_key=True),
    Column("recent", JSON, nullable=False),
)

# The confidence that a cascade's last pilot certified. `key` is a hash of all that it holds for.
cascade_thresholds = Table(
    "cascade_thresholds",
    metadata,
    Column("project", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("threshold", Double, nullable=False),
)

# Webhook messages that are still to be delivered.
deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("subject_id", Text, nullable=False, index=True),
    Column("webhook", Text, nullable=False),
    Column("event", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due_at", UtcDateTime, nullable=False, index=True),
)

# A label counts for every grade with its `subject`, regrades included. `item_id` is the item that
# it was given on, or a regrade's once that is deleted. On a checklist or a weighted rubric, `parts`
# holds each part's answer, and `formula` is a hash of the lines and weights behind `score`.
labels = Table(
    "labels",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("annotator", Text, nullable=False),
    Column("item_id", ForeignKey(items.c.id), nullable=False, index=True),
    Column("score", Double),
    Column("label", Text),
    Column("winner", Text),
    Column("parts", JSON(none_as_null=True)),
    Column("formula", Text),
    Column("note", Text),
    Column("sampling", Text, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Index(None, "subject", "annotator", unique=True),
)

# An item that an annotator is looking at `until` then, or has skipped. `drawn` says that the queue
# of a filter offered it.
label_holds = Table(
    "label_holds",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("annotator", Text, primary_key=True),
    Column("until", UtcDateTime),
    Column("drawn", Boolean, nullable=False, server_default=false()),
)

# How far the queue of a `filter` had got, as `store.draws` describes. `key` is the filter's hash.
label_draws = Table(
    "label_draws",
    metadata,
    Column("project", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("filter", JSON, nullable=False),
    Column("until", UtcDateTime, nullable=False),
    Column("threshold", Double, nullable=False),
)

rubric_examples = Table(
    "rubric_examples",
    metadata,
    Column("project", Text, primary_key=True),
    Column("rubric_key", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

people = Table(
    "people",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Index(None, "project", "name", unique=True),
)

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("person_id", ForeignKey(people.c.id, ondelete="CASCADE"), nullable=False),
    Column("kind", Text, nullable=False),
    Column("expires_at", UtcDateTime, nullable=False),
)

# People who were removed. While there are any, callers must still authenticate.
removed_people = Table(
    "removed_people",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("removed_at", UtcDateTime, nullable=False),
)

# A `holder` is a key's id, or `project/name` for an annotator's trials.
spending = Table(
    "spending",
    metadata,
    Column("holder", Text, primary_key=True),
    Column("day", Text, primary_key=True),
    Column("cost_usd", Double, nullable=False),
    Column("calls", BigInteger, nullable=False),
    Column("tokens", BigInteger, nullable=False),
)

# Spending reserved for a key's calls in flight. It expires, in case their process is killed.
reservations = Table(
    "reservations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key_id", Text, nullable=False, index=True),
    Column("calls", BigInteger, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("cost_usd", Double, nullable=False),
    Column("until", UtcDateTime, nullable=False),
)

# A file that was uploaded in the pages, until its batch starts. With SQLite it stays on disk.
uploads = Table(
    "uploads",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
)

# `start` is the offset of `data` in the file.
upload_parts = Table(
    "upload_parts",
    metadata,
    Column("upload_id", ForeignKey(uploads.c.id, ondelete="CASCADE"), primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# A row is written here and deleted again, to see whether a database whose writes failed has room.
probes = Table(
    "probes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("ballast", LargeBinary, nullable=False),
)
