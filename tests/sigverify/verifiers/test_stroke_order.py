import numpy as np
import pytest

import sigverify
from sigverify import Shape
from sigverify.imaging.drawing import draw
from sigverify.synthesis import Writer
from sigverify.verifiers.stroke_order import Paths, StrokeOrder, shows_pace

SHAPES = [Writer(7).sign(n).shape() for n in range(6)]


def path_of(shape):
    return Paths.of(shape).by_curves


def evened(shape):
    def resampled(stroke):
        travelled = np.hypot(*np.diff(stroke, axis=0, prepend=stroke[:1]).T).cumsum()
        marks = np.linspace(0, travelled[-1], 2 + int(travelled[-1] / 0.5))
        return np.column_stack([np.interp(marks, travelled, axis) for axis in stroke.T])

    return Shape(tuple(map(resampled, shape.strokes)))


def thinned(shape):
    """Keeps the corners, and few points between them."""
    turns = [np.abs(np.diff(np.sign(np.diff(s, axis=0)), axis=0)).any(1) for s in shape.strokes]
    kept = [np.r_[True, own, True][: len(s)] for s, own in zip(shape.strokes, turns, strict=True)]
    return Shape(
        tuple(s[k | (np.arange(len(s)) % 7 == 0)] for s, k in zip(shape.strokes, kept, strict=True))
    )


def test_only_a_pads_own_points_show_the_pace():
    assert all(map(shows_pace, SHAPES))
    assert not any(shows_pace(edit(shape)) for shape in SHAPES for edit in (evened, thinned))


@pytest.mark.parametrize("strokes", [[[[1, 1]]], [[[0, 0]], [[5, 5]]], [[[2, 2]] * 9]])
def test_dots_alone_have_finite_paths_and_no_pace(strokes):
    assert np.isfinite(Paths.of(Shape(strokes))).all()
    assert not shows_pace(Shape(strokes))


def test_the_pace_does_not_depend_on_the_pads_rate():
    order = StrokeOrder([Paths.of(shape).by_spacing for shape in SHAPES[:5]])
    shapes = (Writer(7).sign(5, rate=rate).shape() for rate in (200, 100, 377))
    usual, *others = (order.distance(Paths.of(shape).by_spacing) for shape in shapes)
    assert others == pytest.approx([usual, usual], abs=0.15)


@pytest.mark.parametrize("enrolled", [evened, lambda shape: shape])
@pytest.mark.parametrize("tested", [evened, lambda shape: shape])
def test_shapes_stored_in_different_ways_mix(enrolled, tested):
    verifier = sigverify.load("static")
    template = verifier.enroll(list(map(enrolled, SHAPES[:5])))
    template = verifier.template_from_bytes(template.to_bytes())
    assert verifier.verify(template, tested(SHAPES[5])).verdict == "accept"
    assert verifier.verify(template, tested(Writer(7).forge(0).shape())).verdict == "reject"


def test_neither_the_spacing_of_points_nor_a_dot_matters_to_the_curves():
    order, shape = StrokeOrder(list(map(path_of, SHAPES[:5]))), SHAPES[5]
    doubled = (stroke.repeat(2, axis=0) for stroke in shape.strokes)
    denser = Shape(tuple(np.vstack([s[:1], (s[1:] + s[:-1]) / 2]) for s in doubled))
    dotted = Shape((*shape.strokes, shape.strokes[0][:1]))
    plain, *others = (order.distance(path_of(each)) for each in (shape, denser, dotted))
    assert others == pytest.approx([plain, plain], abs=0.1)


def test_the_right_shape_drawn_backward_is_rejected_unless_it_comes_as_a_picture():
    verifier = sigverify.load("static")
    template = verifier.template_from_bytes(verifier.enroll(SHAPES[:5]).to_bytes())
    backward = Shape(tuple(stroke[::-1] for stroke in SHAPES[5].strokes[::-1]))
    verdicts = [
        verifier.verify(template, ink).verdict for ink in (SHAPES[5], backward, draw(backward))
    ]
    assert verdicts == ["accept", "reject", "accept"]
