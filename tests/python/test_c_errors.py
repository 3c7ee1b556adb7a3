"""<dwell/c.h> gives a status and a message for every mistake."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import helper

from c_library import FUNCTIONS, call, fails, frame_of, load, strings, task_of, to_tensor
from fronts import model_bytes
from heads import FRAME, HEIGHT, WIDTH, constant_model, description, scene
from test_c import COLOURS, DETECTOR, PICTURE, PLANES, VECTOR

IMAGE = np.zeros((1, 3, HEIGHT, WIDTH), np.float32)
# Good arguments by their names. The data are six floats, or an NV12 frame of 4x4 pixels.
USUAL = {
    **dict.fromkeys(["index", "axis", "dtype", "row_stride"], 0),
    **dict.fromkeys(["height", "width", "y_row_stride", "uv_row_stride"], 4),
    **dict.fromkeys(["names", "labels"], strings("a")),
    "data": np.zeros(6, np.float32),
    "bytes": 24,
    "shape": np.int64([6]),
    "form": "nv12",
    **COLOURS,
}


def test_each_kind_of_error_has_its_status(tmp_path):
    with fails("MODEL", "absent.onnx"):
        call("model_load", tmp_path / "absent.onnx", None)
    with fails("UNSUPPORTED", "Teleport"):
        load(model_bytes([helper.make_node("Teleport", ["x"], ["y"])], {"x": [1]}, {"y": [1]}))
    with fails("DEVICE", "tpu"):
        load(PICTURE, device="tpu")
    with fails("INPUT", "f8"):
        load(PICTURE, precision="f8")
    with fails("INPUT", "threads"):
        load(PICTURE, threads=-1)
    with fails("DEVICE", "limit"):
        load(DETECTOR, memory_limit=100)


def test_a_message_is_its_threads_own_and_is_cut_between_characters():
    for start in ("", "a"):
        with fails("DEVICE", "é$"):
            load(PICTURE, device=start + "é" * 5000)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(call, "last_error").result() == b""


@pytest.fixture(scope="module")
def handles():
    """One of each type that holds something, and an answer with each kind of list."""
    model, frame = load(DETECTOR), frame_of(FRAME)
    pose = task_of(constant_model(scene("pose").v8(), description("pose")))
    answer = call("task_run", pose, frame, None)
    return {
        "model": model,
        "task": pose,
        "frame": frame,
        "tensor": to_tensor(IMAGE),
        "tensor_info": call("model_input", model, 0),
        "answer": answer,
        "box": call("answer_box", answer, 0),
        "classes": call("task_run", task_of(VECTOR, decoder="classes", std=1), frame, None),
        "class_map": call("task_run", task_of(PLANES), frame, None),
    }


def good_argument(name, kind, handles):
    if handle := re.fullmatch(r"(?:const )?dwell_(?!dtype)(\w+)\*", kind):
        return handles.get(handle[1]) or call(f"{handle[1]}_create")
    is_result = kind.endswith("**") or (kind.endswith("*") and not kind.startswith("const"))
    if name in USUAL and not is_result:
        return USUAL[name]
    return "" if kind == "const char*" else np.zeros(4) if "*" in kind else 1


def call_with(function, changes, handles):
    """Calls a function with arguments that it accepts, but for the changes."""
    _, parameters = FUNCTIONS[f"dwell_{function}"]
    arguments = {name: good_argument(name, kind, handles) for name, kind in parameters.items()}
    arguments |= {
        "answer_top": {"answer": handles["classes"]},
        "answer_share": {"answer": handles["class_map"]},
        "frame_borrow": {"form": "grey"},
        "model_load_bytes": {"data": DETECTOR, "bytes": len(DETECTOR)},
        "model_run": {"inputs": np.uintp([handles["tensor"]])},
    }.get(function, {})
    call(function, *(arguments | changes).values())


@pytest.mark.parametrize(
    "function", [name.removeprefix("dwell_") for name, (_, takes) in FUNCTIONS.items() if takes]
)
def test_every_null_is_named(function, handles):
    result, parameters = FUNCTIONS[f"dwell_{function}"]
    if result == "void":
        assert call(function, None) is None
        return
    for name, kind in parameters.items():
        if "*" in kind and not re.fullmatch(r"const dwell_\w+_options\*", kind):
            with fails("INPUT", f"'{name}' is null"):
                call_with(function, {name: None}, handles)


@pytest.mark.parametrize(
    ("function", "changes", "message"),
    [
        ("tensor_borrow", {"dtype": 9}, "'dtype' is unknown"),
        ("tensor_borrow", {"dtype": -1}, "'dtype' is unknown"),
        ("tensor_borrow", {"bytes": 23}, "need 24"),
        ("tensor_borrow", {"shape": np.int64([-6])}, "'shape' is impossible"),
        ("tensor_borrow", {"shape": np.int64([2**62, 4]), "rank": 2}, "'shape' is impossible"),
        ("tensor_borrow", {"data": np.zeros(25, np.uint8)[1:]}, "not aligned for float32"),
        ("tensor_info_dimension", {"axis": 4}, "'axis' is 4, but must be below 4"),
        *(
            (name, {"index": 99}, "'index' is 99")
            for name in (
                "model_input",
                "model_output",
                "box_keypoint",
                "answer_top",
                "answer_box",
                "answer_share",
                "answer_output",
            )
        ),
        ("load_options_set_outputs", {"names": strings(None)}, "holds a null"),
        ("run_options_set_timeout", {"seconds": np.nan}, "not a number"),
        ("model_run", {"inputs": np.uintp([0])}, "holds a null"),
        ("model_run", {"input_count": 0}, "takes 1 input"),
        ("model_run", {"output_count": 2}, "the model gives 1"),
        ("frame_borrow", {"form": "argb"}, "must be rgb"),
        ("frame_borrow", {"form": "rgb"}, "needs 48"),
        ("frame_borrow", {"row_stride": 3}, "'row_stride' is 3"),
        ("frame_borrow", {"height": 0}, "'height' is 0"),
        ("frame_borrow", {"width": 2**62}, "'width' is"),
        ("frame_borrow_yuv", {"bytes": 23}, "has 24 bytes"),
        ("frame_borrow_yuv", {"matrix": "srgb"}, "srgb"),
        ("frame_borrow_yuv_planes", {"across": 0}, "'across' is 0"),
        ("frame_borrow_yuv_planes", {"uv_row_stride": 3}, "'uv_row_stride' is 3"),
        ("frame_borrow_yuv_planes", {"y_row_stride": 3}, "'y_row_stride' is 3"),
        ("task_run_regions", {"corners": np.float64([5, 0, 4, np.nan])}, "a region is"),
    ],
)
def test_a_bad_argument_is_refused(function, changes, message, handles):
    with fails("INPUT", message):
        call_with(function, changes, handles)
