"""Signature files, templates, cards, key files and calls."""

import copy
import json
import re
import zlib
from functools import partial
from itertools import cycle

import sigverify
from sigcapture.api import messages
from sigcapture.api.framing import Framer
from sigcapture.daemon.varlink import server
from sigcapture.errors import ConfigurationError, SigcaptureError
from sigcapture.store.keys import parse_keys
from sigverify import Signature, SigverifyError, TemplateError, cards, formats
from sigverify.formats.catalogue import by_content
from sigverify.formats.coders import decoder
from sigverify.synthesis import Writer
from tests.fuzz.target import Target

INK = Signature([0, 0.01, 0.02], [1, 3, 8], [2, 7, 4], [1, 1, 0], [0.5, 0.25, 0])
# One of each family of formats that share a decoder.
FORMATS = {
    "json": ["json"],
    "csv": ["csv"],
    "svc2004": ["svc2004"],
    "iso19794": ["iso19794"],
    "inkml": ["inkml"],
    "signature_pad": ["signature_pad"],
    "unifiedpos": ["unifiedpos", "points-be"],
    "vector-text": ["vector-text"],
    "3byte": ["3byte"],
    "topaz": ["topaz", "topaz-compressed"],
}
JSON_VALUES = [
    *(0, 1, 2, -1, 0.005, 0.01, 0.015, 0.5, -0.02, 1e-320, 299, 301, 1e7, 1e12, 1e308, 2**63),
    *(True, False, None, "1", "nan", "", {}, [], [0], [0, 2], [0, 0, 0], [1, 1, 1], [[1, 2]], [[]]),
]
# What our own writers never produce.
OTHER_SEEDS = {
    "json": [b'{"t":[0],"x":[1],"y":[2],"contact":[1]}', b'{"strokes":[[[1,2]]]}'],
    "inkml": [
        b'<ink><trace id="a">1 2,\'1\'1</trace><traceView traceDataRef="a"/></ink>',
        b'<ink><context><canvasTransform><mapping type="identity"/></canvasTransform></context>'
        b"<trace>1 2</trace></ink>",
    ],
}


def signature_file(name):
    seeds = [formats.encode(INK, form) for form in FORMATS[name]] + OTHER_SEEDS.get(name, [])
    module = decoder(name).__module__
    return Target(partial(formats.decode, format=name), seeds, (SigverifyError,), [module])


def json_members():
    """Changed bytes are seldom still JSON, so the input instead edits a valid document."""
    whole = json.loads(formats.encode(INK, "json"))
    documents = [whole, {"signature": whole}, json.loads(formats.encode(INK.shape(), "json"))]
    texts = list(map(json.dumps, documents))

    def parse(data):
        """Byte 0 picks the document. Then come pairs: a place in it, and a value to put there."""
        document = json.loads(texts[sum(data[:1]) % len(texts)])
        for place, value in zip(data[1:8:2], data[2:9:2], strict=False):
            places = list(_places(document))
            holder, key = places[place % len(places)]
            holder[key] = copy.deepcopy(JSON_VALUES[value % len(JSON_VALUES)])
        ink = formats.decode(json.dumps(document).encode())
        assert type(formats.decode(formats.encode(ink, "json"))) is type(ink)

    modules = ["sigverify.formats.native", "sigverify.ink.document", "sigverify.ink.signature"]
    return Target(parse, [bytes([n]) for n in range(len(texts))], (SigverifyError,), modules)


def _places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from _places(value)


def topaz_bodies():
    """The input is what the hexadecimal digits stand for."""
    bodies = [bytes.fromhex(formats.encode(INK, form).decode()) for form in FORMATS["topaz"]]

    def parse(data):
        formats.decode(data.hex().encode(), "topaz")

    seeds = [body.rstrip(b"\0") + bytes(8) for body in bodies]
    return Target(parse, seeds, (SigverifyError,), ["sigverify.formats.topaz"])


def format_detection():
    seeds = [formats.encode(INK, form)[:48] for forms in FORMATS.values() for form in forms]
    return Target(by_content, seeds, (SigverifyError,), ["sigverify.formats.catalogue"])


