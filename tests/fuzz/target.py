import atexit
import shutil
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Target(NamedTuple):
    parse: Callable[[bytes], object]
    seeds: Sequence[bytes]
    """Valid inputs, kept small so that a million runs take minutes."""
    refusals: tuple[type[Exception], ...]
    """Any other exception is a crash."""
    modules: Sequence[str]
    """Whose branches guide the fuzzer."""


@cache
def scratch():
    """Nested, since some readers look for companion files in the folders around theirs."""
    root = tempfile.mkdtemp(dir="/dev/shm" if Path("/dev/shm").is_dir() else None)
    atexit.register(shutil.rmtree, root)
    (folder := Path(root, "a/b")).mkdir(parents=True)
    return folder


def as_file(data, name="input"):
    (path := scratch() / name).write_bytes(data)
    return path
