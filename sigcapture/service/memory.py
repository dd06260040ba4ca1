"""Gives memory back after a crowd of clients or a run of replugs."""

import asyncio
import ctypes
import gc

_EVENTS = 16
_SECONDS = 1.0


class Tidier:
    """Left alone, Python's collector and the C heap would keep the peak for days."""

    def __init__(self) -> None:
        self._events = 0

    def note_garbage(self, *_: object) -> None:
        self._events += 1
        if self._events == _EVENTS:
            asyncio.get_running_loop().call_later(_SECONDS, self._tidy)

    def _tidy(self) -> None:
        self._events = 0
        gc.collect()
        trim_heap()


def trim_heap() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # musl has none, and no need.
        trim(0)
