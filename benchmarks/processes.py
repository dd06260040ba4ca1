"""The daemon's start and memory, and each client command from start to exit."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import sigverify
from benchmarks.first_verdict import AGAINST, BARE, RESIDENT, ROUNDS, run
from benchmarks.harness import Row, timings
from firmware_sim import SerialPad
from sigverify.synthesis import Writer
from tests.daemon import Daemon


def rows() -> Iterator[Row]:
    writer = Writer(1993)
    with (
        tempfile.TemporaryDirectory() as name,
        SerialPad() as pad,
        Daemon("--serial", f"{pad.port}:5990-style", usb=True) as daemon,
    ):
        folder = Path(name)
        (bare := folder / "bare.py").write_text(BARE + RESIDENT)
        run(bare)
        references = [writer.sign(seed) for seed in range(5)]
        daemon.client.enroll("ada", references)
        rounds = []
        for signature in map(writer.sign, range(5, 5 + ROUNDS)):
            daemon.stop()
            start = time.perf_counter()
            daemon.start()
            daemon.client.verify("ada", signature)
            rounds.append((time.perf_counter() - start, daemon.resident_bytes() / 1e6, *run(bare)))
        seconds, memory, bare_seconds, bare_memory = zip(*rounds, strict=True)
        what = "Start to first verdict, daemon with a pad"
        yield Row(what, seconds, bare_seconds, AGAINST, must=3, goal=1.5, at_most=True)
        what = "Resident memory after a verdict, daemon"
        yield Row(what, memory, bare_memory, AGAINST, "MB", must=1.4, goal=1.1, at_most=True)

        files = [f"{number}.json" for number in range(5)]
        for signature, file in zip(references, files, strict=True):
            sigverify.write(signature, folder / file)
        sigverify.write(writer.sign(99), folder / "new.json")
        on_socket = ["--socket", str(daemon.socket)]
        commands = {
            "sigcapture --help": [],
            "sigcapture devices": on_socket,
            "sigcapture enroll": ["bea", *files, "--replace", *on_socket],
            "sigcapture verify": ["bea", "new.json", "--request-id=1", *on_socket],
            "sigverify convert": ["new.json", "new.svg"],
            "sigverify enroll": [*files, "-o", "template", "--force"],
            "sigverify verify": ["template", "new.json"],
        }
        python = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        for command, arguments in commands.items():
            ours, empty = timings(
                partial(python, [sys.executable, "-m", *command.split(), *arguments]),
                partial(python, [sys.executable, "-c", "pass"]),
                rounds=3,
                clock=time.perf_counter,
            )
            yield Row(f"`{command}`", ours, empty, "an empty Python", at_most=True)
