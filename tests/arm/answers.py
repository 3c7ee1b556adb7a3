"""Holds the Python module on an emulated Arm processor to the host's answers.

answers.py record FOLDER          on the host
answers.py neon|neondot FOLDER    under QEMU, as a processor whose best instruction set is this
"""

import os
import sys
from pathlib import Path

import numpy as np

import dwell

CORPUS = Path(os.environ.get("DWELL_CORPUS", Path(__file__).parents[3] / "shared/corpus"))

# The small models of each format, and the value of white for each.
FLOAT = {
    "vww_96_f32.tflite": 1,
    "blazeface_front_f16.tflite": 1,
    "ultraface_slim_320_opset9.onnx": 1,
    "landmarks_retail_0009_v5.xml": 255,
}
EIGHT_BIT = {
    "mobilenet_v1_025_128_u8.tflite": 255,
    "vww_96_i8.tflite": 127,
    "mobilenet_v1_05_128_qdq.onnx": 255,
    "landmarks_retail_0009_v10_int8.xml": 255,
}


def record(name, white, file):
    from PIL import Image

    model = dwell.load(CORPUS / "models" / name)
    [info] = model.inputs
    is_planar = info.shape[1] == 3
    height, width = info.shape[2:] if is_planar else info.shape[1:3]
    photo = Image.open(CORPUS / "images/astronaut.jpg").convert("RGB").resize((width, height))
    image = (np.asarray(photo)[np.newaxis] * (white / 255)).astype(info.dtype)
    image = image.transpose(0, 3, 1, 2) if is_planar else image
    np.savez(file, image, *model.run({info.name: image}).values())


def check_model(name, file, isa):
    image, *expected = np.load(file).values()
    model = dwell.load(CORPUS / "models" / name, threads=2)
    [info] = model.inputs
    for actual, recorded in zip(model.run({info.name: image}).values(), expected, strict=True):
        if name in EIGHT_BIT:
            assert actual.tobytes() == recorded.tobytes(), name
        else:
            bound = 1e-5 * np.abs(recorded).max()
            np.testing.assert_allclose(actual, recorded, rtol=0, atol=bound, err_msg=name)

    steps = model.explain({info.name: image.shape})["steps"]
    assert any(" + " in step["kernel"] for step in steps), f"nothing of {name} is fused"
    for kernel in (kernel for step in steps for kernel in step["kernel"].split(" + ")):
        assert kernel.endswith(f".{isa}" if "_int8." in kernel else ".neon"), f"{name}: {kernel}"


def isa_under(ceiling):
    os.environ["DWELL_MAX_ISA"] = ceiling
    try:
        return dwell.load(CORPUS / "models/mobilenet_v1_025_128_u8.tflite").explain()["isa"]
    except dwell.DeviceError:
        return None
    finally:
        del os.environ["DWELL_MAX_ISA"]


def main(mode, folder):
    if not CORPUS.is_dir():
        print(f"SKIPPED the models on Arm: no corpus at {CORPUS}, set DWELL_CORPUS")
        return
    folder.mkdir(exist_ok=True)
    for name, white in (FLOAT | EIGHT_BIT).items():
        if mode == "record":
            record(name, white, folder / f"{name}.npz")
        else:
            check_model(name, folder / f"{name}.npz", mode)
    if mode != "record":
        expected = {"portable": "neon", "neon": "neon", "neondot": mode, "avx2": None}
        assert {ceiling: isa_under(ceiling) for ceiling in expected} == expected
        print(f"Python {sys.version.split()[0]} on {mode} gives the host's answers")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
