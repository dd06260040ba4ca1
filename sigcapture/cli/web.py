import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from sigcapture.cli.options import Socket, print_json
from sigcapture.errors import ConfigurationError


def command(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="On 127.0.0.1 (5990); 0 takes a free one.")
    ] = None,
    origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Let browser tills from here in; may repeat."),
    ] = None,
    tokens: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the token files are kept.")
    ] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file; flags override it.")] = None,
    socket: Socket = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the address and the tokens as JSON.")
    ] = False,
) -> None:
    """Serve the browser console, and the bridge for browser tills.

    Example: sigcapture web --origin https://till.example.com
    """
    if find_spec("aiohttp") is None:
        raise ConfigurationError('the console needs the web extra: pip install ".[web]" in a clone')
    import asyncio

    from sigcapture.daemon.config import load_config, user_state
    from sigcapture.web.guard import Guard, Role
    from sigcapture.web.server import serve

    whole = load_config(config)
    settings = whole.web
    guard = Guard(
        Path(tokens or settings.tokens or user_state() / "web"), origin or settings.origins
    )

    def announce(url: str) -> None:
        if as_json:
            print_json({"url": url} | {f"{role}_token": guard.tokens[role] for role in Role})
            return
        # Anything but a terminal may be a log.
        link = f"{url}#token={guard.tokens[Role.ADMIN]}" if sys.stdout.isatty() else url
        print(f"{'Console:':18}{link}")
        for role, file in guard.files.items():
            print(f"{f'{role.title()} token:':18}{file}", flush=True)

    socket = socket or whole.socket_for_clients()
    asyncio.run(serve(socket, settings.port if port is None else port, guard, announce))
