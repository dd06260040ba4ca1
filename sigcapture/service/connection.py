"""One client's connection: its calls in order, their replies, and its hanging up."""

import asyncio
import select
from collections import deque
from collections.abc import Callable
from typing import Protocol

import msgspec

from sigcapture.errors import LimitExceeded, SigcaptureError
from sigcapture.framing import Framer
from sigcapture.messages import INTERFACE
from sigcapture.service.access import Caller

_encode = msgspec.json.Encoder().encode


class HungUp(Exception):
    """Ends a call whose client has gone."""


class Host(Protocol):
    def admit(self, connection: "Connection") -> tuple[Caller, int]:
        """The caller and its limit of message size. Raises LimitExceeded."""

    def release(self, connection: "Connection") -> None: ...

    def await_hangup(self, connection: "Connection") -> None: ...

    async def answer(self, connection: "Connection", message: bytes) -> None: ...


def streamed(parameters: object) -> bytes:
    return b'{"continues":true,"parameters":%b}\0' % _encode(parameters)


def last_reply(parameters: object) -> bytes:
    return b'{"parameters":%b}\0' % _encode(parameters)


def error_reply(name: str, **parameters: object) -> bytes:
    return _encode({"error": name, "parameters": parameters}) + b"\0"


def typed_error_reply(error: SigcaptureError) -> bytes:
    return error_reply(f"{INTERFACE}.{type(error).__name__}", reason=str(error), **vars(error))


class Connection(asyncio.Protocol):
    caller: Caller
    transport: asyncio.Transport

    def __init__(self, host: Host) -> None:
        self._host = host
        self._waiting: deque[bytes | None] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._said_all = False
        self.closed = False
        self.writable = asyncio.Event()
        """Clear while the client is not keeping up."""
        self.writable.set()
        self.on_change: Callable[[], None] | None = None
        """Told when the client catches up or hangs up."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport = transport
        # The kernel's buffer and the ring are slack enough for a client that does not read.
        transport.set_write_buffer_limits(0)
        try:
            self.caller, self._limit = self._host.admit(self)
        except LimitExceeded as error:
            self.send(typed_error_reply(error))
            transport.close()
        else:
            self._framer = Framer(self._limit)

    def data_received(self, data: bytes) -> None:
        self._waiting.extend(self._framer.feed(data))
        if not self._waiting:
            return
        if self._worker:
            # The rest waits in the kernel, so a client cannot queue calls without bound.
            self.transport.pause_reading()
            self._host.await_hangup(self)
        else:
            self._worker = asyncio.create_task(self._work())

    def eof_received(self) -> bool:
        # A shell client shuts its writing side and still expects its replies.
        self._said_all = True
        if self._worker:
            self._host.await_hangup(self)
        return self._worker is not None

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        self._host.release(self)
        self.resume_writing()

    def pause_writing(self) -> None:
        self.writable.clear()

    def resume_writing(self) -> None:
        self.writable.set()
        if self.on_change:
            self.on_change()

    def has_hung_up(self) -> bool:
        """Asks the kernel, which may know before the event loop does."""
        if self.closed:
            return True
        poller = select.poll()
        poller.register(self.transport.get_extra_info("socket"), 0)
        return bool(poller.poll(0))

    def send(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    async def _work(self) -> None:
        while self._waiting:
            message = self._waiting.popleft()
            if message is None:
                reason = f"your messages may be at most {self._limit:,} bytes"
                self.send(typed_error_reply(LimitExceeded(reason)))
            else:
                await self._host.answer(self, message)
            await self.writable.wait()
            if self.closed:
                return
            if self._waiting:
                await asyncio.sleep(0)  # A flood of calls must not starve the pads.
        self._worker = None
        if self._said_all:
            self.transport.close()
        else:
            self.transport.resume_reading()
