"""Each command from start to exit."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import sigverify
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
        references = [writer.sign(seed) for seed in range(5)]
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
