import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigverify import ModelError, TemplateError
from sigverify.storage import load_model, pack_template, save_model, unpack_template

MODEL_ID = "0123456789abcdef"
ARRAYS = {"a": np.arange(6, dtype="f").reshape(2, 3).T, "b": np.array(7, np.uint8)}
TEMPLATE = pack_template(MODEL_ID, ARRAYS)


def save(folder, **changes):
    fields = {"trained_on": ["c/1"], "settings": {"limit": 0.1}, "arrays": ARRAYS}
    save_model(folder, method="tdnn", name="mine", **fields | changes)
    return load_model(folder)


def test_a_model_comes_back_and_its_id_follows_its_contents(tmp_path):
    model = save(tmp_path)
    assert (model.name, model.trained_on, model.settings) == ("mine", {"c/1"}, {"limit": 0.1})
    np.testing.assert_equal(model.arrays, ARRAYS)
    others = save(tmp_path, settings={"limit": 0.2}), save(tmp_path, arrays={"a": ARRAYS["a"]})
    assert len({model.id, save(tmp_path).id, *(other.id for other in others)}) == 3


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("weights.bin", lambda data: data[:-1] + b"\x08", "checksum"),
        ("weights.bin", lambda data: b"", "checksum"),
        ("model.json", lambda data: data.replace(b"0.1", b"0.9"), "checksum"),
        ("model.json", lambda data: data.replace(b'"c/1"', b""), "checksum"),
        ("model.json", lambda data: data.replace(b'"version": 1', b'"version": 2'), "version 2"),
        ("model.json", lambda data: data[:40], "truncated"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, name, damage, message):
    save(tmp_path)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(ModelError, match=message):
        load_model(tmp_path)


def test_a_template_opens_only_under_its_own_model():
    np.testing.assert_equal(unpack_template(MODEL_ID, TEMPLATE), ARRAYS)
    with pytest.raises(TemplateError, match="another model"):
        unpack_template("f" * 16, TEMPLATE)


@given(st.integers(0, len(TEMPLATE) - 1), st.integers(1, 255))
def test_any_changed_or_cut_template_is_refused(position, flip):
    changed = bytearray(TEMPLATE)
    changed[position] ^= flip
    for data in bytes(changed), TEMPLATE[:position]:
        with pytest.raises(TemplateError, match="damaged"):
            unpack_template(MODEL_ID, data)


@pytest.mark.parametrize("array", [np.array([np.nan]), np.array([object()]), np.array(["a"])])
def test_only_finite_numbers_are_read(array):
    with pytest.raises(TemplateError, match="malformed"):
        unpack_template(MODEL_ID, pack_template(MODEL_ID, {"a": array}))
