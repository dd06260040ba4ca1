"""A sale's evidence in little over half the bytes, for storing.

Most of it is the encrypted ink, in Base64 twice over: in the JWE, and again in the JWS around that.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import NamedTuple


class PackedEvidence(NamedTuple):
    header: bytes
    payload_start: bytes
    ciphertext: bytes
    payload_end: bytes
    seal: bytes


def pack(evidence: str) -> PackedEvidence:
    header, payload, seal = _split(evidence.encode())
    return PackedEvidence(header, *_split(payload), seal)  # The JWE is the payload's last member.


def unpack(packed: PackedEvidence) -> str:
    payload = _join(packed.payload_start, packed.ciphertext, packed.payload_end)
    return _join(packed.header, payload, packed.seal).decode()


def _split(text: bytes) -> tuple[bytes, bytes, bytes]:
    """Decodes what is between the last two dots."""
    start, encoded, end = text.rsplit(b".", 2)
    return start, urlsafe_b64decode(encoded + b"=="), end


def _join(start: bytes, data: bytes, end: bytes) -> bytes:
    return b".".join([start, urlsafe_b64encode(data).rstrip(b"="), end])
