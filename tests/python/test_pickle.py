"""A model pickles as its files' contents and its options."""

import base64
import copy
import pickle
import shutil

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import dwell
from fronts import convolution, identity, model_bytes, saved
from ir_files import Net
from tflite_files import Builder

IMAGE = np.full((1, 8, 16, 16), -1, np.float32)
ROW = np.float32([[1, 2, 3]])

# Written by version 0.1.0: a model that adds the numbers 10, 20 and 30 from a file of weights.
STORED = """
gASVQQEAAAAAAACMDGR3ZWxsLl9tb2RlbJSMCV91bnBpY2tsZZSTlEsBfZQojARuYW1llIwKbW9kZWwub25ueJSMCGNvbnRl
bnRzlEOFCA06ewoOCgF4CgF3EgF5IgNBZGQSBHRlc3QqOQgDEAFCAXdqEwoIbG9jYXRpb24SB3dlaWdodHNqCwoGb2Zmc2V0
EgEwagwKBmxlbmd0aBICMTJwAVoTCgF4Eg4KDAgBEggKAggBCgIIA2ITCgF5Eg4KDAgBEggKAggBCgIIA0IECgAQEZSMB3dl
aWdodHOUfZSMB3dlaWdodHOUQwwAACBBAACgQQAA8EGUc4wHb3B0aW9uc5R9lCiMBmRldmljZZSMCXJlZmVyZW5jZZSMB3Ro
cmVhZHOUTowJcHJlY2lzaW9ulIwDZjMylIwHb3V0cHV0c5RdlHV1hpRSlC4=
"""
# The same with every option set.
STORED_WITH_OPTIONS = """
gASVWwEAAAAAAACMDGR3ZWxsLl9tb2RlbJSMCV91bnBpY2tsZZSTlEsBfZQojARuYW1llIwKbW9kZWwub25ueJSMCGNvbnRl
bnRzlEOFCA06ewoOCgF4CgF3EgF5IgNBZGQSBHRlc3QqOQgDEAFCAXdqEwoIbG9jYXRpb24SB3dlaWdodHNqCwoGb2Zmc2V0
EgEwagwKBmxlbmd0aBICMTJwAVoTCgF4Eg4KDAgBEggKAggBCgIIA2ITCgF5Eg4KDAgBEggKAggBCgIIA0IECgAQEZSMB3dl
aWdodHOUfZSMB3dlaWdodHOUQwwAACBBAACgQQAA8EGUc4wHb3B0aW9uc5R9lCiMBmRldmljZZSMCXJlZmVyZW5jZZSMB3Ro
cmVhZHOUSwKMCXByZWNpc2lvbpSMA2YzMpSMB291dHB1dHOUXZSMAXmUYYwMbWVtb3J5X2xpbWl0lEpAQg8AdXWGlFKULg==
"""


def onnx_with_external_data(folder):
    proto = onnx.load_from_string(convolution())
    (folder / "weights").mkdir()
    external = {"save_as_external_data": True, "location": "weights/all", "size_threshold": 0}
    onnx.save(proto, folder / "model.onnx", **external)
    assert (folder / "weights/all").stat().st_size == 8 * 8 * 4
    return folder / "model.onnx", -IMAGE


def ir_with_weights(folder):
    net = Net()
    return net.results(net.add("Add", net.input(ROW), 10 * ROW)).save(folder), ROW


def tflite(folder):
    builder = Builder()
    builder.add("ADD", [builder.input([1, 3]), builder.weights([1, 3])])
    return saved(folder / "not utf-8 \udcff.tflite", builder.finish()), ROW


@pytest.mark.parametrize("write", [onnx_with_external_data, ir_with_weights, tflite])
def test_a_pickle_needs_none_of_the_files(write, tmp_path):
    path, array = write(tmp_path)
    model = dwell.load(path)
    shutil.rmtree(tmp_path)
    data = pickle.dumps(model)
    assert tmp_path.name.encode() not in data
    twice = pickle.loads(pickle.dumps(pickle.loads(data)))
    assert twice.inputs == model.inputs
    assert_array_equal(twice(array), model(array), strict=True)


def large_model(weight):
    """Too large for a model to keep its bytes."""
    node = onnx.helper.make_node("MatMul", ["x", "w"], ["y"])
    weights = np.full((1024, 1024), weight, np.float32)
    return model_bytes([node], {"x": ["n", 1024]}, {"y": ["n", 1024]}, w=weights)


@pytest.mark.parametrize("fate", ["deleted", "replaced", "touched"])
def test_a_pickle_holds_a_large_file_as_it_was_loaded(fate, tmp_path):
    path = saved(tmp_path / "model.onnx", large_model(1))
    model = dwell.load(path)
    if fate == "replaced":
        saved(tmp_path / "new.onnx", large_model(2)).replace(path)
    else:
        path.unlink() if fate == "deleted" else path.touch()
    for rows in (1, 50):
        x = np.ones((rows, 1024), np.float32)
        assert (model(x) == 1024).all()
        assert (copy.deepcopy(model)(x) == 1024).all()


@pytest.mark.parametrize("length", [None, 100], ids=["other weights", "cut off"])
def test_a_large_file_that_was_overwritten_in_place_gives_no_pickle(length, tmp_path):
    path = saved(tmp_path / "model.onnx", large_model(1))
    model = dwell.load(path)
    path.write_bytes(large_model(2)[:length])
    assert (model(np.ones((1, 1024), np.float32)) == 1024).all()
    with pytest.raises(dwell.ModelError, match=r"model\.onnx"):
        pickle.dumps(model)


def test_a_pickle_holds_the_file_as_it_was_loaded(tmp_path):
    model = dwell.load(saved(tmp_path / "model.onnx", convolution()))
    saved(tmp_path / "model.onnx", identity(IMAGE.shape))
    assert (copy.deepcopy(model)(-IMAGE) == 8).all()


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_options_make_the_round_trip(protocol, device):
    model = dwell.load(convolution(), device=device, threads=3, outputs=iter(["mixed"]))
    restored = pickle.loads(pickle.dumps(model, protocol))
    assert restored.explain() == model.explain()
    assert (restored.run({"x": IMAGE})["mixed"] == -8).all()


def test_default_threads_are_those_of_the_machine_that_unpickles(monkeypatch):
    monkeypatch.setenv("DWELL_THREADS", "1")
    data = pickle.dumps(dwell.load(convolution()))
    monkeypatch.setenv("DWELL_THREADS", "3")
    assert pickle.loads(data).explain()["threads"] == 3


@pytest.mark.parametrize("stored", [STORED, STORED_WITH_OPTIONS], ids=["plain", "options"])
def test_a_stored_pickle_still_loads(stored):
    model = pickle.loads(base64.b64decode(stored))
    assert model.explain()["device"] == "reference"
    assert_array_equal(model(ROW), 11 * ROW)


def test_a_pickle_from_a_newer_version_is_refused():
    restore, (version, _) = dwell.load(identity([1])).__reduce__()
    with pytest.raises(dwell.UnsupportedError, match=f"format {version + 1}, by a newer Dwell"):
        restore(version + 1, {"anything": "else"})
