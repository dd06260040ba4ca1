import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sigcapture.api.devices import Source
from sigcapture.errors import InvalidRequest, NoSuchSigner, PermissionDenied, SignerLocked
from sigcapture.signers.settings import PolicySettings
from sigverify import OperatingPoint, Signature
from tests.sigcapture.signers.shop import Shop, dot, doubtful, forged, genuine, same_ink


def lock(till):
    return [till.sign(forged()).locked_seconds for _ in range(3)]


def test_three_rejections_lock_for_a_time_that_grows_across_restarts(shop, till):
    for seconds in (60, 240, 960, 3840, 15_360, 61_440, 86_400, 86_400):
        assert lock(till) == [0, 0, seconds]
        till.close()
        till = shop.till()
        shop.now += seconds - 1
        with pytest.raises(SignerLocked) as refusal:
            till.sign(genuine())
        assert refusal.value.seconds == 1
        with pytest.raises(SignerLocked):
            till.prepare("Ada")
        shop.now += 1
    assert till.sign(genuine()).verdict == "accept"
    assert lock(till) == [0, 0, 60]
    till.unlock("Ada")
    assert till.sign(genuine()).verdict == "accept"


def test_a_flood_of_refusals_cannot_push_out_the_audit_trail(till):
    lock(till)
    for _ in range(50):
        with pytest.raises(SignerLocked):
            till.prepare("Ada")
    assert len(till.audit()) == 1 + 3 + 10


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from([genuine, forged, forged, dot, "replay", "wait"]), max_size=14))
def test_only_rejections_in_a_row_count(shop, till, steps):
    till.unlock("Ada")
    run, locked = 0, False
    for step in steps:
        if step == "wait":
            shop.now, locked = shop.now + 86_400, False
            continue
        ink, source = (genuine(), Source.REPLAY) if step == "replay" else (step(), Source.PAD)
        if locked:
            with pytest.raises(SignerLocked):
                till.sign(ink, source=source)
            continue
        till.sign(ink, source=source)
        run = {genuine: 0, forged: run + 1}.get(step, run)
        locked = step is forged and run % 3 == 0
        assert till.signer("Ada").rejections == run


def test_guesses_at_once_from_two_tills_get_three_verdicts(shop, till):
    def guess(at, ink):
        try:
            return at.sign(ink).verdict
        except SignerLocked:
            return "locked"

    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(guess, [till, shop.till()] * 8, [forged() for _ in range(16)])
        assert Counter(answers) == {"reject": 3, "locked": 13}


def test_two_tills_that_update_one_signer_lose_nothing(shop, till):
    inks = [genuine() for _ in range(20)]
    tills = [shop.till(PolicySettings(attempts=100), till=name) for name in ("north", "south")] * 10
    with ThreadPoolExecutor(8) as pool:
        first = list(pool.map(lambda at, ink: at.sign(ink).verdict, tills, inks))
        again = list(pool.map(lambda at, ink: at.sign(ink).verdict, tills[::-1], inks))
    assert (first, again) == (["accept"] * 20, ["reject"] * 20)
    assert (till.signer("Ada").rejections, till.signer("Ada").learned) == (20, 5)
    assert Counter(entry.till for entry in till.audit()[:-1]) == {"north": 20, "south": 20}


def test_one_signature_presented_at_two_tills_at_once_is_accepted_once(shop, till):
    ink = genuine()
    with ThreadPoolExecutor(3) as pool:
        verdicts = pool.map(lambda at: at.sign(ink).verdict, [till, shop.till(), till])
        assert sorted(verdicts) == ["accept", "reject", "reject"]


def test_an_accepted_signature_is_refused_even_when_altered(shop, till):
    ink = genuine()
    noise = np.random.default_rng(0).normal(0, 0.01, len(ink))
    altered = Signature(ink.t + 9, ink.x * 1.2 + noise, ink.y * 1.2 - 7, ink.contact, ink.pressure)
    assert till.sign(ink).verdict == "accept"
    for copy in ink, altered:
        outcome = shop.till().sign(copy, source=Source.CALLER)
        assert (outcome.verdict, outcome.score) == ("reject", 0)
        assert "copy" in outcome.reason
    assert till.signer("Ada").rejections == 2


def test_an_exact_copy_is_refused_long_after_its_fingerprint_has_gone(sqlite_shop, plain):
    till = sqlite_shop.till(PolicySettings(learn=False))
    till.enroll("Ada", sqlite_shop.references())
    inks = [genuine() for _ in range(280)]
    assert {till.sign(ink).verdict for ink in inks} == {"accept"}
    old = inks[-240]
    assert till.sign(inks[0]).verdict == "reject"
    assert till.sign(Signature(old.t, old.x + 1, old.y, old.contact, old.pressure)).score == 0


def test_replaced_references_cannot_be_presented(shop, till):
    old = till.export("Ada")
    till.enroll("Ada", shop.references(), replace=True)
    assert till.sign(old[0]).verdict == "reject"


def test_a_repeated_request_gets_its_first_result_at_no_cost(shop, till):
    ink = genuine()
    assert till.prepare("Ada", "sale 1") is None
    first = till.sign(ink, source=Source.CALLER, request_id="sale 1")
    again = shop.till().sign(ink, source=Source.CALLER, request_id="sale 1")
    assert (again.verdict, again.score, again.source) == ("accept", first.score, "caller")
    assert again.repeated
    till.sign(genuine(), request_id="sale 0")
    forgery = forged()
    for _ in range(5):
        assert till.sign(forgery, request_id="sale 2").verdict == "reject"
    assert till.signer("Ada").rejections == 1
    till.sign(forged()), till.sign(forged())
    assert till.prepare("Ada", "sale 0").verdict == "accept"


