"""References are the record. A template is a cache, rebuilt when the model or the ink changes."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sigverify
from sigcapture.api.records import Origin
from sigcapture.errors import EnrollmentRefused
from sigcapture.signers import copies, references
from sigcapture.signers.references import Kept
from sigcapture.store.store import Store, Transaction
from sigcapture.store.tables.signers import Kind, Signer
from sigcapture.store.vault import Damaged
from sigverify.errors import EnrollmentError, ModelError, SignatureError, TemplateError
from sigverify.ink.signature import Ink
from sigverify.verifier import TEMPLATE_REVISION, Template, Verifier
from sigverify.verifiers import warm_up

UNUSABLE = EnrollmentRefused, ModelError
"""Why one signer's template cannot be made."""
_IN_MEMORY = 16


def load_verifier(name: str) -> Verifier[Any]:
    warm_up(verifier := sigverify.load(name))
    return verifier


class Templates:
    """Loads each model once, and keeps the templates that were used last in memory."""

    def __init__(self, store: Store, default_verifier: str | None) -> None:
        self._store = store
        self._default = default_verifier or "default"
        self._verifiers: dict[str, Verifier[Any]] = {}
        self._verifiers_lock = threading.Lock()
        self._recent: OrderedDict[bytes, tuple[bytes, Template]] = OrderedDict()
        self._recent_lock = threading.Lock()

    def verifier(self, name: str | None) -> Verifier[Any]:
        """The first call for a name may compile, so make it outside any transaction."""
        name = name or self._default
        if name not in self._verifiers:
            with self._verifiers_lock:
                self._verifiers[name] = self._verifiers.get(name) or load_verifier(name)
        return self._verifiers[name]

    def change_default(self, name: str | None) -> None:
        """Raises, and changes nothing, if the model cannot be loaded."""
        self.verifier(name := name or "default")
        self._default = name

    def stamp(self, signer: Signer) -> bytes:
        """Names all that a template is made from. One with another stamp is stale."""
        model = self.verifier(signer.enrolment.verifier).model_id
        inks = f"{signer.enrolment.time!r} {signer.enrolment.revision} {signer.learned}"
        return f"{model} {TEMPLATE_REVISION} {inks}\n".encode()

    def in_memory(self, signer: Signer) -> Template | None:
        stamp, template = self._recent.get(signer.tag, (None, None))
        return template if stamp == self.stamp(signer) else None

    def forget(self, tag: bytes) -> None:
        with self._recent_lock:
            self._recent.pop(tag, None)

    def current(self, tx: Transaction, signer: Signer) -> Template:
        template = self.in_memory(signer) or self.stored(tx, signer) or self._rebuild(tx, signer)
        return self._keep(signer, template)

    def fetch(self, tx: Transaction, signer: Signer, *also: Kind) -> list[Kept]:
        """Brings a current template into memory, or else gives the signatures for `prepare`.

        Reads the items of kinds `also` ahead in the same query. Never compiles.
        """
        has_model = self._has_model(signer)
        if has_model and self.in_memory(signer):
            return []
        # Most sales teach a signature, so storing their templates would cost more than it saves.
        if has_model and not signer.learned:
            tx.signers.read_ahead(signer.tag, Kind.TEMPLATE, *also)
            if template := self.stored(tx, signer):
                self._keep(signer, template)
                return []
        else:
            tx.signers.read_ahead(signer.tag, *references.KINDS, *also)
        with suppress(Damaged):  # The verdict reports it.
            return references.load(tx, signer)
        return []

    def prepare(self, signer: Signer, kept: Sequence[Kept]) -> None:
        """Builds a template in memory only. May wait for the compiler."""
        if not self.in_memory(signer):
            self._keep(signer, self._unpack(signer, self.fit(signer, kept)[0].to_bytes()))

    def _has_model(self, signer: Signer) -> bool:
        return (signer.enrolment.verifier or self._default) in self._verifiers

    def _keep(self, signer: Signer, template: Template) -> Template:
        """Unpacking a template costs more than a verdict does."""
        with self._recent_lock:
            self._recent[signer.tag] = self.stamp(signer), template
            self._recent.move_to_end(signer.tag)
            if len(self._recent) > _IN_MEMORY:
                self._recent.popitem(last=False)
        return template

    def stored(self, tx: Transaction, signer: Signer) -> Template | None:
        with suppress(Damaged, TemplateError):
            data = tx.signers.items(signer.tag, Kind.TEMPLATE).get(0, b"")
            if data.startswith(stamp := self.stamp(signer)):
                return self._unpack(signer, data[len(stamp) :])
        return None

    def _unpack(self, signer: Signer, data: bytes) -> Template:
        template: Template = self.verifier(signer.enrolment.verifier).template_from_bytes(data)
        return template

    def save(self, tx: Transaction, signer: Signer, packed: bytes) -> None:
        tx.signers.put_item(signer.tag, Kind.TEMPLATE, 0, self.stamp(signer) + packed)

    def _rebuild(self, tx: Transaction, signer: Signer) -> Template:
        self.save(tx, signer, packed := self.build(tx, signer).to_bytes())
        # From its bytes, so that the first verdict is exactly what later ones will be.
        return self._unpack(signer, packed)

    def build(self, tx: Transaction, signer: Signer, without: Ink | None = None) -> Template:
        """Saves nothing. Leaves out any learned signature of which `without` is a copy."""
        kept = references.load(tx, signer)
        others = [
            each
            for each in kept
            if each.origin is not Origin.LEARNED or not copies.is_copy(without, each.ink)
        ]
        return self.fit(signer, others)[0]

    def variants(self, signer: Signer, kept: Sequence[Kept]) -> dict[Kept, int | None]:
        """For each that was not learned. None for one that the model leaves out."""
        usable = self.fit(signer, kept)[1]
        confirmed = [each for each in kept if each.origin is Origin.CONFIRMED]
        numbers = self.verifier(signer.enrolment.verifier).variants(
            [each.ink for each in usable], [each.ink for each in confirmed]
        )
        found = dict(zip(usable + confirmed, numbers, strict=True))
        return {each: found.get(each) for each in kept if each.origin is not Origin.LEARNED}

    def fit(self, signer: Signer, kept: Sequence[Kept]) -> tuple[Template, list[Kept]]:
        """Also gives the enrolled references that it used: a new model may set some aside."""
        verifier = self.verifier(signer.enrolment.verifier)
        usable = [each for each in kept if each.origin is Origin.ENROLLED]
        learned = references.inks(kept, Origin.LEARNED)
        confirmed = references.inks(kept, Origin.CONFIRMED)
        while True:
            try:
                return verifier.enroll([each.ink for each in usable], learned, confirmed), usable
            except (EnrollmentError, SignatureError) as error:
                set_aside = error.set_aside if isinstance(error, EnrollmentError) else ()
                rest = [each for index, each in enumerate(usable) if index not in set_aside]
                if len(rest) == len(usable) or not (rest or confirmed):
                    raise EnrollmentRefused(
                        f"the model {verifier.name} cannot use this signer's references ({error});"
                        " enrol them again"
                    ) from None
                usable = rest
