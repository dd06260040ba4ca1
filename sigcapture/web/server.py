"""HTTP on loopback: files, metrics, and `POST /api/METHOD` answered a JSON reply a line."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from aiohttp import web

from sigcapture import errors
from sigcapture.api import messages as m
from sigcapture.client import AsyncClient
from sigcapture.client.metrics import exposition
from sigcapture.web import evidence, relay, replay
from sigcapture.web.files import served_files
from sigcapture.web.guard import Guard, Role, Unauthorized
from sigcapture.web.till import Tills, for_cashier, separate_request_id
from sigverify.errors import SigverifyError

T = TypeVar("T")

ADDRESS = "127.0.0.1"
MAX_UPLOAD_BYTES = 64 * 2**20

_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"
_ALWAYS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Vary": "Origin",
    "X-Content-Type-Options": "nosniff",
}
_PREFLIGHT = {
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Private-Network": "true",
    "Access-Control-Max-Age": "600",
}
_STATUS: dict[type[Exception], int] = {
    Unauthorized: 401,
    errors.PermissionDenied: 403,
    errors.NoSuchDevice: 404,
    errors.NoSuchSigner: 404,
    errors.NoSuchSale: 404,
    errors.DeviceBusy: 409,
    errors.LimitExceeded: 429,
    errors.InternalError: 500,
    errors.DaemonUnavailable: 503,
    errors.StoreUnavailable: 503,
}
_FAILURES = (errors.SigcaptureError, SigverifyError)

_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Bridge:
    def __init__(self, client: AsyncClient, socket: Path, guard: Guard) -> None:
        self._client = client
        self._socket = socket
        self._guard = guard
        self._tills = Tills(client)
        self._files = served_files()
        self.app = web.Application(middlewares=[self._checked])
        self.app.on_response_prepare.append(self._add_headers)
        self.app.router.add_post("/api/{method}", self._call)
        self.app.router.add_route("OPTIONS", "/api/{method}", self._preflight)
        self.app.router.add_get("/metrics", self._metrics)
        self.app.router.add_get("/{name:.*}", self._file)

    @web.middleware
    async def _checked(self, request: web.Request, handler: _Handler) -> web.StreamResponse:
        try:
            headers = request.headers
            self._guard.check_address(headers.get("Host", ""), headers.get("Origin"))
            return await handler(request)
        except _FAILURES as error:
            return _whole(self._worded(request, error), _STATUS.get(type(error), 400))

    async def _add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_ALWAYS)
        if (origin := request.headers.get("Origin")) in self._guard.origins:
            response.headers["Access-Control-Allow-Origin"] = origin

    async def _preflight(self, request: web.Request) -> web.StreamResponse:
        return web.Response(status=204, headers=_PREFLIGHT)

    async def _file(self, request: web.Request) -> web.StreamResponse:
        if not (file := self._files.get(request.match_info["name"] or "index.html")):
            raise web.HTTPNotFound
        return web.Response(body=file.body, content_type=file.media_type, charset="utf-8")

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        if self._role(request) not in (Role.METRICS, Role.ADMIN):
            raise errors.PermissionDenied("this needs the metrics token")
        try:
            health = await self._client.status()
        except (errors.DaemonUnavailable, errors.TimedOut):
            health = None
        return web.Response(body=exposition(health), headers={"Content-Type": _PROMETHEUS_TEXT})

    def _role(self, request: web.Request) -> Role:
        headers = request.headers
        return self._guard.role(headers.get("Authorization", ""), headers.get("Origin"))

    def _worded(self, request: web.Request, error: Exception) -> Exception:
        with suppress(errors.PermissionDenied):
            if self._role(request) in (Role.TILL, Role.SUPERVISOR):
                return for_cashier(error, str(self._socket))
        return error

    async def _call(self, request: web.Request) -> web.StreamResponse:
        method, role = request.match_info["method"], self._role(request)
        if role == Role.ADMIN:
            return await self._admin_call(request, method)
        with self._tills.admit(role, method):
            if method == "GetRole":
                return _whole({"role": role})
            call = relay.parse(method, await _body(request, m.MAX_USER_MESSAGE))
            if isinstance(call, m.ListDevices):
                return _whole(m.Devices(await self._tills.pads()))
            await self._tills.confine(call)
            return await self._relay(request, role, call)

    async def _admin_call(self, request: web.Request, method: str) -> web.StreamResponse:
        match method:
            case "GetRole":
                return _whole({"role": Role.ADMIN})
            case "Replay":
                dropped = await _upload(request, replay.Dropped, "recording")
                played = replay.replies(self._socket, dropped, dict(request.query))
                return await self._stream(request, played)
            case "OpenEvidence":
                files = await _upload(request, evidence.Files, "evidence")
                return _whole(await evidence.opened(self._client, files))
        call = relay.parse(method, await _body(request, m.MAX_ADMIN_MESSAGE))
        return await self._relay(request, Role.ADMIN, call)

    async def _relay(self, request: web.Request, role: Role, call: m.Request) -> web.StreamResponse:
        separate_request_id(call, role, request.headers.get("Origin"), request.query.get("till"))
        if relay.streams(call):
            return await self._stream(request, relay.replies(self._client, call))
        return _whole(await relay.only_reply(self._client, call))

    async def _stream(self, request: web.Request, replies: relay.Replies) -> web.StreamResponse:
        """A failure before the first reply gets an HTTP status; a later one is the last line."""
        async with aclosing(replies):
            first = await anext(replies)
            response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
            with suppress(ConnectionError):
                await response.prepare(request)
                await response.write(_line(first))
                try:
                    async for reply in replies:
                        await response.write(_line(reply))
                except _FAILURES as error:
                    await response.write(_line(self._worded(request, error)))
            return response


def _whole(reply: object, status: int = 200) -> web.Response:
    return web.Response(status=status, body=_line(reply), content_type="application/json")


async def _body(request: web.Request, limit: int) -> bytes:
    with _within(limit):
        return await request.clone(client_max_size=limit).read()


async def _upload(request: web.Request, files: type[T], main_file: str) -> T:
    """The files of a form, or else the body as the main file."""
    if request.content_type != "multipart/form-data":
        return msgspec.convert({main_file: await _body(request, MAX_UPLOAD_BYTES)}, files)
    try:
        with _within(MAX_UPLOAD_BYTES):
            form = await request.clone(client_max_size=MAX_UPLOAD_BYTES).post()
        parts = {}
        for name, part in form.items():
            if isinstance(part, web.FileField):
                with part.file:
                    parts[name] = part.file.read()
        return msgspec.convert(parts, files)
    except (ValueError, msgspec.ValidationError) as error:
        raise errors.InvalidRequest(f"the form's files are wrong: {error}") from None


@contextmanager
def _within(limit: int) -> Iterator[None]:
    try:
        yield
    except web.HTTPRequestEntityTooLarge:
        raise errors.LimitExceeded(f"the request is over the limit of {limit:,} bytes") from None


def _line(reply: object) -> bytes:
    if isinstance(reply, Exception):
        name = "InvalidSignature" if isinstance(reply, SigverifyError) else type(reply).__name__
        reply = {"error": name, "reason": str(reply), **vars(reply)}
    return msgspec.json.encode(reply) + b"\n"


async def serve(socket: Path, port: int, guard: Guard, on_ready: Callable[[str], None]) -> None:
    """Until SIGINT or SIGTERM. `on_ready` is given the console's address."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with AsyncClient(socket) as client:
        # A page that goes away must cancel its capture, and so free the pad.
        runner = web.AppRunner(
            Bridge(client, socket, guard).app,
            handler_cancellation=True,
            access_log=None,
            shutdown_timeout=0.2,
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, ADDRESS, port).start()
            on_ready(f"http://{ADDRESS}:{runner.addresses[0][1]}/")
            await stop.wait()
        finally:
            await runner.cleanup()
