"""Many signers made quickly from a few writers, and a whole sale without a pad or a socket."""

from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from benchmarks.store import enrollable_writers
from sigcapture.api.devices import Device, Source
from sigcapture.api.messages import Sign, Signed
from sigcapture.signers.references import Provenance, learn
from sigcapture.signers.registry import Registry
from sigcapture.signers.sales.pending import CapturedSale
from sigcapture.store.engines.database import Mode
from sigcapture.store.tables.signers import Kind
from sigverify import Signature
from sigverify.verifier import MAX_LEARNED

WRITERS = 10
_PAD = Device(
    id="pad", name="Pad", transport="serial", profile="test", width=100, height=50, rate=100,
    pressure=True, hover=False, source=Source.PAD,
)  # fmt: skip


class Customers:
    """Customer N has writer N % 10's references, and signs once."""

    def __init__(self) -> None:
        self._writers = list(islice(enrollable_writers(), WRITERS))
        self._inks = [[writer.sign(100 + n) for n in range(7)] for writer, _ in self._writers]

    def enroll(self, till: Registry, numbers: Iterable[int]) -> None:
        """Enrols the first of each writer, and copies that record for the rest."""
        firsts: dict[int, str] = {}
        for number in numbers:
            first = firsts.setdefault(number % WRITERS, name := str(number))
            if first == name:
                till.enrolling.enroll(name, self._writers[number % WRITERS][1], caller="benchmark")
                continue
            with till.store.transaction(Mode.WRITE) as tx:
                model, signer = tx.signers.get(tx.vault.tag(first)), tx.signers.new(name, tx.now)
                assert model
                signer.enrolment = replace(model.enrolment, signer=name)
                signer.fingerprints = model.fingerprints
                for kind in Kind.REFERENCES, Kind.TEMPLATE, Kind.FINGERPRINTS:
                    tx.signers.put_item(signer.tag, kind, 0, tx.signers.items(model.tag, kind)[0])
                tx.signers.save(signer)

    def make_regulars(self, till: Registry, numbers: Iterable[int]) -> None:
        """Gives each as many learned signatures as a signer keeps."""
        earlier = [[w.sign(200 + n) for n in range(MAX_LEARNED)] for w, _ in self._writers]
        for number in numbers:
            with till.store.signer_transaction(str(number)) as (tx, tag):
                signer = tx.signers.get(tag)
                assert signer
                for ink in earlier[number % WRITERS]:
                    learn(tx, signer, ink, Provenance(tx.now))
                tx.signers.save(signer)

    def ink(self, number: int) -> Signature:
        inks = self._inks[number % WRITERS]
        return inks[number // WRITERS % len(inks)]

    def sell(self, till: Registry, number: int) -> None:
        """All that the daemon does for `Sign`, with the upkeep before and after the signature."""
        name, ink = str(number), self.ink(number)
        pending = till.signing.begin(Sign(sale=name, request_id=name, signer=name), "benchmark")
        till.signing.look_up(pending)
        till.upkeep.run()
        signed = till.signing.complete(CapturedSale(pending, ink, _PAD, may_ask_again=False))
        assert isinstance(signed, Signed) and signed.verdict in ("accept", "reject"), signed
        till.upkeep.run()
