import base64
import hashlib
import json
import re
import textwrap

import numpy as np
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa, x25519
from hypothesis import given
from hypothesis import strategies as st
from joserfc import jws
from joserfc.jwk import OctKey

from sigcapture.evidence import keys, packing
from sigcapture.evidence.check import check_file
from sigcapture.evidence.files import EvidenceError
from sigcapture.evidence.ink import decrypt_ink
from sigcapture.evidence.picture import draw_picture
from sigcapture.evidence.record import ConfirmationRecord, digest, new_id, seal
from sigverify import Signature, formats
from sigverify.ink.signature import MAX_POINTS
from tests.sigcapture.evidence.sales import (
    EXAMINER,
    KEYS,
    OTHER_TILL,
    SIGNATURE,
    TILL,
    record_of,
    sealed,
)

EVIDENCE = sealed()
RECEIPT = hashlib.sha256(b"receipt").hexdigest()
JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "OKP", "EC", "RSA", "Ed25519", "X25519"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["keys", "jwks", "kty", "crv", "x", "evidence"]), inner)
    ),
    max_leaves=6,
)


def status(evidence, key_set=KEYS, document=None):
    (finding,) = check_file(evidence.encode(), key_set, document)
    return finding.status


def part(evidence, index):
    return json.loads(base64.urlsafe_b64decode(evidence.split(".")[index] + "=="))


def encoded(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).rstrip(b"=").decode()


@pytest.mark.parametrize("terms", [None, "a.b", "a.b.c", "€. x.y.z"])
def test_packed_evidence_is_smaller_and_comes_back_exactly(terms):
    packed = packing.pack(evidence := sealed(terms=terms))
    assert packing.unpack(packed) == evidence
    assert sum(map(len, packed)) < 0.65 * len(evidence)


def test_the_record_has_the_documented_members():
    assert part(EVIDENCE, 0) == {"alg": "EdDSA", "kid": TILL.thumbprint(), "typ": "sigcapture-sale"}
    payload = part(EVIDENCE, 1)
    assert set(payload) == {
        *("version", "id", "time", "till", "caller", "device", "source"),
        *("sale", "terms", "terms_shown", "document_sha256"),
        *("signer", "verdict", "score", "operating_point", "model", "picture", "ink"),
    }
    assert payload["time"] == "2027-01-15T08:00:00.250Z"
    assert "alice" not in repr(record_of())


def test_only_the_named_key_and_document_pass():
    bound = sealed(document_sha256=RECEIPT.upper())
    assert status(EVIDENCE) == status(bound, document=RECEIPT) == "valid"
    assert status(bound, document="0" * 64) == status(EVIDENCE, document=RECEIPT) == "invalid"
    assert status(seal(record_of(), OTHER_TILL)) == "invalid"
    assert status(EVIDENCE, {TILL.kid: OTHER_TILL}) == "invalid"
    (unchecked,) = check_file(bound.encode(), None, RECEIPT)
    assert {unchecked.status, *(check.status for check in unchecked.checks)} == {"unchecked"}


def test_a_rewritten_record_or_another_algorithm_fails():
    header, payload, signature = EVIDENCE.split(".")
    assert status(f"{header}.{encoded(part(EVIDENCE, 1) | {'sale': 'B'})}.{signature}") == "invalid"
    assert status(f"{encoded(part(EVIDENCE, 0) | {'alg': 'none'})}.{payload}.") == "invalid"
    public = OctKey.import_key(TILL.public_key.public_bytes_raw())
    header = part(EVIDENCE, 0) | {"alg": "HS256"}
    assert status(jws.serialize_compact(header, json.dumps(part(EVIDENCE, 1)), public)) == "invalid"
    with pytest.raises(EvidenceError, match="version 2"):
        status(sealed(version=2))


@given(st.integers(-150, 150) | st.integers(0, len(EVIDENCE) - 1), st.sampled_from("AQgw_-.=é"))
def test_no_changed_character_passes(index, character):
    changed = list(EVIDENCE)
    changed[index] = character
    try:
        assert (status("".join(changed)) == "valid") == (EVIDENCE[index] == character)
    except EvidenceError:
        assert EVIDENCE[index] != character


@given(st.binary() | JSON.map(lambda value: json.dumps(value).encode()))
def test_any_other_file_gets_our_error(data):
    for read in (keys.read_key_set, keys.read_examiner_public_key, lambda d: check_file(d, KEYS)):
        with pytest.raises(EvidenceError):
            read(data)


@given(st.sampled_from(["alg", "kid", "typ", "crit", "b64", "jwk"]), JSON | st.booleans())
def test_any_other_header_fails(name, value):
    header = encoded(part(EVIDENCE, 0) | {name: value})
    try:
        assert status(f"{header}.{EVIDENCE.partition('.')[2]}") == "invalid"
    except EvidenceError as error:
        assert "not" in str(error) or "damaged" in str(error)


