"""Alembic's entry point. Gradewell runs it at start-up, inside its own transaction."""

from alembic import context

from gradewell.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
