"""Where the daemon listens, and so where its clients look."""

import os
from pathlib import Path

SYSTEM_USER = "sigcapture"
SYSTEM_SOCKET = Path("/run/sigcapture/org.sigcapture")


def user_socket() -> Path:
    """The socket of a daemon that an ordinary user starts."""
    folder = os.environ.get("XDG_RUNTIME_DIR") or Path.home() / ".local/state/sigcapture"
    return Path(folder) / SYSTEM_SOCKET.name


def find_socket(configured: str | None = None) -> Path:
    """`configured` is from the daemon's settings, for a client that reads them."""
    if chosen := os.environ.get("SIGCAPTURE_SOCKET") or configured:
        return Path(chosen)
    return user_socket() if os.path.exists(user_socket()) else SYSTEM_SOCKET
