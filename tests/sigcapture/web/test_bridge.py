import base64
import json
from xml.etree import ElementTree

import msgspec
import pytest

from sigcapture.errors import ConfigurationError
from sigcapture.evidence.check import check_file
from sigcapture.evidence.keys import read_key_set
from sigcapture.testing.bridge import Bridge
from sigcapture.testing.daemon import wait_until
from sigcapture.testing.recording import record
from sigcapture.web import relay
from sigcapture.web.guard import Guard
from sigverify.formats import decode
from sigverify.ink.document import SignatureDocument
from tests.sigcapture.web.shop import ALICE, counter, is_capturing

TILL = "https://till.example.com"
INK = msgspec.to_builtins(SignatureDocument.of(ALICE.sign(20, pressure=False)))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with counter(tmp_path_factory.mktemp("pads")) as shop:
        yield shop


@pytest.fixture(scope="module")
def bridge(shop, tmp_path_factory):
    tokens = tmp_path_factory.mktemp("web") / "tokens"
    with Bridge(shop.daemon.socket, tokens, "--origin", "https://Till.example.com:443/") as bridge:
        yield bridge


@pytest.fixture(autouse=True)
def free_pad(shop):
    wait_until(lambda: not is_capturing(shop.daemon))


def step(response):
    return json.loads(response.readline())["progress"]["step"]


def last(response):
    return json.loads(response.readlines()[-1])


def scrape(bridge, token):
    with bridge.request("GET", "/metrics", Authorization=f"Bearer {token}") as response:
        return response.status, response.read().decode()


@pytest.mark.parametrize("token", ["", "x" * 43, "\xe9" * 43])
def test_every_call_needs_a_token(bridge, token):
    for method in ("ListDevices", "Replay", "Nothing"):
        assert bridge.call(token, method)[0] == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example.com"},
        {"Host": "localhost.example.com:5990", "Origin": "http://localhost.example.com:5990"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": f"{TILL}.example.org"},
    ],
)
def test_other_hosts_and_origins_are_refused(bridge, headers):
    assert bridge.call(bridge.till, "ListDevices", **headers)[0] == 403
    with bridge.request("GET", "/", **headers) as response:
        assert response.status == 403
        assert "Access-Control-Allow-Origin" not in response.headers


def test_an_allowed_origin_may_use_the_till_token_only(bridge):
    with bridge.request("OPTIONS", "/api/Capture", Origin=TILL) as response:
        assert response.headers["Access-Control-Allow-Origin"] == TILL
    assert len(bridge.call(bridge.till, "ListDevices", Origin=TILL)[1]["devices"]) == 1
    assert bridge.call(bridge.admin, "ListDevices", Origin=TILL)[0] == 403


def test_only_the_consoles_files_are_served(bridge):
    with bridge.request("GET", "/") as response:
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    for path in ("/../guard.py", "/..%2Fguard.py", "/admin.token", "/console/../../guard.py"):
        with bridge.request("GET", path) as response:
            assert response.status == 404


@pytest.mark.parametrize(
    ("method", "parameters"),
    [
        *((method, {}) for method in ("Watch", "Status", "ListSigners", "Replay")),
        *((m, {"signer": "alice"}) for m in ("Enroll", "EraseSigner", "UnlockSigner", "Compare")),
        *((method, {}) for method in ("ListAudit", "CheckAudit", "OpenEvidence")),
        *((m, {"signer": "alice"}) for m in ("ExportSigner", "ListReferences", "HoldSigner")),
        ("Confirm", {"id": "1", "by": "Sam", "reason": "Passport"}),
        ("Verify", {"signer": "alice", "file": ""}),
        ("Verify", {"signer": "alice", "signature": {"t": [], "x": [], "y": [], "contact": []}}),
    ],
)
def test_what_a_till_may_not_do(bridge, method, parameters):
    status, reply = bridge.call(bridge.till, method, parameters)
    assert (status, reply["error"]) == (403, "PermissionDenied")


def test_the_supervisors_and_the_metrics_token_each_do_one_thing(bridge):
    for method in {*relay.REQUESTS, "Replay", "OpenEvidence"}:
        assert bridge.call(bridge.metrics, method)[0] == 403
        assert (bridge.call(bridge.supervisor, method)[0] == 403) == (method != "Confirm")
    for token, status in ("", 401), (bridge.till, 403), (bridge.supervisor, 403):
        assert scrape(bridge, token)[0] == status
    status, text = scrape(bridge, bridge.metrics)
    assert status == 200
    assert "\nsigcapture_up 1" in text


