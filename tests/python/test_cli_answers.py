"""What `dwell run` makes of folders, boxes and masks."""

import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from flatbuffers import flexbuffers
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper
from PIL import Image

from fronts import (
    PROGRAM,
    RAW_PIXELS,
    fed,
    giving,
    identity,
    json_lines,
    model_bytes,
    on_terminal,
    program,
    saved,
)
from helpers import steps_apart
from ir_files import Net, child
from tflite_files import Builder

GREY = 100


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with a grey photo 80 wide and 40 high."""
    monkeypatch.chdir(tmp_path)
    Image.new("L", (80, 40), GREY).save("photo.png")
    return tmp_path


def drawn(model, *arguments):
    """The result, and which pixels were marked."""
    [result] = json_lines("run", model, "photo.png", "--draw", ".", *arguments)
    return result, (np.asarray(Image.open(result["picture"])) != GREY).any(axis=2)


def rectangle(left, top, right, bottom):
    inside = np.zeros((40, 80), bool)
    inside[top:bottom, left:right] = True
    return inside


@pytest.mark.parametrize(
    ("fit", "corners"),
    [("stretch", [20, 15, 60, 25]), ("crop", [30, 15, 50, 25]), ("letterbox", [20, 10, 60, 30])],
)
def test_detection_output_is_drawn_where_the_photo_shows_it(folder, fit, corners):
    box = [0.25, 0.375, 0.75, 0.625]
    rows = [[0, 2, 0.25, 0, 0, 1, 1], [0, 1, 0.75, *box], [-1] + [0] * 6, [0, 1, 1, 0, 0, 1, 1]]
    saved(folder / "labels.txt", b"0 nothing\n1 face\n7 hand\n")
    result, marked = drawn(giving(folder, [[rows]]), "--fit", fit, "--labels", "labels.txt")
    assert result["boxes"] == [{"index": 1, "label": "face", "score": 0.75, "corners": corners}]
    inner = np.add(corners, [2, 2, -2, -2])
    # The caption is 14 high, and lies inside the box if there is no room above.
    top = corners[1] if corners[1] >= 14 else corners[1] + 14
    assert marked[top - 14 : top, corners[0] : corners[2]].all()
    assert_array_equal(marked[top:], (rectangle(*corners) & ~rectangle(*inner))[top:])


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)])
def test_the_post_process_lists_come_in_either_order(folder, order):
    lists = ([[[0.5, -9, np.inf, 0.25], [0, 0, 1, 1]]], [[3, 4]], [[1, 1]], [1])
    result, marked = drawn(giving(folder, *(lists[index] for index in order)))
    assert result["boxes"] == [{"index": 3, "label": None, "score": 1, "corners": [0, 20, 20, 40]}]
    assert_array_equal(marked[20:], (rectangle(0, 20, 20, 40) & ~rectangle(2, 22, 18, 38))[20:])


@pytest.mark.parametrize("text", [b"a\nb", b"???\na\nb", b"background\na\nb", b"1 a\n2 b"])
def test_the_post_process_has_no_background_class(folder, text):
    model = giving(folder, [[[0, 0, 1, 1]]], [[1]], [[0.75]], [1])
    result, _ = drawn(model, "--labels", saved(folder / "labels.txt", text))
    assert [box["label"] for box in result["boxes"]] == ["b"]


LEFT_HALF = np.tile(np.arange(8) < 4, (1, 8, 1))


@pytest.mark.parametrize(
    "output",
    [
        LEFT_HALF * np.int64(15),
        np.float32(0.4 + 0.2 * LEFT_HALF)[..., None],
        np.float32(0.1 + 0.9000001 * LEFT_HALF)[..., None],
        np.float32(2.2 * LEFT_HALF - 2)[None],
        np.float32(np.stack([~LEFT_HALF, 0 * LEFT_HALF, LEFT_HALF], axis=1)),
        np.float32(np.stack([~LEFT_HALF, LEFT_HALF], axis=3)),
    ],
    ids=["classes", "mask", "mask just over 1", "logits", "planar scores", "channels-last scores"],
)
def test_maps_become_an_overlay(folder, output):
    model = giving(folder, output)
    assert_array_equal(drawn(model)[1], rectangle(0, 0, 40, 40))
    assert_array_equal(drawn(model, "--fit", "crop")[1], rectangle(20, 0, 40, 40))


def logits(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def halves(classes, size):
    """Logits of the last class on the left, and of class 0 on the right."""
    scores = np.full((1, classes, size, size), -3, np.float32)
    scores[:, -1, :, : size // 2] = scores[:, 0, :, size // 2 :] = 2
    return scores


@pytest.mark.parametrize(
    "outputs",
    [
        [halves(21, 16)],
        [halves(21, 16), -halves(21, 16)],
        [logits(1, 5), LEFT_HALF * np.int64(15)],
    ],
    ids=["logits", "an auxiliary head", "classes beside another output"],
)
def test_a_segmenter_is_drawn(folder, outputs):
    assert_array_equal(drawn(giving(folder, *outputs))[1], rectangle(0, 0, 40, 40))


@pytest.mark.parametrize(("classes", "size"), [(19, 4), (3, 16)], ids=["coarse", "three"])
def test_labels_tell_that_channels_are_classes(folder, classes, size):
    model = giving(folder, halves(classes, size))
    assert "--labels" in program("run", model, "photo.png", "--draw", ".", status=1).stderr
    saved(folder / "labels.txt", b"thing\n" * classes)
    assert_array_equal(drawn(model, "--labels", "labels.txt")[1], rectangle(0, 0, 40, 40))


@pytest.mark.parametrize(
    "outputs",
    [
        [np.zeros((1, 50, 2), np.float32)],
        [logits(1, 116, 21), logits(1, 32, 4, 4)],
        [logits(1, 4, 4, 32), logits(1, 116, 21)],
        [logits(1, 300, 38), logits(1, 32, 8, 8)],
        [logits(1, 32, 4, 4)],
        [logits(1, 85, 2, 2), logits(1, 85, 1, 1)],
        [abs(logits(1, 17, 16, 16)) / 5],
        [abs(logits(1, 3, 32, 32))],
        [abs(logits(1, 1, 16, 16)) + 1],
    ],
    ids=[
        "no grid",
        "prototypes",
        "prototypes first",
        "fine prototypes",
        "features",
        "a detector's grids",
        "heat maps",
        "a picture",
        "depths",
    ],
)
def test_nothing_is_drawn_for_other_outputs(folder, outputs):
    model = giving(folder, *outputs)
    assert "no boxes, mask" in program("run", model, "photo.png", "--draw", "out", status=1).stderr
    assert not list((folder / "out").iterdir())


@pytest.mark.parametrize(
    "outputs",
    [
        [[[np.nan] * 4]],
        [[[np.nan, np.inf, -np.inf]]],
        [[np.nan]],
        [[1, 2], np.full((1, 2, 8, 8), np.nan, np.float32)],
        [[[[[0, 1, np.nan, 0, 0, 1, 1]]]]],
    ],
    ids=["classes", "with infinities", "one score", "a second output", "boxes"],
)
def test_scores_that_are_all_nan_are_an_error(folder, outputs):
    arguments = ("run", giving(folder, *outputs), "photo.png", "--out", "out")
    result = program(*arguments, status=1)
    assert "photo.png" in result.stderr
    assert "NaN" in result.stderr
    assert not result.stdout
    assert "NaN" in json_lines(*arguments, status=1)[0]["error"]
    assert not list((folder / "out").iterdir())


def test_some_nan_gets_a_note(folder):
    assert "has 1 NaN" in program("run", giving(folder, [1, np.nan]), "photo.png").stderr


def test_a_folder_gives_each_kind_of_photo_and_counts_the_rest(folder):
    (folder / "photos/more").mkdir(parents=True)
    kinds = {"a.JPE": "jpeg", "b.jfif": "jpeg", "c.WebP": "webp", "d.BMP": "bmp", "e.tif": "tiff"}
    kinds |= {"f.TIFF": "tiff", "g.gif": "gif", ".h.png": "png", "more/i.png": "png"}
    for name, kind in kinds.items():
        Image.new("RGB", (5, 5)).save(folder / "photos" / name, kind)
    result = program("run", giving(folder, [0.25, 0.75]), "photos", "--top", "1")
    assert result.stdout.splitlines()[::2] == [f"photos/{name}" for name in list(kinds)[:6]]
    assert result.stderr == "dwell: photos: note: skipped 2 other files and 1 subfolder\n"
    assert not program("run", "model.onnx", "photos/more").stderr


def test_the_face_detector_gives_the_known_box(corpus):
    model = corpus / "models/face_detection_adas_0001_v11.xml"
    [result] = json_lines("run", model, corpus / "images/grace_hopper.jpg", "--bgr")
    [box] = result["boxes"]
    shares = np.divide(box["corners"], [512, 600] * 2)
    assert_allclose(shares, [0.353, 0.215, 0.681, 0.545], atol=1e-3)


def test_metadata_gives_the_defaults(folder):
    net = Net()
    net.results(net.add("ReduceMean", net.input(np.zeros((1, 3, 4, 4), np.float32)), [2, 3]))
    info = child(child(net.root, "rt_info"), "model_info")
    for key, value in {"labels": "a b c", "mean_values": "10 20 0", "scale_values": "2"}.items():
        child(info, key, value=value)

    def best(*arguments):
        [result] = json_lines("run", net.save(folder), "photo.png", *arguments)
        return [(entry["label"], entry["score"]) for entry in result["top"]]

    assert best() == [("c", 50), ("a", 45), ("b", 40)]
    saved(folder / "labels.txt", b"x\ny\nz")
    assert best("--std", "4", "--labels", "labels.txt") == [("x", 25), ("y", 25), ("z", 25)]


def test_tflites_post_process_is_recognised(folder):
    b = Builder()
    scores = b.add("RESHAPE", [b.input((1, 1, 1, 3)), b.integers([1, 1, 3])])
    offsets = b.constant(np.zeros((1, 1, 4), np.float32))
    anchors = b.constant(np.float32([[0.5, 0.25, 0.5, 0.25]]))
    settings = {"max_detections": 3, "max_classes_per_detection": 1, "num_classes": 2}
    settings |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
    options = flexbuffers.Dumps(settings | {f"{side}_scale": 1.0 for side in "yxhw"})
    b.add("TFLite_Detection_PostProcess", [offsets, scores, anchors], options, count=4)
    result, _ = drawn(saved(folder / "model.tflite", b.finish()), "--std", "400,400,125")
    [box] = result["boxes"]
    assert (box["index"], box["corners"]) == (1, [10, 10, 30, 30])


def test_the_opencv_filter(folder):
    pixels = np.random.default_rng(0).integers(0, 256, (90, 70, 3), np.uint8)
    Image.fromarray(pixels).save("photo.png")
    actual = fed(folder / "photo.png", [9, 8, 3], "--filter", "opencv", dtype=np.uint8)
    assert steps_apart(actual, cv2.resize(pixels, (8, 9))) <= 1


@pytest.mark.parametrize(("axes", "keepdims"), [([1, 2, 3], 0), ([0, 1, 2, 3], 1)])
def test_batches_keep_each_photos_answer_and_the_order(folder, axes, keepdims):
    """The second model would mix the images of a batch."""
    node = helper.make_node("ReduceMean", ["x"], ["y"], axes=axes, keepdims=keepdims)
    model = saved(folder / "m.onnx", model_bytes([node], {"x": ["n", 3, 4, 4]}, {"y": None}))
    for level in range(21):
        Image.new("L", (5 + level, 5), level).save(f"{level:02}.png")
    saved(folder / "03.png", b"\x89PNG")
    np.save("10.npy", np.full((1, 3, 4, 4), 50, np.float32))
    results = json_lines("run", model, ".", *RAW_PIXELS, status=1)
    means = [None if "error" in result else result["outputs"][0]["mean"] for result in results]
    assert means == pytest.approx([0, 1, 2, None, *range(4, 10), 50, *range(10, 21), GREY])


def test_progress_shows_only_on_a_terminal(folder):
    arguments = ("run", giving(folder, [0.25, 0.75]), "photo.png", "photo.png")
    shown = on_terminal(*arguments)
    assert "] 1/2, " in shown
    assert shown.endswith("\x1b[K")
    assert not program(*arguments).stderr


def test_memory_does_not_grow_with_the_folder(folder):
    Image.new("RGB", (256, 256)).save("large.jpg")
    model = saved(folder / "model.onnx", identity(["n", 3, 32, 32]))

    def peak_megabytes(count):
        """Taken from the program while it waits to write its last lines."""
        files = ["large.jpg"] * count + ["absent" * 30] * 1000
        command = [PROGRAM, "run", model, "--threads", "2", "--json", *RAW_PIXELS, *files]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            assert all(b"outputs" in run.stdout.readline() for _ in range(count))
            status = Path(f"/proc/{run.pid}/status").read_text()
            run.communicate()
        return int(status.split("VmHWM:")[1].split()[0]) / 1000

    # Keeping each photo would take 200 MB, and each tensor 12.
    assert peak_megabytes(1000) < peak_megabytes(50) + 4


def test_the_familys_order_of_channels_holds_unless_a_flag_is_given(corpus):
    run = ("run", corpus / "detectors/yolox_nano.onnx", corpus / "images/astronaut.jpg")
    unasked, bgr, rgb = (
        json_lines(*run, "--decoder", "yolox", *flags)[0]["boxes"]
        for flags in ([], ["--bgr"], ["--rgb"])
    )
    assert unasked == bgr != rgb
