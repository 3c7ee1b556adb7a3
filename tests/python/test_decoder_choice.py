"""A task takes a decoder only where the file or the outputs leave no doubt of it."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import helper

import dwell
from fronts import identity, model_bytes, saved
from heads import HEIGHT, NAMES, WIDTH, constant_model, description, scene
from ir_files import Net, child
from test_decoders import (
    MODEL_INFO,
    NORMAL,
    SIDE_FILE,
    WIDE,
    answer,
    assert_extras,
    assert_found,
    in_wide,
    saved_ir,
    stretched,
)
from test_preprocess import noise

DETECTOR_FILE = SIDE_FILE.replace("obb", "detect").encode()
ASKS = "say how to decode them"


def colour_ir(folder, info, has_free_sides=False):
    """Its three scores are the means of the image's channels."""
    net = Net()
    image = net.input(np.zeros((1, 3, HEIGHT, WIDTH), np.float32))
    net.results(net.add("ReduceMean", image, [2, 3]))
    if has_free_sides:
        parameter = net.root.find(".//layer[@type='Parameter']")
        parameter.find("data").set("shape", "1,3,?,?")
    element = child(child(net.root, "rt_info"), "model_info")
    for key, value in info.items():
        child(element, key, value=value)
    return dwell.load(net.save(folder))


@pytest.mark.parametrize("has_free_sides", [False, True])
@pytest.mark.parametrize(
    "side_file",
    [DETECTOR_FILE, SIDE_FILE.replace("obb", "classify").encode(), b"note: trained on: faces"],
    ids=["a detector's", "another classifier's", "no YAML"],
)
def test_another_models_side_file_changes_nothing(tmp_path, side_file, has_free_sides):
    saved(tmp_path / "metadata.yaml", side_file)
    model = colour_ir(tmp_path, {}, has_free_sides)
    with pytest.raises(dwell.InputError, match="how to normalise"):
        dwell.Task(model)
    found = dwell.Task(model, "classes", std=1)(WIDE + 8)
    assert [(entry.label, entry.score) for entry in found.top] == [(None, 8)] * 3


@pytest.mark.parametrize("side_file", [None, DETECTOR_FILE], ids=["alone", "beside a YOLO's"])
def test_an_rtdetr_that_calls_itself_a_yolo_needs_its_name(tmp_path, side_file):
    planted = scene(echoes=0)
    older = np.float32(np.pad(np.c_[planted.shares, planted.scores], [(0, 48), (0, 0)])[None])
    for table in planted.rows(planted.shares)[0], older:
        model = dwell.load(saved_ir(tmp_path, table, MODEL_INFO, side_file))
        with pytest.raises(dwell.InputError, match=f"{ASKS}.* rtdetr"):
            dwell.Task(model)(WIDE)
        assert_found(dwell.Task(model, "rtdetr")(WIDE).boxes, planted, stretched(planted))


@pytest.mark.parametrize("head", ["yolov8", "yolo-e2e"])
@pytest.mark.parametrize("task", ["detect", "pose"])
def test_a_yolo_ir_needs_no_side_file(tmp_path, task, head):
    planted = scene(task)
    [table] = planted.v8() if head == "yolov8" else planted.end_to_end(task)
    found = dwell.Task(dwell.load(saved_ir(tmp_path, table, MODEL_INFO)))(WIDE)
    assert_extras(found.boxes, planted, task)


def test_a_yolo_ir_may_find_nothing(tmp_path):
    model = dwell.load(saved_ir(tmp_path, np.zeros((1, 300, 6), np.float32), MODEL_INFO))
    assert not dwell.Task(model)(WIDE).boxes


def test_a_yolo_classifier_is_cropped_without_its_side_file(tmp_path):
    model = colour_ir(tmp_path, {"model_type": "YOLO", "labels": "r g b", "scale_values": 255})
    frame = noise(40, 200, 3)
    expected = model(dwell.preprocess(frame, model.inputs[0], fit="crop", std=255))
    assert_array_equal(dwell.Task(model)(frame).outputs[0], expected)


