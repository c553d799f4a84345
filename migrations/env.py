"""Runs the revisions on the connection that `placement.db.migrate` hands over."""

from alembic import context

context.configure(**context.config.attributes, transaction_per_migration=True)
with context.begin_transaction():
    context.run_migrations()
