import os
import signal
import sqlite3
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import event

from sigcapture import errors
from sigcapture.api.devices import Source
from sigcapture.api.messages import Sign
from sigcapture.signers.attempts import Attempt
from sigcapture.signers.sales.pending import CapturedSale
from sigcapture.signers.settings import PolicySettings
from sigcapture.signers.upkeep import DAY
from sigcapture.store.backup import backup
from sigcapture.store.engines.database import Mode
from sigcapture.store.rotation import retire_keys, rotate
from sigverify import Result, Signature, Verdict
from sigverify.synthesis import Writer
from tests.sigcapture.signers.shop import PAD, dot, doubtful, forged, genuine, same_ink


@contextmanager
def outage(till):
    def refuse(*_):
        raise OSError("down")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(till.registry.store.database, "_transaction", refuse)
        yield


def held(shop):
    with shop.store().transaction(Mode.READ) as tx:
        return tx.held.ids()


def test_a_sale_always_gets_its_signature(till):
    assert [till.sell(forged()).tries_left for _ in range(3)] == [2, 1, 0]
    sales = {
        "guest": till.sell(genuine(), signer=None),
        "not_enrolled": till.sell(genuine(), signer="Bo"),
        "locked": till.sell(genuine()),
        "invalid_card": till.sell(genuine(), card="00"),
    }
    with outage(till):
        sales["store_unavailable"] = till.sell(genuine())
    for cause, signed in sales.items():
        assert (signed.verdict, signed.cause, bool(signed.evidence)) == ("unverified", cause, True)
    assert sales["locked"].locked_seconds == 60
    assert [entry.record for entry in till.audit(limit=5)][::-1] == [s.id for s in sales.values()]
    assert till.check().valid


def test_a_repeat_gets_the_whole_reply_until_it_is_deleted(shop, till):
    first, retry = till.sell(ink := forged(), request_id="1"), till.sell(dot(), request_id="2")
    rotate(shop.store(), "admin", lambda *_: None, may_add_key=True)
    retire_keys(shop.store(), lambda *_: None)
    till = shop.till()
    again = till.sell(None, request_id="1", timeout=5)
    assert (again.repeated, again.evidence, again.tries_left) == (True, first.evidence, 2)
    assert same_ink([again.ink()], [ink])
    assert till.sell(None, request_id="2").reason == retry.reason
    for other in {"sale": "2"}, {"signer": None}, {"terms": "new"}, {"document_sha256": "0" * 64}:
        with pytest.raises(errors.InvalidRequest, match="already used"):
            till.sell(None, request_id="1", **other)
    assert first.evidence[-40:].encode() not in shop.bytes_on_disk()
    till.maintain()
    assert till.registry.upkeep.seconds_until_due() == 3600
    shop.now += 3600
    till.maintain()
    assert held(shop) == []
    with pytest.raises(errors.NoSuchSale):
        till.confirm(first)


def test_an_accept_is_not_repeated_for_a_card_that_was_revoked_since(shop):
    till, writer = shop.till(), Writer(1)
    card = till.issue_card("Ada", [writer.sign(seed) for seed in range(5)])
    asked = {"card": card.text, "request_id": "1"}
    assert till.sell(writer.sign(10), **asked).verdict == "accept"
    assert till.sell(None, **asked).repeated
    till.revoke_card("Ada", card.id)
    with pytest.raises(errors.InvalidRequest, match="revoked"):
        till.sell(None, **asked)


def test_queued_sales_reach_the_store_once(shop, till):
    with outage(till):
        old = till.sell(genuine(), "old")
        shop.now += 3600
        new = till.sell(genuine(), "new", request_id="1")
        till.maintain()
        assert till.sell(None, "new", request_id="1").evidence == new.evidence
    files = {path: path.read_bytes() for path in shop.state.glob("outbox/*")}
    assert [len(data) < 400 for _, data in sorted(files.items())] == [True, False]
    assert not any(b"Ada" in data for data in files.values())
    for _ in range(2):
        (till := shop.till()).maintain()
        assert [entry.record for entry in till.audit(limit=3)] == [new.id, old.id, None]
        assert (held(shop), list(shop.state.glob("outbox/*"))) == ([new.id], [])
        for path, data in files.items():  # As after a kill between the commit and the deletion.
            path.write_bytes(data)
    assert till.confirm(new).references == 4


def test_a_sale_goes_on_when_the_tills_disk_fails_too(shop, till):
    (shop.state / "outbox").touch()
    with outage(till):
        signed = till.sell(genuine())
    assert till.audit()[0].record == signed.id


def test_erasure_removes_held_replies_wherever_they_are(shop, till, tmp_path):
    till.sell(genuine(), signer="Bo")
    other = shop.till()
    with outage(other):
        other.sell(genuine())
    till.sell(genuine())
    backup(shop.store(), tmp_path / "saved", "admin", lambda *_: None)
    with closing(sqlite3.connect(tmp_path / "saved")) as saved:
        assert saved.execute("SELECT * FROM held").fetchall() == []
    till.erase("Ada")
    till.erase("Bo")
    other.audit()
    assert held(shop) == []