def test_a_till_cannot_reach_a_replayed_device(bridge, shop):
    client = shop.daemon.client
    with client.replay(client.devices()[0]) as device:
        assert len(bridge.call(bridge.till, "ListDevices")[1]["devices"]) == 1
        call = {"signer": "alice", "device": device.id}
        assert bridge.call(bridge.till, "Verify", call)[1]["error"] == "NoSuchDevice"


def test_a_till_cannot_end_the_consoles_capture_and_hanging_up_frees_the_pad(bridge, shop):
    with bridge.post(bridge.admin, "Capture", {"capture_id": "a"}) as response:
        assert step(response) == "waiting"
        assert bridge.call(bridge.till, "Capture")[1]["error"] == "DeviceBusy"
        for method in ("FinishCapture", "ClearCapture"):
            assert bridge.call(bridge.till, method)[1]["error"] == "InvalidRequest"
            assert bridge.call(bridge.till, method, {"capture_id": "a"})[1]["error"] == "NoCapture"
    wait_until(lambda: not is_capturing(shop.daemon))


def test_a_till_captures_and_verifies(bridge, shop):
    with bridge.post(bridge.till, "Capture", {"format": "inkml"}) as response:
        assert step(response) == "waiting"
        shop.pad.write(ALICE.sign(6), speed=10)
        assert step(response) == "ink"
        reply = last(response)
    assert len(decode(base64.b64decode(reply["file"]))) == len(reply["signature"]["t"]) > 100
    with bridge.post(bridge.till, "Verify", {"signer": "alice", "capture_id": "b"}) as response:
        assert step(response) == "waiting"
        assert bridge.call(bridge.till, "FinishCapture", {"capture_id": "b"}) == (200, {})
        assert last(response).items() >= {"verdict": "retry", "source": "pad"}.items()


def test_a_till_signs_a_sale_and_a_supervisor_confirms_it(bridge, shop):
    sale = {"sale": "7", "signer": "newcomer", "terms": "\U0001f58a" * 4000, "request_id": "7"}
    with bridge.post(bridge.till, "Sign?till=1", sale) as response:
        assert step(response) == "waiting"
        shop.pad.write(ALICE.sign(8), speed=10)
        signed = last(response)
    assert (signed["verdict"], signed["cause"]) == ("unverified", "not_enrolled")
    assert bridge.call(bridge.till, "Sign?till=1", sale)[1]["evidence"] == signed["evidence"]
    other = bridge.call(bridge.till, "Sign?till=2", sale | {"timeout": 0.05})[1]
    assert other["error"] == "TimedOut"

    confirmation = {"id": signed["id"], "by": "Sam", "reason": "Passport", "consent": "F-1"}
    confirmed = bridge.call(bridge.supervisor, "Confirm", confirmation, Origin=TILL)[1]
    assert confirmed["enrolled"]
    keys = read_key_set(bridge.call(bridge.till, "GetEvidenceKeys")[1]["jwks"].encode())
    for evidence in signed["evidence"].encode(), confirmed["evidence"].encode():
        assert check_file(evidence, keys)[0].status == "valid"
        assert bridge.call(bridge.admin, "OpenEvidence", evidence)[1]["records"][0]["sale"] == "7"


def test_a_till_is_not_given_the_verdict_on_an_admins_ink(bridge):
    call = {"signer": "alice", "request_id": "sale-1", "timeout": 0.05}
    ink = msgspec.to_builtins(SignatureDocument.of(ALICE.sign(21)))
    assert "verdict" in bridge.call(bridge.admin, "Verify", call | {"signature": ink})[1]
    assert bridge.call(bridge.till, "Verify", call)[1]["error"] == "TimedOut"


