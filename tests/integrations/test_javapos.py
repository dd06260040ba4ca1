"""The JavaPOS service as a till uses it, against the real daemon and a simulated pad."""

import json
import signal
import socket
import struct
import subprocess
import zipfile
from base64 import b64decode, urlsafe_b64decode
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks.jpos import SERVICE, build, configure
from firmware_sim import SerialPad
from firmware_sim.pen import trace
from sigcapture.testing.daemon import Daemon, RawClient, customer, wait_until
from sigverify import formats
from sigverify.synthesis import Writer
from tests.integrations.javapos import TILL, Application, Code, JposException
from tests.integrations.state_rules import StateRules

pytestmark = pytest.mark.slow

UNUSABLE_INK, CLEARED, DECLINED = 201, 202, 203
S_CLOSED, S_IDLE, S_BUSY, S_ERROR = 1, 2, 3, 4
EL_INPUT, EL_INPUT_DATA = 2, 3
ER_RETRY, ER_CLEAR, ER_CONTINUEINPUT = 11, 12, 13
UNKNOWN, ONLINE, OFF_OFFLINE = 2000, 2001, 2004
END = [0xFFFF, 0xFFFF]
REARM = ["setDataEventEnabled", True]

ALICE, STRANGER = Writer(1), Writer(2)
INK = ALICE.sign(9)
CONFIG = "[capture]\nidle_timeout = 1.0\n[policy]\nattempts = 1000\nlearn = false\n"


