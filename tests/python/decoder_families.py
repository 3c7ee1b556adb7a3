"""Each decoder against its family's own post-processing. `make test-decoders` runs these.

test_decoders.py holds the two SSD forms to OpenVINO and LiteRT, which need no PyTorch.
"""

import ast
import contextlib
import os
import tarfile
import time
import zipfile
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
import torchvision
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import dwell
from bench.frames import load_ultralytics
from fronts import saved
from heads import (
    CLASSES,
    FRAME,
    HEIGHT,
    NAMES,
    TASKS,
    WIDTH,
    constant_model,
    description,
    overlap,
    scene,
    table_of,
    whole_mask,
)
from helpers import PHOTOGRAPHS

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
SOURCES = Path(os.environ.get("DWELL_FAMILIES", Path(__file__).parents[2] / "build/families"))
# Seed 3 has an overlap of 0.44997, which YOLOv5's float32 takes for more than 0.45.
SEEDS = (0, 1, 2, 4)


def functions_of(archive, *members):
    """The functions of a package's modules, without the imports, which need old libraries."""
    [path] = SOURCES.glob(archive)
    names = {"torch": torch, "torchvision": torchvision, "np": np, "cv2": cv2, "time": time}
    names |= {"F": torch.nn.functional, "LOGGER": SimpleNamespace(warning=print)}
    for member in members:
        if path.suffix == ".whl":
            source = zipfile.ZipFile(path).read(member)
        else:
            with tarfile.open(path) as files:
                source = files.extractfile(f"{path.name.removesuffix('.tar.gz')}/{member}").read()
        for node in ast.parse(source).body:
            # The others' defaults and decorators name what was not imported.
            if isinstance(node, ast.FunctionDef):
                with contextlib.suppress(NameError):
                    exec(compile(ast.Module([node], []), member, "exec"), names)
    return SimpleNamespace(**names)


def crowded(task, seed):
    """Its echoes are far enough off that some are suppressed and some are not."""
    return scene(task, seed, jitter=6, echoes=12)


def assert_same_boxes(boxes, expected, pixels=0.01):
    assert len(expected) > 0
    assert_allclose(table_of(boxes)[:, 4:], expected[:, 4:6], atol=1e-5)
    assert_allclose(table_of(boxes)[:, :4], expected[:, :4], atol=pixels)


def assert_same_masks(boxes, expected):
    """But for half a cell beside the bars: their code cuts those off before it interpolates."""
    for box, mask in zip(boxes, np.asarray(expected) > 0, strict=True):
        assert (whole_mask(box, mask.shape) != mask)[8:-8].sum() <= 2


@pytest.mark.parametrize("photograph", PHOTOGRAPHS)
def test_yolo11n_gives_ultralytics_boxes(corpus, tmp_path, photograph):
    pixels = np.asarray(Image.open(corpus / "images" / photograph).convert("RGB"))
    [result] = load_ultralytics(tmp_path)(pixels[..., ::-1].copy(), verbose=False)
    boxes = dwell.Task(dwell.load(corpus / "detectors/yolo11n_int8.xml"))(pixels).boxes
    expected = result.boxes.data.numpy()
    print(photograph, expected.round(2).tolist(), [*map(overlap, table_of(boxes), expected)])
    assert [box.label for box in boxes] == [result.names[index] for index in expected[:, 5]]
    assert all(overlap(a, b) > 0.9 for a, b in zip(table_of(boxes), expected, strict=True))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("head", ["raw", "end2end", "nms"])
@pytest.mark.parametrize("task", TASKS)
def test_ultralytics_heads(tmp_path, task, head, seed):
    from ultralytics import YOLO

    planted = crowded(task, seed)
    outputs = planted.v8() if head == "raw" else planted.end_to_end(task)
    facts = description(task, end2end=head == "end2end", args={"nms": head == "nms"})
    path = saved(tmp_path / "model.onnx", constant_model(outputs, facts))
    # Its letterbox of this frame falls on whole cells of the prototypes.
    frame = np.zeros((280, 448, 3), np.uint8)
    [result] = YOLO(path)(frame, retina_masks=True, verbose=False)
    boxes = dwell.Task(dwell.load(path))(frame).boxes
    assert len(boxes) == 6 if head != "raw" else 6 < len(boxes) < 78
    if task == "obb":
        actual = [[*box.rotated, box.score, box.index] for box in boxes]
        return assert_allclose(actual, result.obb.data, atol=1e-3)
    assert_same_boxes(boxes, result.boxes.data.numpy())
    if task == "pose":
        assert_allclose([box.keypoints for box in boxes], result.keypoints.data, atol=1e-3)
    if task == "segment":
        assert_same_masks(boxes, result.masks.data)
    return None


@pytest.mark.parametrize("seed", SEEDS)
def test_ultralytics_rtdetr(tmp_path, seed):
    from ultralytics.models.rtdetr import RTDETRPredictor

    planted = scene(seed=seed)
    facts = description("detect", head="RTDETRDecoder", end2end=True)
    path = saved(tmp_path / "model.onnx", constant_model(planted.rows(planted.shares), facts))
    predictor = RTDETRPredictor(
        overrides={"imgsz": [HEIGHT, WIDTH], "verbose": False, "save": False}
    )
    [result] = predictor(FRAME, model=path)
    assert_same_boxes(dwell.Task(dwell.load(path))(FRAME).boxes, result.boxes.data.numpy())


