"""Grading in a random order, cascades, images and providers' batch jobs"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    _add_images()
    _add_provider_jobs()
    op.add_column("batches", sa.Column("hold", sa.Integer()))
    op.add_column("batches", sa.Column("sample", sa.JSON()))
    op.add_column("batches", sa.Column("cascade", sa.JSON()))
    op.add_column("batches", sa.Column("saved", sa.JSON()))
    op.create_table(
        "cascade_thresholds",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("threshold", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("project", "key", name=op.f("pk_cascade_thresholds")),
    )
    op.add_column("grades", sa.Column("turn", sa.Integer()))
    has_turn = sa.text("turn IS NOT NULL")
    op.create_index(
        op.f("ix_grades_batch_id_turn"),
        "grades",
        ["batch_id", "turn"],
        sqlite_where=has_turn,
        postgresql_where=has_turn,
    )


def _add_images() -> None:
    op.add_column(
        "batches", sa.Column("image_chars_each", sa.Double(), nullable=False, server_default="0")
    )
    op.create_table(
        "images",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("hash", name=op.f("pk_images")),
    )
    op.create_table(
        "item_images",
        sa.Column("item_id", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["item_id"], ["items.id"], name=op.f("fk_item_images_items"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["hash"], ["images.hash"], name=op.f("fk_item_images_images")),
        sa.PrimaryKeyConstraint("item_id", "hash", name=op.f("pk_item_images")),
    )
    op.create_index(op.f("ix_item_images_hash"), "item_images", ["hash"])


def _add_provider_jobs() -> None:
    op.add_column("batches", sa.Column("provider_jobs", sa.JSON()))
    op.create_table(
        "provider_jobs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Text()),
        sa.Column("judge", sa.Text(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("requests", sa.Integer(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("reserved_usd", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("upload_id", sa.Text()),
        sa.Column("remote_id", sa.Text()),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("absent_after", sa.DateTime(timezone=True)),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("batch_status", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text()),
        sa.Column("leased_until", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_provider_jobs")),
    )
    op.create_index(op.f("ix_provider_jobs_batch_id"), "provider_jobs", ["batch_id"])
    op.create_table(
        "provider_requests",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("item_id", sa.Text(), nullable=False),
        sa.Column("slot", sa.Text(), nullable=False),
        sa.Column("judge", sa.Text(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("request", sa.LargeBinary(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("prompt_tokens", sa.Integer(), nullable=False),
        sa.Column("most_prompt_tokens", sa.Integer(), nullable=False),
        sa.Column("reply_tokens", sa.Integer(), nullable=False),
        sa.Column("max_tokens", sa.Integer()),
        sa.Column("budget_max_tokens", sa.Integer()),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("job_limit", sa.Integer()),
        sa.Column("job_id", sa.Text()),
        sa.Column("result", sa.LargeBinary()),
        sa.ForeignKeyConstraint(
            ["item_id"], ["items.id"], name=op.f("fk_provider_requests_items"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_provider_requests")),
    )
    for columns in (["item_id"], ["batch_id", "item_id", "id"], ["job_id", "id"]):
        name = op.f(f"ix_provider_requests_{'_'.join(columns)}")
        op.create_index(name, "provider_requests", columns)