@pytest.fixture(scope="module")
def built(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("javapos")
    return SimpleNamespace(folder=folder, class_path=build(shared / "javapos/src", folder, TILL))


@pytest.fixture(scope="module")
def lane(built):
    """A daemon with one pad plugged in and a spare, and an application."""
    with (
        SerialPad() as pad,
        SerialPad() as spare,
        Daemon(
            *("--serial", f"{pad.port}:5990-style", "--serial", f"{spare.port}:5990-style"),
            config=CONFIG,
        ) as daemon,
    ):
        both = wait_until(lambda: len(ids := pad_ids(daemon)) == 2 and ids)
        spare.unplug()
        wait_until(lambda: len(pad_ids(daemon)) == 1)
        [spare_id] = both - pad_ids(daemon)
        entries = {
            "pad": {},
            "spare": {"device": spare_id},
            "patient": {"idleTimeout": 300},
            "hasty": {"timeout": 0.2},
            "png": {"rawDataFormat": "png"},
            "bad format": {"rawDataFormat": "crayon"},
            "bad timeout": {"timeout": "soon"},
            "bad locks": {"lockFolder": built.folder / "missing"},
            "screen": {"socket": built.folder / "scripted", "form.credit": "Pay € 5"},
            "no daemon": {"socket": built.folder / "nothing"},
        }
        common = {"socket": daemon.socket, "lockFolder": built.folder}
        jpos_xml = configure(
            built.folder / "jpos.xml", {name: common | own for name, own in entries.items()}
        )
        with customer(pad, [INK]) as on_progress:
            packed = daemon.client.capture(format="unifiedpos", on_progress=on_progress).file
        with Application(built.class_path, jpos_xml) as application:
            yield SimpleNamespace(
                pad=pad,
                spare=spare,
                daemon=daemon,
                application=application,
                another_application=lambda: Application(built.class_path, jpos_xml),
                packed=packed,
                points=unpacked(packed),
            )


@pytest.fixture(autouse=True)
def tidy(lane):
    """Closes the test's controls, which must leave nothing behind, and makes the pad ready."""
    yield
    while lane.application.controls:
        control = lane.application.controls.pop()
        if control.getState() != S_CLOSED:
            control.close()
    wait_until(lambda: not lane.application.control().threads())
    lane.spare.unplug()
    if not lane.pad.plugged:
        lane.pad.replug()
    wait_until(lambda: len(pad_ids(lane.daemon)) == 1 and not is_capturing(lane))
    with RawClient(lane.daemon.socket) as client:
        client.send("Capture", more=True)
        assert client.reply()["parameters"]["progress"]["step"] == "waiting"


def pad_ids(daemon):
    return {device.id for device in daemon.client.devices()}


def is_capturing(lane):
    return any(device.capturing for device in lane.daemon.client.status().devices)


def unpacked(packed):
    return [list(point) for point in struct.iter_unpack("<HH", packed)]


def enabled(lane, name="pad", **properties):
    till = lane.application.control()
    till.open(name)
    till.claim(0)
    for key, value in properties.items():
        till.start(f"set{key}", value)()
    till.setDeviceEnabled(True)
    return till


def play(lane, pens):
    """Moves the pen, and waits until the daemon has seen all of it."""

    def seen():
        return sum(device.samples for device in lane.daemon.client.status().devices)

    total = seen() + lane.pad.play(pens, speed=10)
    wait_until(lambda: seen() >= total)


def write(lane, ink=INK):
    play(lane, trace(ink, lane.pad.tablet.sensor))


def scribble(lane, samples):
    """The start of a signature. With few samples, it is a dot."""
    pens = trace(INK, lane.pad.tablet.sensor)
    down = next(index for index, pen in enumerate(pens) if pen and pen.touching)
    play(lane, [*pens[: down + samples], *pens[-3:]])


def until_last_event(till):
    events = [till.event("data")]
    while events[-1].points[-1] != END:
        events.append(till.event("data"))
    return events


def joined(events):
    return [point for event in events for point in event.points]


@contextmanager
def fails(code, words=None, extended=0):
    with pytest.raises(JposException, match=words) as caught:
        yield
    assert (caught.value.code, caught.value.extended) == (code, extended), caught.value


def test_the_jar_holds_only_the_service_and_builds_from_sources_too(built, shared, tmp_path):
    make = ["make", "-C", SERVICE, f"BUILD={tmp_path}"]
    subprocess.run([*make, f"SIGCAPTURE_DATA={shared}"], check=True, capture_output=True)
    for folder in (built.folder, tmp_path):
        with zipfile.ZipFile(folder / "sigcapture-javapos.jar") as jar:
            classes = [name for name in jar.namelist() if name.endswith(".class")]
        assert classes and all(name.startswith("org/sigcapture/") for name in classes)
    refused = subprocess.run([*make, "JAVAPOS_JAR="], capture_output=True, text=True)
    assert refused.returncode and "JAVAPOS_JAR=" in refused.stderr


def test_an_open_control_describes_the_pad(lane):
    [device] = lane.daemon.client.devices()
    till = lane.application.control()
    till.open("pad")
    assert (till.getDeviceServiceVersion(), till.getState()) == (1015000, S_IDLE)
    assert till.getMaximumX() == round(device.width * 100)
    assert till.getMaximumY() == round(device.height * 100)
    assert till.getPhysicalDeviceName() == device.name
    assert till.getCapRealTimeData() and till.getCapUserTerminated() and not till.getCapDisplay()
    assert (till.getPointArray(), till.getRawData(), till.getPowerState()) == ([], "", UNKNOWN)


def test_the_pad_ends_a_capture_with_one_data_event(lane):
    till = enabled(lane, DataEventEnabled=True)
    till.beginCapture("a form of the old pad")
    write(lane)
    event = till.event("data")
    assert (event.status, event.points, b64decode(event.raw)) == (1, lane.points, lane.packed)
    assert event.points.count(END) > 1
    assert (till.getDataEventEnabled(), till.getDataCount()) == (False, 0)
    till.endCapture()
    assert till.getPointArray() == lane.points
    till.clearInputProperties()
    assert (till.getPointArray(), till.getRawData()) == ([], "")


def test_end_capture_gives_the_signature_and_no_event(lane):
    till = enabled(lane, "patient", DataEventEnabled=True)
    till.beginCapture("")
    write(lane)
    till.endCapture()
    assert (till.getPointArray(), b64decode(till.getRawData())) == (lane.points, lane.packed)
    till.beginCapture(None)
    till.endCapture()
    assert (till.getPointArray(), till.getRawData()) == ([], "")
    assert till.getDataEventEnabled() and till.events.empty()


def test_end_capture_after_the_pause_leaves_nothing_for_the_next_sale(lane):
    till = enabled(lane)
    till.beginCapture("")
    write(lane)
    wait_until(till.getDataCount)
    till.endCapture()
    assert (till.getPointArray(), till.getDataCount()) == (lane.points, 0)


def test_real_time_events_join_to_the_signature(lane):
    till = enabled(lane, DataEventEnabled=True, RealTimeDataEnabled=True, AutoDisable=True)
    till.on("data", REARM)
    till.beginCapture("")
    till.setRealTimeDataEnabled(False)
    write(lane)
    events = until_last_event(till)
    assert len(events) > 1 and joined(events) == lane.points
    assert b"".join(b64decode(event.raw) for event in events) == lane.packed
    assert not till.getDeviceEnabled()


def test_a_slow_listener_loses_nothing(lane):
    till = enabled(lane, DataEventEnabled=True, RealTimeDataEnabled=True)
    till.on("data", REARM, ["hold"])
    till.beginCapture("")
    write(lane)
    first = till.event("data")
    wait_until(lambda: not is_capturing(lane))
    assert till.getDataCount() == 1
    till.on("data", REARM)
    till.proceed()
    assert joined([first, *until_last_event(till)]) == lane.points


def test_end_capture_gives_the_rest_and_a_running_listener_keeps_its_own(lane):
    till = enabled(lane, "patient", DataEventEnabled=True, RealTimeDataEnabled=True)
    till.on("data", ["hold"], ["getPointArray"])
    till.beginCapture("")
    write(lane)
    first = till.event("data")
    till.endCapture()
    till.proceed()
    assert till.event("listener").value == first.points
    assert first.points + till.getPointArray() == lane.points


def test_raw_data_can_be_a_file(lane):
    till = enabled(lane, "png", DataEventEnabled=True, RealTimeDataEnabled=True)
    till.on("data", REARM)
    till.beginCapture("")
    write(lane)
    *partial, last = until_last_event(till)
    assert {event.raw for event in partial} == {""}
    assert formats.decode(b64decode(last.raw)).pixels.min() == 0


def test_listeners_may_call_the_service_and_may_throw(lane):
    till = enabled(lane, DataEventEnabled=True)
    till.on("data", ["endCapture"], ["beginCapture", ""], ["getState"], REARM, ["throw"])
    till.beginCapture("")
    lane.daemon.client.finish()
    assert till.event("data").status == 0
    assert till.event("listener").value == S_IDLE
    wait_until(till.getDataEventEnabled)
    till.on("data", ["close"], ["getState"])
    lane.daemon.client.finish()
    assert till.event("data").points == []
    assert till.event("listener").value == S_CLOSED


@pytest.mark.parametrize("real_time", [False, True])
@pytest.mark.parametrize("name", ["pad", "patient"])
def test_clear_input_lets_the_customer_start_again(lane, name, real_time):
    till = enabled(lane, name, RealTimeDataEnabled=real_time)
    till.beginCapture("")
    write(lane, STRANGER.sign(0))
    if name == "pad":
        wait_until(lambda: not is_capturing(lane) and till.getDataCount())
    till.clearInput()
    assert till.getDataCount() == 0
    wait_until(lambda: is_capturing(lane))
    write(lane)
    till.endCapture()
    assert till.getPointArray() == lane.points


def test_the_pads_clear_button_is_an_error_only_once_points_are_delivered(lane):
    till = enabled(lane, "patient", RealTimeDataEnabled=True)
    till.beginCapture("")
    scribble(lane, 40)
    wait_until(till.getDataCount)
    lane.daemon.client.clear()
    wait_until(lambda: till.getDataCount() == 0)
    write(lane)
    till.on("data", REARM)
    till.setDataEventEnabled(True)
    first = till.event("data").points
    assert first == lane.points[: len(first)]
    lane.daemon.client.clear()
    while (event := till.event()).kind == "data":
        pass
    assert (event.code, event.extended) == (Code.EXTENDED, CLEARED)


@pytest.mark.parametrize("real_time", [False, True])
def test_a_stray_dot_does_not_end_a_capture(lane, real_time):
    till = enabled(lane, RealTimeDataEnabled=real_time)
    till.beginCapture("")
    scribble(lane, 3)
    lane.daemon.client.finish()
    wait_until(lambda: is_capturing(lane))
    write(lane)
    wait_until(lambda: not is_capturing(lane))
    till.endCapture()
    dot = [*lane.points[:3], END] if real_time else []
    assert till.getPointArray() == dot + lane.points


def test_a_signature_with_a_gap_is_an_error(lane):
    till = enabled(lane, DataEventEnabled=True)
    till.beginCapture("")
    pens = trace(INK, lane.pad.tablet.sensor)
    lane.pad.play(pens[: len(pens) // 2], speed=10)
    # The pad falls silent with the pen on it.
    event = till.event("error")
    lane.pad.play(pens[-3:])
    assert (event.code, event.extended) == (Code.EXTENDED, UNUSABLE_INK)
    assert till.getPointArray() == []


def test_nobody_signs(lane):
    till = enabled(lane, "hasty")
    till.beginCapture("")
    wait_until(lambda: till.getState() == S_ERROR)
    assert till.events.empty()
    till.setDataEventEnabled(True)
    event = till.event("error")
    assert (event.code, event.locus, event.response) == (Code.TIMEOUT, EL_INPUT, ER_CLEAR)
    assert event.state == S_ERROR
    wait_until(lambda: till.getState() == S_IDLE)
    assert till.getDataEventEnabled()


def test_an_unplug_and_a_replug(lane):
    till = enabled(lane, "patient", PowerNotify=1)
    assert till.getPowerState() == till.event("power").status == ONLINE
    till.beginCapture("")
    scribble(lane, 40)
    lane.pad.unplug()
    assert till.event("power").status == till.getPowerState() == OFF_OFFLINE
    with fails(Code.OFFLINE, "gone"):
        till.endCapture()
    assert (till.getPointArray(), till.getState()) == ([], S_IDLE)
    with fails(Code.NOHARDWARE):
        till.beginCapture("")
    with fails(Code.NOHARDWARE):
        till.checkHealth(1)
    assert "not connected" in till.getCheckHealthText()

    lane.pad.replug()
    assert till.event("power").status == ONLINE
    till.checkHealth(1)
    assert till.getCheckHealthText() == "Internal HCheck: Successful"
    till.beginCapture("")
    write(lane)
    till.endCapture()
    assert till.getPointArray() == lane.points
    till.setDeviceEnabled(False)
    assert till.getPowerState() == UNKNOWN and till.events.empty()


@pytest.mark.parametrize("response", [ER_CONTINUEINPUT, ER_CLEAR])
def test_an_error_behind_waiting_data_is_announced_first(lane, response):
    till = enabled(lane, "patient", RealTimeDataEnabled=True)
    till.beginCapture("")
    scribble(lane, 40)
    wait_until(till.getDataCount)
    lane.pad.unplug()
    wait_until(lambda: till.getState() == S_ERROR)
    till.on("error", ["respond", response])
    till.on("data", REARM)
    till.setDataEventEnabled(True)
    first = till.event("error")
    assert (first.code, first.locus, first.response) == (
        Code.OFFLINE,
        EL_INPUT_DATA,
        ER_CONTINUEINPUT,
    )
    if response == ER_CONTINUEINPUT:
        assert till.event("data").state == S_ERROR
        assert till.event("error").locus == EL_INPUT
    wait_until(lambda: till.getState() == S_IDLE)
    assert till.getDataCount() == 0 and till.events.empty()


def test_retry_captures_again_once_the_pad_is_back(lane):
    till = enabled(lane, DataEventEnabled=True)
    till.on("error", ["respond", ER_RETRY])
    till.beginCapture("")
    lane.pad.unplug()
    assert [till.event("error").code for _ in range(2)] == [Code.OFFLINE, Code.NOHARDWARE]
    lane.pad.replug()
    wait_until(lambda: is_capturing(lane))
    write(lane)
    while (event := till.event()).kind == "error":
        pass
    assert event.points == lane.points


def test_a_restart_of_the_daemon(lane):
    till = enabled(lane, DataEventEnabled=True, PowerNotify=1)
    assert till.event("power").status == ONLINE
    till.beginCapture("")
    lane.daemon.stop()
    try:
        events = {event.kind: event for event in (till.event(), till.event())}
        assert (events["error"].code, events["power"].status) == (Code.OFFLINE, OFF_OFFLINE)
        with fails(Code.OFFLINE, "cannot reach"):
            till.beginCapture("")
    finally:
        lane.daemon.client.close()
        lane.daemon.start()
    assert till.event("power").status == ONLINE
    till.beginCapture("")
    write(lane)
    assert till.event("data").points == lane.points


def test_a_frozen_daemon_is_a_time_out(lane):
    till = enabled(lane, DataEventEnabled=True)
    till.beginCapture("")
    lane.daemon.process.send_signal(signal.SIGSTOP)
    try:
        with fails(Code.TIMEOUT, "does not answer"):
            till.checkHealth(1)
        assert till.event("error").code == Code.TIMEOUT
        till.close()
    finally:
        lane.daemon.process.send_signal(signal.SIGCONT)


def test_faults_of_setup_name_their_cause(lane):
    till = lane.application.control()
    with fails(Code.NOSERVICE, 'timeout in jpos.xml .* not "soon"'):
        till.open("bad timeout")
    for name, code, words in (
        ("no daemon", Code.OFFLINE, "cannot reach the sigcapture daemon at .*nothing"),
        ("spare", Code.NOHARDWARE, "is not connected"),
        ("bad locks", Code.FAILURE, "lockFolder"),
    ):
        till.open(name)
        with fails(code, words):
            till.claim(-1)
        till.close()
    till = enabled(lane, "bad format", DataEventEnabled=True)
    with fails(Code.ILLEGAL, "crayon"):
        till.beginCapture("")
    assert till.getState() == S_IDLE and till.events.empty()


def test_with_two_pads_a_till_keeps_to_its_own(lane):
    till = enabled(lane, DataEventEnabled=True)
    lane.spare.replug()
    wait_until(lambda: len(pad_ids(lane.daemon)) == 2)
    undecided = lane.application.control()
    undecided.open("pad")
    with fails(Code.ILLEGAL, "several pads"):
        undecided.claim(0)

    neighbour = enabled(lane, "spare", DataEventEnabled=True)
    till.beginCapture("")
    neighbour.beginCapture("")
    lane.spare.write(STRANGER.sign(0), speed=10)
    assert neighbour.event("data").points not in ([], lane.points)
    write(lane)
    assert till.event("data").points == lane.points

    lane.pad.unplug()
    wait_until(lambda: len(pad_ids(lane.daemon)) == 1)
    with fails(Code.NOHARDWARE):
        till.beginCapture("")


def test_a_claim_is_exclusive_within_and_between_applications(lane):
    first, second = enabled(lane), lane.application.control()
    second.open("png")
    with lane.another_application() as application:
        other = application.control()
        other.open("pad")
        for till in (second, other):
            with fails(Code.TIMEOUT, "another application"):
                till.claim(100)
            with fails(Code.CLAIMED):
                till.setDeviceEnabled(True)
        waiting = other.start("claim", -1)
        first.release()
        waiting()
        assert other.getClaimed() and not first.getDeviceEnabled()

        waiting = second.start("claim", -1)
        second.close()
        with fails(Code.CLOSED):
            waiting()
        waiting = first.start("claim", -1)
        application.process.kill()
        waiting()
    assert first.getClaimed()


def test_a_capture_on_the_socket_makes_the_pad_busy(lane):
    till = enabled(lane)
    with RawClient(lane.daemon.socket) as other:
        other.send("Capture", more=True)
        other.reply()
        with fails(Code.BUSY):
            till.beginCapture("")
    till.beginCapture("")


def test_close_in_mid_capture_frees_the_pad_and_waits_for_no_listener(lane):
    till = enabled(lane, "patient", DataEventEnabled=True, RealTimeDataEnabled=True, PowerNotify=1)
    till.event("power")
    till.on("data", REARM, ["hold"])
    till.beginCapture("")
    write(lane)
    till.event("data")
    till.close()
    wait_until(lambda: not is_capturing(lane))
    till.proceed()
    wait_until(lambda: not till.threads())
    assert till.events.empty()
    till.open("pad")
    till.claim(0)
    assert (till.getPointArray(), till.getDataCount()) == ([], 0)


def test_an_application_exits_without_closing(lane):
    with lane.another_application() as application:
        till = application.control()
        for command in (["open", "pad"], ["claim", 0], ["setPowerNotify", 1]):
            till.start(*command)()
        till.setDeviceEnabled(True)
        till.beginCapture("")
    assert application.process.returncode == 0
    enabled(lane).beginCapture("")


def test_illegal_requests(lane):
    till = enabled(lane)
    for command in (
        ["claim", -2],
        ["setPowerNotify", 1],
        ["checkHealth", 3],
        ["resetStatistics", ""],
        ["updateFirmware", "file"],
        ["directIO", 99, None, {}],
        ["directIO", 1, None, "sale"],
        ["signWithReadOnlyMap", {"sale": "1"}],
    ):
        with fails(Code.ILLEGAL):
            till.start(*command)()


def steps(till, last):
    """The steps of Sign's progress, up to and including `last`."""
    seen = []
    while last not in seen:
        seen.append(till.event("direct").progress["step"])
    return seen


def sign(lane, till, ink, **parameters):
    result = till.start("sign", parameters)
    steps(till, "waiting")
    write(lane, ink)
    return result()


def test_direct_io_signs_a_sale_with_evidence_that_checks(lane, tmp_path):
    till = enabled(lane)
    sale = {"sale": 'Zoë\'s "№ 7" 🖊', "terms": "Line\n\\ " + "é" * 3900, "request_id": "7/1"}
    code, reply = sign(lane, till, INK, **sale, format="svg")
    assert (code, reply["verdict"], reply["cause"]) == (4, "unverified", "guest")
    assert (till.getPointArray(), till.getState()) == (lane.points, S_IDLE)
    assert b"<svg" in b64decode(till.getRawData())

    evidence, keys = tmp_path / "sale.jws", tmp_path / "keys.json"
    evidence.write_text(reply["evidence"])
    keys.write_text(lane.daemon.command("evidence", "keys").stdout)
    assert lane.daemon.command("evidence", "check", evidence, "--keys", keys).returncode == 0
    record = json.loads(urlsafe_b64decode(reply["evidence"].split(".")[1] + "=="))
    assert (record["sale"], record["terms"]) == (sale["sale"], sale["terms"])

    till.clearInputProperties()
    _, again = till.sign(sale | {"format": "svg"})
    assert again["repeated"] and again["evidence"] == reply["evidence"]
    assert till.getPointArray() == lane.points and till.events.empty()


def test_direct_io_gives_each_verdict(lane):
    lane.daemon.client.enroll("alice", [ALICE.sign(seed, pressure=False) for seed in range(5)])
    till = enabled(lane)
    assert sign(lane, till, ALICE.sign(10), sale="1", signer="alice")[0] == 0
    code, reply = sign(lane, till, STRANGER.sign(0), sale="2", signer="alice")
    assert (code, reply["verdict"], "evidence" in reply) == (1, "reject", True)

    result = till.start("sign", {"sale": "3"})
    for expected in (["waiting"], ["retry", "waiting"], ["retry", "waiting"]):
        assert steps(till, "waiting") == expected
        scribble(lane, 3)
    code, reply = result()
    assert (code, "evidence" in reply) == (3, False)


def test_another_thread_clears_finishes_or_cancels_a_sign(lane):
    till = enabled(lane, "patient", RealTimeDataEnabled=True)
    result = till.start("sign", {"sale": "4"})
    steps(till, "waiting")
    assert till.getState() == S_BUSY
    with fails(Code.BUSY):
        till.beginCapture("")
    write(lane, STRANGER.sign(1))
    till.clearInput()
    assert "ink" in steps(till, "cleared")
    write(lane)
    till.endCapture()
    assert result()[0] == 4 and till.getPointArray() == lane.points

    result = till.start("sign", {"sale": "5"})
    steps(till, "waiting")
    till.endCapture()
    assert result()[0] == 3 and till.getPointArray() == []

    result = till.start("sign", {"sale": "6"})
    wait_until(lambda: is_capturing(lane))
    till.close()
    with fails(Code.DISABLED):
        result()


def test_a_failed_sign_throws_and_queues_no_error(lane):
    till = enabled(lane, DataEventEnabled=True)
    for parameters, words in (({}, "sale"), ({"sale": "8", "singer": "alice"}, "singer")):
        with fails(Code.ILLEGAL, words):
            till.sign(parameters)
    result = till.start("sign", {"sale": "8"})
    steps(till, "waiting")
    lane.pad.unplug()
    with fails(Code.OFFLINE):
        result()
    assert till.getState() == S_IDLE and till.events.empty()


def test_a_pad_with_a_screen_shows_forms_and_terms(lane, built):
    """Such pads are USB devices and need a kernel, so a script plays the daemon."""
    device = {"id": "usb", "name": "STU", "source": "pad", "screen": True}
    devices = {"parameters": {"devices": [device | {"width": 400, "height": 100}]}}
    waiting, terms = (
        {"continues": True, "parameters": {"progress": {"step": step}}}
        for step in ("waiting", "terms")
    )
    declined = {"error": "org.sigcapture.Declined", "parameters": {"reason": "no"}}
    till = lane.application.control()
    with ExitStack() as stack:
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(built.folder / "scripted"))
        listener.listen()
        listener.settimeout(60)

        def answer(*replies):
            connection = stack.enter_context(listener.accept()[0])
            call = json.loads(connection.recv(2**16)[:-1])
            connection.sendall(b"".join(json.dumps(reply).encode() + b"\0" for reply in replies))
            return call["parameters"]

        for command in (["open", "screen"], ["claim", 0]):
            done = till.start(*command)
            answer(devices)
            done()
        assert (till.getCapDisplay(), till.getMaximumX()) == (True, 32767)
        till.setDeviceEnabled(True)
        done = till.start("beginCapture", "credit")
        answer(devices)
        assert answer(waiting)["prompt"] == "Pay € 5"
        done()

        done = till.start("sign", {"sale": "9", "terms": "Terms"})
        answer(terms)
        steps(till, "terms")
        till.clearInput()
        assert till.getState() == S_BUSY
        for ending in (till.endCapture, done):
            with fails(Code.EXTENDED, extended=DECLINED):
                ending()
        done = till.start("sign", {"sale": "9", "terms": "Terms"})
        answer(terms, declined)
        with fails(Code.EXTENDED, "Declined", DECLINED):
            done()


SWITCHES = ("setDeviceEnabled", "setDataEventEnabled", "setFreezeEvents", "setAutoDisable")
SALE = [("claim", 0), ("setDeviceEnabled", True), ("beginCapture", ""), ("press_ok",)]
STEPS = [*SALE, ("release",), ("endCapture",), ("clearInput",)]
STEPS += [(switch, on) for switch in SWITCHES for on in (True, False)]
SHARED_FIXTURE = [HealthCheck.function_scoped_fixture, HealthCheck.too_slow]


@settings(suppress_health_check=SHARED_FIXTURE)
@given(st.lists(st.sampled_from([SALE] * 3 + [[step] for step in STEPS]), min_size=15, max_size=30))
def test_any_order_of_calls_follows_the_state_rules(lane, groups):
    till, model = lane.application.control(), StateRules()
    till.open("pad")

    def agrees():
        ours = till.getDataCount(), till.getDeviceEnabled(), till.getDataEventEnabled()
        return ours == (model.queued, model.enabled, model.data_events)

    try:
        for method, *arguments in (step for group in groups for step in group):
            if method == "press_ok":
                if model.capture == "running":
                    wait_until(lambda: is_capturing(lane))
                    lane.daemon.client.finish()
                    model.press_ok()
            elif code := getattr(model, method)(*arguments):
                with fails(code):
                    till.start(method, *arguments)()
            else:
                till.start(method, *arguments)()
            if model.delivers():
                till.event("data")
            wait_until(agrees)
        assert till.events.empty()
    finally:
        till.close()


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


@settings(suppress_health_check=SHARED_FIXTURE, max_examples=200)
@given(JSON, st.booleans(), st.sampled_from([None, 1]))
def test_json_is_read_and_written_as_python_does(lane, value, ascii_only, indent):
    till = lane.application.control()
    text = json.dumps([value], ensure_ascii=ascii_only, indent=indent)
    assert till.parse(text) == [value]
    for broken in (text[:-1], text[: len(text) // 2], text + "]"):
        with fails(-1, "IllegalArgumentException|NumberFormatException"):
            till.parse(broken)
