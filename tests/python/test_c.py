"""<dwell/c.h> gives what the Python module gives."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tomllib
from numpy.testing import assert_array_equal, assert_equal
from onnx import helper

import dwell
from c_library import (
    CODE,
    CONSTANTS,
    DTYPES,
    FUNCTIONS,
    call,
    fails,
    frame_of,
    listed,
    load,
    options_of,
    read,
    run,
    task_of,
    to_array,
    to_tensor,
)
from fronts import identity, model_bytes, saved, sum_and_difference
from heads import FRAME, TASKS, constant_model, description, scene
from test_onnx_loops import doubling_until
from test_preprocess import noise

A, B = np.float32([[1, 2, 3]]), np.float32([[10, 20, 30]])
REGIONS = np.float64([[70, 50, 370, 250], [0, 10, 99, 120]])
DETECTOR = constant_model(scene().v8(), description("detect"))
VECTOR = constant_model([np.float32(noise(1, 5))])
PLANES = constant_model([np.float32(noise(1, 5, 12, 16))], description("semantic"))
PICTURE = identity((1, 3, 16, 24))
COLOURS = {"matrix": "bt709", "range": "limited"}


def test_the_interface_is_the_one_that_programs_were_built_against():
    """A release may add lines to c_abi.txt. To change or drop one needs a new soname."""
    lines = [*re.findall(r"typedef int\w+ \w+", CODE)]
    lines += [f"{name} = {value}" for name, value in CONSTANTS.items()]
    lines += [
        f"{kind} {name}({', '.join(takes.values())})" for name, (kind, takes) in FUNCTIONS.items()
    ]
    assert lines == Path(__file__).with_name("c_abi.txt").read_text().splitlines()
    assert not re.search(r"(struct|union) \w* ?\{", CODE)


def test_the_version_is_the_packages():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert call("version").decode() == project["version"]


def test_a_model_describes_its_tensors_and_runs_in_their_order(tmp_path):
    model = call("model_load", saved(tmp_path / "modèle.onnx", sum_and_difference()), None)
    infos = listed("model_input", model) + listed("model_output", model)
    assert [call("tensor_info_name", info) for info in infos] == ["b", "a", "sum", "difference"]
    for info in infos:
        assert DTYPES[call("tensor_info_dtype", info)] == np.float32
        assert call("tensor_info_rank", info) == 2
        assert call("tensor_info_dimension", info, 1) == (3, None)
        assert call("tensor_info_quantization", info) == (None, None, 0, 0)
    assert call("tensor_info_dimension", infos[0], 0) == (-1, "n")
    assert_array_equal([*map(to_array, run(model, B, A))], [B + A, B - A])
    [only] = run(load(sum_and_difference(), outputs=["difference"], threads=1), B, A)
    assert_array_equal(to_array(only), B - A)


def test_a_quantized_input_has_its_scale_and_zero_point(corpus):
    path = corpus / "models/mobilenet_v1_025_128_u8.tflite"
    expected = dwell.load(path).inputs[0].quantization
    info = call("model_input", call("model_load", path, None), 0)
    scales, zero_points, count, axis = call("tensor_info_quantization", info)
    assert_array_equal(read(scales, np.float32, count), expected.scales)
    assert_array_equal(read(zero_points, np.int32, count), expected.zero_points)
    assert axis == expected.axis


@pytest.mark.parametrize("dtype", DTYPES.values(), ids=str)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_an_output_outlives_its_model_and_input(dtype, shape):
    model, array = load(identity(shape, dtype)), np.ones(shape, dtype)
    [output] = run(model, array)
    call("model_free", model)
    array[...] = 0
    assert_array_equal(to_array(output), np.ones(shape, dtype), strict=True)
    call("tensor_free", output)


def test_a_model_does_not_need_its_bytes(device):
    node = helper.make_node("Mul", ["x", "w"], ["y"])
    weights = np.arange(4096, dtype=np.float32)
    contents = np.array(bytearray(model_bytes([node], {"x": [4096]}, {"y": [4096]}, w=weights)))
    model = load(contents, device=device)
    contents[:] = 0
    assert_array_equal(to_array(run(model, weights)[0]), weights**2)


def test_a_timeout_or_another_thread_stops_a_run():
    """The loop never ends on 0."""
    model = load(doubling_until(100).proto.SerializeToString(), memory_limit=1 << 50)
    with fails("CANCELLED", "timeout"):
        run(model, np.zeros((), np.float32), options=options_of("run", timeout=0.02))
    options = options_of("run")
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(run, model, np.zeros((), np.float32), options=options)
        [other] = run(model, np.array(60, np.float32))
        call("run_options_cancel", options)
        with fails("CANCELLED", "stopped"):
            endless.result()
    assert to_array(other) == to_array(run(model, np.array(60, np.float32))[0]) == 120


def test_a_task_is_stopped_too_and_gives_no_answers():
    task, answers = task_of(PICTURE, decoder="raw", std=1), np.ones(2, np.uintp)
    with fails("CANCELLED", "timeout"):
        call("task_run", task, frame_of(FRAME), options_of("run", timeout=0))
    call("run_options_cancel", options := options_of("run"))
    with fails("CANCELLED", "stopped"):
        call("task_run_regions", task, frame_of(FRAME), REGIONS, 2, options, answers)
    assert not answers.any()


def patch_from_c(tensor, left, top):
    return tensor and (to_array(tensor), left, top)


def box_from_c(box):
    call("box_corners", box, corners := np.zeros(4))
    is_rotated, *rotated = call("box_rotated", box)
    parts = [rotated if is_rotated else None, np.ravel(listed("box_keypoint", box))]
    return [call("box_class", box), corners, *parts, patch_from_c(*call("box_mask", box))]


def answer_from_c(answer):
    embedding = call("answer_embedding", answer)
    contents = {
        "decoder": call("answer_decoder", answer),
        "top": listed("answer_top", answer),
        "boxes": [*map(box_from_c, listed("answer_box", answer))],
        "class_map": patch_from_c(*call("answer_class_map", answer)),
        "shares": listed("answer_share", answer),
        "embedding": embedding and to_array(embedding),
        "outputs": [*map(to_array, listed("answer_output", answer))],
    }
    call("answer_free", answer)
    return contents


def class_from_python(found):
    return found.index, found.label, found.score


def box_from_python(box):
    turned, mask = box.rotated, box.mask
    rotated = turned and [turned.x, turned.y, turned.width, turned.height, turned.angle]
    parts = [rotated, np.ravel([] if box.keypoints is None else box.keypoints)]
    return [
        class_from_python(box),
        np.array(box.corners),
        *parts,
        mask and (mask.pixels, mask.left, mask.top),
    ]


def answer_from_python(answer):
    found = answer.class_map
    return {
        "decoder": answer.decoder,
        "top": [*map(class_from_python, answer.top)],
        "boxes": [*map(box_from_python, answer.boxes or [])],
        "class_map": found and (found.classes, found.left, found.top),
        "shares": [*map(class_from_python, found.shares if found else [])],
        "embedding": answer.embedding,
        "outputs": [*answer.outputs],
    }


RAW = {"decoder": "raw", "std": [2, 3, 4]}
CASES = [
    *((constant_model(scene(task).v8(), description(task)), {}, "boxes") for task in TASKS),
    (
        constant_model(scene("pose").v8()),
        {"decoder": "yolov8-pose", "keypoints": 7, "labels": [*"abcde"]},
        "boxes",
    ),
    (DETECTOR, {"score": 0.82}, "boxes"),
    (DETECTOR, {"overlap": 1.0, "max_boxes": 9}, "boxes"),
    (VECTOR, {"decoder": "classes", "std": [1], "top": 2}, "top"),
    (VECTOR, {"std": [1], "labels": [*"abcdé"]}, "top"),
    (VECTOR, {"decoder": "embedding", "std": [1]}, "embedding"),
    (PLANES, {}, "shares"),
    (PICTURE, RAW | {"fit": "corner", "pad": [1, 2, 3], "bgr": True}, "outputs"),
    (
        identity((1, 3, "h", "w")),
        RAW | {"size": (8, 12), "filter": "opencv", "mean": [9]},
        "outputs",
    ),
]


@pytest.mark.parametrize(("contents", "options", "part"), CASES, ids=range(len(CASES)))
def test_answers_are_pythons(contents, options, part):
    pixels, answers = noise(*FRAME.shape), np.zeros(len(REGIONS), np.uintp)
    task = task_of(contents, **options)
    frame = frame_of(pixels)
    whole = call("task_run", task, frame, None)
    call("task_run_regions", task, frame, REGIONS, len(REGIONS), None, answers)
    call("task_run_regions", task, frame, None, 0, None, None)
    call("frame_free", frame)
    call("task_free", task)

    actual = [*map(answer_from_c, [whole, *answers.tolist()])]
    peer = dwell.Task(dwell.load(contents), **options)
    assert_equal(actual, [*map(answer_from_python, [peer(pixels), *peer(pixels, regions=REGIONS)])])
    assert all(len(answer[part]) for answer in actual)


def test_a_tasks_other_input_is_copied():
    node, shape = helper.make_node("Add", ["x", "k"], ["y"]), (1, 3, 4, 4)
    model = load(model_bytes([node], {"x": shape, "k": [1]}, {"y": shape}))
    offset = np.float32([7])
    options = options_of("task", decoder="raw", std=1, input=("k", to_tensor(offset)))
    offset[0] = 0
    answer = call("task_run", call("task_create", model, options), frame_of(FRAME), None)
    assert_array_equal(answer_from_c(answer)["outputs"][0], np.full(shape, 7))


def assert_same_input(frame, expected):
    answer = call("task_run", task_of(PICTURE, decoder="raw", std=1), frame, None)
    peer = dwell.Task(dwell.load(PICTURE), "raw", std=1)
    assert_array_equal(answer_from_c(answer)["outputs"], peer(expected).outputs)


@pytest.mark.parametrize("form", ["rgb", "bgr", "rgba", "bgra", "grey"])
def test_packed_frames_with_padded_rows(form):
    pixels = noise(20, 40, 1 if form == "grey" else len(form))[:, :33]
    assert_same_input(frame_of(pixels, form), pixels[..., 2::-1] if "bgr" in form else pixels)


def test_yuv_frames_in_one_buffer_or_in_planes():
    nv12 = noise(30, 32)
    expected = dwell.Frame(nv12[:, :28].copy(), "nv12", **COLOURS)
    colours = COLOURS.values()
    assert_same_input(
        call("frame_borrow_yuv", nv12, nv12.size, "nv12", 20, 28, 32, *colours), expected
    )
    for u, v in [
        (nv12[20:, 0::2], nv12[20:, 1::2]),
        (nv12[20:, 0::2].copy(), nv12[20:, 1::2].copy()),
    ]:
        frame = call("frame_borrow_yuv_planes", nv12, u, v, 20, 28, 32, *u.strides, 2, 2, *colours)
        assert_same_input(frame, expected)
