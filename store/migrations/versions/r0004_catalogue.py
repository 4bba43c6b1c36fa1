"""The search index, and the indexes that keep the overview's cost apart from the catalogue's size."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "skill_terms",
        sa.Column("term", sa.Text(), nullable=False),
        sa.Column("skill", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("term", "skill", name=op.f("pk_skill_terms")),
    )
    op.create_index(op.f("ix_skill_terms_skill"), "skill_terms", ["skill"])
    op.create_index(op.f("ix_skills_latest_name"), "skills", ["latest", "name"])
    op.create_index(op.f("ix_resolutions_status_skill"), "resolutions", ["status", "skill"])
    op.create_index(
        op.f("ix_decisions_outcome_created_at_namespace"), "decisions", ["outcome", "created_at", "namespace"]
    )
