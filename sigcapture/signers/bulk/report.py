"""What an import set aside, as a CSV file that is safe to open in a spreadsheet."""

import csv
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sigcapture.errors import InvalidRequest
from sigcapture.signers.bulk.archive import SetAside
from sigcapture.sudo import create_for_user
from sigverify.wording import printable

COLUMNS = "set_aside", "signer", "file", "line", "reason"
_FIRST_BYTES = f'"{COLUMNS[0]}",'.encode("utf-8-sig")
# Also after a separator, since a spreadsheet may split the line at another one than ours.
_FORMULA = re.compile('(^|[,;])(?=[ "]*[-=+@\uff0b\uff0d\uff1d\uff20])')


def described(item: SetAside) -> dict[str, str | int | None]:
    path, line = (printable(item.file.path), item.file.line) if item.file else (None, None)
    kind = "file" if item.file else "signer"
    cells = kind, printable(item.signer), path, line, printable(item.reason)
    return dict(zip(COLUMNS, cells, strict=True))


@contextmanager
def report_file(path: Path) -> Iterator[Callable[[SetAside], None]]:
    """Replaces an earlier report, and no other file."""
    if path.is_file():
        with path.open("rb") as earlier:
            if earlier.read(len(_FIRST_BYTES)) not in (b"", _FIRST_BYTES):
                raise InvalidRequest(f"{path} exists and is not a report; choose another name")
    descriptor = (
        os.open(path, os.O_WRONLY | os.O_TRUNC) if os.path.lexists(path) else create_for_user(path)
    )
    with open(descriptor, "w", buffering=1, encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(COLUMNS)
        yield lambda item: writer.writerow(
            _FORMULA.sub(r"\1'", str(cell or "")) for cell in described(item).values()
        )
