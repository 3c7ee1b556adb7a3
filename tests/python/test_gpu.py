"""Whole models on the device that DWELL_TEST_GPU names, by default "opencl"."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dwell
from bench.answers import sure_boxes
from helpers import CORPUS, photograph, relative_l2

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
# Their sigmoids turn the rounding of large logits into 4.5e-2 and 1.3e-2 of the tiny scores.
BEYOND_FLOAT16 = {"ppocr_v3_det.onnx", "yunet_n_dynamic.onnx"}

on_cuda = pytest.mark.skipif(not GPU.startswith("cuda"), reason="needs DWELL_TEST_GPU=cuda")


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
def test_corpus_matches_the_cpu(request, corpus, name, precision, tolerance):
    if precision == "f16" and name in BEYOND_FLOAT16:
        request.applymarker(
            pytest.mark.xfail(reason="float16 is too coarse", raises=AssertionError)
        )
    cpu = dwell.load(corpus / "models" / name)
    gpu = dwell.load(corpus / "models" / name, GPU, precision=precision)
    inputs = {cpu.inputs[0].name: image_for(cpu, name)}
    steps = gpu.explain({key: array.shape for key, array in inputs.items()})["steps"]
    on_host = [step for step in steps if step["kernel"].startswith("reference")]
    is_detector = name.endswith(".xml") and "detection" in name
    assert on_host == (steps[-1:] if is_detector else [])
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


def test_many_threads_run_one_model(corpus):
    path = corpus / "models/vww_96_i8.tflite"
    images = np.random.default_rng(0).integers(-128, 128, (8, 1, 96, 96, 3), np.int8)
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(dwell.load(path, GPU), images))
    np.testing.assert_array_equal(actual, list(map(dwell.load(path), images)))


def test_bf16_is_refused():
    with pytest.raises(dwell.DeviceError, match="a GPU takes 'f32' or 'f16'"):
        dwell.load(b"", GPU, precision="bf16")


@on_cuda
def test_device_tensors_cross_by_dlpack_in_stream_order(corpus):
    torch = pytest.importorskip("torch")
    path = corpus / "models/vww_96_f32.tflite"
    model, cpu = dwell.load(path, GPU), dwell.load(path)
    images = np.random.default_rng(0).random((6, 1, 96, 96, 3), np.float32)
    resident = torch.from_numpy(images).cuda()
    torch.cuda.synchronize()
    results = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for image in resident:
            torch.cuda._sleep(10**7)
            results.append(torch.from_dlpack(model(image.clone())))
    for image, result in zip(images, results, strict=True):
        assert result.is_cuda
        assert relative_l2(result.cpu().numpy(), cpu(image)) <= 1e-4

    with pytest.raises(dwell.InputError, match="is on cuda:0, but the model is not"):
        cpu(resident[0])
    for wrong in (resident[0].half(), resident[0].transpose(1, 2)):
        with pytest.raises(dwell.InputError, match="contiguous array of float32"):
            model(wrong)
