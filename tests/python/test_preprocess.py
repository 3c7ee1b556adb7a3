"""`dwell.preprocess` against Pillow and OpenCV."""

import ctypes
import mmap

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import dwell
from helpers import steps_apart


def target(*shape, dtype=np.uint8, quantization=None):
    return dwell.TensorInfo("x", shape, np.dtype(dtype), quantization)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def by_pillow(frame, height, width, mode="RGB"):
    image = Image.fromarray(np.ascontiguousarray(frame)).convert(mode)
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))


def test_filters_match_their_namesakes_on_random_sizes(isa):
    random = np.random.default_rng(0)
    sizes = [(1080, 1920, 224, 224), (64, 64, 32, 32), (9, 9, 9, 9), (1, 1, 3, 3), (900, 3, 1, 1)]
    sizes += np.exp(random.uniform(0, 5.5, (60, 4))).astype(int).tolist()
    for seed, (rows, columns, height, width) in enumerate(sizes):
        frame = noise(rows, columns, 3, seed=seed)
        info = target(1, 3, height, width)
        smooth = dwell.preprocess(frame, info)[0].transpose(1, 2, 0)
        assert_array_equal(smooth, by_pillow(frame, height, width))
        sharp = dwell.preprocess(frame, info, filter="opencv")[0].transpose(1, 2, 0)
        assert steps_apart(sharp, cv2.resize(frame, (width, height))) <= 1


VIEWS = {
    "dense": lambda data: data.reshape(-1, 64, 3),
    "region": lambda data: data.reshape(-1, 64, 3)[5:, 7:],
    "bgr": lambda data: data.reshape(-1, 64, 3)[..., ::-1],
    "rgba": lambda data: data.reshape(-1, 64, 4),
    "bgra": lambda data: data.reshape(-1, 64, 4)[..., 2::-1],
    "turned": lambda data: data.reshape(-1, 64, 3)[::-1, ::-1],
    "every other": lambda data: data.reshape(-1, 64, 3)[1::2, 1::2],
    "planes": lambda data: data.reshape(3, -1, 64).transpose(1, 2, 0),
    "columns": lambda data: data.reshape(-1, 64, 3).transpose(1, 0, 2),
    "grey": lambda data: data.reshape(-1, 96),
    "one pixel": lambda data: np.broadcast_to(data[-3:], (20, 30, 3)),
}


