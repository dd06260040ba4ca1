"""The streaming baseline: `python -m benchmarks.relay PORT SOCKET` copies bytes and no more."""

import asyncio
import os
import sys


async def relay(port: str, path: str) -> None:
    loop = asyncio.get_running_loop()
    line = os.open(port, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)

    class Client(asyncio.Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:
            loop.add_reader(line, lambda: transport.write(os.read(line, 4096)))

    server = await loop.create_unix_server(Client, path)
    print("ready", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(relay(*sys.argv[1:]))
