"""Which files an archive holds for each signer, and reading that from a folder of folders."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sigcapture.errors import InvalidRequest, LimitExceeded

MAX_FILES = 2_000_000
MAX_DEPTH = 8
"""Of folders within a signer's."""

_CLUTTER = re.compile(r"\..*|thumbs\.db|desktop\.ini|__macosx", re.IGNORECASE | re.DOTALL)
# As in a set for `sigverify evaluate`. Whole words only, since Forget is a surname.
_FORGED = re.compile(r"(?<![a-z])forg(ed|ery|eries)?(?![a-z])", re.IGNORECASE)


class File(NamedTuple):
    path: str
    """From the archive's folder."""
    time: float | None = None
    line: int | None = None
    """In the CSV."""


class SetAside(NamedTuple):
    signer: str
    file: File | None
    """None if it is the whole signer."""
    reason: str


@dataclass
class Archive:
    folder: Path
    signers: dict[str, list[File]] = field(default_factory=dict)
    """Each one's files, oldest first."""
    set_aside: list[SetAside] = field(default_factory=list)


def require_within_limit(files: int) -> None:
    if files > MAX_FILES:
        raise LimitExceeded(f"one import takes at most {MAX_FILES:,} files; split the archive")


def read_folders(folder: Path) -> Archive:
    """Each folder's name is a signer's id. Files count as older if their names come first."""
    archive, count = Archive(folder), 0
    for entry in _entries(folder):
        if not entry.is_dir():
            stray = SetAside("", File(entry.name), "it is not in a signer's folder")
            archive.set_aside.append(stray)
            require_within_limit(count := count + 1)
            continue
        archive.signers[entry.name] = files = []
        for file in _files_under(archive, entry.name, entry.name):
            if _FORGED.search(file.path.removeprefix(entry.name)):
                reason = "its name or folder marks it as forged"
                archive.set_aside.append(SetAside(entry.name, file, reason))
            else:
                files.append(file)
            require_within_limit(count := count + 1)
    if not archive.signers:
        raise InvalidRequest(
            f"{folder} holds no folders; give a folder that has one for each signer, or a CSV file"
        )
    return archive


def _files_under(archive: Archive, signer: str, path: str) -> Iterator[File]:
    if path.count("/") > MAX_DEPTH:
        reason = f"folders are read only {MAX_DEPTH} deep"
        archive.set_aside.append(SetAside(signer, File(path), reason))
        return
    try:
        entries = _entries(archive.folder / path)
    except OSError as error:
        archive.set_aside.append(SetAside(signer, File(path), str(error.strerror)))
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _files_under(archive, signer, f"{path}/{entry.name}")
        else:
            yield File(f"{path}/{entry.name}")


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """By name, with 2 before 10."""
    with os.scandir(folder) as found:
        entries = [entry for entry in found if not _CLUTTER.fullmatch(entry.name)]
    return sorted(entries, key=lambda e: (re.sub(r"\d+", lambda n: n[0].zfill(20), e.name), e.name))
