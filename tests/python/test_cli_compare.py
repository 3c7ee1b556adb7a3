"""`dwell compare` against devices, and against tensors from other engines."""

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx import helper

import dwell
from fronts import json_lines, model_bytes, program, saved, sum_and_difference
from helpers import photograph, relative_l2

NAMES = ["/expand/Conv", "/expand/Relu", "filter:0", "project", "y"]


def block():
    """An inverted residual block, which fuses, and a softmax."""
    random = np.random.default_rng(0)
    shapes = {"a": (96, 32, 1, 1), "b": (96, 1, 3, 3), "c": (32, 96, 1, 1)}
    weights = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    nodes = [
        helper.make_node("Conv", ["x", "a"], NAMES[:1]),
        helper.make_node("Relu", NAMES[:1], NAMES[1:2]),
        helper.make_node("Conv", [NAMES[1], "b"], NAMES[2:3], group=96, pads=[1] * 4),
        helper.make_node("Conv", [NAMES[2], "c"], NAMES[3:4]),
        helper.make_node("Softmax", NAMES[3:4], NAMES[4:], axis=2),
    ]
    shape = ["n", 32, 64, 64]
    weights["c"] /= 100
    return model_bytes(nodes, {"x": shape}, {"y": shape}, **weights)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder: the block, a batch, and ONNX Runtime's tensors under `theirs`."""
    monkeypatch.chdir(tmp_path)
    model = onnx.load(saved(tmp_path / "block.onnx", block()))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in NAMES[:-1])
    x = np.random.default_rng(1).standard_normal((2, 32, 64, 64), np.float32)
    np.save("x.npy", x)
    tensors = onnxruntime.InferenceSession(model.SerializeToString()).run(NAMES, {"x": x})
    (tmp_path / "theirs/expand").mkdir(parents=True)
    files = ["expand/Conv", "_expand_Relu", "filter_0", "project", "y"]
    for file, tensor in zip(files, tensors, strict=True):
        np.save(f"theirs/{file}.npy", tensor)
    return tmp_path


COMPARE = ("compare", "block.onnx", "x.npy", "--threads", "1")


def compared(*arguments, status=0):
    [result] = json_lines(*COMPARE, *arguments, status=status)
    return result["first_divergence"], {tensor["name"]: tensor for tensor in result["tensors"]}


@pytest.mark.parametrize("against", ["reference", "theirs"])
def test_tensors_come_from_the_fused_plan_wherever_it_stores_them(folder, against):
    first, tensors = compared("--against", against)
    assert first is None
    assert list(tensors)[-5:] == NAMES
    assert all(tensors[name]["relative_error"] < 1e-4 for name in NAMES)
    steps = dwell.load("block.onnx", threads=1).explain({"x": (2, 32, 64, 64)})["steps"]
    assert {"Conv_2", "Conv_3"} <= set(steps[tensors["project"]["step"]]["nodes"])
    assert tensors["filter:0"]["step"] is None


@pytest.mark.parametrize(("file", "name"), [("filter_0", "filter:0"), ("project", "project")])
def test_names_the_first_tensor_that_diverges(folder, file, name):
    for changed in (f"theirs/{file}.npy", "theirs/y.npy"):
        np.save(changed, np.load(changed) * 1.25)
    first, tensors = compared("--against", "theirs", status=1)
    assert first == name
    assert [each for each in tensors if tensors[each]["diverges"]] == [name, "y"]
    assert tensors[name]["relative_error"] == pytest.approx(0.2, rel=1e-3)
    assert (
        f"first divergence: '{name}'" in program(*COMPARE, "--against", "theirs", status=1).stdout
    )
    assert compared("--against", "theirs", "--tolerance", "0.3")[0] is None


def test_a_nan_a_shape_and_another_input_all_diverge(folder):
    y = np.load("theirs/y.npy")
    y[0, 0, 0, 0] = np.nan
    np.save("theirs/y.npy", y)
    assert compared("--against", "theirs", status=1)[0] == "y"
    np.save("theirs/project.npy", y.transpose(0, 2, 3, 1))
    np.save("theirs/stray.npy", y)
    text = program(*COMPARE, "--against", "theirs", status=1).stdout
    assert "'project', its shape is 2x32x64x64, not 2x64x64x32" in text
    assert "no counterpart for 1 array, such as 'stray'" in text
    np.save("theirs/x.npy", np.load("x.npy")[:, ::-1])
    assert compared("--against", "theirs", status=1)[0] == "x"


