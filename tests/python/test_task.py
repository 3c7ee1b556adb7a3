"""`dwell.Task` from frames and regions to answers, and the service that is built on it."""

import json
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper
from PIL import Image

import dwell
from fronts import identity, json_lines, model_bytes
from heads import FRAME, constant_model, description, overlap, scene, table_of
from test_preprocess import noise

# What Ultralytics 8.4.190 finds with this file on OpenVINO: decoder_families.py asks it anew.
ULTRALYTICS = {
    "astronaut.jpg": {"person": (11, 24, 364, 512), "sports ball": (275, 343, 509, 512)},
    "cameraman.png": {"person": (0, 62, 290, 510), "bicycle": (229, 151, 406, 511)},
    "cat.png": {"cat": (0, 1, 405, 296)},
    "coffee.png": {"cup": (170, 18, 421, 318), "dining table": (52, 2, 600, 399)},
    "grace_hopper.jpg": {"person": (10, 56, 512, 600), "tie": (202, 410, 304, 597)},
    "rocket.jpg": {},
}


def test_the_command_needs_no_flag_for_ultralytics_boxes(corpus, tmp_path):
    model = corpus / "detectors/yolo11n_int8.xml"
    results = json_lines("run", model, corpus / "images", "--draw", tmp_path)
    task = dwell.Task(dwell.load(model))
    for result, (name, expected) in zip(results, ULTRALYTICS.items(), strict=True):
        assert [box["label"] for box in result["boxes"]] == [*expected], name
        for box in result["boxes"]:
            assert overlap(np.array(box["corners"]), np.array(expected[box["label"]])) > 0.9
        if name.endswith(".png"):
            boxes = task(Image.open(result["input"])).boxes
            assert [[*box.corners] for box in boxes] == [box["corners"] for box in result["boxes"]]


def test_yolox_needs_only_its_name(corpus):
    task = dwell.Task(dwell.load(corpus / "detectors/yolox_nano.onnx"), "yolox")
    cup = task(Image.open(corpus / "images/coffee.png")).boxes[0]
    assert cup.index == 41
    assert overlap(np.array(cup.corners), np.array(ULTRALYTICS["coffee.png"]["cup"])) > 0.85


def colour_model(batch, mixes_images=False):
    """Its three scores are the means of the image's channels."""
    nodes = [helper.make_node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)]
    if mixes_images:
        nodes.append(helper.make_node("ReduceMean", ["y"], ["z"], axes=[0]))
    return dwell.load(model_bytes(nodes, {"x": [batch, 3, 8, 8]}, {nodes[-1].output[0]: None}))


@pytest.mark.parametrize(
    ("batch", "mixes_images"), [("n", False), ("n", True), (1, False), (4, False)]
)
def test_each_region_gets_its_own_answer(batch, mixes_images):
    colours = noise(70, 3)
    frame = np.repeat(colours[None], 2, axis=1).repeat(5, axis=0)
    task = dwell.Task(colour_model(batch, mixes_images), "classes", std=1, labels=[*"rgb"])
    answers = task(frame, regions=[(2 * n, 1, 2 * n + 2, 4) for n in range(70)])
    assert_array_equal([answer.outputs[0] for answer in answers], colours[:, None])
    assert [answer.top[0].label for answer in answers] == ["rgb"[n] for n in colours.argmax(1)]
    assert task(frame, regions=[]) == []


def test_places_in_a_region_are_in_the_whole_frames_pixels():
    task = dwell.Task(dwell.load(constant_model(scene("segment").v8(), description("segment"))))
    alone = task(FRAME[:200, :300]).boxes
    [shifted] = task(FRAME, regions=[(70, 50, 370, 250)])
    assert_allclose(table_of(shifted.boxes), table_of(alone) + np.array([70, 50, 70, 50, 0, 0]))
    for box, other in zip(shifted.boxes, alone, strict=True):
        assert (box.mask.left - 70, box.mask.top - 50) == (other.mask.left, other.mask.top)
        assert_array_equal(box.mask.pixels, other.mask.pixels)
    assert len(task(FRAME, regions=alone)) == len(alone)


def fed(frame, properties, shape, **options):
    """The input that the task makes."""
    proto = helper.make_model(helper.make_graph([], "", [], []))
    proto.ParseFromString(identity(shape))
    helper.set_model_props(proto, {key: str(value) for key, value in properties.items()})
    return dwell.Task(dwell.load(proto.SerializeToString()), **options)(frame).outputs[0]


def test_options_beat_the_file_which_beats_the_family():
    frame, shape = noise(30, 50, 3), (1, 3, 32, 32)
    target = dwell.TensorInfo("x", shape, np.dtype(np.float32), None)
    usual = {"fit": "letterbox", "filter": "opencv", "pad": 114, "std": 255}
    depth = description("depth")
    assert_array_equal(fed(frame, depth, shape), dwell.preprocess(frame, target, **usual))
    own = {"pad": (1, 2, 3), "mean": 9, "bgr": True}
    expected = dwell.preprocess(frame, target, **usual | own | {"std": 1})
    assert_array_equal(fed(frame, depth, shape, **own), expected)
    cropped = dwell.preprocess(frame, target, fit="crop", std=255)
    assert_array_equal(fed(frame, description("classify"), shape, decoder="raw"), cropped)


