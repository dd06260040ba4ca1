import msgspec
import pytest

from sigcapture.errors import (
    SignerLocked,
)
from tests.sigcapture.signers.shop import forged, genuine


def test_the_audit_trail_says_who_did_what_and_forgets_an_erased_name(shop, till):
    till.sign(genuine(), caller="till user")
    for _ in range(3):
        till.sign(forged())
    with pytest.raises(SignerLocked):
        till.prepare("Ada")
    till.unlock("Ada", caller="manager")
    till.export("Ada", caller="manager")
    entries = till.audit()[::-1]
    assert [(e.caller, e.action, e.verdict) for e in entries] == [
        ("cashier", "enroll", None),
        ("till user", "verify", "accept"),
        *[("cashier", "verify", "reject")] * 3,
        ("cashier", "verify", None),
        ("manager", "unlock", None),
        ("manager", "export", None),
    ]
    assert (entries[1].score, entries[1].source, entries[1].time) == (0.9, "pad", shop.now)
    assert till.audit(before=entries[3].id, limit=2) == entries[2:0:-1]
    till.erase("Ada")
    assert b"Ada" not in msgspec.json.encode(till.audit())
    assert [entry.action for entry in till.audit("Ada", limit=2)] == ["erase", "export"]
    assert till.audit("Bo") == []


def test_status_counts_a_large_store_only_every_ten_minutes(shop, till, monkeypatch):
    monkeypatch.setattr("sigcapture.signers.admin._QUICK_COUNT", 1)
    counts = [till.health().signers]
    for name in "Bo", "Cy":
        till.enroll(name, shop.references())
        counts.append(till.health().signers)
    shop.now += 600
    assert [*counts, till.health().signers] == [1, 2, 2, 3]
