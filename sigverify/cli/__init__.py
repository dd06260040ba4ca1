"""The `sigverify` program: one module a command."""

import gc

from sigverify.commandline import run

COMMANDS = ("enroll", "verify", "evaluate", "experiment", "train", "convert", "show")


def main() -> None:
    gc.set_threshold(50_000)  # Loading Numba makes many objects, and all of them last.
    run(__name__, COMMANDS, "Verifies, measures and converts signature files, with no daemon.")