def test_a_confirmation_clears_rejections_and_adds_the_signature(till):
    for ink in forged(), forged(), forged():
        last = till.sell(ink)
    confirmed = till.confirm(last)
    assert (confirmed.enrolled, confirmed.references) == (False, 4)
    assert same_ink(till.export("Ada")[3:], [ink])
    assert till.signer("Ada").locked_seconds == 0
    assert (till.confirm(last).repeated, till.confirm(last).id) == (True, confirmed.id)
    with pytest.raises(errors.InvalidRequest, match="already confirmed"):
        till.confirm(last, by="Kim")
    assert till.check().valid


def test_a_copy_or_a_replay_never_becomes_a_reference(till):
    till.sell(ink := genuine())
    assert till.confirm(till.sell(ink)).references == 3
    with pytest.raises(errors.NoSuchSale):
        till.confirm(till.sell(genuine(), source=Source.REPLAY))
    assert till.confirm(till.sell(genuine(), signer=None)).signer is None


def test_a_signer_grows_to_twenty_references_and_loses_the_oldest(shop, till):
    for number in range(21):
        till.confirm(till.sell(genuine(), str(number), "Bo"), "form 7")
    listed = till.registry.admin.references("Bo")
    assert [each.sale for each in listed.references] == [str(number) for number in range(1, 21)]
    assert (listed.summary.consent, listed.summary.learned) == ("form 7", 0)


def test_references_are_listed_removed_and_exported(shop, till, plain):
    admin, enrolled = till.registry.admin, shop.now
    shop.now += 60
    signed = till.sell(genuine(), "7")
    listed = admin.references("Ada").references
    assert [(each.origin, each.time, each.sale) for each in listed[2:]] == [
        ("enrolled", enrolled, None),
        ("learned", shop.now, "7"),
    ]
    exported = admin.export("Ada", caller="admin")
    assert (exported.references, exported.evidence) == (listed, [signed.evidence])
    assert [entry.action for entry in exported.audit] == ["export", "sign", "enroll"]
    for unwanted in listed[3], listed[0], listed[1]:
        admin.remove_reference("Ada", unwanted.id, caller="admin")
    with pytest.raises(errors.InvalidRequest, match="last reference"):
        admin.remove_reference("Ada", listed[2].id, caller="admin")
    till.sell(doubtful())
    assert list(map(len, plain.enrolments[-1])) == [1, 0]


def test_a_signer_on_legal_hold_stays(shop, till):
    till.registry.admin.hold("Ada", True, caller="admin")
    with pytest.raises(errors.InvalidRequest, match="legal hold"):
        till.erase("Ada")
    with pytest.raises(errors.InvalidRequest, match="legal hold"):
        till.enroll("Ada", shop.references(), replace=True)
    shop.now += 20 * DAY
    shop.till(expire_days=10).maintain()
    till.registry.admin.hold("Ada", False, caller="admin")
    shop.till(expire_days=10).maintain()
    assert till.signers() == []


def test_audit_filters_and_search(shop, till):
    till.enroll("ÅSA-7", shop.references())
    shop.now += 10
    shop.till(till="south").sell(genuine(), "7")
    for wanted in {"sale": "7"}, {"till": "south"}, {"since": shop.now}:
        assert [entry.action for entry in till.audit(**wanted)] == ["sign"]
    assert len(till.audit(until=shop.now)) == 2
    assert [each.signer for each in till.signers(search="åsa")] == ["ÅSA-7"]
    till.enroll("Åsa-8", shop.references())
    assert len(till.signers(search="åsa")) == 2
    assert [each.signer for each in till.signers("ÅSA-7", search="åsa")] == ["Åsa-8"]


def test_abandoning_a_signature_ends_the_early_hints_until_an_accept(till):
    def hint(ink):
        interim = till.registry.verifying.prepare(Attempt(caller="till", signer="Ada"))
        till.maintain()
        return interim.is_complete(ink)

    first, second, third = doubtful(), doubtful(), doubtful()
    assert hint(first)
    till.sign(first)
    assert not hint(first)  # A copy is a reject, which always waits.
    till.sign(first)
    assert not hint(dot()) and hint(second)
    till.sign(second)
    assert not hint(forged())  # Cleared before it could count.
    assert not hint(third)
    till.sign(third)
    assert hint(doubtful())


def drafted(till, ink, **asked):
    signing = till.registry.signing
    pending = signing.begin(Sign(sale="1", signer="Ada", **asked), "till")
    signing.look_up(pending)
    till.maintain()
    signing.draft_reply(pending, ink)
    return pending


def complete(till, pending, ink):
    return till.registry.signing.complete(CapturedSale(pending, ink, PAD, False))


def test_a_draft_is_used_only_for_the_same_ink(till, plain, monkeypatch):
    pending = drafted(till, ink := doubtful())
    signed = complete(till, pending, forged())
    assert (signed.verdict, signed.id != pending.draft.id) == ("reject", True)
    pending, twin = drafted(till, ink), drafted(till, ink)
    with monkeypatch.context() as patch:
        patch.setattr(plain, "verify", None)
        signed = complete(till, pending, ink)
    assert (signed.verdict, signed.id) == ("accept", pending.draft.id)
    assert "copy" in complete(till, twin, ink).reason


