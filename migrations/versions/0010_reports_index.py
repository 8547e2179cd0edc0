"""An index that holds all that reports read of a grade, on SQLite"""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    if op.get_context().dialect.name == "sqlite":
        op.create_index(
            "ix_grades_reported",
            "grades",
            [
                "project",
                "id",
                "batch_id",
                "trial",
                "item_id",
                "cluster",
                "cost_usd",
                "created_at",
                "mode",
                "status",
                "error_code",
                "score",
                "scale_low",
                "scale_high",
                "pass_score",
                "fractional",
                "label",
                "winner",
                "orders",
                "passed",
                "system",
                "system_b",
                "rubric_key",
                "rubric_version",
                "judge",
                "turn",
                "metrics",
            ],
        )
