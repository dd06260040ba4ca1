"""The verification methods, one module each, found by model name."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from sigverify.errors import ModelError
from sigverify.verifier import Verifier

MODELS = Path(__file__).parent.parent / "models"
METHODS = ("tdnn", "bromley", "card", "committee", "static")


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
    verifier: Verifier[Any] = import_module(f"{__name__}.{method}").load(folder)
    return verifier
