"""Tasks whose frames are preprocessed on a real card. Needs DWELL_TEST_GPU=cuda."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper

import dwell
from fronts import model_bytes
from heads import overlap, table_of

GPU = os.environ.get("DWELL_TEST_GPU", "")
pytestmark = pytest.mark.skipif(not GPU.startswith("cuda"), reason="needs DWELL_TEST_GPU=cuda")

BT709 = {"matrix": "bt709", "range": "limited"}
SHAPES = {
    "nv12": (1620, 1920),
    "i420": (1620, 1920),
    "yuyv": (1080, 1920, 2),
    "bgr": (1080, 1920, 3),
}


def random_frame(form, seed=0):
    data = np.random.default_rng(seed).integers(0, 256, SHAPES[form], np.uint8)
    return dwell.Frame(data, form, **({} if form == "bgr" else BT709))


def negating(**options):
    """A task on the card whose output is minus its input, and that input."""
    shape = ["n", 3, 224, 256]
    contents = model_bytes([helper.make_node("Neg", ["x"], ["y"])], {"x": shape}, {"y": shape})
    model = dwell.load(contents, GPU)
    return dwell.Task(model, "raw", **options), model.inputs[0]


@pytest.mark.parametrize("filter_", ["pillow", "opencv"])
@pytest.mark.parametrize("form", SHAPES)
def test_the_card_makes_the_cpus_input(form, filter_):
    options = {
        "fit": "letterbox",
        "filter": filter_,
        "pad": (1, 2, 3),
        "mean": 99,
        "std": (58, 57, 3),
    }
    task, target = negating(**options)
    frame = random_frame(form)
    assert_array_equal(-task(frame).outputs[0], dwell.preprocess(frame, target, **options))
    for count in 1, 3, 8:
        regions = [(7 + 91 * n, 33 * n + 1, 200 + 211 * n, 900 - 50 * n) for n in range(count)]
        batch = np.concatenate([answer.outputs[0] for answer in task(frame, regions)])
        assert_array_equal(-batch, dwell.preprocess(frame, target, regions=regions, **options))


def test_more_threads_than_queues_keep_their_frames_apart():
    task, target = negating(std=255)
    frames = [random_frame("nv12", seed) for seed in range(12)] * 5
    with ThreadPoolExecutor(12) as pool:
        for frame, answer in zip(frames, pool.map(task, frames), strict=True):
            assert_array_equal(-answer.outputs[0], dwell.preprocess(frame, target, std=255))


def test_yolo_finds_the_cpus_boxes(corpus):
    from PIL import Image

    path = corpus / "detectors/yolo11n_int8.xml"
    planes = np.asarray(Image.open(corpus / "images/coffee.png").convert("YCbCr")).transpose(
        2, 0, 1
    )
    frame = dwell.Frame([*planes], "i444", matrix="bt601", range="full")
    on_card, on_cpu = (
        table_of(dwell.Task(dwell.load(path, device), score=0.5)(frame).boxes)
        for device in (GPU, "cpu")
    )
    assert_allclose(sorted(on_card[:, 5]), [41, 60])
    assert all(max(overlap(box, other) for other in on_cpu) > 0.9 for box in on_card)