CHANGES = {
    "reject": lambda shop, till: till.enroll("Ada", shop.references(), replace=True),
    "locked": lambda shop, till: [till.sell(forged()) for _ in range(3)],
    "not_enrolled": lambda shop, till: till.erase("Ada"),
}


@pytest.mark.parametrize("expected", CHANGES)
def test_a_drafted_accept_is_void_once_another_till_changes_the_signer(shop, till, plain, expected):
    pending = drafted(till, ink := doubtful())
    assert pending.draft.interim_result.result.verdict == "accept"
    CHANGES[expected](shop, shop.till())
    plain.verify = lambda *_: Result(Verdict.REJECT, 0.0, "judged anew")
    signed = complete(till, pending, ink)
    assert (signed.cause or signed.verdict) == expected


def test_a_stricter_policy_in_mid_capture_voids_the_draft_and_keeps_the_signature(till):
    ink = doubtful()
    usual, explicit = drafted(till, ink), drafted(till, ink, operating_point="balanced")
    till.registry.reconfigure(PolicySettings(operating_point="strict"))
    assert complete(till, usual, ink).verdict == "reject"
    signed = complete(till, explicit, ink)
    assert (signed.cause, bool(signed.evidence)) == ("cannot_judge", True)


def test_a_store_that_answers_after_the_sale_was_queued_records_nothing(till):
    signing = till.registry.signing
    captured = CapturedSale(drafted(till, ink := forged()), ink, PAD, False)
    assert captured.take_right_to_record()
    signed = signing.complete_without_store(captured, "silent")
    assert signing.complete(captured) is None
    assert [entry.record for entry in till.audit(sale="1")] == [signed.id]
    assert (till.signer("Ada").rejections, till.check().valid) == (0, True)


def test_the_policy_can_be_changed_while_running(till):
    till.registry.reconfigure(PolicySettings(attempts=1, operating_point="strict"))
    assert till.sell(doubtful()).locked_seconds == 60


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_statement_leaves_a_sale_whole_or_absent(sqlite_shop, plain):
    shop = sqlite_shop
    shop.till().enroll("Ada", shop.references())
    for fatal in range(100):
        shop.close()
        if not (child := os.fork()):
            till, left = shop.till(), iter(range(fatal, -1, -1))

            def count_down(*_, left=left):
                if not next(left):
                    os.kill(os.getpid(), signal.SIGKILL)

            event.listen(till.registry.store.database.engine, "after_cursor_execute", count_down)
            try:
                till.sell(forged())
            finally:
                os._exit(0)
        killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        till = shop.till()
        counts = len(till.audit(sale="1")), len(held(shop)), till.signer("Ada").rejections
        assert (counts, till.check().valid) == ((0, 0, 0) if killed else (1, 1, 1), True)
        if not killed:
            break
    assert fatal > 8 and not killed


def looked_up(till, **asked):
    """A sale whose customer is still signing. Call the result with their ink."""
    signing = till.registry.signing
    signing.look_up(pending := signing.begin(Sign(sale="1", signer="Ada", **asked), "cashier"))
    till.maintain()
    return lambda ink: signing.complete(CapturedSale(pending, ink, PAD, False))


@pytest.mark.parametrize("note_is_lost", [False, True])
def test_a_request_that_is_answered_during_the_capture_is_repeated(shop, till, note_is_lost):
    note = (path := shop.state / "audit.head").read_bytes()
    complete = looked_up(till, request_id="1")
    first = shop.till().sell(genuine(), request_id="1")
    if note_is_lost:
        path.write_bytes(note)
    again = complete(genuine())
    assert (again.repeated, again.evidence) == (True, first.evidence)


def test_fingerprints_that_come_during_the_capture_count_and_are_kept(shop, till):
    def moved(ink):
        return Signature(ink.t, ink.x + 5, ink.y, ink.contact, ink.pressure)

    sales, inks = [looked_up(till) for _ in range(2)], [doubtful(), doubtful()]
    assert shop.till().sell(inks[0]).verdict == "accept"
    assert sales[0](moved(inks[0])).verdict == "reject"
    assert sales[1](inks[1]).verdict == "accept"
    assert [till.sell(moved(ink)).verdict for ink in inks] == ["reject"] * 2


def test_a_sale_whose_commit_goes_unanswered_names_the_record_that_it_replaces(till, monkeypatch):
    complete, database = looked_up(till, request_id="1"), till.registry.store.database
    transaction = database._transaction

    @contextmanager
    def unanswered(*arguments):
        with transaction(*arguments) as begun:
            yield begun
        raise OSError("silent")

    with monkeypatch.context() as patch:
        patch.setattr(database, "_transaction", unanswered)
        signed = complete(genuine())
    queued, committed = till.audit(sale="1")
    assert (signed.verdict, signed.id) == ("unverified", queued.record)
    assert f"replaces record {committed.record}" in queued.reason
    assert till.sell(None, request_id="1").evidence == signed.evidence
