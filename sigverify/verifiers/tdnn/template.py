"""What is kept for a signer: tracks, from which a gallery is built for whichever pad is used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from sigverify.errors import TemplateError
from sigverify.ink.copies import FINGERPRINT_BYTES
from sigverify.ink.signature import Signature
from sigverify.ink.tidying import Tidied, tidy_up
from sigverify.ink.track import track_of
from sigverify.kernels.features import DOWN, MAX_STEPS, MIN_STEPS, PRESSURE, RATE, X, Y
from sigverify.kernels.jit import Singles
from sigverify.storage import Arrays, pack_template
from sigverify.verifier import MAX_LEARNED, MAX_REFERENCES, MAX_VARIANTS
from sigverify.verifiers.tdnn.encoder import Trace, View
from sigverify.verifiers.tdnn.gallery import Gallery, Profile

_LARGEST_VALUE = 10
_DAMAGED = "the template is damaged (malformed contents)"


@dataclass(frozen=True, eq=False, repr=False)
class Specimen:
    """One signature, as each kind of pad would show it."""

    make_inked: Callable[[], Trace]
    """Called on first use: a verdict that uses the hover points has no need of it."""
    hovering: Trace | None
    late_dots: int

    @classmethod
    def of(cls, tidied: Tidied, curved: bool = True) -> "Specimen":
        def trace(hover: bool = False) -> Trace:
            return Trace(track_of(tidied.signature, hover, curved), tidied.pauses)

        return cls(trace, None if tidied.signature.contact.all() else trace(True), tidied.late_dots)

    @cached_property
    def inked(self) -> Trace:
        return self.make_inked()

    def trace(self, view: View) -> Trace:
        return self.hovering if view.hover and self.hovering else self.inked


@dataclass(frozen=True, eq=False, repr=False)
class Variant:
    """One of a signer's signatures, such as the full name or the initials."""

    references: Sequence[Specimen]
    learned: Sequence[Specimen] = ()
    profiles: dict[View, Profile] = field(default_factory=dict)
    galleries: dict[View, Gallery] = field(default_factory=dict)
    """Built on first use, and not stored."""

    def views(self, pressure: bool) -> list[View]:
        """The richest that the references allow, then those of pads that can do less.

        Only most references need hover points: one written without a lift has none to show.
        """
        pressure = pressure and all(own.inked.has_pressure for own in self.references)
        hover = 2 * sum(bool(own.hovering) for own in self.references) > len(self.references)
        return list(dict.fromkeys(View(p, h) for p in (pressure, False) for h in (hover, False)))


@dataclass(frozen=True, eq=False, repr=False)
class Template:
    model_id: str
    variants: Sequence[Variant]
    fingerprints: Sequence[bytes]
    """Also of the references that were left out, so that no copy of one passes."""

    def to_bytes(self) -> bytes:
        members = [
            (specimen, (number, learned, specimen.late_dots, specimen.inked.pauses))
            for number, variant in enumerate(self.variants)
            for learned, specimens in enumerate((variant.references, variant.learned))
            for specimen in specimens
        ]
        profiles = [
            (number, *view, *profile)
            for number, variant in enumerate(self.variants)
            for view, profile in variant.profiles.items()
        ]
        prints = np.frombuffer(b"".join(self.fingerprints), np.uint8)
        arrays = {
            "members": np.array([row for _, row in members], np.float64),
            "profiles": np.array(profiles),
            "fingerprints": prints.reshape(-1, FINGERPRINT_BYTES),
        }
        for n, (specimen, _) in enumerate(members):
            arrays[f"inked{n}"] = specimen.inked.track
            if specimen.hovering:
                arrays[f"hovering{n}"] = specimen.hovering.track
        return pack_template(self.model_id, arrays)

    @classmethod
    def from_arrays(cls, model_id: str, arrays: Arrays) -> "Template":
        try:
            members = arrays["members"].tolist()
            _require(1 <= len(members) <= MAX_REFERENCES + MAX_LEARNED)
            groups: list[tuple[list[Specimen], ...]] = [([], []) for _ in range(MAX_VARIANTS)]
            for n, (number, learned, late_dots, pauses) in enumerate(members):
                _require(pauses >= 0)
                inked, name = partial(Trace, _track(arrays, f"inked{n}"), pauses), f"hovering{n}"
                hovering = Trace(_track(arrays, name), pauses) if name in arrays else None
                specimen = Specimen(inked, hovering, int(late_dots))
                groups[int(number)][int(learned)].append(specimen)
            variants = [
                Variant(references, learned) for references, learned in groups if references
            ]
            for number, pressure, hover, *profile in arrays["profiles"].tolist():
                variants[int(number)].profiles[View(bool(pressure), bool(hover))] = Profile(
                    *profile
                )
            _require(variants)
            for variant in variants:
                _require(set(variant.profiles) in map(set, map(variant.views, (False, True))))
            return cls(model_id, variants, _fingerprints(arrays))
        except (LookupError, TypeError, ValueError):
            raise TemplateError(_DAMAGED) from None


def read_first_layout(
    arrays: Arrays, specimen: Callable[[Tidied], Specimen]
) -> tuple[list[Specimen], list[Specimen], list[bytes]]:
    """The references, learned signatures and fingerprints in a template of release 0.2.0.

    Its tracks hold the ink as it was written, so each is read as a signature and tidied.
    """
    try:
        enrolled, prints = int(arrays["enrolled"]), _fingerprints(arrays)
        _require(1 <= enrolled <= MAX_REFERENCES and 0 <= len(prints) - enrolled <= MAX_LEARNED)
        specimens = []
        for n in range(len(prints)):
            hover = f"hovering{n}" in arrays
            track = _track(arrays, f"hovering{n}" if hover else f"inked{n}")
            specimens.append(specimen(tidy_up(_as_signature(track, hover))))
    except (LookupError, TypeError, ValueError):
        raise TemplateError(_DAMAGED) from None
    return specimens[:enrolled], specimens[enrolled:], prints


def _as_signature(track: Singles, hover: bool) -> Signature:
    contact = track[DOWN] > 0.5
    kept = np.flatnonzero(contact | hover)
    pressure = (track[PRESSURE] / track[DOWN].clip(0.5)).clip(0, 1)
    starts = np.flatnonzero((contact & ~np.append(False, contact[:-1]))[kept])
    x, y, contact, pressure = (row[kept] for row in (track[X], track[Y], contact, pressure))
    return Signature(kept / RATE, x, y, contact, pressure, starts=starts.tolist())


def _track(arrays: Arrays, name: str) -> Singles:
    rows, steps = (track := arrays[name]).shape
    _require(rows == 4 and MIN_STEPS <= steps <= MAX_STEPS and np.abs(track).max() < _LARGEST_VALUE)
    return track.astype(np.float32)


def _fingerprints(arrays: Arrays) -> list[bytes]:
    prints = arrays["fingerprints"]
    _require(prints.shape[1:] == (FINGERPRINT_BYTES,) and prints.dtype == np.uint8)
    return list(map(bytes, prints))


def _require(condition: object) -> None:
    if not condition:
        raise ValueError