@pytest.mark.parametrize("form", ["boxes", "corners"])
def test_a_named_yolov8_takes_the_anchors_first(form):
    planted = scene()
    table = np.float32(np.c_[getattr(planted, form), planted.scores][None])
    with pytest.raises(dwell.InputError, match=r"that family:.* yolov8,"):
        answer([table])
    assert_found(answer([table], "yolov8").boxes, planted, in_wide(planted.corners))


@pytest.mark.parametrize("column", range(4))
def test_yolox_refuses_boxes_that_cannot_be_real(column):
    [table] = scene().yolox()
    table[0, 7, column] = 90
    with pytest.raises(dwell.InputError, match="neither offsets and logarithms"):
        answer([table], "yolox")


@pytest.mark.parametrize("decoder", ["detr", "detr-sigmoid"])
def test_probabilities_are_no_logits(decoder):
    planted = scene()
    outputs = [np.float32(each[None]) for each in (planted.scores, planted.shares)]
    with pytest.raises(dwell.InputError, match="no logits"):
        answer(outputs, decoder, std=1)


def test_a_vector_beside_other_outputs_suggests_no_decoder():
    outputs = [np.ones((1, 896, size), np.float32) for size in (16, 1)]
    with pytest.raises(dwell.InputError, match=r"that family: raw$"):
        answer(outputs, std=1)


def test_values_that_are_never_negative_may_be_landmarks():
    with pytest.raises(dwell.InputError, match=ASKS):
        answer([abs(NORMAL[:, :10])], std=1)
    assert answer([abs(NORMAL[:, :10])], std=1, labels=["digit"] * 10).decoder == "classes"
    assert answer([np.arange(1000, dtype=np.float32)[None]], std=1).top[0].index == 999


def test_one_logit_is_a_class_if_the_caller_says_so():
    outputs = [np.float32([[0.75]])]
    assert answer(outputs, "classes", std=1).top[0].score == 0.75
    assert answer(outputs, std=1, labels=["cat"]).top[0].label == "cat"
    with pytest.raises(dwell.InputError, match=ASKS):
        answer(outputs, std=1)


def test_four_lists_in_pixels_are_not_tflites():
    outputs = [np.float32(each) for each in ([[[10, 5, 30, 20]]], [[3]], [[0.9]], [1])]
    for decoder, message in (None, ASKS), ("ssd-tflite", "not shares"):
        with pytest.raises(dwell.InputError, match=message):
            answer(outputs, decoder, std=1)


def test_the_first_certain_decoder_stays():
    node = helper.make_node("Sub", ["x", "half"], ["y"])
    shape = [1, 1, 8, 8]
    model = dwell.load(model_bytes([node], {"x": shape}, {"y": shape}, half=np.float32(127.5)))
    task = dwell.Task(model, std=1)
    for level, index in (0, 0), (240, 1):
        assert_array_equal(task(np.full((8, 8), level, np.uint8)).class_map.classes, index)


def test_a_grey_picture_is_no_mask():
    model = dwell.load(identity([1, 1, 8, 8]))
    for picture in noise(8, 8), np.zeros((8, 8), np.uint8):
        with pytest.raises(dwell.InputError, match=ASKS):
            dwell.Task(model, std=255)(picture)
    mask = dwell.Task(model, std=255)(np.uint8(5 + 245 * np.eye(8))).class_map
    assert_array_equal(mask.classes, np.eye(8))


@pytest.mark.parametrize("write", [repr, json.dumps])
def test_names_are_read_as_they_were_written(write):
    names = ["it's 12\" pizza", "a\\b\\", "a\xa0b\tc", 'a: "b", \U000e0001', NAMES[1]]
    facts = description("detect", names=write(dict(enumerate(names))))
    boxes = dwell.Task(dwell.load(constant_model(scene().v8(), facts)))(WIDE).boxes
    assert [box.label for box in boxes[:5]] == names