@pytest.mark.parametrize(("device", "precision"), [("cpu", "bf16"), ("opencl", "f16")])
def test_gives_the_error_of_a_lower_precision(folder, device, precision):
    if precision == "bf16" and "bf16" not in dwell.devices()["cpu"]:
        pytest.skip("this CPU has no bfloat16")
    x = np.load("x.npy")
    lowered = dwell.load("block.onnx", device, 1, precision)(x)
    error = relative_l2(lowered, dwell.load("block.onnx", "reference")(x))
    _, tensors = compared("--device", device, "--precision", precision)
    assert tensors["y"]["relative_error"] == pytest.approx(error, rel=1e-3)
    assert tensors["project"]["step"] is not None
    assert 1e-5 < tensors["project"]["relative_error"] < 1e-2


def test_each_input_takes_a_file(folder):
    saved(folder / "pair.onnx", sum_and_difference())
    np.save("row.npy", np.ones((1, 3), np.float32))
    assert "no divergence in 4" in program("compare", "pair.onnx", "row.npy", "row.npy").stdout
    assert "one INPUT for each" in program("compare", "pair.onnx", "row.npy", status=1).stderr


def test_a_model_whose_shapes_depend_on_values(folder):
    nodes = [
        helper.make_node("Relu", ["x"], ["kept"]),
        helper.make_node("NonZero", ["kept"], ["places"]),
        helper.make_node("Cast", ["places"], ["y"], to=onnx.TensorProto.FLOAT),
    ]
    saved(folder / "block.onnx", model_bytes(nodes, {"x": [3]}, {"y": [1, "found"]}))
    np.save("x.npy", np.float32([1, -1, 1]))
    first, tensors = compared()
    assert (first, list(tensors)) == (None, ["x", "kept", "places", "y"])
    assert tensors["kept"]["step"] == 0


def test_refusals(folder):
    assert "neither" in program(*COMPARE, "--against", "abacus", status=1).stderr
    (folder / "empty").mkdir()
    assert "such as 'y'" in program(*COMPARE, "--against", "empty", status=1).stderr
    saved(folder / "theirs/y.npy", b"\x93NUMPY")
    assert "y.npy: damaged" in program(*COMPARE, "--against", "theirs", status=1).stderr
    program(*COMPARE, "--tolerance", "-1", status=2)


@pytest.mark.parametrize(
    "model", ["vww_96_i8.tflite", "fastestdet.onnx", "landmarks_retail_0009_v10_int8.xml"]
)
def test_rewritten_tensors_raise_no_false_alarm(corpus, model):
    scaling = ("--std", "255") if model == "fastestdet.onnx" else ()
    [result] = json_lines("compare", corpus / "models" / model, corpus / "images/cat.png", *scaling)
    assert result["first_divergence"] is None
    assert sum(tensor["step"] is not None for tensor in result["tensors"]) > 5


def test_8_bit_tensors_from_litert(corpus, tmp_path):
    model = corpus / "models/vww_96_i8.tflite"
    peer = Interpreter(
        str(model),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    peer.allocate_tensors()
    pixels = photograph("cat.png", 96, 96)[None]
    peer.set_tensor(peer.get_input_details()[0]["index"], (pixels ^ 128).view(np.int8))
    peer.invoke()
    details = peer.get_tensor_details()
    images = [each for each in details if list(each["shape"][:2]) in ([1, 48], [1, 24])][:4]
    for index, image in enumerate(images):
        tensor = peer.get_tensor(image["index"])
        np.save(tmp_path / image["name"].replace("/", "_"), tensor if index < 3 else tensor // 2)
    [result] = json_lines(
        "compare", model, corpus / "images/cat.png", "--against", tmp_path, status=1
    )
    assert result["first_divergence"] == images[3]["name"]
    assert len(result["tensors"]) == 4
