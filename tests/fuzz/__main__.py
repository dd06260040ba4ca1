"""Fuzzes the project's parsers with atheris: `python -m tests.fuzz [--runs N] [TARGET ...]`."""

import argparse
import gc
import mmap
import os
import re
import sys
import traceback
import types
from pathlib import Path

import atheris

from tests.fuzz import devices, files
from tests.fuzz.target import scratch

TARGETS = devices.TARGETS | files.TARGETS
HANG_SECONDS = 20

NUMBER = re.compile(rb"-?[0-9][0-9.]*")
EXTREMES = (
    b"0 1 -1 7 63 256 65535 2147483648 -2147483649 1e308 -1e308 1e-320 nan inf 0.0001".split()
)
EXTREMES += [b"9" * 20, b"9" * 30]


def mutate(data, most, seed):
    """Random bytes seldom leave a text file valid, so some turns put in an extreme number."""
    if seed % 4 == 0 and data and (found := NUMBER.search(data, (seed >> 10) % len(data))):
        extreme = EXTREMES[(seed >> 2) % len(EXTREMES)]
        return (data[: found.start()] + extreme + data[found.end() :])[:most]
    return atheris.Mutate(data, most)


def instrument(modules):
    """After import, so that one process can prepare every target."""
    for function in gc.get_objects():
        if isinstance(function, types.FunctionType):
            module = function.__globals__.get("__name__", "")
            if module.startswith(tuple(modules)) and "<locals>" not in function.__qualname__:
                atheris.instrument_func(function)


def fuzz(name, target, options, counts):
    """Never returns. Goes on after an exception, saving one input for each place that raised."""
    places = set()

    def one_input(data):
        counts[0] += 1
        try:
            target.parse(data)
            counts[1] += 1
        except target.refusals:
            pass
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            if (place := (type(error), last.filename, last.lineno)) not in places:
                places.add(place)
                counts[2] += 1
                (saved := options.output / f"{name}-{len(places)}").write_bytes(data)
                print(f"{saved}: {error!r:.150} at {last.filename}:{last.lineno}", flush=True)

    (corpus := scratch().parent / name).mkdir()
    for number, seed in enumerate(target.seeds):
        (corpus / str(number)).write_bytes(seed)
    os.dup2(os.open(options.output / f"{name}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    instrument(target.modules)
    gc.freeze()
    flags = {
        "runs": options.runs,
        "max_total_time": options.seconds,
        "seed": options.seed,
        "max_len": options.longer + max(map(len, target.seeds)),
        "mutate_depth": 3,
        "timeout": HANG_SECONDS,
        "artifact_prefix": options.output / f"{name}-",
    }
    arguments = [name, str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
    atheris.Setup(arguments, one_input, custom_mutator=mutate)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--runs", type=int, default=1_000_000, help="inputs for each target")
    parser.add_argument("--seconds", type=int, default=0, help="stop a target after this long")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--longer", type=int, default=32, help="bytes past the longest seed")
    parser.add_argument("--output", type=Path, default=Path("build/fuzz"), help="for bad inputs")
    parser.add_argument("--again", type=Path, help="run one saved input, with its traceback")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"unknown targets: {', '.join(unknown)}")
    options.output.mkdir(parents=True, exist_ok=True)
    scratch()
    failed = False
    for name in options.targets or TARGETS:
        target = TARGETS[name]()
        if options.again:
            target.parse(options.again.read_bytes())
            continue
        counts = memoryview(mmap.mmap(-1, 24)).cast("q")
        # libFuzzer ends its process, so each target gets one.
        if not (child := os.fork()):
            try:
                fuzz(name, target, options, counts)
            except SystemExit as done:
                os._exit(done.code or 0)
            finally:
                traceback.print_exc()
                os._exit(1)
        _, status, usage = os.wait4(child, 0)
        inputs, parsed, crashes = counts
        crashes += status != 0
        failed |= crashes > 0 or not parsed
        seconds = usage.ru_utime + usage.ru_stime
        tally = f"{inputs:>9,} inputs {parsed:>9,} parsed {crashes:>2} crashes {seconds:6.1f} s"
        print(f"{name:<17}{tally}", flush=True)
    sys.exit(failed)


main()
