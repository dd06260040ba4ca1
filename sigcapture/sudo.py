"""Files that a command makes for the person who ran it with sudo."""

import os
from contextlib import suppress
from pathlib import Path


def create_for_user(path: Path) -> int:
    """Opens a new, private file for writing. Under sudo it belongs to the user, not to root."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    if os.geteuid() == 0 and (user := os.environ.get("SUDO_UID", "")).isdecimal():
        # A memory stick's file system may have no owners.
        with suppress(PermissionError):
            os.fchown(descriptor, int(user), -1)
    return descriptor
