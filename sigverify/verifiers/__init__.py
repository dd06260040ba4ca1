"""The verification methods, one module each, found by model name."""

import os
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import msgspec
import numpy as np

from sigverify.errors import EnrollmentError, ModelError
from sigverify.ink import copies
from sigverify.ink.signature import Signature
from sigverify.verifier import Verifier

MODELS = Path(__file__).parent.parent / "models"
# By name, so that a till imports only the methods that it uses.
METHODS = {
    "tdnn": "tdnn:TdnnVerifier",
    "bromley": "bromley:BromleyVerifier",
    "card": "card:CardVerifier",
    "committee": "committee:CommitteeVerifier",
    "static": "static:StaticVerifier",
}


class _Manifest(msgspec.Struct):
    method: str


def shipped_models() -> list[str]:
    return sorted(manifest.parent.name for manifest in MODELS.glob("*/model.json"))


def folder_of(name: str | os.PathLike[str]) -> Path:
    return MODELS / name if isinstance(name, str) and name in shipped_models() else Path(name)


def load(name: str | os.PathLike[str] = "default") -> Verifier[Any]:
    """A shipped model by name, or the model in a folder that `sigverify train` wrote."""
    folder = folder_of(name)
    try:
        method = msgspec.json.decode((folder / "model.json").read_bytes(), type=_Manifest).method
    except (FileNotFoundError, NotADirectoryError):
        raise ModelError(
            f"no model {str(name)!r}: give a model's folder or one of {', '.join(shipped_models())}"
        ) from None
    except msgspec.DecodeError as error:
        raise ModelError(f"{folder / 'model.json'} is damaged: {error}") from None
    if method not in METHODS:
        raise ModelError(f"{folder} uses the method {method!r}, which this release does not have")
    verifier: Verifier[Any] = resolve_name(f"{__name__}.{METHODS[method]}")(folder)
    return verifier


def warm_up(verifier: Verifier[Any]) -> None:
    """Compiles, or loads from the cache, every kernel that an enrolment or a verdict needs."""
    first, second, test = map(_scrawl, (0.0, 0.4, 0.2))
    copies.warm_up(test, first)
    for references in [first], [first, second]:
        with suppress(EnrollmentError):  # A shop's own model may refuse this ink.
            template = verifier.template_from_bytes(verifier.enroll(references).to_bytes())
            verifier.verify(template, test)
            verifier.is_complete(template, test)


def _scrawl(phase: float) -> Signature:
    """In closed form, since the synthetic writers' random numbers would cost a till megabytes."""
    u = np.arange(200) / 200
    x = 50 * u + 6 * np.sin(31 * u + phase) + 2 * np.sin(13 * u)
    y = (8 + 4 * np.sin(7 * u + phase)) * np.cos(37 * u + 3 * np.sin(5 * u))
    return Signature(2 * u, x, y, u >= 0, 0.5 + 0.2 * np.sin(23 * u), rate=100.0)
