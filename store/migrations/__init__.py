"""Alembic migrations, run when a registry starts."""
