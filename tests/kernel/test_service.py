"""What systemd does for the daemon, and the settings that need a restart."""

import json
import os
import signal
from pathlib import Path

import pytest
from evdev import ecodes

from firmware_sim import UsbPad
from sigcapture.config import SYSTEM_CONFIG
from sigcapture.installation.places import DATABASE_DROP_IN, SERVICE, UNITS
from sigverify.synthesis import Writer
from tests.kernel import machine
from tests.kernel.machine import assert_captures_exactly, configure, plugged, run, unit, wait_for

pytestmark = pytest.mark.kernel


def test_a_daemon_that_hangs_is_restarted(client):
    client.status()
    hung = unit("MainPID")
    os.kill(int(hung), signal.SIGSTOP)
    wait_for(lambda: not Path("/proc", hung).exists())
    assert client.status().store.available
    assert "Watchdog timeout" in run("journalctl", "--boot", "--unit", SERVICE).stdout


def test_a_pen_display_is_left_alone(client):
    with UsbPad("dtus") as display, UsbPad("hid-display"), plugged(client, "hid-pen") as plug:
        machine.pen_node(display.tablet.vendor).close()
        assert_captures_exactly(client, *plug)
        assert machine.device_of(client) == plug[1]


def test_stopping_hands_a_tablet_back_to_its_kernel_driver(client):
    with UsbPad("uclogic-v2") as pad:
        machine.device_of(client)
        run("systemctl", "stop", SERVICE)
        machine.pen_node(pad.tablet.vendor).close()


def test_a_call_starts_the_daemon_and_evdev_serves_a_configured_display(client):
    run("systemctl", "stop", SERVICE)
    configure(usb='transport = "evdev"\ndisplays = ["056a:00fb"]')
    assert unit("ActiveState") == "inactive"
    with plugged(client, "dtus") as (pad, device):
        assert device.transport == "evdev"
        assert_captures_exactly(client, pad, device)
        run("systemctl", "stop", SERVICE)
        node = machine.pen_node(pad.tablet.vendor)
        assert node.absinfo(ecodes.ABS_X).fuzz == 4
        node.close()
        configure()


def test_a_wrong_key_is_named_and_the_service_is_left_running(client):
    client.status()
    running = unit("MainPID")
    configure(capture="idle_timout = 1.0")
    said = run("sigcapture", "install", check=False).stderr
    configure()
    assert all(part in said for part in (str(SYSTEM_CONFIG), "idle_timout", "idle_timeout"))
    assert unit("MainPID") == running


def test_the_doctor_finds_a_tablet_that_the_service_may_not_open(client):
    rule = Path("/run/udev/rules.d/99-test.rules")
    rule.parent.mkdir(exist_ok=True)
    rule.write_text('ATTRS{idVendor}=="056a", GROUP="root"\n')
    run("udevadm", "control", "--reload")
    try:
        with UsbPad("stu-430"):
            wait_for(lambda: any("usb" in where for where in client.status().problems))
            report = run("sigcapture", "doctor", "--json", check=False)
    finally:
        rule.unlink()
        run("udevadm", "control", "--reload")
    findings = [f for f in json.loads(report.stdout)["findings"] if "may not open" in f["text"]]
    assert [finding["fix"] for finding in findings] == ["sudo sigcapture install"]


def test_postgresql_and_a_credential_get_through_the_sandbox(client):
    [cluster] = Path("/etc/postgresql").iterdir()
    run("pg_ctlcluster", cluster.name, "main", "start")
    sql = ("-c", "CREATE USER till PASSWORD 'secret'", "-c", "CREATE DATABASE shop OWNER till")
    run("psql", *sql, user="postgres")
    key = Path("/etc/sigcapture/store.key")
    key.touch(0o600)
    key.write_text(f"1 {os.urandom(32).hex()}\n")
    credential = UNITS / f"{SERVICE}.d/key.conf"
    credential.parent.mkdir(exist_ok=True)
    credential.write_text(f"[Service]\nLoadCredential=store.key:{key}\n")
    configure(store='url = "postgresql://till:secret@127.0.0.1/shop"')
    try:
        run("sigcapture", "install")
        assert "IPAddressAllow=127.0.0.1\n" in DATABASE_DROP_IN.read_text()
        client.enroll("bob", [Writer(1).sign(seed) for seed in range(5)])
        store = client.status().store
        assert (store.engine, store.signers) == ("postgresql", 1)
        run("systemd-analyze", "security", "--threshold=20", SERVICE)
    finally:
        configure()
        credential.unlink()
        run("pg_ctlcluster", cluster.name, "main", "stop")
