import pytest

from sigcapture.errors import (
    EnrollmentRefused,
)
from sigcapture.signers import templates
from sigcapture.signers.bulk.rebuilding import rebuild
from sigcapture.signers.templates import Templates
from sigcapture.store.engines.database import Mode
from sigcapture.store.tables.signers import Kind
from sigverify import EnrollmentError
from sigverify.errors import ModelError
from tests.sigcapture.signers.shop import doubtful, genuine, same_ink


def rebuild_all(shop):
    store = shop.store()
    return rebuild(store, Templates(store, None), lambda *_: None)


def test_a_new_model_rebuilds_every_template_from_its_references(shop, till, plain):
    references = {"Ada": till.export("Ada"), "Bo": shop.references(), "Cy": shop.references()}
    till.enroll("Bo", references["Bo"])
    till.enroll("Cy", references["Cy"])
    plain.model_id, plain.TEMPLATE, plain.enrolments = "new", b"another layout", []
    assert till.sign(doubtful()).verdict == "accept"
    assert rebuild_all(shop) == (2, 0)
    assert {till.sign(doubtful(), signer).verdict for signer in references} == {"accept"}
    assert len(plain.enrolments) == 3
    for inks in references.values():
        assert any(same_ink(inks, used) for used, _ in plain.enrolments)


def test_a_new_model_may_set_references_aside_but_none_is_lost(till, plain):
    enroll, fewest = plain.enroll, 2

    def choosy(references, learned=(), confirmed=()):
        if len(references) != fewest:
            raise EnrollmentError("unlike the others", [0])
        return enroll(references, learned)

    plain.model_id, plain.enroll = "new", choosy
    assert till.sign(doubtful()).verdict == "accept"
    plain.model_id, fewest = "newer", 9
    with pytest.raises(EnrollmentRefused, match="enrol them again"):
        till.sign(doubtful())
    assert len(till.export("Ada")) == 3


def test_rebuilding_loads_models_between_transactions_and_passes_a_lost_one(
    shop, till, plain, monkeypatch
):
    for name in "own", "lost":
        till.enroll(name, shop.references(), name)

    def load(name):
        for signer in "Ada", "own", "lost":
            till.unlock(signer)  # This would wait for a transaction, and then fail.
        if name == "lost":
            raise ModelError("no model")
        return plain

    monkeypatch.setattr(templates, "load_verifier", load)
    plain.model_id = "new"
    assert rebuild_all(shop) == (2, 1)


def test_a_stale_template_is_rebuilt_while_the_customer_signs(till, plain):
    till.maintain()
    assert not till.registry.upkeep.is_due()
    plain.model_id = "new"
    till.prepare("Ada")
    assert till.registry.upkeep.is_due()
    till.maintain()
    assert (len(plain.enrolments), till.registry.upkeep.is_due()) == (2, False)


def test_a_sale_stores_no_template_and_the_next_builds_it_beforehand(shop, till, plain):
    def stored():
        with shop.store().transaction(Mode.READ) as tx:
            return tx.signers.items(tx.vault.tag("Ada"), Kind.TEMPLATE)

    before = stored()
    till.sell(learned := genuine())
    till.maintain()
    (other := shop.till()).prepare("Ada")
    other.maintain()
    assert len(plain.enrolments) == 2 and same_ink(plain.enrolments[1][1], [learned])
    assert other.sign(genuine()).verdict == "accept"
    assert (len(plain.enrolments), stored()) == (2, before)
