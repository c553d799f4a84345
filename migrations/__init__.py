"""Alembic migrations, installed as placement_migrations."""
