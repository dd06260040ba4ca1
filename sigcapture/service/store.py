"""The signer store as the event loop sees it."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from sigcapture.errors import SigcaptureError
from sigcapture.signers.registry import Registry

T = TypeVar("T")
log = logging.getLogger(__name__)

_MAINTENANCE_SECONDS = 3600


class Store:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        # Threads of its own, so that a database that hangs cannot hold up a capture.
        self._threads = ThreadPoolExecutor(8, "store")
        self._maintenance_due = 0.0

    async def run(self, job: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, job)
        finally:
            # Housekeeping follows activity, since an idle daemon does not wake.
            if time.monotonic() > self._maintenance_due:
                self._maintenance_due = time.monotonic() + _MAINTENANCE_SECONDS
                self._threads.submit(self._maintain)

    def _maintain(self) -> None:
        try:
            self.registry.maintain()
        except SigcaptureError as error:
            log.warning("expiry and retention are put off: %s", error)

    def close(self) -> None:
        self._threads.shutdown()
        self.registry.close()
