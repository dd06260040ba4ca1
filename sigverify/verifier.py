"""What every verification method offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from sigverify.ink.signature import Ink

MAX_REFERENCES = 20
MAX_LEARNED = 5
MAX_VARIANTS = 3
"""Different signatures of one signer, such as a full name and initials."""
EARLY_PAUSE = 0.35
"""Seconds that the pen must have been up before `Verifier.is_complete` is worth asking."""
TEMPLATE_REVISION = 3
"""Rises when verifiers see ink differently, so that a store rebuilds its templates."""


class Verdict(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    RETRY = "retry"


class OperatingPoint(StrEnum):
    """How many skilled forgeries may pass: 1%, 5% or 20%. Listed strictest first."""

    STRICT = "strict"
    BALANCED = "balanced"
    LENIENT = "lenient"


@dataclass(frozen=True, slots=True)
class Result:
    verdict: Verdict
    score: float
    """0..1, higher is more genuine; 0 on retry."""
    reason: str
    confident: bool = False
    """An accept that is safe to learn from: see `Verifier.enroll`."""


class Template(Protocol):
    def to_bytes(self) -> bytes: ...


TemplateT = TypeVar("TemplateT", bound=Template)


class Verifier(Protocol[TemplateT]):
    """Safe to share between threads."""

    @property
    def name(self) -> str: ...

    @property
    def model_id(self) -> str:
        """Changes whenever templates made before would no longer be valid."""

    @property
    def trained_on(self) -> frozenset[str]:
        """The writers that its weights or thresholds have seen, as `svc2004-task2/7`."""

    def enroll(
        self,
        references: Sequence["Ink"],
        learned: Sequence["Ink"] = (),
        confirmed: Sequence["Ink"] = (),
    ) -> TemplateT:
        """Raises EnrollmentError with the reason.

        `learned` holds the signer's latest confident accepts, oldest first, at most MAX_LEARNED.
        `confirmed` holds signatures that a person vouched for, oldest first. They count as
        references, and `references` may then be empty. One that is of no use is left out, never
        refused, and past MAX_REFERENCES in all the oldest of them are left out.
        """

    def variants(self, references: Sequence["Ink"], confirmed: Sequence["Ink"]) -> list[int | None]:
        """For each of both, in that order, its variant from 0; None if `enroll` leaves it out."""

    def verify(
        self,
        template: TemplateT,
        signature: "Ink",
        operating_point: OperatingPoint = OperatingPoint.BALANCED,
    ) -> Result: ...

    def is_complete(
        self,
        template: TemplateT,
        signature: "Ink",
        operating_point: OperatingPoint = OperatingPoint.BALANCED,
    ) -> bool:
        """Whether the ink so far is a whole signature that `verify` would accept.

        False where the method cannot tell.
        """

    def template_from_bytes(self, data: bytes) -> TemplateT:
        """Raises TemplateError if the data is damaged or another model made it."""
