"""Sales a second, with 200 tills on one PostgreSQL through PgBouncer.

Real tills have processors of their own. Here they would take most of the server's, so there are two
rows. In the first, 200 connected tills take turns to sell on the server's cores, and what they send
is recorded. In the second, all 200 send those same bytes again at once, as fast as they are
answered, to a copy of the database as it was before. Both are against pgbench's TPC-B-like
transaction, through the same PgBouncer.

These customers are newly enrolled. `chain_regulars` has ones whose records have grown.
"""

import asyncio
import multiprocessing
import os
import re
import selectors
import shutil
import socket
import struct
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from multiprocessing.synchronize import Barrier
from pathlib import Path

from benchmarks.customers import Customers
from benchmarks.harness import Row
from benchmarks.postgres import Cluster, Pooler, running_cluster
from benchmarks.store import PARENT
from sigcapture.signers.registry import Registry
from sigcapture.signers.settings import PolicySettings
from sigcapture.store.settings import StoreSettings

TILLS = 200
SALES = 5
"""On each till, after one that is not timed."""
AT_ONCE = 10
"""Tills that sell on each core. With more, they would time out waiting for it."""
ROUNDS = 3
PGBENCH_SECONDS = 4
_READY = b"Z\0\0\0\5"


def _run_tills(folder: Path, customers: Customers, numbers: range, step: Barrier) -> None:
    """One process's share of the tills."""

    def opened(number: int) -> Registry:
        (state := folder / f"till {number}").mkdir()
        shutil.copy(folder / "office/store.key", state)
        url = f"postgresql://till@/recorded?host={folder}&application_name=till{number}"
        till = Registry(state, StoreSettings(url=url), PolicySettings())
        customers.sell(till, number)
        return till

    try:
        step.wait()
        tills = list(map(opened, numbers))
        step.wait()
        step.wait()
        with ThreadPoolExecutor(AT_ONCE) as pool:
            for turn in range(1, SALES + 1):
                list(pool.map(customers.sell, tills, (n + turn * TILLS for n in numbers)))
        step.wait()
    except BaseException:
        step.abort()
        raise


async def _relay(
    pooler: Pooler,
    sent: dict[bytes, bytearray],
    till: asyncio.StreamReader,
    to_till: asyncio.StreamWriter,
) -> None:
    async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter, log: bool) -> None:
        with closing(sink):
            while data := await source.read(2**18):
                sink.write(data)
                if log:
                    sent[name] += data

    server, to_server = await asyncio.open_unix_connection(pooler.socket)
    to_server.write(start_up := await till.read(2**12))
    [name] = re.findall(rb"till\d+", start_up)
    await asyncio.gather(copy(till, to_server, True), copy(server, to_till, False))


def _requests(stream: bytes) -> list[bytes]:
    """Cut after each Query or Sync message, where a till waits for the server."""
    requests, start, end = [], 0, 0
    while end < len(stream):
        kind, length = struct.unpack_from("!cI", stream, end)
        end += 1 + length
        if kind in b"QS":
            requests.append(stream[start:end])
        if kind in b"QSX":
            start = end
    return requests


def _record(
    folder: Path, pooler: Pooler, customers: Customers
) -> tuple[float, list[list[bytes]], list[list[bytes]]]:
    """The seconds that the sales took, and each till's requests before and during them."""
    cores, context = len(os.sched_getaffinity(0)), multiprocessing.get_context("fork")
    step = context.Barrier(cores + 1)
    shares = [(folder, customers, range(core, TILLS, cores), step) for core in range(cores)]
    processes = [context.Process(target=_run_tills, args=share, daemon=True) for share in shares]
    for process in processes:
        process.start()
    sent: dict[bytes, bytearray] = defaultdict(bytearray)
    loop, relay = asyncio.new_event_loop(), partial(_relay, pooler, sent)
    loop.run_until_complete(asyncio.start_unix_server(relay, folder / ".s.PGSQL.5432", backlog=999))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    step.wait()
    step.wait()
    before = {name: bytes(stream) for name, stream in sent.items()}
    start = time.perf_counter()
    step.wait()
    step.wait()
    seconds = time.perf_counter() - start
    for process in processes:
        process.join()
    during = [_requests(bytes(sent[name][len(stream) :])) for name, stream in before.items()]
    return seconds, list(map(_requests, before.values())), during


