"""Digests of signatures that may not be presented again, and the checksum that guards them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter

from sqlalchemy import Connection, bindparam, select, text

from sigcapture.store.schema import signers, used
from sigcapture.store.tables.signers import Signer, SignerTables
from sigcapture.store.vault import Damaged, Vault

INSERT_IF_UNUSED = text(
    "INSERT INTO used (tag, digest) VALUES (:tag, :digest) ON CONFLICT DO NOTHING"
)
_DIGESTS = select(used.c.digest).where(used.c.tag == bindparam("of_tag"))
_BY_SIGNER = (
    select(signers.c.tag, signers.c.sealed, used.c.digest)
    .outerjoin(used, used.c.tag == signers.c.tag)
    .order_by(signers.c.tag)
    .execution_options(yield_per=2000)
)


class UsedTable:
    """Adding changes the signer's checksum, so save the signer afterwards."""

    def __init__(self, connection: Connection, vault: Vault, signers: SignerTables) -> None:
        self._connection = connection
        self._vault = vault
        self._signers = signers

    def add(self, signer: Signer, digest: bytes) -> bool:
        """False if the signature with this digest was used before."""
        checksum = signer.enrolment.used or self._checksum(self._digests(signer.tag))
        row = {"tag": signer.tag, "digest": digest}
        if is_new := self._connection.execute(INSERT_IF_UNUSED, row).rowcount > 0:
            signer.amend(used=self._checksum([digest], checksum))
        return is_new

    def add_all(self, signer: Signer, digests: Sequence[bytes]) -> None:
        known = self._digests(signer.tag)
        if new := set(digests).difference(known):
            rows = [{"tag": signer.tag, "digest": digest} for digest in new]
            self._connection.execute(INSERT_IF_UNUSED, rows)
            signer.amend(used=self._checksum(new, signer.enrolment.used or self._checksum(known)))

    def altered(self) -> Iterator[bytes]:
        """The tags of signers whose rows do not match their checksum."""
        with self._connection.execute(_BY_SIGNER) as everyones:
            for (tag, sealed), rows in groupby(everyones, itemgetter(0, 1)):
                found = self._checksum(digest for _, _, digest in rows if isinstance(digest, bytes))
                with suppress(Damaged):
                    if self._signers.open_enrolment(tag, sealed).used not in (None, found):
                        yield tag

    def vouch_for_all(self) -> None:
        """After a restore, which keeps the rows that were added since the backup."""
        for signer in filter(None, map(self._signers.get, list(self.altered()))):
            signer.amend(used=self._checksum(self._digests(signer.tag)))
            self._signers.save(signer)

    def _digests(self, tag: bytes) -> Sequence[bytes]:
        return self._connection.scalars(_DIGESTS, {"of_tag": tag}).all()

    def _checksum(self, digests: Iterable[bytes], start: bytes = b"") -> bytes:
        """A sum, so that a sale adds to it without reading the rest."""
        terms = (int.from_bytes(self._vault.digest(b"used", digest)) for digest in digests)
        return (sum(terms, int.from_bytes(start)) % 2**128).to_bytes(16)
