"""Everything that sigverify raises for a user's mistake. Messages never hold ink."""

from collections.abc import Sequence


class SigverifyError(ValueError):
    """Base of the errors below."""


class SignatureError(SigverifyError):
    """The ink is malformed, past a limit, or of a kind that this verifier cannot judge."""


class FormatError(SigverifyError):
    """A file cannot be read or written in the format asked for."""


class ModelError(SigverifyError):
    """A model is unknown or damaged."""


class TemplateError(SigverifyError):
    """A template is damaged, or was made by another model."""


class EnrollmentError(SigverifyError):
    """The references cannot make a safe template.

    `set_aside` lists the references that the signer should replace with new ones. It is empty
    when replacing some would not help.
    """

    def __init__(self, reason: str, set_aside: Sequence[int] = ()) -> None:
        super().__init__(reason)
        self.set_aside = tuple(set_aside)
