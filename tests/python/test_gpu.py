"""Whole models on the device that DWELL_TEST_GPU names, by default "opencl"."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dwell
from bench.answers import sure_boxes
from eight_bit_networks import SOFTMAXES, gated_network
from helpers import CORPUS, photograph, relative_l2
from onnx_models import f32, floats, integers, network, node

MODEL_SUFFIXES = (".onnx", ".tflite", ".xml")
GPU = os.environ.get("DWELL_TEST_GPU", "opencl")
EVERY_MODEL = sorted(p.name for p in CORPUS.glob("models/*") if p.suffix in MODEL_SUFFIXES)
F32, F16 = ("f32", 1e-4), ("f16", 1e-2)
if "DWELL_TEST_GPU" in os.environ:
    CASES = [(name, *precision) for precision in (F32, F16) for name in EVERY_MODEL]
else:
    # A CPU's OpenCL driver takes half a second to build each kernel, so it gets three models.
    CASES = [
        ("mobilenet_v1_05_128_qdq.onnx", *F32),
        ("landmarks_retail_0009_v10_int8.xml", *F32),
        ("vww_96_f32.tflite", *F32),
        ("vww_96_f32.tflite", *F16),
    ]
FREE_SIZES = {"ppocr_v2_cls": (48, 192), "ppocr_v3_det": (480, 640), "yunet_n_dynamic": (320, 320)}


def image_for(model, name):
    info = model.inputs[0]
    is_planar = info.shape[1] == 3
    sizes = FREE_SIZES.get(name.split(".")[0], info.shape[2:] if is_planar else info.shape[1:3])
    pixels = photograph("grace_hopper.jpg", *sizes)[None]
    pixels = pixels.transpose(0, 3, 1, 2) if is_planar else pixels
    if info.dtype == np.float32:
        return (pixels / (1 if "yunet" in name or name.endswith(".xml") else 255)).astype(
            np.float32
        )
    return pixels if info.dtype == np.uint8 else (pixels ^ 128).view(np.int8)


@pytest.mark.parametrize(("name", "precision", "tolerance"), CASES)
def test_corpus_matches_the_cpu(corpus, name, precision, tolerance):
    cpu = dwell.load(corpus / "models" / name)
    gpu = dwell.load(corpus / "models" / name, GPU, precision=precision)
    inputs = {cpu.inputs[0].name: image_for(cpu, name)}
    steps = gpu.explain({key: array.shape for key, array in inputs.items()})["steps"]
    assert [step for step in steps if step["kernel"].startswith("cpu")] == []
    is_detector = name.endswith(".xml") and "detection" in name
    expected = cpu.run(inputs)
    for key, actual in gpu.run(inputs).items():
        if is_detector:
            boxes = sure_boxes(expected[key])
            assert len(boxes) > 0
            assert relative_l2(sure_boxes(actual), boxes) <= tolerance
        elif actual.dtype == np.float32:
            assert relative_l2(actual, expected[key]) <= tolerance, key
        else:
            np.testing.assert_array_equal(actual, expected[key], key)


@pytest.mark.parametrize(
    ("shape", "window"),
    [
        ((3, 70, 7, 7), None),
        ((1, 5, 141, 135), None),
        ((2, 9, 1, 20), None),
        ((2, 20, 9, 8), (3, 4)),
        ((1, 8, 80, 75), (70, 66)),
    ],
    ids=str,
)
@pytest.mark.parametrize("outputs", ["y mean", "y mean other"])
def test_a_float_average_between_8_bit_layers_gives_the_cpus_bits(shape, window, outputs):
    """Quantizers leave a hard swish and its mean in float. The mean's last bit decides a byte."""
    channels = shape[1]
    constants = {
        "w": integers(np.int8, channels, 1, 3, 3),
        "fine": f32(0.003),
        "step": f32(0.037),
        "middle": np.uint8(120),
        "zero": np.int8(0),
    }
    layer = "x step middle w fine zero step middle"
    nodes = [
        node("QLinearConv", layer, "filtered", group=channels, pads=[1] * 4),
        node("DequantizeLinear", "filtered step middle", "real"),
        node("HardSwish", "real", "active"),
        node("AveragePool", "active", "mean", kernel_shape=window, pads=[1] * 4)
        if window
        else node("GlobalAveragePool", "active", "mean"),
        node("QuantizeLinear", "mean fine middle", "y"),
        node("MaxPool", "active", "other", kernel_shape=[1, 2]),
    ]
    x = integers(np.uint8, *shape)
    case = network(nodes, {"x": x}, constants, outputs)
    for actual, expected in zip(case.load(GPU)(x), case.load("cpu")(x), strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("name", ["silu", "Gelu", *SOFTMAXES])
def test_activations_and_softmaxes_behind_8_bit_layers_give_the_cpus_bits(name):
    case = SOFTMAXES[name]() if name in SOFTMAXES else gated_network(name)
    for actual, expected in zip(case.run(GPU), case.run("cpu"), strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_many_threads_run_one_model(corpus):
    path = corpus / "models/vww_96_i8.tflite"
    images = np.random.default_rng(0).integers(-128, 128, (8, 1, 96, 96, 3), np.int8)
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(dwell.load(path, GPU), images))
    np.testing.assert_array_equal(actual, list(map(dwell.load(path), images)))


def test_plans_take_turns_with_an_arena_that_another_has_filled():
    nodes = [node("Conv", "x w1", "wide", pads=[1] * 4), node("Softmax", "wide", "y", axis=1)]
    case = network(nodes, {"x": floats(1, 3, 9, 9)}, {"w1": floats(5, 3, 3, 3)})
    cpu, gpu = (case.with_free_sizes(2).load(device) for device in ("cpu", GPU))
    for rows in [9, 7, 9, 30, 7, 9, 16, 9, 30, 16] * 2:
        gpu(np.full((1, 3, rows + 1, 9), np.nan, np.float32))
        x = floats(1, 3, rows, 9)
        assert relative_l2(gpu(x), cpu(x)) <= F32[1]


def test_a_large_batch_runs_in_rounds():
    case = network(
        [node("Conv", "x w", "y")], {"x": floats(1, 3, 112, 112)}, {"w": floats(4, 3, 1, 1)}
    )
    cpu, gpu = (case.with_free_sizes(0).load(device) for device in ("cpu", GPU))
    x = floats(96, 3, 112, 112)
    assert gpu.explain({"x": x.shape})["steps"][0]["output_shape"][0] == 32
    assert relative_l2(gpu(x), cpu(x)) <= F32[1]


def test_bf16_is_refused():
    with pytest.raises(dwell.DeviceError, match="a GPU takes 'f32' or 'f16'"):
        dwell.load(b"", GPU, precision="bf16")