SAVED = {
    "newline": lambda text, _: f"{text}\n".encode(),
    "notepad": lambda text, _: f"{text}\r\n".encode("utf-8-sig"),
    "powershell": lambda text, _: f"{text}\r\n".encode("utf-16"),
    "mail": lambda text, _: "\r\n".join(textwrap.wrap(text, 72)).encode(),
    "jq without -r": lambda text, _: json.dumps(text).encode(),
    "reply": lambda text, name: json.dumps({"id": "1", name: text}, indent=2).encode(),
    "varlink": lambda text, name: json.dumps({"parameters": {name: text}}).encode() + b"\0",
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(way):
    key_set = keys.read_key_set(SAVED[way](keys.key_set_text([OTHER_TILL, TILL]), "jwks"))
    (finding,) = check_file(SAVED[way](EVIDENCE, "evidence"), key_set)
    assert (finding.status, finding.evidence) == ("valid", EVIDENCE)


def test_a_confirmation_names_the_sale():
    first = part(EVIDENCE, 1)
    shared = {name: first[name] for name in ("time", "till", "caller", "sale", "signer")}
    record = ConfirmationRecord(
        id=new_id(),
        confirms=first["id"],
        confirms_sha256=digest(EVIDENCE),
        by="Supervisor 7",
        reason="passport",
        **shared,
    )
    (finding,) = check_file(seal(record, TILL).encode(), KEYS)
    assert (finding.status, finding.record) == ("valid", record)


def test_public_texts_hold_no_private_key():
    assert "d" not in json.loads(keys.key_set_text([TILL]))["keys"][0]
    assert "d" not in json.loads(keys.key_text(EXAMINER))
    with pytest.raises(EvidenceError, match="belongs on no till"):
        keys.read_examiner_public_key(keys.key_text(EXAMINER, private=True).encode())
    with pytest.raises(EvidenceError, match="must be X25519"):
        keys.read_examiner_public_key(keys.key_text(TILL).encode())


@pytest.mark.parametrize(
    "generate",
    [
        x25519.X25519PrivateKey.generate,
        lambda: ec.generate_private_key(ec.SECP256R1()),
        lambda: rsa.generate_private_key(65537, 2048),
    ],
)
def test_the_examiner_gets_the_whole_ink(generate):
    key, pem = generate(), serialization.Encoding.PEM
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    record = record_of(examiner=keys.read_examiner_public_key(public))
    opened = decrypt_ink(record, keys.read_examiner_private_keys(private))
    assert formats.encode(opened, "json") == formats.encode(SIGNATURE, "json")
    with pytest.raises(EvidenceError, match="another examiner's key"):
        decrypt_ink(record, {EXAMINER.kid: EXAMINER})


def test_ink_from_another_record_is_noticed():
    with pytest.raises(EvidenceError, match="copied from another record"):
        decrypt_ink(record_of(ink=record_of().ink), {EXAMINER.kid: EXAMINER})


def strokes_of(picture):
    """In the picture's units."""
    path = re.search(r' d="([^"]*)"', picture)[1]
    numbers = (np.array(re.split("[,l]", each), int) for each in path.split("M")[1:])
    return [each.reshape(-1, 2).cumsum(axis=0) for each in numbers]


def written(*strokes):
    x, y = np.concatenate(strokes).T
    starts = np.cumsum([0, *map(len, strokes)])[:-1]
    pressure = np.linspace(0, 1, len(x))
    return Signature(np.arange(len(x)) / 400, x, y, np.ones(len(x)), pressure, starts=starts)


def loops(progress):
    return np.column_stack([60 * progress + 6 * np.cos(20 * progress), 9 * np.sin(20 * progress)])


def test_the_picture_is_the_same_at_any_pace_order_and_direction():
    even, line = np.linspace(0, 1, 150), np.array([(9.0, 14), (20, 14), (50, 14)])
    steady = strokes_of(draw_picture(written(loops(even), line)))
    hurried = loops(even + np.sin(6 * np.pi * even) / 22)
    other = strokes_of(draw_picture(written(line[::-2], hurried[::-1])))
    for one, two in zip(steady, other, strict=True):
        assert one.shape == two.shape
        assert np.abs(one - two).max() <= 2  # 0.04 mm.


def test_the_picture_follows_the_ink_with_even_steps():
    strokes = strokes_of(draw_picture(SIGNATURE))
    steps = np.concatenate([np.hypot(*np.diff(each, axis=0).T) for each in strokes])
    low, high = np.percentile(steps, [3, 100]) / np.median(steps)
    assert 0.85 < low < high < 1.15
    ink = np.concatenate(SIGNATURE.shape().strokes)
    drawn = np.concatenate(strokes) / 50 - 2 + ink.min(axis=0)
    assert len(strokes) == len(SIGNATURE.strokes())
    assert np.linalg.norm(ink[:, None] - drawn, axis=2).min(axis=1).max() < 0.4


POINT = st.tuples(*[st.sampled_from([0.0, 0.001, 1.0, 30.0, 1e6])] * 2)


@given(st.lists(st.lists(POINT, min_size=1, max_size=4), min_size=1, max_size=4))
def test_any_ink_has_a_picture_within_its_frame(strokes):
    picture = draw_picture(written(*strokes))
    size = np.array(re.search(r'viewBox="0 0 (\d+) (\d+)"', picture).groups(), int)
    drawn = strokes_of(picture)
    assert 1 <= len(drawn) <= len(strokes)
    assert all(len(each) >= 2 and (each >= 0).all() and (each <= size).all() for each in drawn)


@pytest.mark.slow
def test_the_longest_signature_can_be_sealed_and_opened():
    signature = written(np.random.default_rng(0).random((MAX_POINTS, 2)) * 100)
    (finding,) = check_file(sealed(signature=signature).encode(), KEYS)
    assert len(finding.record.picture) < 300_000
    assert len(decrypt_ink(finding.record, {EXAMINER.kid: EXAMINER})) == MAX_POINTS
