"""`signers import`, from the command's start to its exit.

Each signer has five JSON files, from one of 50 synthetic writers.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path

from benchmarks.harness import Row
from benchmarks.store import PARENT, enrollable_writers
from sigcapture.testing.daemon import Daemon, wait_until
from sigverify.formats import encode_whole

SIGNERS = 10_000
WRITERS = 50
LIBRARY = """
import pathlib, sys, sigverify
verifier = sigverify.load()
for folder in pathlib.Path(sys.argv[1]).iterdir():
    verifier.enroll([sigverify.read(file) for file in sorted(folder.iterdir())]).to_bytes()
"""


def _write_archive(archive: Path) -> None:
    files = [list(map(encode_whole, inks)) for _, inks in islice(enrollable_writers(), WRITERS)]
    for number in range(SIGNERS):
        (folder := archive / str(number)).mkdir(parents=True)
        for name, content in enumerate(files[number % WRITERS]):
            (folder / f"{name}.json").write_bytes(content)


def timed(cores: int, *arguments: str | Path) -> tuple[float, bytes]:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    command = ["taskset", "--cpu-list", ",".join(map(str, allowed)), sys.executable, *arguments]
    start = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True).stdout
    return time.perf_counter() - start, output


def _waits_beside_an_import(archive: Path) -> tuple[list[float], list[float]]:
    """For `Verify`: while an import writes to the daemon's store, and before it."""
    (writer, references), seeds = next(enrollable_writers()), count(100)
    with (
        tempfile.TemporaryDirectory(dir=PARENT) as state,
        Daemon(config="[policy]\nattempts = 999", state=Path(state)) as daemon,
    ):

        def waits(go_on: Callable[[], bool]) -> list[float]:
            seconds: list[float] = []
            while go_on() and len(seconds) < 100:
                file, start = encode_whole(writer.sign(next(seeds))), time.perf_counter()
                daemon.client.verify("Ada", file)
                seconds.append(time.perf_counter() - start)
                time.sleep(0.03)
            return seconds

        daemon.client.enroll("Ada", references)
        idle = waits(lambda: True)
        command = [sys.executable, "-m", "sigcapture", "signers", "import", archive]
        with subprocess.Popen([*command, "--state", state], stdout=subprocess.DEVNULL) as running:
            wait_until(lambda: len(daemon.client.signers()) > 1, 120)
            busy = waits(lambda: running.poll() is None)
            running.terminate()
    return busy, idle


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=PARENT) as name:
        _write_archive(archive := Path(name, "archive"))
        state = Path(name, "state")
        busy, idle = _waits_beside_an_import(archive)  # First, since it also fills Numba's cache.
        for what, pick in ("median", statistics.median), ("longest", max):
            title = f"`Verify` during an import, {what} of {len(busy)}"
            yield Row(title, [pick(busy)], [pick(idle)], "an idle till", at_most=True)

        library, _ = timed(1, "-c", LIBRARY, archive)
        ours, output = timed(
            2, *["-m", "sigcapture", "signers", "import", "--json", "--state"], state, archive
        )
        assert json.loads(output)["imported"] == SIGNERS
        title, against = f"Importing {SIGNERS:,} signers on two cores", "the library on one"
        yield Row(title, [ours], [library], against, must=1.3, goal=1.8)
        size = sum(file.stat().st_size for file in state.iterdir())
        yield Row("A signer with five references, in SQLite", [size / SIGNERS / 1000], unit="kB")
