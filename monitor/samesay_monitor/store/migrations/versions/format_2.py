"""Format 2: the likeness by which a template is known again after an edit."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("samesay_templates", sa.Column("likeness", sa.Text))
