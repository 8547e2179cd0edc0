"""Monitors"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("batches", sa.Column("monitor_id", sa.Text()))
    op.create_index(op.f("ix_batches_monitor_id"), "batches", ["monitor_id"])
    op.create_table(
        "monitors",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("definition", sa.JSON(), nullable=False),
        sa.Column("key_id", sa.Text()),
        sa.Column("batch_id", sa.Text()),
        sa.Column("next_item", sa.Integer(), nullable=False),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("problem", sa.Text()),
        sa.Column("alert_state", sa.JSON(none_as_null=True)),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_monitors")),
    )
    op.create_index(op.f("ix_monitors_project_key"), "monitors", ["project", "key"], unique=True)
    op.create_table(
        "monitor_spans",
        sa.Column("monitor_id", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("item_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["monitor_id"], ["monitors.id"], op.f("fk_monitor_spans_monitors"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["item_id"], ["items.id"], op.f("fk_monitor_spans_items"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("monitor_id", "key", name=op.f("pk_monitor_spans")),
    )
    op.create_index(op.f("ix_monitor_spans_item_id"), "monitor_spans", ["item_id"])
    op.create_table(
        "monitor_spending",
        sa.Column("monitor_id", sa.Text(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("cap_used_usd", sa.Double(), nullable=False),
        sa.Column("cost_usd", sa.Double()),
        sa.Column("dearest_call", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["monitor_id"],
            ["monitors.id"],
            op.f("fk_monitor_spending_monitors"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("monitor_id", name=op.f("pk_monitor_spending")),
    )
