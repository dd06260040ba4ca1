"""Enrolment and verdicts of the card and 1993 verifiers, on usual and on very long ink."""

from collections.abc import Iterator
from functools import partial

import sigverify
from benchmarks.harness import Row, timings
from benchmarks.verdict import signatures
from sigverify import cards

KEY = cards.CardKey(1, bytes(cards.KEY_BYTES))


def rows() -> Iterator[Row]:
    for seconds, count in (3, 5), (30, 20):
        test, *references = signatures(count + 1, seconds)
        for name in "card", "bromley-1", "bromley-2":
            verifier = sigverify.load(name)
            enroll = partial(verifier.enroll, references)
            verify = partial(verifier.verify, enroll(), test)
            for what, job in ("enrolment", enroll), ("samples to verdict", verify):
                yield Row(
                    f"{name}: {what}, {seconds} s, {count} references", *timings(job, rounds=3)
                )
    card = cards.seal(sigverify.load("card").enroll(signatures(5, 3)), "ann", KEY)
    yield Row("card: unsealing, 3 s", *timings(partial(cards.unseal, card, "ann", {1: KEY.secret})))