def test_browser_tills_that_number_their_sales_alike_get_their_own_results(bridge):
    def verify(query, capture_id):
        call = {"signer": "alice", "request_id": "sale-2", "capture_id": capture_id}
        with bridge.post(bridge.till, f"Verify{query}", call) as response:
            if "progress" in (reply := json.loads(response.readline())):
                bridge.call(bridge.till, "FinishCapture", {"capture_id": capture_id})
                reply = last(response)
        return reply["repeated"]

    calls = [("?till=1", "a"), ("?till=2", "a"), ("", "b"), ("", "c"), ("?till=1", "d"), ("", "b")]
    assert [verify(*call) for call in calls] == [False] * 4 + [True] * 2
    assert bridge.call(bridge.till, "Verify", {"signer": "alice", "check": True})[0] == 403


def test_a_failure_after_progress_is_the_last_line(bridge):
    assert bridge.call(bridge.till, "Capture", {"timeout": 0.05})[1]["error"] == "TimedOut"


def test_bad_requests_name_their_cause(bridge):
    for body, cause in (b"{", "truncated"), (b'{"Device":1}', "Device"), (bytes(70_000), "limit"):
        assert cause in bridge.call(bridge.till, "Capture", body)[1]["reason"]
    assert "recording" in bridge.call(bridge.admin, "Replay", b"hello")[1]["reason"]
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    for body in b"nonsense", b"--x--\r\n", b"--x\r\n\r\nnameless\r\n--x--\r\n":
        assert bridge.call(bridge.admin, "Replay", body, **form)[1]["error"] == "InvalidRequest"


def test_the_admin_verifies_supplied_ink_and_gets_the_picture(bridge):
    call = {"signer": "alice", "signature": INK}
    assert bridge.call(bridge.admin, "Verify", call)[1]["source"] == "caller"
    picture = ElementTree.fromstring(bridge.call(bridge.admin, "Compare", call)[1]["svg"])
    assert "References (5)" in picture.itertext()


def test_a_recording_is_replayed_and_judged(bridge, tmp_path):
    recording = record(ALICE.sign(7), tmp_path / "recording").read_bytes()
    reply = bridge.call(bridge.admin, "Replay?signer=alice&speed=100", recording)[1]
    assert (reply["verdict"], reply["source"]) == ("accept", "replay")
    assert bridge.call(bridge.admin, "Replay?speed=100", recording)[1]["points"] > 100
    damaged = recording[: len(recording) // 2].rpartition(b"\n")[0] + b"\nnonsense\n"
    reply = bridge.call(bridge.admin, "Replay?signer=alice&speed=100", damaged)[1]
    assert reply["reason"].startswith("line ")
    assert bridge.call(bridge.admin, "Replay?signer=bob", recording)[1]["error"] == "NoSuchSigner"


def test_without_a_daemon_the_bridge_says_so(tmp_path):
    with Bridge(tmp_path / "nothing", tmp_path / "tokens") as bridge:
        status, reply = bridge.call(bridge.till, "Capture")
        assert (status, reply["error"]) == (503, "DaemonUnavailable")
        assert reply["reason"] == "the signature service does not answer"
        assert str(tmp_path) in bridge.call(bridge.admin, "Capture")[1]["reason"]
        assert "\nsigcapture_up 0" in scrape(bridge, bridge.metrics)[1]


def test_tokens_are_private_lasting_and_never_weak(tmp_path):
    guard = Guard(tmp_path, [])
    assert Guard(tmp_path, []).tokens == guard.tokens
    assert {file.stat().st_mode & 0o777 for file in guard.files.values()} == {0o600}
    for origin in ("*", "till.example.com", f"{TILL}/pay", "null"):
        with pytest.raises(ConfigurationError, match="origin"):
            Guard(tmp_path, [origin])
    guard.files["till"].write_text("")
    with pytest.raises(ConfigurationError, match="32 or more"):
        Guard(tmp_path, [])


@pytest.mark.parametrize("source", ["variable", "variable and file", "file"])
def test_the_socket_is_the_variables_or_else_the_files(shop, tmp_path, monkeypatch, source):
    daemon = str(shop.daemon.socket)
    in_file = {"file": daemon, "variable and file": str(tmp_path / "absent")}.get(source)
    (config := tmp_path / "web.toml").write_text(f'socket = "{in_file}"' if in_file else "")
    monkeypatch.setenv("SIGCAPTURE_SOCKET", "" if source == "file" else daemon)
    with Bridge(None, tmp_path / "tokens", "--config", str(config)) as bridge:
        assert bridge.call(bridge.till, "ListDevices")[0] == 200
