"""The service's own copy of this package, its dependencies and, if need be, Python.

The sandbox hides home folders, and whoever can edit the daemon's code can read its keys. A copy
that belongs to root answers both, and making it needs no network and no pip.
"""

import os
import shutil
import stat
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement

from sigcapture.errors import ConfigurationError
from sigcapture.installation.places import PROGRAMS, SHIPPED, SHIPPED_FILES

OWN_PACKAGES = ("sigcapture", "sigverify", "firmware_sim")
EXTRAS = ("postgres", "web")
"""Copied too, if they are installed."""
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
SITE_PACKAGES = Path("lib", PYTHON, "site-packages")
_HIDDEN = tuple(map(Path, ("/home", "/root", "/run/user", "/tmp", "/var/tmp")))

_LAUNCHER = """#!/bin/sh
top=$(dirname "$(dirname "$(readlink -f "$0")")")
LD_LIBRARY_PATH="$top/libpython" exec "$top/bin/{python}" -I {arguments}"$@"
"""


def build(top: Path) -> None:
    """Fills the new folder `top`, which can be renamed afterwards."""
    for folder in ("bin", "libpython", SITE_PACKAGES):
        (top / folder).mkdir(parents=True)
    if needs_own_python():
        _copy_python(top)
    else:
        (top / "bin" / PYTHON).symlink_to(_interpreter())
        (top / "pyvenv.cfg").write_text(
            f"home = {_interpreter().parent}\ninclude-system-site-packages = false\n"
        )
    for source, name in _package_files():
        _copy(source, top / SITE_PACKAGES / name)
    for name, arguments in {"python": "", **{name: f"-m {name} " for name in PROGRAMS}}.items():
        (top / "bin" / name).write_text(_LAUNCHER.format(python=PYTHON, arguments=arguments))
        (top / "bin" / name).chmod(0o755)


def needs_own_python() -> bool:
    """Whether the service could not see this Python, or others than root could change it."""
    for path in (_interpreter(), Path(sysconfig.get_path("stdlib")).resolve()):
        for step in (path, *path.parents):
            status = step.stat()
            exposed = status.st_uid != 0 or status.st_mode & stat.S_IWOTH
            if exposed or step in _HIDDEN or not status.st_mode & stat.S_IXOTH:
                return True
    return False


def verifier_sources(top: Path) -> dict[str, bytes]:
    """What the compiled kernels depend on. Numba itself watches only a kernel's own file."""
    return {
        str(path.relative_to(top)): path.read_bytes()
        for path in (top / SITE_PACKAGES / "sigverify").rglob("*.py")
    }


def dependencies() -> list[metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    seen: set[tuple[str, str]] = set()

    def add(name: str, extra: str, *, optional: bool = False) -> None:
        try:
            distribution = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            if optional:
                return
            raise ConfigurationError(f"{name} is needed, but is not installed") from None
        if (distribution.name, extra) in seen:
            return
        seen.add((distribution.name, extra))
        found[distribution.name] = distribution
        for needed in map(Requirement, distribution.requires or ()):
            if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                for its_extra in ("", *needed.extras):
                    add(needed.name, its_extra, optional=optional or bool(extra))

    for extra in ("", *EXTRAS):
        add("sigcapture", extra)
    return [distribution for name, distribution in found.items() if name != "sigcapture"]


def _interpreter() -> Path:
    return Path(sysconfig.get_path("scripts", "posix_prefix", {"base": sys.base_prefix}), PYTHON)


def _copy_python(top: Path) -> None:
    base, stdlib = Path(sys.base_prefix), Path(sysconfig.get_path("stdlib"))
    _copy(_interpreter(), top / "bin" / PYTHON)
    for source, name in _tree(
        stdlib, ("site-packages", "test", "idlelib", "config-*", "*.opt-?.pyc")
    ):
        _copy(source, top / sys.platlibdir / PYTHON / name)
    # Conda's modules find these beside them, but pyenv's Python seeks libpython where it was built.
    for library in (base / sys.platlibdir).glob("*.so*"):
        if library.is_file() and base != Path("/usr"):
            _copy(library, top / sys.platlibdir / library.name)
            if library.name.startswith("libpython"):
                (top / "libpython" / library.name).symlink_to(
                    Path("..", sys.platlibdir, library.name)
                )


def _package_files() -> Iterator[tuple[Path, Path]]:
    # Ours are found by import, since an editable install's metadata does not list them.
    for package in OWN_PACKAGES:
        spec = find_spec(package)
        assert spec and spec.origin
        for source, name in _tree(Path(spec.origin).parent, ("*.nbi", "*.nbc")):
            yield source, package / name
    for shipped in SHIPPED_FILES.values():
        yield SHIPPED / shipped, Path("sigcapture/installation", shipped)
    for distribution in dependencies():
        yield from _listed_files(distribution)
    for source, name in _listed_files(metadata.distribution("sigcapture")):
        if name.parts[0].endswith(".dist-info"):
            yield source, name


def _listed_files(distribution: metadata.Distribution) -> Iterator[tuple[Path, Path]]:
    if not distribution.read_text("RECORD"):
        raise ConfigurationError(
            f"{distribution.name} was not installed from a wheel, so its files are unknown:"
            " install sigcapture with pip in a virtual environment of its own"
        )
    for name in distribution.files or ():
        outside = name.is_absolute() or ".." in name.parts
        if not outside and "tests" not in name.parts and (source := Path(name.locate())).is_file():
            yield source, Path(name)


def _tree(top: Path, left_out: Iterable[str], under: Path = Path()) -> Iterator[tuple[Path, Path]]:
    for path in (top / under).iterdir():
        if any(path.match(pattern) for pattern in left_out):
            continue
        if path.is_dir():
            yield from _tree(top, left_out, under / path.name)
        elif path.is_file():
            yield path, under / path.name


def _copy(source: Path, target: Path) -> None:
    """Keeps the time, which bytecode is checked against, but not the owner, mode or labels."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    status = source.stat()
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    target.chmod(0o755 if status.st_mode & stat.S_IXUSR else 0o644)