@pytest.mark.parametrize(
    "other", [{"signer": "Bo"}, {"prompt": "Total 900"}, {"operating_point": OperatingPoint.STRICT}]
)
def test_a_request_id_is_refused_for_any_other_request(shop, till, other):
    till.enroll("Bo", shop.references())
    sale = {"signer": "Ada", "request_id": "1", "prompt": "Total 9"}
    till.sign(doubtful(), **sale)
    with pytest.raises(InvalidRequest, match="already used"):
        till.prepare(**sale | other)
    with pytest.raises(InvalidRequest, match="already used"):
        till.sign(genuine(), **sale | other)
    assert till.prepare(**sale).repeated


def test_a_request_id_never_answers_for_other_ink_or_another_enrolment(shop, till):
    ink = genuine()
    till.sign(ink, source=Source.CALLER, request_id="supplied")
    till.sign(genuine(), request_id="pad")
    slower = Signature(ink.t * 3, ink.x, ink.y, ink.contact, ink.pressure)
    for other, request_id in (forged(), "supplied"), (slower, "supplied"), (ink, "pad"):
        with pytest.raises(InvalidRequest):
            till.sign(other, source=Source.CALLER, request_id=request_id)
    with pytest.raises(InvalidRequest):
        till.prepare("Ada", "supplied")
    till.erase("Ada")
    with pytest.raises(NoSuchSigner):
        till.prepare("Ada", "pad")
    shop.now += 1
    till.enroll("Ada", shop.references())
    with pytest.raises(InvalidRequest):
        till.prepare("Ada", "pad")
    shop.now += 3600
    assert till.prepare("Ada", "pad") is None


def test_lanes_that_number_their_sales_alike_get_their_own_results(shop, till):
    lanes = [
        (till, {"device": "left"}),
        (till, {"device": "right"}),
        (till, {"device": "left", "caller": "someone else"}),
        (shop.till(till="next door"), {"device": "left"}),
    ]
    for (at, lane), ink in zip(lanes, [genuine, forged, doubtful, dot], strict=True):
        assert at.prepare("Ada", "1", **lane) is None
        at.sign(ink(), request_id="1", **lane)
    assert [at.prepare("Ada", "1", **lane).score for at, lane in lanes] == [0.9, 0.1, 0.6, 0]


@pytest.mark.postgres
def test_tills_of_a_chain_with_one_host_name_do_not_share_request_ids(cluster, tmp_path, plain):
    url = cluster.new_database()
    with Shop(tmp_path / "north", url) as north, Shop(tmp_path / "south", url) as south:
        north.till().enroll("Ada", north.references())
        north.till().sign(genuine(), request_id="1")
        key = shutil.copy(north.state / "store.key", tmp_path)
        assert south.till(key_file=key).prepare("Ada", "1") is None
        assert north.till().prepare("Ada", "1").repeated


def test_a_check_is_audited_and_changes_nothing_even_for_a_locked_signer(till):
    archived = genuine()
    till.sign(archived)
    lock(till)
    before = till.signer("Ada")
    for ink, verdict in [(archived, "accept"), (forged(), "reject")] * 4:
        assert till.sign(ink, source=Source.CALLER, request_id="1", check=True).verdict == verdict
    assert till.signer("Ada") == before
    assert [entry.action for entry in till.audit(limit=9)] == ["check"] * 8 + ["verify"]


def test_a_caller_can_tighten_the_operating_point_but_not_loosen_it(shop, till):
    assert till.sign(doubtful()).verdict == "accept"
    assert till.sign(doubtful(), operating_point=OperatingPoint.STRICT).verdict == "reject"
    with pytest.raises(PermissionDenied):
        till.sign(doubtful(), operating_point=OperatingPoint.LENIENT)
    strict = shop.till(PolicySettings(operating_point=OperatingPoint.STRICT))
    assert strict.sign(doubtful()).verdict == "reject"
    with pytest.raises(PermissionDenied):
        strict.prepare("Ada", operating_point=OperatingPoint.BALANCED)


def test_a_replay_has_no_side_effects(till):
    ink, forgery = genuine(), forged()
    till.sign(forged())
    before = till.signer("Ada")
    for _ in range(4):
        assert till.sign(ink, source=Source.REPLAY, request_id="1").verdict == "accept"
        assert till.sign(forgery, source=Source.REPLAY).verdict == "reject"
    assert till.signer("Ada") == before
    assert till.prepare("Ada", "1") is None
    assert till.sign(ink).verdict == "accept"
    assert till.sign(ink, source=Source.REPLAY).verdict == "accept"


def test_only_confident_accepts_from_a_pad_are_learned(shop, till, plain):
    till.sign(genuine(), source=Source.CALLER)
    till.sign(genuine(), source=Source.REPLAY)
    till.sign(doubtful())
    till.sign(forged())
    shop.till(PolicySettings(learn=False)).sign(genuine())
    till.maintain()
    assert len(plain.enrolments) == 1
    accepted = [genuine() for _ in range(7)]
    for ink in accepted:
        till.sign(ink)
    till.prepare("Ada")
    till.maintain()
    references, learned = plain.enrolments[-1]
    assert same_ink(references, plain.enrolments[0][0])
    assert same_ink(learned, accepted[-5:])
    rebuilds = len(plain.enrolments)
    till.sign(doubtful())
    assert len(plain.enrolments) == rebuilds
    assert till.enroll("Ada", shop.references(), replace=True).learned == 0
