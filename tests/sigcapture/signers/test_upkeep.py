import sqlite3
from contextlib import closing

from sigcapture.signers.upkeep import DAY
from sigcapture.store.tables import audit
from tests.sigcapture.signers.shop import doubtful, forged, genuine


def test_a_fault_in_upkeep_is_logged_and_stops_no_other_task(shop, till, plain, caplog):
    till.enroll("Bo", shop.references())
    shop.now += 20 * DAY
    till = shop.till(expire_days=10)
    till.sign(genuine())
    till.prepare("Ada")
    plain.enroll = lambda *inks: 1 / 0
    till.maintain()
    assert "rebuilding a template failed" in caplog.text and "ZeroDivisionError" in caplog.text
    assert [entry.signer for entry in till.signers()] == ["Ada"]


def test_the_audit_trail_is_kept_within_its_age_and_length(shop, till):
    shop.now += 399 * DAY
    for _ in range(4):
        till.sign(doubtful())
    till.maintain()
    assert len(till.audit()) == 5
    shop.now += 2 * DAY
    till.maintain()
    assert [entry.action for entry in till.audit()] == ["verify"] * 4
    newest = till.audit(limit=3)
    shop.till(audit_entries=3).maintain()
    assert till.audit() == newest


def test_inactive_signers_expire_only_when_configured(shop, till):
    till.enroll("Bo", shop.references())
    shop.now += 20 * DAY
    till.sign(genuine())
    till.sign(forged(), "Bo")
    shop.now += 20 * DAY
    till.maintain()
    assert till.health().signers == 2
    shop.till(expire_days=30).maintain()
    assert [entry.signer for entry in till.signers()] == ["Ada"]
    assert till.audit("Bo")[0].action == "expire"


def test_retention_goes_on_past_one_batch(shop, till, monkeypatch):
    monkeypatch.setattr(audit, "_TRIM_BATCH", 4)
    for _ in range(10):
        till.unlock("Ada")
    shop.till(audit_entries=2).maintain()
    assert len(till.audit()) == 2


def test_an_erasure_during_a_backup_is_scrubbed_afterwards(sqlite_shop, plain):
    till = sqlite_shop.till()
    till.enroll("Ada", sqlite_shop.references())
    with closing(sqlite3.connect(sqlite_shop.state / "signers.db")) as reader:
        reader.execute("BEGIN")
        [(sealed,)] = reader.execute("SELECT sealed FROM items WHERE kind = 1")
        till.erase("Ada")
        assert sealed[2:18] in sqlite_shop.bytes_on_disk()
    till.maintain()
    assert sealed[2:18] not in sqlite_shop.bytes_on_disk()
