"""YUV frames, bars, sizes and regions in `dwell.preprocess`."""

import gc
import weakref

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import helper
from PIL import Image

import dwell
from fronts import model_bytes
from helpers import steps_apart
from test_preprocess import by_pillow, guarded, noise, target  # noqa: F401

# The pixels that a colour sample covers, down and across.
SAMPLES = {"i422": (1, 2), "i444": (1, 1), "yuyv": (1, 2), "uyvy": (1, 2)}
SAMPLES |= dict.fromkeys(("nv12", "nv21", "i420", "yv12"), (2, 2))
LUMA = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}
BT601 = {"matrix": "bt601", "range": "limited"}


def random_planes(form, height, width, seed=0):
    shape = -(-height // SAMPLES[form][0]), -(-width // SAMPLES[form][1])
    return (
        noise(height, width, seed=seed),
        noise(*shape, seed=seed + 1),
        noise(*shape, seed=seed + 2),
    )


def packed(form, luma, u, v):
    if form in ("yuyv", "uyvy"):
        even = np.pad(luma, [(0, 0), (0, luma.shape[1] % 2)])
        parts = [even[:, 0::2], u, even[:, 1::2], v]
        return np.stack(parts if form == "yuyv" else [u, parts[0], v, parts[2]], axis=2).ravel()
    chroma = np.stack([v, u] if form in ("nv21", "yv12") else [u, v], 2 * form.startswith("nv"))
    return np.r_[luma.ravel(), chroma.ravel()]


def plain_rgb(form, luma, u, v, matrix, range):
    """Inverts the definition of the three components."""
    red, blue = LUMA[matrix]
    y = np.array([red, 1 - red - blue, blue])
    forward = np.array([y, ([0, 0, 1] - y) / (2 - 2 * blue), ([1, 0, 0] - y) / (2 - 2 * red)])
    spread = [np.kron(c, np.ones(SAMPLES[form]))[: len(luma), : luma.shape[1]] for c in (u, v)]
    black, gains = (16, [219, 224, 224]) if range == "limited" else (0, [255] * 3)
    yuv = (np.stack([luma, *spread], axis=2) - [black, 128, 128]) / gains
    return np.clip(np.rint(255 * yuv @ np.linalg.inv(forward).T), 0, 255).astype(np.uint8)


def as_rgb(frame):
    return dwell.preprocess(frame, target(1, 3, "h", "w"))[0].transpose(1, 2, 0)


@pytest.mark.parametrize("range_", ["limited", "full"])
@pytest.mark.parametrize("matrix", LUMA)
def test_colours_follow_the_named_matrix_and_range(matrix, range_):
    planes = random_planes("i444", 99, 99)
    actual = as_rgb(dwell.Frame(planes, "i444", matrix=matrix, range=range_))
    expected = plain_rgb("i444", *planes, matrix, range_)
    assert steps_apart(actual, expected) <= 1
    assert (actual == expected).mean() > 0.995


@pytest.mark.parametrize("form", ["nv12", "nv21", "i420", "yv12", "yuyv", "uyvy"])
def test_an_array_is_read_as_opencv_reads_it(form):
    shape = (24, 40, 2) if form in ("yuyv", "uyvy") else (36, 40)
    array = np.maximum(noise(*shape), 16)
    expected = cv2.cvtColor(array, getattr(cv2, f"COLOR_YUV2RGB_{form.upper()}"))
    assert steps_apart(as_rgb(dwell.Frame(array, form, **BT601)), expected) <= 1


def test_yuv_gives_the_bytes_of_converting_first(isa, guarded):  # noqa: F811
    """At random sizes and regions, in a buffer that touches a page which cannot be read."""
    random = np.random.default_rng(0)
    for seed, form in enumerate([*SAMPLES] * 6):
        height, width, rows, columns = map(int, np.exp(random.uniform(0, 4.1, 4)))
        planes = random_planes(form, height, width, seed)
        data = packed(form, *planes)
        place = guarded[: data.size] if seed // 8 % 2 else guarded[-data.size :]
        place[:] = data
        frame = dwell.Frame(place, form, height=height, width=width, **BT601)
        rgb = as_rgb(frame)
        assert steps_apart(rgb, plain_rgb(form, *planes, **BT601)) <= 1
        left, top = random.integers([width, height])
        regions = [(0, 0, width, height), (left, top, width, height)]
        for channels, mode in (3, "RGB"), (1, "L"):
            info = target(1, channels, rows + 3, columns + 3)
            batch = dwell.preprocess(frame, info, regions=regions)
            for image, part in zip(batch, [rgb, rgb[top:, left:]], strict=True):
                expected = by_pillow(part, rows + 3, columns + 3, mode)
                assert_array_equal(image.transpose(1, 2, 0), np.atleast_3d(expected))
            sharp = [dwell.preprocess(each, info, filter="opencv") for each in (frame, rgb)]
            assert_array_equal(*sharp)


def test_buffers_planes_and_padded_rows_agree():
    luma, u, v = random_planes("nv12", 20, 38)
    rows = packed("nv12", luma, u, v).reshape(30, 38)
    padded = np.pad(rows, [(0, 0), (0, 26)])
    size = {"height": 20, "width": 38}
    frames = [
        dwell.Frame(rows.tobytes(), "nv12", **size, **BT601),
        dwell.Frame(bytearray(padded), "nv12", row_stride=64, **size, **BT601),
        dwell.Frame(padded, "nv12", width=38, **BT601),
        dwell.Frame(padded[:, :38], "nv12", **BT601),
        dwell.Frame((padded[:20, :38], padded[20:, :38]), "nv12", **BT601),
        dwell.Frame((luma, np.stack([v, u], axis=2)), "nv21", **BT601),
        dwell.Frame((luma, u, np.asfortranarray(v)), "i420", **BT601),
    ]
    expected = as_rgb(dwell.Frame(rows, "nv12", **BT601))
    for frame in frames:
        assert_array_equal(as_rgb(frame), expected)
    mirrored = dwell.Frame([plane[::-1, ::-1] for plane in (luma, u, v)], "i420", **BT601)
    assert_array_equal(as_rgb(mirrored), expected[::-1, ::-1])
    assert_array_equal(as_rgb(dwell.Frame(expected[..., ::-1].copy(), "bgr")), expected)


def test_a_bare_array_must_leave_no_doubt():
    with pytest.raises(dwell.InputError, match="may be grey, or NV12 or I420 of 1080 rows"):
        dwell.preprocess(np.zeros((1620, 1920), np.uint8), target(3, 8, 8))
    with pytest.raises(dwell.InputError, match="yuyv"):
        dwell.preprocess(noise(8, 8, 2), target(3, 8, 8))
    grey = noise(6, 8)
    for frame in dwell.Frame(grey, "grey"), grey[..., None]:
        assert_array_equal(dwell.preprocess(frame, target(1, 6, 8))[0], grey)


@pytest.mark.parametrize(
    ("data", "form", "options", "message"),
    [
        (
            noise(1000),
            "nv12",
            {"height": 20, "width": 30},
            "30x20 pixels in nv12 has 900 bytes, but",
        ),
        (noise(899), "i420", {"height": 20, "width": 30}, "but this one has 899"),
        (noise(900), "nv12", {}, "needs its height and width"),
        (noise(900), "nv12", {"height": -20, "width": 30}, "positive integer"),
        (noise(900), "nv12", {"height": 20, "width": 30, "row_stride": 29}, "stride of 29"),
        (noise(20, 30), "nv12", {}, "20 rows are no frame"),
        (noise(30, 31), "nv12", {}, "in nv12 has 940 bytes"),
        (noise(30, 30), "nv12", {"height": 30}, "has 1350 bytes"),
        (noise(30, 30, 3), "nv12", {}, "no frame in nv12"),
        (noise(30, 30, 3), "yuyv", {}, "no frame in yuyv"),
        ((noise(8, 8), noise(4, 4), noise(4, 3)), "i420", {}, "no frame in i420"),
        ((noise(8, 8), noise(4, 4)), "nv12", {}, "no frame in nv12"),
        (np.zeros((30, 30), np.uint16), "nv12", {}, "not uint16"),
        (noise(30, 30), "p010", {}, "unknown form 'p010'"),
        (noise(30, 30), "nv12", {"matrix": None}, "needs its matrix"),
        (noise(30, 30), "nv12", {"range": "tv"}, "needs its range"),
        (noise(30, 30), "rgb", {"matrix": None, "range": None}, "no frame in rgb"),
    ],
)
def test_a_frame_that_contradicts_its_form_is_refused(data, form, options, message):
    with pytest.raises(dwell.InputError, match=message):
        dwell.Frame(data, form, **BT601 | options)


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
@pytest.mark.parametrize(("fit", "before"), [("letterbox", 4), ("corner", 0)])
@pytest.mark.parametrize("is_tall", [False, True])
def test_bars_have_the_pad_colour(axes, fit, before, is_tall):
    frame, expected = noise(11, 20, 3), np.tile(np.uint8([10, 20, 30]), (20, 20, 1))
    expected[before : before + 11] = frame
    if is_tall:
        frame, expected = frame.transpose(1, 0, 2), expected.transpose(1, 0, 2)
    info = target(*expected.transpose(axes).shape, dtype=np.float32)
    out = np.full(info.shape, np.nan, np.float32)
    assert dwell.preprocess(frame, info, fit=fit, pad=(10, 20, 30), bgr=True, std=2, out=out) is out
    assert_array_equal(out, expected[..., ::-1].transpose(axes) / 2)


def test_regions_grow_to_whole_pixels_within_the_frame():
    frame, info = noise(30, 50, 3), target("n", 8, 9, 3)
    regions = [(3.7, 2.2, 20.1, 9), (-5, 20, 99, np.inf), (50, 30, 50, 30)]
    parts = [frame[2:9, 3:21], frame[20:], frame[29:, 49:]]
    batch = dwell.preprocess(frame, info, regions=np.array(regions), fit="letterbox", pad=7)
    expected = [dwell.preprocess(part, info, fit="letterbox", pad=7)[0] for part in parts]
    assert_array_equal(batch, expected)
    assert dwell.preprocess(frame, info, regions=[]).shape == (0, 8, 9, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 8, "regions": [(5, 5, 4, 9)]}, "left, top, right and bottom, not"),
        ({"size": 8, "regions": [(0, np.nan, 4, 9)]}, "left, top, right and bottom, not"),
        ({"size": 8, "regions": [(60, 0, 70, 9)]}, "outside the frame of 50x30"),
        ({"size": 8, "regions": (0, 0, 4, 4)}, "a list of boxes"),
        ({"regions": [(0, 0, 4, 4)]}, "regions need a size"),
        ({"size": (9, 8)}, "fixed side of 8"),
        ({"size": (8, 8, 8)}, "a height and a width"),
        ({"pad": 256}, "0 to 255"),
        ({"pad": 0.5}, "whole numbers"),
        ({"size": 8, "out": np.zeros((3, 8, 9), np.uint8)}, r"out must be uint8 \[3, 8, 8\]"),
        ({"size": 8, "out": np.zeros((3, 8, 8), np.int8)}, "contiguous array of uint8"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(dwell.InputError, match=message):
        dwell.preprocess(noise(30, 50, 3), target(3, 8, "w"), **options)


def pyramid(stride):
    """It takes only sides that are multiples of the stride."""
    nodes = [
        helper.make_node(
            "MaxPool", ["x"], ["small"], kernel_shape=[stride] * 2, strides=[stride] * 2
        ),
        helper.make_node("Resize", ["small", "", "scales"], ["whole"]),
        helper.make_node("Add", ["x", "whole"], ["y"]),
    ]
    shape, scales = [1, 3, "h", "w"], np.float32([1, 1, stride, stride])
    return dwell.load(model_bytes(nodes, {"x": shape}, {"y": shape}, scales=scales))


@pytest.mark.parametrize(
    ("stride", "expected"), [(2, (270, 480)), (32, (256, 480)), (64, (256, 512)), (14, (266, 476))]
)
def test_free_sides_are_rounded_to_what_the_network_takes(stride, expected):
    model, frame = pyramid(stride), noise(270, 480, 3)
    assert model(dwell.preprocess(frame, model.inputs[0])).shape[2:] == expected
    assert dwell.Task(model, "raw", std=1)(frame).outputs[0].shape[2:] == expected
    assert dwell.preprocess(frame, model.inputs[0], size=(64, 96)).shape[2:] == (64, 96)


def test_an_input_does_not_keep_its_model_alive():
    model = pyramid(32)
    info, alive = model.inputs[0], weakref.ref(model)
    dwell.preprocess(noise(40, 40, 3), info)
    gc.disable()
    try:
        del model
        assert alive() is None
    finally:
        gc.enable()
    assert dwell.preprocess(noise(40, 40, 3), info).shape == (1, 3, 40, 40)


def test_a_flat_buffer_of_rgb_or_grey_takes_its_size():
    pixels = noise(5, 7, 3)
    size = {"height": 5, "width": 7}
    assert_array_equal(as_rgb(dwell.Frame(pixels.tobytes(), "rgb", **size)), pixels)
    padded = np.pad(pixels.reshape(5, -1), [(0, 0), (0, 4)]).tobytes()
    assert_array_equal(as_rgb(dwell.Frame(padded, "bgr", row_stride=25, **size)), pixels[..., ::-1])
    grey = dwell.Frame(pixels[..., 0].tobytes(), "grey", **size)
    assert_array_equal(as_rgb(grey), pixels[..., [0, 0, 0]])
    with pytest.raises(dwell.InputError, match="125 bytes are no frame in rgb of 7x5"):
        dwell.Frame(padded, "rgb", **size)


@pytest.mark.parametrize("mode", ["P", "CMYK"])
def test_a_pillow_image_gives_its_colours_and_not_its_bands(mode):
    image = Image.fromarray(noise(5, 7, 3)).convert(mode)
    assert_array_equal(as_rgb(dwell.Frame(image, "rgb")), image.convert("RGB"))
    with pytest.raises(dwell.InputError, match="no frame in grey"):
        dwell.Frame(image, "grey")
