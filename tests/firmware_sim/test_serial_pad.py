"""The pad on a real pseudo-terminal, and `sigcapture simulate`."""

import json
import math
import os
import select
import subprocess
import sys
from contextlib import contextmanager

import pytest
import serial

import sigverify
from firmware_sim import ADAPTER_BURST, SERIAL_TABLETS, Faults, SerialPad, trace
from tests.firmware_sim.hosts import scribble


def clean_bytes():
    tablet = SERIAL_TABLETS["5990-style"]()
    tablet.receive(b"1")
    return b"".join(packet for _, packet in tablet.packets(trace(scribble(), tablet.sensor)))


def received(faults=None, **options):
    with SerialPad(faults=faults, **options) as pad, serial.Serial(pad.port, timeout=20) as port:
        port.write(b"1")
        pad.wait_started()
        pad.write(scribble(), math.inf)
        pad.send(b"the end")
        return port.read_until(b"the end").removesuffix(b"the end")


def test_late_and_split_packets_arrive_whole():
    assert received(Faults(split=0.3, stall=(0.1, 0.3)), burst=ADAPTER_BURST) == clean_bytes()


def test_faults_of_the_wire_repeat_with_their_seed():
    clean = clean_bytes()
    assert len(received(Faults(blackout=(0.1, 0.2)))) == len(clean) - 20 * 9
    assert len(received(Faults(truncate=0.2))) < len(clean) < len(received(Faults(noise=0.2)))
    dropped = received(Faults(drop=0.2))
    assert len(dropped) < len(clean) and len(dropped) % 9 == 0
    assert dropped == received(Faults(drop=0.2)) != received(Faults(drop=0.2, seed=1))


def test_unplugging_hangs_up_and_the_port_comes_back_under_its_name():
    with SerialPad(faults=Faults(unplug_at=0.1)) as pad:
        with serial.Serial(pad.port, timeout=20) as port:
            port.write(b"1")
            pad.wait_started()
            assert pad.write(scribble(), math.inf) == 20
            with pytest.raises(serial.SerialException):
                port.read(1000)
        assert not os.path.lexists(pad.port)
        pad.replug()
        assert os.path.exists(pad.port) and not pad.tablet.started


def test_a_file_at_the_link_is_left_alone(tmp_path):
    (taken := tmp_path / "port").write_text("mine")
    with pytest.raises(FileExistsError) as refusal, SerialPad(link=taken):
        pass
    assert refusal.value.filename == str(taken)
    assert taken.read_text() == "mine"


@contextmanager
def simulating(*arguments):
    command = [sys.executable, "-m", "sigcapture", "simulate", "--json", "--speed=1e9", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as run:
        try:
            events = map(json.loads, run.stdout)
            with serial.Serial(next(events)["port"], timeout=20) as port:
                port.write(b"1")
                yield run, events, port
        finally:
            run.terminate()


def test_the_command_obeys_its_input(tmp_path):
    sigverify.write(scribble(), path := tmp_path / "scribble.json")
    with simulating("--link", tmp_path / "pad") as (run, events, port):
        run.stdin.write(f"{path}\nmissing.json\n\nforge\n".encode())
        assert port.read(9 * next(events)["packets"]) == clean_bytes()
        assert "missing.json" in next(events)["reason"]
        heard = sent = 0
        for _ in ("sign", "forge"):
            # Read meanwhile, since a long signature is more than a pty holds.
            while not select.select([run.stdout], [], [], 0.01)[0]:
                heard += len(port.read(port.in_waiting))
            sent += 9 * next(events)["packets"]
        assert heard + len(port.read(sent - heard)) == sent > 2000
        run.stdin.write(b"unplug\nreplug\n")
        run.stdin.close()
        assert [next(events)["event"], next(events)["event"]] == ["unplugged", "replugged"]
        assert run.poll() is None and (tmp_path / "pad").exists()
    assert run.returncode == 0 and not (tmp_path / "pad").is_symlink()


def test_the_command_signs_unasked():
    with simulating("--every", "0", "--count", "2") as (run, events, _):
        assert [event["event"] for event in events] == ["signed", "signed"]
        assert run.wait(20) == 0