def _enrolled(model):
    """A verifier, a small template of it, and a signature to judge."""
    verifier, writer = sigverify.load(model), Writer(1)
    template = verifier.enroll([writer.sign(seed, rate=100) for seed in range(3)])
    verifier.verify(template, signature := writer.sign(9, rate=100))
    return verifier, template, signature


def _judge_now_and_then(verifier, template, signature, turn):
    # A verdict costs many times more than parsing does.
    if zlib.crc32(turn) % 64 == 0:
        assert 0 <= verifier.verify(template, signature).score <= 1


def templates():
    """The checksum is made right, so that what lies behind it is reached."""
    models = [_enrolled(model) for model in ("default", "bromley-2", "committee", "static")]
    whole = [template.to_bytes()[:-4] for _, template, _ in models]

    def parse(data):
        """Byte 0 picks the model. Then come patches: 3 bytes of offset and a value."""
        if not data:
            return
        verifier, _, signature = models[data[0] % len(models)]
        body = bytearray(whole[data[0] % len(models)])
        for at in range(1, len(data) - 3, 4):
            body[int.from_bytes(data[at : at + 3], signed=True) % len(body)] = data[at + 3]
        template = verifier.template_from_bytes(
            bytes(body) + zlib.crc32(body).to_bytes(4, "little")
        )
        _judge_now_and_then(verifier, template, signature, data)

    # The arrays' names are where the structure is.
    marks = [(n, at) for n, body in enumerate(whole) for at in _headers(body)]
    seeds = [bytes([n, *at.to_bytes(3), whole[n][at]]) for n, at in marks]
    return Target(parse, seeds, (TemplateError,), ["sigverify.storage"])


def _headers(body):
    return [found.start() for found in re.finditer(rb"\x93\xa3[<|][a-z]\d", body)]


def card_payloads():
    """What the holder of a card key could write."""
    models = [_enrolled(model) for model in ("card", "card-43")]

    def parse(data):
        verifier, template, signature = models[len(data) % 2]
        payload = data.ljust(size := len(template.payload), b"\0")[:size]
        _judge_now_and_then(verifier, verifier.template_from_payload(payload), signature, data)

    seeds = [template.payload + pad for _, template, _ in models for pad in (b"", b"\0")]
    return Target(parse, seeds, (TemplateError,), ["sigverify.verifiers.card.layout"])


def card_texts():
    key = cards.CardKey(1, bytes(32))
    issued = [cards.seal(_enrolled(model)[1], "Ada", key) for model in ("card", "card-43")]

    def parse(data):
        card = cards.from_text(data.decode("latin-1"))
        cards.unseal(card, "Ada", {1: key.secret})
        assert card in issued, "a forged card passed its check"

    seeds = [cards.to_text(card).encode() for card in issued]
    return Target(parse, seeds, (TemplateError,), ["sigverify.cards"])


def key_files():
    def parse(data):
        assert all(len(key) == 32 for key in parse_keys(data.decode(errors="replace")).values())

    seeds = [b"# keys\n1 " + b"ab" * 32 + b"\n"]
    return Target(parse, seeds, (ConfigurationError,), ["sigcapture.store.keys"])


def varlink():
    requests = cycle([messages.Verify, messages.Enroll, messages.Watch, messages.FeedReplay])

    def parse(data):
        framer, cut = Framer(100), len(data) // 2
        pieces = [*framer.feed(data[:cut]), *framer.feed(data[cut:])]
        assert pieces == list(Framer(100).feed(data)), "framing depends on how the bytes arrive"
        for message in filter(None, pieces):
            server._parameters(server._open(message), next(requests))

    calls = b'{"signer":"a","file":"AA==","timeout":1}', b'{"device":"a","points":[[0,1,2,0,1,0]]}'
    seeds = [b'{"method":"a.B","more":true,"parameters":%b}\0' % call for call in calls]
    return Target(parse, seeds, (SigcaptureError, server._ServiceError), ["sigcapture.api.framing"])


TARGETS = {
    **{name: partial(signature_file, name) for name in FORMATS},
    "json-members": json_members,
    "topaz-bodies": topaz_bodies,
    "format-detection": format_detection,
    "templates": templates,
    "card-payloads": card_payloads,
    "card-texts": card_texts,
    "key-files": key_files,
    "varlink": varlink,
}
