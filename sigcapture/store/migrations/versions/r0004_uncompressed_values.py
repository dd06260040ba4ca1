"""Tells PostgreSQL that sealed values do not compress. Rows that exist are not rewritten."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        for table in "items", "held":
            op.execute(f"ALTER TABLE {table} ALTER sealed SET STORAGE EXTERNAL")
        # Keeps fingerprints, of just over 2 kB, in their rows. Every accept rewrites some.
        op.execute("ALTER TABLE items SET (toast_tuple_target = 4080)")
