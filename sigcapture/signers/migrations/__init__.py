"""Alembic revisions. Imported only when a store's revision is not this release's."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from sigcapture.errors import ConfigurationError


def configuration(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(connection: Connection, revision: str | None) -> None:
    """Runs inside the caller's transaction, so a failure leaves the store as it was."""
    config = configuration(connection)
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if revision is not None and revision not in known:
        raise ConfigurationError(
            f"the store has revision {revision}, from a newer sigcapture; upgrade this one"
        )
    command.upgrade(config, "head")
