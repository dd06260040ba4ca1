"""The simulated firmware by itself, against the worked examples of the protocol tables."""

import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_sim import SERIAL_TABLETS, USB_TABLETS, Faults, Pen, trace
from sigverify import Signature
from tests.firmware_sim.hosts import scribble, written


def pen_at(sensor, x, y, pressure):
    place = x / sensor.max_x * sensor.width, y / sensor.max_y * sensor.height
    return Pen(*place, True, pressure / max(sensor.max_pressure, 1))


@pytest.mark.parametrize(
    ("model", "counts", "packet"),
    [
        ("isdv4", (1000, 500, 300), "a1 01 7a 00 7d 2c 02 00 00"),
        ("wacom-iv", (1000, 500, 128), "e8 07 68 08 03 74 00"),
        ("summagraphics", (1000, 2500, 0), "99 68 07 74 03"),
        ("topaz-hsb", (594, 173, 0), "05 c1 62 07 0b 04 08 4c"),
        ("bamboo", (12366, 4354, 934), "02 f1 4e 30 02 11 a6 03 29 00"),
        ("intuos4", (17054, 7100, 845), "02 e1 21 4f 0d de 69 a0 40 20"),
        ("wp4030u", (773, 16519, 38), "09 01 05 03 87 40 26 00"),
    ],
)
def test_known_packets(model, counts, packet):
    tablet = (SERIAL_TABLETS | USB_TABLETS)[model]()
    assert tablet.packet(pen_at(tablet.sensor, *counts)).hex(" ") == packet


@given(
    st.sampled_from(sorted(SERIAL_TABLETS)),
    st.lists(st.binary(max_size=3) | st.sampled_from([b"~#", b"~C\r", b"*", b"z?", b"a", b"ST\r"])),
)
def test_commands_may_be_split_anyhow(model, commands):
    whole, split = SERIAL_TABLETS[model](), SERIAL_TABLETS[model]()
    data = b"".join(commands)[:60]
    assert whole.receive(data) == b"".join(split.receive(bytes([byte])) for byte in data)
    assert whole.started == split.started


def test_a_wacom_is_a_mouse_until_switched_and_after_a_reset():
    tablet = USB_TABLETS["graphire"]()
    assert tablet.tick(Pen(9, 9))[0][0] == 1
    assert tablet.control(0x21, 9, 0x0302, 0, b"\2\2") == b""
    assert tablet.tick(Pen(9, 9))[0][0] == 2
    tablet.reset()
    assert tablet.tick(Pen(9, 9))[0][0] == 1


def test_a_ugee_tells_its_ranges_only_after_its_switch():
    tablet = USB_TABLETS["ugee-v2"]()
    assert tablet.control(0x80, 6, 0x0364, 0x409) is None
    tablet.output(bytes.fromhex("02 b0 04") + bytes(7))
    assert struct.unpack_from("<2H", tablet.control(0x80, 6, 0x0364, 0x409), 2) == (50800, 30480)


@pytest.mark.parametrize(
    ("encoding", "data", "result"),
    [
        (1, zlib.compress(bytes(100 * 480)), 0),
        (2, bytes(2 * 800 * 480), 0),
        (4, bytes(3 * 800 * 480), 0),
        (0, bytes(100 * 481), 17),
        (1, b"not zlib", 18),
    ],
    ids=["zlib", "16-bit", "24-bit", "too long", "damaged"],
)
def test_stu_images(encoding, data, result):
    tablet = USB_TABLETS["stu-540"]()
    tablet.get_feature(3)
    tablet.set_feature(bytes([0x25, encoding]))
    tablet.get_feature(3)
    for start in range(0, len(data), 253):
        block = data[start : start + 253]
        tablet.set_feature(struct.pack("<BH253s", 0x26, len(block), block))
    tablet.set_feature(b"\x27\0")
    assert tablet.get_feature(3)[2] == result
    assert tablet.screen.max() == (255 if result else 0)


def test_an_stu_refuses_commands_before_it_is_ready():
    tablet = USB_TABLETS["stu-430"]()
    tablet.set_feature(b"\x21\1")
    assert not tablet.inking and tablet.refused == [0x21]


def test_a_signature_is_shrunk_only_if_it_does_not_fit():
    sensor, small = SERIAL_TABLETS["5990-style"]().sensor, scribble()
    large = Signature(small.t, small.x * 9 - 500, small.y * 9, small.contact)
    kept, shrunk = (np.ptp(written(trace(each, sensor)), axis=0) for each in (small, large))
    assert kept[0] == pytest.approx(70)
    assert 0.9 * sensor.width < shrunk[0] < sensor.width
    assert shrunk[0] / shrunk[1] == pytest.approx(kept[0] / kept[1])


@pytest.mark.parametrize("hover", [True, False])
def test_a_gap_in_time_is_a_lift(hover):
    t = np.r_[0:0.2:0.01, 0.5:0.7:0.01]
    sensor = SERIAL_TABLETS["5990-style"]().sensor
    pens = trace(Signature(t, 50 * t, t, t >= 0), sensor, hover=hover)
    assert len(written(pens)) == 2 * 39
    assert (pens[70] is not None and not pens[70].touching) if hover else pens[70] is None
    assert pens[-1] is None


def test_faults_from_words():
    parsed = Faults.parse(["noise=0.1", "stall=1,1.5", "never-leaves"])
    assert parsed == Faults(noise=0.1, stall=(1, 1.5), never_leaves=True)
    wrongs = {
        "nose=1": "there are: noise",
        "drop=2": "drop",
        "stall=1": "stall takes FROM,UNTIL",
        "noise=0,05": "noise takes one value",
        "noise": "a value",
    }
    for wrong, said in wrongs.items():
        with pytest.raises(ValueError, match=said):
            Faults.parse([wrong])
