"""Policy, exceptions, reviews, watches and webhooks."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _numbered(table: str, *items: Any, **options: Any) -> None:
    number = sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False)
    op.create_table(table, number, *items, _key(table, "id"), **options)


def _key(table: str, *columns: str) -> sa.PrimaryKeyConstraint:
    return sa.PrimaryKeyConstraint(*columns, name=op.f(f"pk_{table}"))


def _refers(table: str, column: str, target: str, **options: Any) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [target], name=op.f(f"fk_{table}_{column}"), **options)


def _index(table: str, *columns: str) -> None:
    op.create_index(op.f(f"ix_{table}_{'_'.join(columns)}"), table, list(columns))


def upgrade() -> None:
    _policy()
    _watches()
    _webhooks()


def _policy() -> None:
    op.create_table(
        "policies",
        sa.Column("revision", sa.BigInteger(), nullable=False, autoincrement=False),
        *_required(sa.Text(), "digest", "text", "actor", "note"),
        *_required(sa.Double(), "created_at"),
        _key("policies", "revision"),
    )
    _numbered(
        "policy_exceptions",
        *_required(sa.Text(), "root", "skill", "version", "reason", "actor"),
        *_required(sa.Double(), "created_at", "expires_at"),
    )
    _index("policy_exceptions", "root")
    _numbered(
        "reviews",
        *_required(sa.Text(), "skill", "namespace", "version", "tree", "archive", "publisher"),
        *_required(sa.Text(), "state", "reviewer", "note"),
        *_required(sa.LargeBinary(), "changes", "submission"),
        *_required(sa.BigInteger(), "decision"),
        *_required(sa.Double(), "created_at"),
        *_optional(sa.Text(), "baseline"),
        *_optional(sa.BigInteger(), "job"),
        sa.UniqueConstraint("skill", "version", "tree", name=op.f("uq_reviews_skill_version_tree")),
    )
    _index("reviews", "state", "id")


def _watches() -> None:
    op.create_table(
        "deadlines", *_required(sa.Text(), "skill"), *_required(sa.Double(), "at"), _key("deadlines", "skill", "at")
    )
    op.create_table(
        "watches",
        *_required(sa.Text(), "skill", "key", "state", "standing"),
        *_required(sa.Double(), "checked_at"),
        *_optional(sa.Text(), "answer", "root"),
        *_optional(sa.BigInteger(), "decision"),
        _key("watches", "skill"),
        _refers("watches", "skill", "skills.name"),
        _refers("watches", "answer", "resolutions.key"),
        _refers("watches", "decision", "decisions.id"),
    )
    _index("watches", "answer")
    _index("watches", "root")
    _index("watches", "state", "checked_at")
    _numbered(
        "standing_changes",
        *_required(sa.Double(), "at"),
        *_required(sa.Text(), "skill", "namespace", "previous", "standing", "reason"),
        *_optional(sa.BigInteger(), "decision"),
        *_optional(sa.Text(), "version", "root"),
    )


def _webhooks() -> None:
    _numbered(
        "webhooks",
        *_required(sa.Text(), "url", "secret", "events", "actor"),
        *_optional(sa.Text(), "namespace"),
        *_required(sa.BigInteger(), "heard_audit", "heard_standing"),
        *_required(sa.Double(), "resume_at", "created_at"),
        _refers("webhooks", "namespace", "namespaces.name", ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
    _numbered(
        "deliveries",
        *_required(sa.BigInteger(), "webhook"),
        *_required(sa.Text(), "message_id", "type", "subject", "state", "result"),
        *_required(sa.LargeBinary(), "body"),
        *_required(sa.Integer(), "attempts"),
        *_required(sa.Double(), "created_at", "due_at"),
        _refers("deliveries", "webhook", "webhooks.id", ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
    _index("deliveries", "webhook", "id")
    _index("deliveries", "webhook", "state", "due_at")
