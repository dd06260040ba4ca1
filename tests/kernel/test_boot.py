"""The second boot, before anything has called the daemon."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from firmware_sim import USB_TABLETS, UsbPad, trace
from firmware_sim.usb import descriptor as hid
from sigverify.synthesis import Writer
from tests.firmware_sim.hosts import scribble, written
from tests.kernel import machine
from tests.kernel.machine import ADAPTER, nodes, plugged, qemu_device, run, unit, wait_for

pytestmark = pytest.mark.kernel


def test_the_service_starts_by_itself(installed):
    assert unit("ActiveState") == unit("ActiveState", "sigcapture.socket") == "active"


def test_ordinary_users_enrol_and_verify_on_a_hot_plugged_pad(client):
    writer, seeds = Writer(1), iter(range(100))

    def sigcapture(user, *arguments, hand=writer.sign):
        command = thread.submit(run, "sigcapture", *arguments, "--json", user=user, check=False)

        def waiting():
            return any(each.capturing for each in client.status().devices)

        while wait_for(lambda: command.done() or waiting()) and not command.done():
            pad.write(hand(next(seeds)))
            time.sleep(2)
        return command.result()

    with plugged(client, "bamboo") as (pad, _), ThreadPoolExecutor(1) as thread:
        assert "sigcapture-admins" in sigcapture("cashier", "enroll", "alice").stderr
        assert json.loads(sigcapture("manager", "enroll", "alice").stdout)["references"] == 5
        genuine = sigcapture("cashier", "verify", "alice")
        assert (genuine.returncode, json.loads(genuine.stdout)["source"]) == (0, "pad")
        assert sigcapture("cashier", "verify", "alice", hand=Writer(2).sign).returncode == 1
        assert "sigcapture-users" in sigcapture("clerk", "devices").stderr


def test_a_configured_serial_pad_works_in_the_sandbox(client):
    assert Path(ADAPTER).group() == "sigcapture"
    with machine.pad_on_the_cable() as (tablet, write):
        [device] = wait_for(lambda: [d for d in client.devices() if d.transport == "serial"])
        wait_for(lambda: tablet.started)
        pens = trace(scribble(), tablet.sensor)
        ink = machine.capture(client, device, lambda: write(pens)).ink()
        assert ink.x[ink.contact] == pytest.approx(written(pens)[:, 0], abs=0.05)


def keyboard(vendor, *, with_pen):
    tablet = USB_TABLETS["hid-pen"]()
    keys = hid.application(hid.DESKTOP, 6, hid.report(1), hid.page(7), hid.switches(*range(4, 100)))
    tablet.vendor, tablet.product = vendor, 0x7777
    tablet.descriptor = keys + (tablet.descriptor if with_pen else b"")
    return tablet


def groups(vendor, product, kind):
    def found():
        return [node for node in nodes(vendor, product) if node.name.startswith(kind)]

    return {node.group() for node in wait_for(found)}


def test_the_rules_leave_keyboards_and_other_serial_devices_alone(installed):
    machine.monitor("chardev-add", id="printer", backend={"type": "null", "data": {}})
    with ExitStack() as stack:
        stack.enter_context(qemu_device("usb-kbd"))
        stack.enter_context(qemu_device("usb-mouse"))
        stack.enter_context(
            qemu_device("usb-serial", chardev="printer", **{"always-plugged": True})
        )
        stack.enter_context(UsbPad(keyboard(0x28BD, with_pen=False)))
        stack.enter_context(UsbPad(keyboard(0x1209, with_pen=True)))
        wait_for(
            lambda: len(list(Path("/dev").glob("hidraw*"))) == 4 and Path("/dev/ttyUSB1").exists()
        )

        assert "sigcapture" not in groups(0x0627, 0x0001, "")
        assert Path("/dev/ttyUSB1").group() == Path("/dev/ttyS0").group() == "dialout"
        assert groups(0x28BD, 0x7777, ("hidraw", "event")) == {"root", "input"}
        assert groups(0x1209, 0x7777, "hidraw") == {"root"}
