"""Start to first verdict, and memory after it, beside a process that calls one cached function."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import sigverify
from benchmarks.harness import Row
from sigverify.synthesis import Writer

ROUNDS = 5
AGAINST = "one cached Numba function"
BARE = """
import numba

@numba.njit(cache=True)
def double(x):
    return 2 * x

double(1)
"""
OURS = """
import sigverify

verifier = sigverify.load()
template = verifier.template_from_bytes(open("template", "rb").read())
assert verifier.verify(template, sigverify.read("signature.json")).verdict == "accept"
"""
RESIDENT = 'print(open("/proc/self/statm").read().split()[1])'


def run(script: Path, **environment: str) -> tuple[float, float]:
    """Seconds until the script has done its work, and its resident megabytes then."""
    start = time.perf_counter()
    command, env = [sys.executable, "-u", script], os.environ | environment
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=script.parent, env=env) as process:
        pages = int(process.stdout.readline())
        return time.perf_counter() - start, pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, writer = Path(name), Writer(1993)
        template = sigverify.load().enroll([writer.sign(n) for n in range(5)])
        (folder / "template").write_bytes(template.to_bytes())
        sigverify.write(writer.sign(5), folder / "signature.json")
        scripts = folder / "ours.py", folder / "bare.py"
        for script, source in zip(scripts, (OURS, BARE), strict=True):
            script.write_text(source + RESIDENT)
            run(script)
        rounds = [[run(script) for script in scripts] for _ in range(ROUNDS)]
        seconds, memory = ([[r[side][n] for r in rounds] for side in (0, 1)] for n in (0, 1))
        yield Row("Start to first verdict", *seconds, AGAINST, must=3, goal=1.5, at_most=True)
        what = "Resident memory after a verdict, library"
        yield Row(what, *memory, AGAINST, "MB", must=1.4, goal=1.1, at_most=True)
        cold, _ = run(scripts[0], NUMBA_CACHE_DIR=str(folder / "empty"))
        yield Row("Start to first verdict, nothing compiled yet", [cold])