def test_frames_of_other_proportions_leave_nothing_in_the_bars():
    model = dwell.load(identity(("n", 3, 32, 32)))
    options = {"fit": "letterbox", "pad": 9, "std": 1}
    task = dwell.Task(model, "raw", **options)
    for seed, size in enumerate([(20, 40), (20, 40), (40, 40), (20, 40), (40, 20), (19, 40)]):
        frame = noise(*size, 3, seed=seed)
        assert_array_equal(
            task(frame).outputs[0], dwell.preprocess(frame, model.inputs[0], **options)
        )


def test_free_sides_take_the_trained_size_with_the_narrowest_bars():
    facts, shape = description("depth", imgsz=[640, 640]), ("n", 3, "h", "w")
    image = fed(np.zeros((1080, 1920, 3), np.uint8), facts, shape)
    assert image.shape == (1, 3, 384, 640)
    assert_array_equal(np.flatnonzero(image[0, 0, :, 0] == 0)[[0, -1]], [12, 371])
    assert fed(FRAME, facts, shape, size=(64, 96)).shape == (1, 3, 64, 96)


def test_other_inputs_are_given_once_and_pickle_with_the_task():
    node = helper.make_node("Mul", ["gain", "x"], ["y"])
    model = dwell.load(model_bytes([node], {"gain": [1], "x": [1, 3, 4, 4]}, {"y": None}))
    with pytest.raises(dwell.InputError, match="input 'gain' must be given"):
        dwell.Task(model, "raw", std=1)
    gain = np.float32([3])
    task = dwell.Task(model, "raw", std=1, inputs={"gain": gain})
    gain[0] = 0
    for each in task, pickle.loads(pickle.dumps(task)):
        assert_array_equal(each(FRAME + 2).outputs[0], np.full((1, 3, 4, 4), 6))


def test_threads_share_a_task():
    task = dwell.Task(colour_model("n"), "classes", std=1)
    colours = noise(64, 3)
    with ThreadPoolExecutor(4) as pool:
        answers = [*pool.map(task, (np.tile(colour, (99, 99, 1)) for colour in colours))]
    assert_array_equal([answer.outputs[0][0] for answer in answers], colours)


def test_a_deadline_that_has_passed_cancels_the_call():
    task = dwell.Task(colour_model("n"), "classes", std=1)
    for timeout in 0, -1:
        with pytest.raises(dwell.CancelledError):
            task(FRAME, regions=[(0, 0, 9, 9)], timeout=timeout)
    assert task(FRAME, timeout=60).top


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decoder": "yolo99"}, "unknown decoder 'yolo99'; expected one of .*yolox"),
        ({"std": None}, "how to normalise pixels"),
        ({"score": 25}, "score must be from 0 to 1"),
        ({"overlap": float("nan")}, "overlap must be from 0 to 1"),
        ({"top": 0}, "top must be positive"),
        ({"top": "3"}, "top cannot be '3'"),
        ({"labels": "labels.txt"}, "a list of names"),
        ({"fit": "tile"}, "unknown fit"),
        ({"size": 16}, "fixed side of 8"),
        ({"inputs": {"z": [1]}}, "no input 'z'"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises(dwell.InputError, match=message):
        dwell.Task(colour_model(1), **{"std": 1} | options)


@pytest.fixture
def service_models(tmp_path):
    detector, classifier = tmp_path / "detector.onnx", tmp_path / "classifier.onnx"
    detector.write_bytes(constant_model(scene().v8(), description("detect")))
    classifier.write_bytes(colour_model("n")._files()[1])
    return [detector, classifier]


def test_the_service_reports_bad_streams_while_another_lives(tmp_path, service_models):
    from bench.soak import SERVICE

    os.mkfifo(tmp_path / "live")
    (tmp_path / "cut").write_bytes(bytes(1000))
    streams = [tmp_path / name for name in ("live", "cut", "absent")]
    command = [sys.executable, SERVICE, *service_models, *streams]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as service:
        try:
            lines = [json.loads(service.stdout.readline()) for _ in range(2)]
            service.send_signal(signal.SIGINT)
            assert service.wait(timeout=120) == -signal.SIGINT
        finally:
            service.kill()
    errors = {line["stream"]: line["error"] for line in lines}
    assert "1000" in errors[str(streams[1])]
    assert "No such file" in errors[str(streams[2])]


def test_the_service_accounts_for_every_frame_in_flat_memory(service_models):
    """`make soak` does this for ten minutes, with real models."""
    from bench.soak import MOST_GROWTH_MB, SERVICE, STREAMS, soak

    assert len(SERVICE.read_text().splitlines()) < 80
    result = soak(service_models, [bytes(1920 * 1620)], rounds=60, period=0)
    frames = sorted((line["stream"][-1], line["frame"]) for line in result.lines)
    assert frames == [(str(stream), number) for stream in range(STREAMS) for number in range(60)]
    assert all("dropped" in line or len(line["objects"]) == 6 for line in result.lines)
    # How many frames wait depends on the machine's load. Keeping them all would take 1.5 GB.
    assert result.growth < MOST_GROWTH_MB + 3 * STREAMS * 3.2
