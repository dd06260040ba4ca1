"""The real browser bridge as a process."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit


class Bridge:
    def __init__(self, socket: Path | None, tokens: Path, *flags: str) -> None:
        (config := tokens.parent / "empty.toml").touch()
        self._command: list[str | Path] = [sys.executable, "-m", "sigcapture", "web", "--json"]
        self._command += ["--tokens", tokens, "--config", config, *flags]
        self._command += ["--socket", socket] if socket else []
        self.port = 0

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self, *flags: str) -> None:
        """On a free port, which a restart keeps."""
        command = [*self._command, "--port", str(self.port), *flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert self.process.stdout
        said = json.loads(self.process.stdout.readline())
        self.url, self.admin, self.till = said["url"], said["admin_token"], said["till_token"]
        self.supervisor, self.metrics = said["supervisor_token"], said["metrics_token"]
        self.port = urlsplit(self.url).port

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate(timeout=20)
        assert self.process.returncode == 0

    @contextmanager
    def request(
        self, verb: str, path: str, body: bytes | str | None = None, **headers: str
    ) -> Iterator[HTTPResponse]:
        connection = HTTPConnection(urlsplit(self.url).netloc, timeout=120)
        try:
            connection.request(verb, path, body, headers)
            with connection.getresponse() as response:
                yield response
        finally:
            connection.close()

    def post(
        self, token: str, method: str, parameters: object = None, **headers: str
    ) -> AbstractContextManager[HTTPResponse]:
        body = parameters if isinstance(parameters, bytes) else json.dumps(parameters or {})
        return self.request(
            "POST", f"/api/{method}", body, Authorization=f"Bearer {token}", **headers
        )

    def call(self, *arguments: Any, **headers: str) -> tuple[int, Any]:
        """The HTTP status, and the last reply."""
        with self.post(*arguments, **headers) as response:
            return response.status, json.loads(response.readlines()[-1])
