"""Grants, their operations, and the epochs of services and tools."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def _columns(kind: Any, *names: str, nullable: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name in names]


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "grants",
        *_columns(serial, "id"),
        *_columns(sa.Text(), "name", "skill", "namespace", "issuer", "principal", "signed"),
        *_columns(sa.LargeBinary(), "terms"),
        sa.PrimaryKeyConstraint("id", name="pk_grants"),
        sa.UniqueConstraint("name", name="uq_grants_name"),
    )
    op.create_index("ix_grants_principal", "grants", ["principal"])
    op.create_index("ix_grants_namespace", "grants", ["namespace"])
    op.create_table(
        "grant_ends",
        *_columns(sa.Text(), "grant", "actor"),
        *_columns(sa.Text(), "replaced_by", nullable=True),
        *_columns(sa.Double(), "at"),
        sa.PrimaryKeyConstraint("grant", name="pk_grant_ends"),
        sa.ForeignKeyConstraint(["grant"], ["grants.name"], name="fk_grant_ends_grant"),
    )
    op.create_table(
        "operations",
        *_columns(serial, "id"),
        *_columns(sa.Text(), "reservation", "grant", "stage", "decision", "message", "note"),
        *_columns(sa.Double(), "at"),
        *_columns(sa.Text(), "reason", "root", "tool", "listing", "last_listing", nullable=True),
        *_columns(sa.Text(), "settlement", "doubt", nullable=True),
        *_columns(sa.LargeBinary(), "effect", "witness", nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_operations"),
        sa.UniqueConstraint("reservation", name="uq_operations_reservation"),
        sa.ForeignKeyConstraint(["grant"], ["grants.name"], name="fk_operations_grant"),
    )
    op.create_index("ix_operations_grant_id", "operations", ["grant", "id"])
    op.create_index("ix_operations_doubt", "operations", ["doubt"])
    op.create_table(
        "epochs",
        *_columns(sa.Text(), "member"),
        *_columns(sa.BigInteger(), "epoch"),
        *_columns(sa.Text(), "keeper", nullable=True),
        sa.PrimaryKeyConstraint("member", name="pk_epochs"),
    )
