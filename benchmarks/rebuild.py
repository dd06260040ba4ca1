"""`store rebuild`, from the command's start to its exit.

The store has 2,000 signers, or 10,000 with SIGCAPTURE_FAULTS=full.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.bulk import timed
from benchmarks.customers import Customers
from benchmarks.harness import Row
from benchmarks.store import FULL, PARENT
from sigcapture.signers.registry import Registry
from sigcapture.signers.settings import PolicySettings
from sigcapture.store import schema
from sigcapture.store.engines.database import Mode
from sigcapture.store.settings import StoreSettings
from sigcapture.store.store import Store
from sigcapture.store.tables.signers import Kind

SIGNERS = 10_000 if FULL else 2000


def _rebuild(cores: int, state: Path) -> float:
    with closing(Store(state, StoreSettings())) as store, store.transaction(Mode.WRITE) as tx:
        tx.connection.execute(schema.items.delete().filter_by(kind=Kind.TEMPLATE.value))
    seconds, output = timed(
        cores, *["-m", "sigcapture", "store", "rebuild", "--json", "--state"], state
    )
    assert json.loads(output)["rebuilt"] == SIGNERS
    return seconds


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=PARENT) as name:
        with closing(Registry(state := Path(name), StoreSettings(), PolicySettings())) as till:
            Customers().enroll(till, range(SIGNERS))
        title = f"`store rebuild` of {SIGNERS:,} signers on two cores"
        yield Row(title, [_rebuild(2, state)], [_rebuild(1, state)], "on one", must=1.6, goal=1.9)
