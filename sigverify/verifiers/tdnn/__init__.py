"""The default method: a Siamese time-delay network whose frames are compared by alignment."""

from pathlib import Path

from sigverify.storage import load_model
from sigverify.verifiers.tdnn.verifier import TdnnVerifier


def load(folder: Path) -> TdnnVerifier:
    return TdnnVerifier(load_model(folder))
