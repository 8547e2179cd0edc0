"""Alembic's entry point. Gradewell runs it at start-up, inside its own transaction."""

from alembic import context

from gradewell.store.migrate import COMPARISON

context.configure(connection=context.config.attributes["connection"], **COMPARISON)
context.run_migrations()
