"""A dropped recording, played into the daemon as a device."""

import asyncio
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import msgspec

from sigcapture import messages as m
from sigcapture.client import AsyncClient, Client
from sigcapture.client.playback import play
from sigcapture.errors import ConfigurationError, InvalidRequest
from sigcapture.samples import Point
from sigcapture.web import relay

MAX_BYTES = 64 * 2**20
LONGEST_PAUSE = 5.0


class _Options(msgspec.Struct, forbid_unknown_fields=True):
    signer: str | None = None
    speed: Annotated[float, msgspec.Meta(ge=0.25)] = 1.0


def replies(
    client: AsyncClient, socket: Path | None, recording: bytes, query: dict[str, str]
) -> relay.Replies:
    """The device, then as Verify if there is a signer, or else the number of points."""
    try:
        options = msgspec.convert(query, _Options, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidRequest(str(error)) from None

    async def work(send: relay.Send) -> object:
        from sigcapture.recordings import open_recording

        # A folder of its own, since some formats look for files beside the recording.
        with tempfile.TemporaryDirectory(prefix="sigcapture-") as folder:
            path = Path(folder, "recording")
            try:
                await asyncio.to_thread(path.write_bytes, recording)
                opened = await asyncio.to_thread(open_recording, path)
                async with client.replay(opened.device) as device:
                    send({"replaying": device})
                    return await _play(client, socket, device.id, opened.points, options, send)
            except ConfigurationError as error:
                raise ConfigurationError(str(error).removeprefix(f"{path}: ")) from None

    return relay.streamed(work)


async def _play(
    client: AsyncClient,
    socket: Path | None,
    device: str,
    points: Iterable[Point],
    options: _Options,
    send: relay.Send,
) -> object:
    def feed() -> dict[str, int]:
        # This thread ends by itself: once the device is gone, feeding it fails.
        with Client(socket) as feeder:
            return {"points": play(feeder, device, _without_long_pauses(points), options.speed)}

    if options.signer is None:
        return await asyncio.to_thread(feed)
    listening = asyncio.Event()

    def on_progress(progress: m.Progress) -> None:
        listening.set()
        send({"progress": progress})

    async def feed_when_listening() -> None:
        await listening.wait()
        await asyncio.to_thread(feed)

    request = m.Verify(signer=options.signer, device=device, timeout=m.LONGEST_TIMEOUT)
    judging = asyncio.create_task(relay.perform(client, request, on_progress))
    feeding = asyncio.create_task(feed_when_listening())
    try:
        await asyncio.wait([judging, feeding], return_when=asyncio.FIRST_COMPLETED)
        if not judging.done():
            feeding.result()  # Raises if the recording is damaged.
        return await judging
    finally:
        judging.cancel()
        feeding.cancel()
        await asyncio.gather(judging, feeding, return_exceptions=True)


def _without_long_pauses(points: Iterable[Point]) -> Iterator[Point]:
    skipped, latest = 0.0, float("inf")
    for point in points:
        skipped += max(point[0] - latest - LONGEST_PAUSE, 0)
        latest = point[0]
        yield latest - skipped, *point[1:]
