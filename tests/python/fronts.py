"""Tiny models for the tests of the Python package and the program, and a way to run the program."""

import contextlib
import json
import os
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import dwell

BUILD = Path(dwell.__file__).parents[2]
PROGRAM = BUILD / "cli" / "dwell"
RAW_PIXELS = ("--mean", "0", "--std", "1")


def model_bytes(nodes, inputs, outputs, dtype=np.float32, **constants):
    """`inputs` and `outputs` map names to shapes."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, element, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(name, element, shape) for name, shape in outputs.items()],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def identity(shape, dtype=np.float32, output="y"):
    node = helper.make_node("Identity", ["x"], [output])
    return model_bytes([node], {"x": shape}, {output: shape}, dtype)


def sum_and_difference():
    """Its inputs and outputs are not in alphabetical order."""
    nodes = [
        helper.make_node("Add", ["b", "a"], ["sum"]),
        helper.make_node("Sub", ["b", "a"], ["difference"]),
    ]
    shape = ["n", 3]
    return model_bytes(nodes, {"b": shape, "a": shape}, {"sum": shape, "difference": shape})


def convolution(shape=(1, 8, 16, 16)):
    """Each of its 8 outputs is the sum of the input's 8 channels, after a ReLU."""
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["mixed"], name="mix"),
        helper.make_node("Relu", ["mixed"], ["y"], name="rectify"),
    ]
    return model_bytes(nodes, {"x": shape}, {"y": shape}, w=np.ones((8, 8, 1, 1), np.float32))


def saved(path, contents):
    path.write_bytes(contents)
    return path


def giving(folder, *outputs):
    """A model of a 16x16 image of bytes, whose outputs are these arrays."""
    arrays = [np.float32(each) if isinstance(each, list) else each for each in outputs]
    constants = [numpy_helper.from_array(each, f"c{i}") for i, each in enumerate(arrays)]
    graph = helper.make_graph(
        [helper.make_node("Identity", [each.name], [f"y{each.name}"]) for each in constants],
        "test",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [1, 3, 16, 16])],
        [helper.make_tensor_value_info(f"y{c.name}", c.data_type, c.dims) for c in constants],
        constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    return saved(folder / "model.onnx", model.SerializeToString())


def program(*arguments, status=0):
    result = subprocess.run(
        [PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=120, check=False
    )
    assert result.returncode == status, result.stderr
    return result


def on_terminal(*arguments, columns=80):
    """All that the program writes when both its streams are a terminal."""
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    written = b""
    with subprocess.Popen([PROGRAM, *arguments], stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        # Reading fails once the program has closed its end.
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 4096):
                written += chunk
    os.close(screen)
    assert process.returncode == 0
    return written.decode()


def python(*arguments, status=0, **options):
    """Runs another interpreter, which finds the same build of Dwell from any folder."""
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(
        command,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
        env=environment,
        **options,
    )
    assert result.returncode == status, result.stderr
    return result


def json_lines(*arguments, status=0):
    lines = program(*arguments, "--json", status=status).stdout.splitlines()
    return [json.loads(line) for line in lines]


def or_raw_pixels(file, arguments, dtype=np.float32):
    """A photo needs a mean or a std to become floats."""
    is_settled = file.suffix == ".npy" or dtype != np.float32 or {"--mean", "--std"} & {*arguments}
    return arguments if is_settled else (*arguments, *RAW_PIXELS)


def fed(file, shape, *arguments, dtype=np.float32):
    """What `dwell run` feeds an input of this shape and type from `file`."""
    model = saved(file.parent / "identity.onnx", identity(shape, dtype))
    arguments = or_raw_pixels(file, arguments, dtype)
    [result] = json_lines("run", model, file, "--out", file.parent / "out", *arguments)
    return np.load(result["outputs"][0]["file"])


def refusal(file, shape, *arguments):
    """What `dwell run` says when it cannot feed an input of this shape from `file`."""
    model = saved(file.parent / "identity.onnx", identity(shape))
    message = program("run", model, file, *or_raw_pixels(file, arguments), status=1).stderr
    assert file.name in message
    return message
