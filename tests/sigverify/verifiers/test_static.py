import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import sigverify
from sigverify import Picture, Shape
from sigverify.imaging.drawing import draw, scan
from sigverify.synthesis import Writer

SIGNER, STRANGER = Writer(3, spread=0.5), Writer(4)


@pytest.fixture(scope="module")
def static():
    return sigverify.load("static")


@pytest.fixture(scope="module")
def template(static):
    pen = [SIGNER.sign(seed) for seed in range(5)]
    return static.enroll([*pen[:2], pen[2].shape(), draw(pen[3]), scan(pen[4], 0)])


@pytest.fixture(scope="module")
def slip():
    return ImageOps.expand(Image.fromarray(draw(SIGNER.sign(9)).pixels), 40, 255)


def distance(static, template, image):
    return static.method.distance(template, static.method.prepare(Picture(np.asarray(image))))


@pytest.mark.parametrize("form", [lambda s: s, lambda s: s.shape(), draw, lambda s: scan(s, 5)])
def test_any_kind_of_ink_is_checked_against_a_mixed_enrolment(static, template, form):
    assert static.verify(template, form(SIGNER.sign(9))).verdict == "accept"
    assert static.verify(template, form(STRANGER.sign(9)), "lenient").verdict == "reject"


@pytest.mark.parametrize("shade", [0.9, 0.7, 0.5, 0.3])
def test_the_shade_of_the_paper_does_not_move_the_score(static, template, slip, shade):
    white, grey = (Picture((np.asarray(slip) * s).round().astype(np.uint8)) for s in (1, shade))
    expected = static.verify(template, white).score
    assert static.verify(template, grey).score == pytest.approx(expected, abs=0.02)


def drawn_on(image, marks):
    image = image.copy()
    marks(ImageDraw.Draw(image), *image.size)
    return image


def lit(image, light):
    across = np.linspace(0, 1, image.width)
    return Image.fromarray((np.asarray(image) * light(across)).astype(np.uint8))


def placed(image, size, ground):
    page = Image.new("L", size, ground)
    page.paste(image, (size[0] // 5, size[1] // 3))
    return page


def speckled(image):
    dirt = np.random.default_rng(0).random((image.height, image.width)) < 0.004
    return Image.fromarray(np.where(dirt, 0, image).astype(np.uint8))


def compressed(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=15)
    return Image.open(file)


def boxed(image):
    return drawn_on(image, lambda pen, w, h: pen.rectangle((9, 9, w - 9, h - 9), None, 0, 3))


def ruled(image, dash=None):
    def marks(pen, width, height):
        for x in range(10, width - 30, 20):
            pen.line((x, 0.7 * height, x + (dash or 20), 0.7 * height), 40, 2)

    return drawn_on(image, marks)


FAULTS = {
    "uneven light": lambda image: lit(image, lambda x: 0.4 + 0.6 * x),
    "hard shadow": lambda image: lit(image, lambda x: np.where(x < 0.4, 0.55, 1)),
    "pencil": lambda image: image.point(lambda level: 180 + level // 5),
    "marker": lambda image: image.filter(ImageFilter.MinFilter(3)),
    "negative": ImageOps.invert,
    "1-bit": lambda image: image.point(lambda level: 255 * (level > 128)),
    "specks": speckled,
    "JPEG": compressed,
    "line": ruled,
    "dashed line": lambda image: ruled(image, 13),
    "faint ink in a box": lambda image: boxed(image.point(lambda level: 153 + level * 0.4)),
    "skewed box": lambda image: boxed(image).rotate(
        7, Image.Resampling.BICUBIC, True, fillcolor=255
    ),
    "tilted": lambda image: image.rotate(20, Image.Resampling.BICUBIC, True, fillcolor=255),
    "100 dpi": lambda image: image.reduce(2),
    "1200 dpi": lambda image: image.resize((image.width * 4, image.height * 4)),
    "on a whole page": lambda image: placed(image, (2480, 3508), 255),
    "on a dark table": lambda image: placed(image, (1200, 900), 50),
    "tightly cropped": lambda image: image.crop(ImageOps.invert(image).getbbox()),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_of_scans_hardly_change_the_distance(static, template, slip, fault):
    clean = distance(static, template, slip)
    # A stranger is about 0.7 further off, and a skilled forger 0.25.
    assert distance(static, template, FAULTS[fault](slip)) == pytest.approx(clean, abs=0.1)


BLANK = Image.new("L", (600, 250), 230)
NOT_SIGNATURES = {
    "white": Image.new("L", (600, 250), 255),
    "black": Image.new("L", (600, 250), 0),
    "one pixel": Image.new("L", (1, 1)),
    "a sliver": Image.new("L", (20_000, 1), 200),
    "grain": np.random.default_rng(0).normal(200, 8, (250, 600)).astype(np.uint8),
    "snow": np.random.default_rng(0).integers(0, 2, (250, 600), np.uint8) * 255,
    "a blot": drawn_on(BLANK, lambda pen, w, h: pen.circle((300, 100), 6, 0)),
    "a stroke": drawn_on(BLANK, lambda pen, w, h: pen.line((100, 20, 300, 220), 0, 3)),
    **{name: FAULTS[name](BLANK) for name in ("specks", "line", "hard shadow", "uneven light")},
    "an empty box": boxed(BLANK),
    "an empty slip on a table": placed(BLANK, (1200, 900), 50),
}


@pytest.mark.parametrize("name", NOT_SIGNATURES)
def test_a_page_without_a_signature_is_a_retry(static, template, name):
    result = static.verify(template, Picture(np.asarray(NOT_SIGNATURES[name])))
    assert (result.verdict, result.score) == ("retry", 0)


@given(
    st.lists(
        arrays(float, st.tuples(st.integers(1, 9), st.just(2)), elements=st.floats(-99, 99)),
        max_size=4,
    )
)
def test_no_scribble_passes_or_breaks_it(static, template, strokes):
    result = static.verify(template, Shape(tuple(strokes)))
    assert result.verdict != "accept"
    assert 0 <= result.score < 0.5


def test_a_reference_that_comes_again_is_a_copy(static):
    writer = Writer(5, spread=1.5)
    pen = [writer.sign(seed) for seed in range(5)]
    template = static.enroll(pen[:4])
    for copy in pen[0], pen[1].shape(), draw(pen[2]), scan(pen[3], 0):
        result = static.verify(template, copy, "lenient")
        assert (result.verdict, result.score) == ("reject", 0)
        assert "a copy" in result.reason
    assert static.verify(template, scan(pen[4], 0), "lenient").verdict == "accept"


def test_a_blank_reference_is_set_aside(static):
    with pytest.raises(sigverify.EnrollmentError, match=r"reference 2: .*blank") as raised:
        static.enroll([SIGNER.sign(0), Picture(np.asarray(BLANK)), SIGNER.sign(1)])
    assert raised.value.set_aside == (1,)
