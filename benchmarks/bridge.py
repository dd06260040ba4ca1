"""What the browser bridge adds to the socket."""

import json
import tempfile
import time
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.harness import Row, timings
from tests.sigcapture.web.shop import ALICE, Bridge, counter


def rows() -> Iterator[Row]:
    with (
        tempfile.TemporaryDirectory() as folder,
        counter() as shop,
        Bridge(shop.daemon.socket, Path(folder, "tokens")) as bridge,  # type: ignore[no-untyped-call]
    ):
        client, http = shop.daemon.client, HTTPConnection(urlsplit(bridge.url).netloc)
        ink = ALICE.sign(9)
        columns = {name: getattr(ink, name).tolist() for name in ("t", "x", "y", "contact")}
        question = json.dumps({"signer": "alice", "signature": columns})

        def post(method: str, body: str) -> None:
            http.request(
                "POST", f"/api/{method}", body, {"Authorization": f"Bearer {bridge.admin}"}
            )
            response = http.getresponse()
            response.read()
            assert response.status == 200

        for what, ours, direct in (
            ("ListDevices", lambda: post("ListDevices", ""), client.devices),
            ("Verify", lambda: post("Verify", question), lambda: client.verify("alice", ink)),
        ):
            times = timings(ours, direct, clock=time.perf_counter)
            yield Row(f"{what} through the bridge", times[0], times[1], "the socket", at_most=True)
        times = timings(lambda: post("Compare", question), clock=time.perf_counter)
        yield Row("The comparison picture through the bridge", times[0])
        http.close()
