"""Python clients of the daemon's socket, blocking and asyncio. They import no Numba.

    with Client() as client:
        outcome = client.verify("alice")

Failures are the classes of `sigcapture.errors`.
"""

from typing import TYPE_CHECKING, Any

from sigcapture.client.blocking import Client

if TYPE_CHECKING:
    from sigcapture.client.asynchronous import AsyncClient

__all__ = ["AsyncClient", "Client"]


def __getattr__(name: str) -> Any:
    # Importing asyncio would add a third to a command's start-up.
    if name != "AsyncClient":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sigcapture.client.asynchronous import AsyncClient

    return AsyncClient
