import io
import struct
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import sigverify
from sigverify import FormatError, Picture, Shape, Signature
from sigverify.formats import check_writable, encode
from sigverify.synthesis import Writer

ALONG = np.linspace(0, 1, 100)
PRESSED_HARDER = Signature(ALONG, 50 * ALONG, 0 * ALONG, ALONG >= 0, ALONG)
WITH_HOVER = Signature(ALONG, 50 * ALONG, 0 * ALONG, abs(ALONG - 0.5) > 0.1)


def darkness(ink):
    return 1 - np.asarray(Image.open(io.BytesIO(encode(ink, "png")))) / 255


def sigverify_command(*arguments, **options):
    command = [sys.executable, "-m", "sigverify", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, **options)


def test_png_is_life_size_smooth_and_shaped_by_pressure():
    dark = darkness(PRESSED_HARDER)
    assert dark.shape[1] == pytest.approx(54 * 300 / 25.4, abs=1)
    assert dark[:, 590].sum() > 2 * dark[:, 50].sum() > 0
    assert ((dark > 0) & (dark < 1)).any()


def test_hover_leaves_no_ink():
    dark = darkness(WITH_HOVER).sum(axis=0)
    assert dark[len(dark) // 2] == 0 < dark[len(dark) // 4]
    assert len(ElementTree.fromstring(encode(WITH_HOVER, "svg"))[0]) == 2


def test_svg_widens_with_pressure():
    paths = ElementTree.fromstring(encode(PRESSED_HARDER, "svg"))[0]
    widths = [float(path.get("stroke-width")) for path in paths]
    assert widths == sorted(widths)
    assert widths[-1] > 2 * widths[0]


@pytest.mark.parametrize("points", [[(5, 5)], [(0, 0), (0, 1e6)], [(0, 0), (1e-6, 0)]])
@pytest.mark.parametrize("scale_known", [False, True])
def test_dots_and_extremes_are_drawn(points, scale_known):
    shape = Shape([points], scale_known)
    assert darkness(shape).max() == 1
    assert any(encode(shape, "escpos")[8:])


def test_an_endless_scribble_is_refused_before_it_is_drawn():
    with pytest.raises(FormatError, match="too long"):
        encode(Shape([[(0, 0), (100, 100)] * 40_000]), "png")


def test_escpos_is_one_raster_command_the_right_way_up():
    letter_l = Shape([[(0, 0), (0, 100), (50, 100)]])
    for ink in (letter_l, Picture(np.uint8(200 - 150 * darkness(letter_l)))):
        data = encode(ink, "escpos")
        command, row_bytes, rows = struct.unpack_from("<4sHH", data)
        assert (command, row_bytes, len(data)) == (b"\x1dv0\0", 48, 8 + 48 * rows)
        dots = np.unpackbits(np.frombuffer(data[8:], np.uint8)).reshape(rows, 384)
        assert dots.sum(axis=1).argmax() > 0.9 * rows
        assert dots.sum(axis=0).argmax() < 192


def test_files_are_private_and_survive_a_failed_write(tmp_path):
    path = tmp_path / "a.svc"
    path.touch(0o644)
    sigverify.write(WITH_HOVER, path)
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(FormatError):
        sigverify.write(WITH_HOVER.shape(), path)
    assert len(sigverify.read(path)) == WITH_HOVER.contact.sum()
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_is_open_for_appending_keeps_what_it_had(tmp_path):
    (log := tmp_path / "log").write_bytes(b"earlier\n")
    with log.open("ab") as file:
        sigverify.write(WITH_HOVER, f"/dev/fd/{file.fileno()}", "3byte")
    assert log.read_bytes() == b"earlier\n" + encode(WITH_HOVER, "3byte")


def test_a_bad_place_is_found_before_there_is_anything_to_save(tmp_path):
    check_writable(tmp_path / "a.png")
    for path, cause in (tmp_path, "is a folder"), (tmp_path / "no/a.png", "no folder"):
        with pytest.raises(sigverify.SigverifyError, match=cause):
            check_writable(path)


@pytest.mark.slow
def test_show_marks_the_part_that_departs(tmp_path):
    writer = Writer(1)
    genuine = writer.sign(9)
    late = np.linspace(-1, 1, len(genuine)).clip(0)
    tremor = genuine.y + 0.6 * np.sin(genuine.t * 70) * (late > 0)
    altered = Signature(genuine.t, genuine.x, tremor, genuine.contact, genuine.pressure, hover=True)
    files = [tmp_path / f"{number}.json" for number in range(6)]
    for ink, file in zip([altered, *map(writer.sign, range(5))], files, strict=True):
        sigverify.write(ink, file)
    for name in ("a.png", "a.svg"):
        assert sigverify_command("show", *files, "-o", tmp_path / name).returncode == 0
    assert Image.open(tmp_path / "a.png").size == (1800, 600)
    paths = ElementTree.parse(tmp_path / "a.svg").find("{*}g")
    reds = [int(path.get("stroke")[1:3], 16) for path in paths]
    assert np.mean(reds[-len(reds) // 4 :]) > np.mean(reds[: len(reds) // 8]) + 50


def test_convert(tmp_path):
    target = tmp_path / "a.INKML"
    assert (
        sigverify_command("convert", "-", target, input=encode(WITH_HOVER, "csv")).returncode == 0
    )
    printed = sigverify_command("convert", target, "-", "--to", "3byte")
    assert printed.stdout == encode(WITH_HOVER, "3byte")
    refused = sigverify_command("convert", target, target, "--to", "svg")
    assert (refused.returncode, refused.stderr.count(b"\n")) == (2, 1)
    assert len(sigverify.read(target)) == 100
