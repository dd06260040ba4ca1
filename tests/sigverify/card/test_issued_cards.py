"""Cards that are in wallets. Never change these; a new model gets a new folder and a new row."""

import pytest

from sigverify import cards
from tests.sigverify.evaluation.corpus import loops

ISSUED = [
    (
        "102e070054d0a5673b61f99e0c431d1d3b5b2a102ac7e8a92e877254c99a6d3c25774dadc8e19b4b"
        "cf75e56a3b34c1e69b24aeb7b78ab0010eaff67a7bd906de4eb89ec7e9949cc7ad030a84166c7958",
        (0.765, 0.052),
    ),
    (
        "0440021660300985560563918819349770767293568686638781"
        "8992157494688179461396715405840108290600834283547910",
        (0.850, 0.078),
    ),
]


@pytest.mark.parametrize(("text", "scores"), ISSUED, ids=["card", "card-43"])
def test_an_issued_card_still_opens_and_scores_the_same(text, scores):
    verifier, template = cards.unseal(cards.from_text(text), "ann", {7: bytes(range(32))})
    got = [verifier.verify(template, ink).score for ink in (loops(2.3, 0.5), loops(2.6, 1.2))]
    assert got == pytest.approx(scores, abs=0.01)
