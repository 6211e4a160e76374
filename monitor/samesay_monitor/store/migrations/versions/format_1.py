"""Format 1: verdicts, their tallies and their templates."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "samesay_checks",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("model", "template", "format")),
        sa.Column("mode", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("checked", sa.Boolean, nullable=False),
        sa.Column("audited", sa.Boolean, nullable=False),
        sa.Column("verdict", sa.Text, nullable=False),
        sa.Column("transcript", sa.Text),
        sa.Column("readings", sa.Text),
        sa.Column("format_set", sa.Text, nullable=False),
    )
    op.create_index("samesay_checks_by_time", "samesay_checks", ["checked", "time"])
    flipped = sa.text("status = 'inconsistent'")
    op.create_index(
        "samesay_flips_by_time",
        "samesay_checks",
        ["time"],
        sqlite_where=flipped,
        postgresql_where=flipped,
    )
    sums = (
        *("requests", "tokens", "extra_calls", "extra_tokens", "scored", "confidence"),
        *("checked", "flips", "audits", "audit_inconsistent", "audit_disagreement"),
        *("audit_controls", "audit_noisy", "gate_flips", "gate_caught", "gate_promised"),
    )
    op.create_table(
        "samesay_tallies",
        sa.Column("seconds", sa.Integer, primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("model", "template", "format")),
        sa.Column("format_set", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Double, nullable=False) for name in sums),
    )
    op.create_table(
        "samesay_templates",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("labels", sa.Text, nullable=False),
        sa.Column("fixed", sa.Text),
        sa.Column("last_seen", sa.Double, nullable=False),
    )
