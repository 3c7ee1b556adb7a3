"""A photo is normalised as the user or the model's file says, and never by a guess."""

import numpy as np
import pytest
from PIL import Image

import dwell
from fronts import RAW_PIXELS, identity, json_lines, program, saved
from ir_files import Net, child

SHAPE = (1, 3, 4, 4)
GREY = 102
BOTH_COMMANDS = pytest.mark.parametrize("command", ["run", "compare"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("L", (8, 8), GREY).save("photo.png")
    saved(tmp_path / "model.onnx", identity(SHAPE))
    return tmp_path


def level(model, *arguments):
    [result] = json_lines("run", model, "photo.png", *arguments)
    return result["outputs"][0]["mean"]


@BOTH_COMMANDS
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_float_model_that_does_not_say_is_refused(folder, command, dtype):
    saved(folder / "model.onnx", identity(SHAPE, dtype))
    result = program(command, "model.onnx", "photo.png", "--bgr", status=1)
    choices = ["--std 255", "--mean 127.5 --std 127.5", "--mean 123.675,", " ".join(RAW_PIXELS)]
    assert all(choice in result.stderr for choice in choices)
    assert not result.stdout


def test_a_folder_is_refused_once():
    [result] = json_lines("run", "model.onnx", *["photo.png"] * 20, status=1)
    assert "how to normalise" in result["error"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--mean 0 --std 1", GREY),
        ("--std 1", GREY),
        ("--mean 0", GREY),
        ("--std 255", 0.4),
        ("--mean 100", 2),
        ("--mean 127.5 --std 127.5", -0.2),
    ],
)
def test_either_flag_settles_it(flags, expected):
    assert level("model.onnx", *flags.split()) == pytest.approx(expected)


@BOTH_COMMANDS
def test_arrays_and_bytes_need_no_flags(folder, command):
    np.save("array.npy", np.zeros(SHAPE, np.float32))
    assert not program(command, "model.onnx", "array.npy").stderr
    saved(folder / "model.onnx", identity(SHAPE, np.uint8))
    assert not program(command, "model.onnx", "photo.png").stderr


@BOTH_COMMANDS
@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (
            "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225",
            "by 255: mean 123.675,116.28,103.53 and std 58.395,57.12,57.375",
        ),
        ("--mean 0.5 --std 0.5", "mean 127.5 and std 127.5"),
        ("--mean 0.5", "mean 127.5 and std 255"),
        ("--std 0.5", "by 255: std 127.5"),
        ("--mean 0.5 --std 127.5", "by 255: mean 127.5 and std 127.5"),
        ("--mean 127.5 --std 0.5", "by 255: mean 127.5 and std 127.5"),
        ("--mean 127.5 --std 0.0078125", "give 128"),
    ],
)
def test_statistics_for_pixels_of_0_to_1_are_refused(command, flags, advice):
    result = program(command, "model.onnx", "photo.png", *flags.split(), status=1)
    assert advice in result.stderr
    assert not result.stdout


def test_raw_pixels_that_saturate_a_quantized_input_are_refused():
    steps = dwell.Quantization((1 / 255,), (-128,), 0)
    target = dwell.TensorInfo("x", SHAPE, np.dtype(np.int8), steps)
    with pytest.raises(dwell.InputError, match="leaves almost nothing"):
        dwell.preprocess(np.zeros((4, 4), np.uint8), target, mean=0, std=1)


def absolute_value(version=11):
    net = Net(version)
    y = net.add("Abs", net.input(np.zeros(SHAPE, np.float32)))
    return net.results(y) if version >= 10 else net


def test_an_irs_pre_process_needs_no_flags(folder):
    net = absolute_value(5)
    steps = child(net.root, "pre-process")
    for _ in range(3):
        child(child(steps, "channel"), "mean", value=100)
    assert level(net.save(folder)) == 2


@pytest.mark.parametrize(
    ("outer", "inner"), [("meta_data", "cli_parameters"), ("rt_info", "conversion_parameters")]
)
@pytest.mark.parametrize(
    ("name", "value", "takes_pixels"),
    [
        ("mean_values", "data[104.0,117.0,123.0]", True),
        ("scale_values", "0[255.0]", True),
        ("scale", "127.5", True),
        ("mean_values", "()", False),
        ("mean_values", "224[0.485,0.456,0.406]", False),
    ],
)
def test_an_irs_converter_may_have_built_it_in(folder, outer, inner, name, value, takes_pixels):
    net = absolute_value()
    child(child(child(net.root, outer), inner), name, value=value)
    if takes_pixels:
        assert level(net.save(folder)) == GREY
    else:
        assert "how to normalise" in program("run", net.save(folder), "photo.png", status=1).stderr
