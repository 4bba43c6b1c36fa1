"""Disabled users, identities from a provider, where tokens came from, and the web processes' counters."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "disabled_users",
        _user("disabled_users"),
        sa.PrimaryKeyConstraint("user", name=op.f("pk_disabled_users")),
    )
    op.create_table(
        "identities",
        _user("identities"),
        sa.Column("issuer", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("admin", sa.Boolean(), nullable=False),
        sa.Column("creates_namespaces", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("user", name=op.f("pk_identities")),
        sa.UniqueConstraint("issuer", "subject", name=op.f("uq_identities_issuer_subject")),
    )
    op.create_table(
        "group_roles",
        _user("group_roles"),
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("replaced", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("user", "namespace", name=op.f("pk_group_roles")),
    )
    op.create_table(
        "token_bounds",
        sa.Column("token", sa.BigInteger(), sa.ForeignKey("tokens.id", name=op.f("fk_token_bounds_token"))),
        sa.Column("ends_with", sa.BigInteger(), nullable=True),
        sa.Column("horizon", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("token", name=op.f("pk_token_bounds")),
    )
    op.create_index(op.f("ix_token_bounds_ends_with"), "token_bounds", ["ends_with"])
    op.create_table(
        "counters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_counters")),
    )
    op.create_index(op.f("ix_audit_namespace_id"), "audit", ["namespace", "id"])


def _user(table: str) -> sa.Column[Any]:
    return sa.Column("user", sa.Text(), sa.ForeignKey("users.name", name=op.f(f"fk_{table}_user")), nullable=False)