@pytest.mark.parametrize("seed", SEEDS)
def test_ultralytics_class_maps(tmp_path, seed):
    from ultralytics import YOLO

    logits = np.random.default_rng(seed).normal(size=(1, CLASSES, HEIGHT // 8, WIDTH // 8))
    path = saved(
        tmp_path / "model.onnx", constant_model([np.float32(logits)], description("semantic"))
    )
    [result] = YOLO(path)(FRAME, verbose=False)
    classes = dwell.Task(dwell.load(path))(FRAME).class_map.classes
    # It interpolates twice: to the input, and then to the frame.
    assert (classes == result.semantic_mask.data.numpy()).mean() > 0.98


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("task", ["detect", "segment"])
def test_yolov5(task, seed):
    v5 = functions_of("yolov5-*.whl", "yolov5/utils/general.py", "yolov5/utils/segment/general.py")
    outputs = crowded(task, seed).v5()
    weights = outputs[0].shape[2] - 5 - CLASSES
    frame = np.zeros((320, 512, 3), np.uint8)
    [rows] = v5.non_max_suppression(torch.from_numpy(outputs[0]), nm=weights)
    v5.scale_boxes((HEIGHT, WIDTH), rows[:, :4], frame.shape)
    facts = {"stride": 32, "names": dict(enumerate(NAMES))}
    boxes = dwell.Task(dwell.load(constant_model(outputs, facts)))(frame).boxes
    assert_same_boxes(boxes, rows.numpy())
    if task == "segment":
        prototypes = torch.from_numpy(outputs[1][0])
        masks = v5.process_mask_native(prototypes, rows[:, 6:], rows[:, :4], frame.shape[:2])
        assert_same_masks(boxes, masks)


@pytest.mark.parametrize("photograph", PHOTOGRAPHS[:5])
def test_yolox(corpus, photograph):
    modules = ("utils/demo_utils.py", "utils/boxes.py", "data/data_augment.py")
    yolox = functions_of("yolox-*.tar.gz", *(f"yolox/{name}" for name in modules))
    model = dwell.load(corpus / "detectors/yolox_nano.onnx")
    # This size shrinks to whole pixels, which YOLOX would otherwise round down.
    pixels = cv2.resize(cv2.imread(str(corpus / "images" / photograph)), (832, 624))
    image, ratio = yolox.preproc(pixels, (416, 416))
    answer = dwell.Task(model, "yolox", score=0.05)(dwell.Frame(pixels, "bgr"))
    assert_allclose(answer.outputs[0][..., 4], model(image[None])[..., 4], atol=0.1)
    decoded = yolox.demo_postprocess(answer.outputs[0].copy(), (416, 416))
    [rows] = yolox.postprocess(torch.from_numpy(decoded), 80, 0.05, 0.45)
    corners = np.clip(rows[:, :4] / ratio, 0, [832, 624] * 2)
    assert_same_boxes(answer.boxes, np.c_[corners, rows[:, 4] * rows[:, 5], rows[:, 6]])


def by_transformers(processor, logits, boxes, shape):
    outputs = SimpleNamespace(logits=torch.from_numpy(logits), pred_boxes=torch.from_numpy(boxes))
    [found] = processor.post_process_object_detection(outputs, 0.5, target_sizes=[shape[:2]])
    corners = np.clip(found["boxes"].numpy(), 0, [shape[1], shape[0]] * 2)
    rows = np.c_[corners, found["scores"], found["labels"]]
    return rows[np.argsort(-rows[:, 4], kind="stable")]


def test_detr_with_its_trained_weights(corpus, tmp_path):
    from transformers import DetrForObjectDetection, DetrImageProcessor

    network = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
    processor = DetrImageProcessor(size={"height": 384, "width": 384})

    class Pair(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = network

        def forward(self, pixels):
            outputs = self.network(pixel_values=pixels)
            return outputs.logits, outputs.pred_boxes

    path = tmp_path / "detr.onnx"
    torch.onnx.export(Pair().eval(), (torch.zeros(1, 3, 384, 384),), path, dynamo=False)
    labels = [network.config.id2label[index] for index in range(91)]
    task = dwell.Task(dwell.load(path), "detr", labels=labels)
    for photograph, label in {
        "cat.png": "cat",
        "coffee.png": "cup",
        "astronaut.jpg": "person",
    }.items():
        pixels = np.array(Image.open(corpus / "images" / photograph).convert("RGB"))
        answer = task(pixels)
        assert label in [box.label for box in answer.boxes]
        assert_same_boxes(answer.boxes, by_transformers(processor, *answer.outputs, pixels.shape))
        with torch.no_grad():
            own = Pair()(processor(pixels, return_tensors="pt").pixel_values)
        expected = by_transformers(processor, *(each.numpy() for each in own), pixels.shape)
        assert_array_equal(sorted(table_of(answer.boxes)[:, 5]), sorted(expected[:, 5]))
        assert overlap(table_of(answer.boxes)[0], expected[0]) > 0.98


@pytest.mark.parametrize("seed", SEEDS)
def test_detr_with_sigmoids(seed):
    from transformers import RTDetrImageProcessor

    logits = np.random.default_rng(seed).normal(-3, 1.5, (1, 252, CLASSES)).astype(np.float32)
    shares = np.float32(scene(seed=seed).shares[None])
    task = dwell.Task(dwell.load(constant_model([logits, shares])), "detr-sigmoid", std=255)
    expected = by_transformers(RTDetrImageProcessor(), logits, shares, FRAME.shape)
    assert_same_boxes(task(FRAME).boxes, expected)
