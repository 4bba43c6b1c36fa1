"""Waivers, appeals, the index of names, and advisories."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0006"


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _table(name: str, key: list[sa.Column[Any]], *columns: sa.Column[Any], indexed: tuple[str, ...] = ()) -> None:
    primary = sa.PrimaryKeyConstraint(*(column.name for column in key), name=op.f(f"pk_{name}"))
    op.create_table(name, *key, *columns, primary)
    for column in indexed:
        op.create_index(op.f(f"ix_{name}_{column}"), name, [column])


def upgrade() -> None:
    number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    _table(
        "waivers",
        _required(number, "id"),
        *_required(sa.Text(), "finding", "reason", "actor"),
        *_required(sa.LargeBinary(), "concern"),
        *_required(sa.Double(), "created_at", "expires_at"),
        indexed=("finding",),
    )
    _table(
        "appeals",
        _required(number, "id"),
        *_required(sa.Text(), "finding", "skill", "namespace", "reason", "actor", "state", "answer"),
        *_required(sa.LargeBinary(), "concern"),
        *_required(sa.BigInteger(), "decision"),
        *_required(sa.Double(), "created_at"),
        indexed=("finding",),
    )
    _table("names", _required(sa.Text(), "name", "namespace"), *_required(sa.Text(), "publisher", "imitates"))
    _table("name_keys", [*_required(sa.BigInteger(), "key"), *_required(sa.Text(), "name")])
    _table("advisories", _required(sa.Text(), "id"), *_required(sa.LargeBinary(), "document"))
    _table("advisory_members", _required(sa.Text(), "member", "advisory"), indexed=("advisory",))
    _table("advisory_backlog", _required(sa.Text(), "member"), *_required(sa.Double(), "at"))