def _play(connections: list[socket.socket], scripts: list[list[bytes]]) -> float:
    """Seconds to send every request, each once the one before it has been answered."""
    start = time.perf_counter()
    with selectors.DefaultSelector() as selector:
        for connection, script in zip(connections, map(iter, scripts), strict=True):
            selector.register(connection, selectors.EVENT_READ, (script, bytearray()))
            connection.sendall(next(script))
        while selector.get_map():
            for (connection, _, _, (script, reply)), _ in selector.select():
                data = connection.recv(2**16)
                assert data, "the pooler hung up"
                reply += data
                if reply[-6:-1] != _READY:
                    continue
                assert b"SERROR\0" not in reply, bytes(reply)
                reply.clear()
                if request := next(script, None):
                    connection.sendall(request)
                else:
                    selector.unregister(connection)
    return time.perf_counter() - start


def _replay(pooler: Pooler, database: str, *parts: list[list[bytes]]) -> float:
    """The seconds of the last part."""
    body = b"\0\3\0\0user\0till\0database\0%b\0\0" % database.encode()
    with ExitStack() as stack:
        connections = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(TILLS)]
        for connection in connections:
            connection.connect(str(pooler.socket))
        _play(connections, [[struct.pack("!I", 4 + len(body)) + body]] * TILLS)
        return [_play(connections, part) for part in parts][-1]


def _pgbench(cluster: Cluster, pooler: Pooler) -> float:
    """Transactions a second."""
    options = f"--no-vacuum --client={TILLS} --jobs=2 --time={PGBENCH_SECONDS}".split()
    return float(re.findall(r"tps = (\S+)", cluster.run("pgbench", *options, pooler.url("tpc")))[0])


def measure(regulars: bool) -> Iterator[Row]:
    customers, sales = Customers(), TILLS * SALES
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=PARENT)))
        cluster = stack.enter_context(running_cluster(PARENT, fsync="on", max_connections=200))
        pooler = stack.enter_context(Pooler(cluster))
        for name in "tpc", "enrolled":
            cluster.sql(f"CREATE DATABASE {name}")
        # A branch for each of the pool's sessions, so that they seldom wait for one row.
        cluster.run("pgbench", "--initialize", "--scale=20", "-I", "dtGvp", pooler.url("tpc"))
        settings = StoreSettings(url=cluster.url("enrolled"))
        with closing(Registry(folder / "office", settings, PolicySettings())) as office:
            customers.enroll(office, range(TILLS + sales))
            if regulars:
                customers.make_regulars(office, range(TILLS + sales))

        def copy(name: str) -> str:
            cluster.sql(f"CREATE DATABASE {name} TEMPLATE enrolled")
            cluster.sql("CHECKPOINT")
            return name

        copy("recorded")
        seconds, before, during = _record(folder, pooler, customers)
        ours, theirs = [], []
        for turn in range(ROUNDS):
            ours.append(sales / _replay(pooler, copy(f"round{turn}"), before, during))
            theirs.append(_pgbench(cluster, pooler))
    what, against = f"{TILLS} tills through PgBouncer", f"pgbench with {TILLS} clients"
    costs = [1 / rate for rate in theirs]
    sale = "A regular's sale" if regulars else "A sale"
    shared = f"{sale}, {what}, all on the server's cores"
    yield Row(shared, [seconds / sales] * ROUNDS, costs, against)
    alone = f"{sale}, {what}, their requests replayed"
    yield Row(alone, [1 / rate for rate in ours], costs, against, must=0.2, goal=0.5)
    yield Row("The same", ours, unit="sales a second")
    yield Row("Round trips to the server", [sum(map(len, during)) / sales], unit="a sale")


def rows() -> Iterator[Row]:
    return measure(regulars=False)
