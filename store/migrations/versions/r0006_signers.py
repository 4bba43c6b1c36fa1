"""Signers of namespaces, trusted publishers, and spent nonces."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

# Whoever has published in a namespace is a signer of it, or the next stranger's key would be taken for its first.
_EXISTING_SIGNERS = """
INSERT INTO signers (namespace, signer, identity, issuer, retired, revision, approval, added_by, added_at)
SELECT skills.namespace, releases.signer, '', '', FALSE, 1, 'first publish', MIN(publisher), MIN(releases.created_at)
FROM releases JOIN skills ON skills.name = releases.skill GROUP BY skills.namespace, releases.signer
"""


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text(), nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "signers",
        *_texts("namespace", "signer", "identity", "issuer"),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        *_texts("approval", "added_by"),
        sa.Column("added_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["namespace"], ["namespaces.name"], name=op.f("fk_signers_namespace")),
        sa.PrimaryKeyConstraint("namespace", "signer", name=op.f("pk_signers")),
    )
    op.execute(_EXISTING_SIGNERS)
    op.create_table(
        "trusted_publishers",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        *_texts("namespace", "issuer", "repository", "repository_id", "owner_id"),
        *_texts("workflow", "ref", "environment", "added_by"),
        sa.ForeignKeyConstraint(["namespace"], ["namespaces.name"], name=op.f("fk_trusted_publishers_namespace")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_trusted_publishers")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_trusted_publishers_namespace"), "trusted_publishers", ["namespace"])
    op.create_table(
        "nonces",
        *_texts("digest"),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_nonces")),
    )
    op.create_index(op.f("ix_nonces_expires_at"), "nonces", ["expires_at"])
