"""What the store adds to a verdict, and whether that grows with the number of signers."""

import os
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import count, product
from pathlib import Path

import sigverify
from benchmarks.harness import ROUNDS, Row
from sigcapture.client import Client
from sigcapture.samples import Source
from sigcapture.signers import schema
from sigcapture.signers.database import Access
from sigcapture.signers.records import Action, PolicySettings, StoreSettings
from sigcapture.signers.registry import Registry
from sigcapture.signers.store import Store
from sigcapture.signers.tables import Kind, inserting
from sigverify.formats import encode_whole
from sigverify.synthesis import Writer
from tests.daemon import Daemon

SIGNERS = 10
CROWD = 100_000
VISITS = 3
FILLER_BYTES = 500
"""Of each value of the crowd. SQLite keeps at least this much of a long one in its tree."""

Job = Callable[[str, sigverify.Signature], Callable[[], object]]
"""Prepares the call that is timed."""
References = dict[str, list[sigverify.Signature]]


def _add_crowd(state: Path, size: int) -> None:
    """Every row and index entry that enrolment makes, with short stand-ins for the ink."""
    with closing(Store.at(state, StoreSettings())) as store, store.tables(Access.WRITE) as tables:
        trail, filler, run = store.trail(tables), bytes(FILLER_BYTES), tables.transaction.run_many
        crowd = [tables.new_signer(f"customer {n}", trail.now) for n in range(size)]
        crowd.sort(key=lambda signer: signer.tag)
        for signer in crowd:
            tables.save(signer)
            trail.add("benchmark", Action.ENROLL, signer.tag)
        kinds = Kind.REFERENCES, Kind.TEMPLATE, Kind.FINGERPRINTS
        rows = (
            {"tag": s.tag, "kind": k, "slot": 0, "padding": filler, "sealed": b""}
            for s in crowd
            for k in kinds
        )
        run(inserting(schema.items), rows)
        digests = ({"tag": s.tag, "digest": os.urandom(16)} for s in crowd for _ in range(5))
        run(inserting(schema.used), digests)


def _writers() -> Iterator[tuple[Writer, list[sigverify.Signature]]]:
    verifier = sigverify.load()
    for writer in map(Writer, count(7000)):
        with suppress(sigverify.EnrollmentError):
            verifier.enroll(references := [writer.sign(seed) for seed in range(5)])
            yield writer, references


def _medians(writers: dict[str, Writer], *jobs: Job) -> list[list[float]]:
    """Wall time, since a durable write waits. Each signature is new, or it would be refused."""
    seconds: list[list[float]] = [[] for _ in jobs]
    seeds = count(100)
    for _ in range(ROUNDS):
        calls: list[list[float]] = [[] for _ in jobs]
        for signer, writer in [*writers.items()] * VISITS:
            ink = writer.sign(next(seeds))
            for job, times in zip(jobs, calls, strict=True):
                call = job(signer, ink)
                start = time.perf_counter()
                call()
                times.append(time.perf_counter() - start)
        for times, medians in zip(calls, seconds, strict=True):
            medians.append(statistics.median(times))
    return seconds


def _bare(log: sqlite3.Connection, references: References) -> Job:
    log.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (x)")
    verifier = sigverify.load()
    templates = {signer: verifier.enroll(inks) for signer, inks in references.items()}

    def call(signer: str, ink: sigverify.Signature) -> None:
        log.execute("INSERT INTO t VALUES (?)", [verifier.verify(templates[signer], ink).score])

    return lambda signer, ink: partial(call, signer, ink)


def _in_store(till: Registry, references: References, source: Source, copies: int = 1) -> Job:
    """With two `copies` of each signer, more take turns than the store keeps templates for."""
    for (signer, inks), copy in product(references.items(), range(copies)):
        till.enroll(f"{signer} {copy}", inks, caller="benchmark")
    turns = count()

    def job(signer: str, ink: sigverify.Signature) -> Callable[[], object]:
        signer += f" {(turn := next(turns)) // SIGNERS % copies}"
        # As in the daemon: upkeep follows each reply, and a check precedes each capture.
        till.maintain()
        if source is Source.PAD:
            till.check_verify(signer, caller="benchmark")
        return partial(till.verify, signer, ink, source, request_id=str(turn), caller="benchmark")

    return job


def _on_socket(client: Client, references: References) -> Job:
    for signer, inks in references.items():
        client.enroll(signer, inks)
    return lambda signer, ink: partial(client.verify, signer, encode_whole(ink))


def rows() -> Iterator[Row]:
    enrolled = dict(zip(map(str, range(SIGNERS)), _writers(), strict=False))
    references = {signer: inks for signer, (_, inks) in enrolled.items()}
    with ExitStack() as stack:
        # Not /tmp, which is often in memory, where a durable write costs nothing.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))

        def till(name: str, crowd: int = 0) -> Registry:
            registry = Registry(folder / name, StoreSettings(), PolicySettings(attempts=1000))
            _add_crowd(folder / name, crowd)
            return stack.enter_context(closing(registry))

        log = stack.enter_context(closing(sqlite3.connect(folder / "log", isolation_level=None)))
        daemon = Daemon(config="[policy]\nattempts = 1000", state=folder / "daemon")
        bare, recent, cold, pad, socket, crowded = _medians(
            {signer: writer for signer, (writer, _) in enrolled.items()},
            _bare(log, references),
            _in_store(till("recent"), references, Source.CALLER),
            _in_store(till("cold"), references, Source.CALLER, copies=2),
            _in_store(till("pad"), references, Source.PAD),
            _on_socket(stack.enter_context(daemon).client, references),
            _in_store(till("crowded", CROWD), references, Source.CALLER, copies=2),
        )
    for what, ours in (
        ("in the store, a signer seen lately", recent),
        ("in the store, any other signer", cold),
        ("in the store, from a pad, learning", pad),
        ("through the socket, ink as JSON, a signer seen lately", socket),
    ):
        yield Row(f"Verify {what}", ours, bare, "the verdict and a durable insert", at_most=True)
    yield Row("Verify among 100,000 signers", crowded, cold, "among 20", must=1.5, at_most=True)