@pytest.fixture(scope="module")
def guarded():
    """Random bytes between two pages that cannot be read."""
    pages = np.frombuffer(mmap.mmap(-1, 5 * mmap.PAGESIZE), np.uint8)
    pages[:] = noise(pages.size)
    for page in (0, 4):
        address = ctypes.c_void_p(pages.ctypes.data + page * mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(address, mmap.PAGESIZE, 0) == 0
    return pages[mmap.PAGESIZE : -mmap.PAGESIZE]


@pytest.mark.parametrize("view", VIEWS)
def test_any_strides_are_read_within_bounds(isa, guarded, view):
    frame = VIEWS[view](guarded)
    assert_array_equal(dwell.preprocess(frame, target(50, 21, 3)), by_pillow(frame, 50, 21))
    assert_array_equal(dwell.preprocess(frame, target(1, 9, 70))[0], by_pillow(frame, 9, 70, "L"))


@pytest.mark.parametrize("turn", [(0, 1, 2), (1, 0, 2)])
def test_crop_and_letterbox(turn):
    frame = noise(30, 50, 3).transpose(turn)

    def resized(*size):
        return by_pillow(frame, size[turn[0]], size[turn[1]]).transpose(turn)

    def fitted(fit):
        info = target(20, 20, 3, dtype=np.float32)
        return dwell.preprocess(frame, info, fit=fit, mean=10).transpose(turn) + 10

    assert_array_equal(fitted("crop"), resized(20, 33)[:, 6:26])
    assert_array_equal(fitted("letterbox"), np.pad(resized(12, 20), [(4, 4), (0, 0), (0, 0)]))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_floats_are_normalised_in_the_models_channel_order(dtype):
    frame = noise(5, 6, 3)
    info = target("n", 3, "h", "w", dtype=dtype)
    actual = dwell.preprocess(frame, info, mean=[1, 2, 3], std=np.float32([4, 5, 6]), bgr=True)
    expected = ((frame[..., ::-1] - [1, 2, 3]) / [4, 5, 6]).astype(dtype)
    assert_allclose(actual[0], expected.transpose(2, 0, 1), strict=True)


@pytest.mark.parametrize(
    "mode", ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBX", "CMYK", "YCbCr", "HSV", "LAB"]
)
def test_a_pillow_image_is_converted_from_its_mode(mode):
    image = Image.fromarray(noise(5, 6, 3)).convert("P" if mode == "PA" else "RGB").convert(mode)
    assert_array_equal(dwell.preprocess(image, target(5, 6, 3)), image.convert("RGB"))


@pytest.mark.filterwarnings("error")
def test_pillows_alpha_is_dropped():
    palette = Image.new("P", (1, 1), 1)
    palette.putpalette([0, 0, 0, 50, 100, 255])
    palette.info["transparency"] = b"\xff\x33"
    for image in palette, Image.new("RGBa", (1, 1), (10, 20, 51, 51)):
        assert dwell.preprocess(image, target(3, 1, 1)).ravel().tolist() == [50, 100, 255]
    assert dwell.preprocess(Image.new("La", (1, 1), (10, 51)), target(1, 1, 1)).item() == 50


@pytest.mark.parametrize(("mode", "dtype"), [("I;16", "<u2"), ("I;16B", ">u2")])
def test_pillows_16_bit_levels_are_scaled(mode, dtype):
    image = Image.frombytes(mode, (4, 1), np.array([0, 256, 32768, 65535], dtype).tobytes())
    assert dwell.preprocess(image, target(1, 1, 4)).ravel().tolist() == [0, 1, 128, 255]


def test_float32_is_the_same_in_either_layout(isa):
    frame = noise(7, 37, 3)
    mean, deviation = np.float32([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])
    expected = (frame - mean) / deviation
    for axes in [(0, 1, 2), (2, 0, 1)]:
        info = target(*expected.transpose(axes).shape, dtype=np.float32)
        actual = dwell.preprocess(frame, info, mean=mean, std=deviation)
        assert_array_equal(actual, expected.transpose(axes), strict=True)


@pytest.mark.parametrize("steps", [((0.5,), (-3,), 0), ((0.5, 1.0, 0.125), (-3, 0, 9), 2)])
def test_integers_are_quantized_after_normalising(steps):
    frame = noise(16, 16, 3)
    info = target(16, 16, 3, dtype=np.int8, quantization=dwell.Quantization(*steps))
    expected = np.clip(np.rint((frame - 100.0) / 4 / steps[0]) + steps[1], -128, 127)
    assert_array_equal(dwell.preprocess(frame, info, mean=100, std=4), expected)
    assert_array_equal(dwell.preprocess(frame, info), frame - 128.0)


@pytest.mark.parametrize(
    ("frame", "shape", "options", "message"),
    [
        (np.zeros((4, 4, 3)), (3, 8, 8), {}, "not float64"),
        (noise(1, 4, 4, 3), (3, 8, 8), {}, r"\[1, 4, 4, 3\]"),
        (noise(3, 4, 5), (3, 8, 8), {}, "channels, not 5"),
        (noise(0, 4, 3), (3, 8, 8), {}, "frame is empty"),
        (noise(4, 4, 3), (3, 0, 8), {}, "'x' is empty"),
        (noise(4, 4, 3), (1, 10), {}, "not that of one image"),
        (noise(4, 4, 3), (3, 8, 8), {"fit": "tile"}, "'tile'"),
        (noise(4, 4, 3), (3, 8, 8), {"filter": "cubic"}, "'cubic'"),
        (noise(4, 4, 3), (3, 8, 8), {"mean": (1, 2)}, "one value or three"),
        (noise(4, 4, 3), (3, 8, 8), {"mean": np.nan}, "mean cannot be"),
        (noise(4, 4, 3), (3, 8, 8), {"std": 0}, "std cannot be 0"),
        (noise(4, 4, 3), (3, 8, 8), {"mean": 0.5, "std": 0.5}, "mean 127.5 and std 127.5"),
        (Image.new("I", (4, 4)), (3, 8, 8), {}, "mode I has no known range"),
        (Image.new("F", (4, 4)), (3, 8, 8), {}, "mode F has no known range"),
    ],
)
def test_refusals(frame, shape, options, message):
    with pytest.raises(dwell.InputError, match=message):
        dwell.preprocess(frame, target(*shape), **options)
