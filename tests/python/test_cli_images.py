"""From a photo's file to a model's input, byte for byte against Pillow."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper
from PIL import Image, ImageOps

from fronts import RAW_PIXELS, fed, json_lines, model_bytes, refusal, saved

ANY_SIZE = [1, "h", "w", 3]
ORIENTATION = 0x0112


def noise(width=37, height=23, channels=3):
    shape = (height, width, channels)
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, shape, np.uint8))


def decoded(path):
    return fed(path, ANY_SIZE, dtype=np.uint8)[0]


def by_pillow(path):
    with Image.open(path) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


def encoded(kind, **options):
    file = io.BytesIO()
    noise(64, 64).save(file, kind, **options)
    return file.getvalue()


def png(width, height, depth, colour_type, rows, interlaced=False):
    """For the kinds of PNG that Pillow does not write."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + data) + chunk(b"IEND")


@pytest.fixture
def photo(tmp_path):
    noise().save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_i1_png_modes(tmp_path, mode):
    path = tmp_path / "photo.png"
    noise(channels=4 if "A" in mode else 3).convert(mode).save(path)
    assert_array_equal(decoded(path), by_pillow(path))


def test_i1_png_small_palette_with_transparency(tmp_path):
    path = tmp_path / "photo.png"
    noise().quantize(4).save(path, bits=2, transparency=1)
    assert_array_equal(decoded(path), by_pillow(path))


@pytest.mark.parametrize(
    ("depth", "row", "expected"),
    [
        (2, b"\x1b", [0, 85, 170, 255]),
        (4, b"\x01\x8f", [0, 17, 136, 255]),
        (16, struct.pack(">4H", 0, 256, 32768, 65535), [0, 1, 128, 255]),
    ],
)
def test_i1_png_grey_depths_are_scaled(tmp_path, depth, row, expected):
    path = saved(tmp_path / "photo.png", png(4, 1, depth, 0, [row]))
    assert decoded(path).tolist() == [[[value] * 3 for value in expected]]


def test_i1_png_interlaced(tmp_path):
    path = saved(tmp_path / "photo.png", png(2, 2, 8, 0, [b"\1", b"\2", b"\3\4"], interlaced=True))
    assert decoded(path)[..., 0].tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0}], ids=str)
def test_i1_jpeg_variants(tmp_path, mode, options):
    path = tmp_path / "photo.jpg"
    Image.merge(mode, noise(channels=4).split()[: len(mode)]).save(path, **options)
    assert_array_equal(decoded(path), by_pillow(path))


@pytest.mark.parametrize(
    ("suffix", "mode", "options"),
    [
        *(("webp", mode, {"lossless": each}) for mode in ("RGB", "RGBA") for each in (0, 1)),
        *(("bmp", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA")),
        *(("tif", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "RGBX")),
        *(
            ("tif", "RGB", {"compression": each})
            for each in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg")
        ),
        ("tif", "1", {"compression": "group4"}),
        ("tif", "RGB", {"big_tiff": True}),
        *(
            (each, "RGB", {"save_all": True, "append_images": [noise().rotate(9)]})
            for each in ("webp", "tif")
        ),
    ],
)
def test_other_formats(tmp_path, suffix, mode, options):
    path = tmp_path / f"photo.{suffix}"
    noise(channels=4 if "A" in mode else 3).convert(mode).save(path, **options)
    assert_array_equal(decoded(path), by_pillow(path))


def test_tiff_inks(tmp_path):
    """libtiff rounds down, and Pillow to the nearest level."""
    path = tmp_path / "photo.tif"
    Image.merge("CMYK", noise(channels=4).split()).save(path)
    assert_allclose(decoded(path).astype(int), by_pillow(path), rtol=0, atol=1)


def test_tiff_with_colours_multiplied_by_alpha(tmp_path):
    path = tmp_path / "photo.tif"
    Image.new("RGBA", (2, 1), (10, 20, 51, 51)).save(path)
    tag = struct.pack("<HHI", 338, 3, 1)
    saved(path, path.read_bytes().replace(tag + b"\2", tag + b"\1"))
    assert decoded(path).tolist() == [[[50, 100, 255]] * 2]


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_tiff_of_16_bits_is_scaled(tmp_path, mode):
    image = noise().convert(mode)
    cv2.imwrite(tmp_path / "photo.tif", np.atleast_3d(image)[..., ::-1] * np.uint16(257))
    assert_array_equal(decoded(tmp_path / "photo.tif"), image.convert("RGB"))


@pytest.mark.parametrize("mode", ["I", "F"])
def test_refuses_a_tiff_of_unknown_range(tmp_path, mode):
    noise().convert(mode).save(tmp_path / "photo.tif")
    assert "range is unknown" in refusal(tmp_path / "photo.tif", ANY_SIZE)


def test_bmp_with_channel_masks(tmp_path):
    pixels = np.asarray(noise(channels=4))
    cv2.imwrite(tmp_path / "photo.bmp", pixels)
    assert_array_equal(decoded(tmp_path / "photo.bmp"), pixels[..., 2::-1])


def test_refuses_a_bmp_with_an_os2_palette(tmp_path):
    header = struct.pack("<I4xIIHHHH", 798, 794, 12, 1, 1, 1, 8)
    path = saved(tmp_path / "photo.bmp", b"BM" + header + b"\xff" * 772)
    assert "OS/2" in refusal(path, ANY_SIZE)


def test_bmp_with_its_top_row_first(tmp_path):
    contents = encoded("bmp")
    path = saved(tmp_path / "photo.bmp", contents[:22] + struct.pack("<i", -64) + contents[26:])
    assert_array_equal(decoded(path), ImageOps.flip(noise(64, 64)))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_tiff_orientation(tmp_path, orientation):
    image = noise()
    image.save(tmp_path / "photo.tif", tiffinfo={ORIENTATION: orientation})
    image.getexif()[ORIENTATION] = orientation
    assert_array_equal(decoded(tmp_path / "photo.tif"), ImageOps.exif_transpose(image))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("orientation", range(10))
def test_i2_orientation(tmp_path, suffix, orientation):
    path = tmp_path / f"photo.{suffix}"
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    noise().save(path, exif=exif)
    assert_array_equal(decoded(path), by_pillow(path))


BYTE, ASCII, SHORT, LONG, SBYTE, SSHORT, SLONG = 1, 2, 3, 4, 6, 8, 9
TURN = (ORIENTATION, SHORT, 1, "H", 6)
LOST_MAKER = (0x010F, ASCII, 99, "I", 2**32 - 9)


def exif_block(order, entries, count=None, gap=0, tail=()):
    """An entry is a tag, a type, a count, and its value's format and value. `tail` has shorts."""
    parts = [b"Exif\0\0", b"II" if order == "<" else b"MM", struct.pack(f"{order}HI", 42, 8 + gap)]
    parts += [bytes(gap), struct.pack(f"{order}H", len(entries) if count is None else count)]
    for *head, form, value in entries:
        parts.append(struct.pack(f"{order}HHI{form}", *head, value).ljust(12, b"\0"))
    return b"".join([*parts, struct.pack(f"{order}{len(tail)}H", *tail)])


TURNED = {
    "no link to a next directory": {"entries": [TURN]},
    "fewer entries than counted": {"entries": [TURN], "count": 65535, "tail": [1, 2]},
    "a directory at an odd place": {"entries": [TURN], "gap": 3},
    "a lost value before it": {"entries": [LOST_MAKER, TURN]},
    "a directory that holds itself": {"entries": [(0x8769, LONG, 1, "I", 8), TURN]},
    "an unknown type before it": {"entries": [(0x0110, 99, 1, "I", 0), TURN]},
    "a second tag": {"entries": [TURN, (ORIENTATION, SHORT, 1, "H", 3)]},
    "an empty first tag": {"entries": [(ORIENTATION, SHORT, 0, "H", 3), TURN]},
    "two values": {"entries": [(ORIENTATION, SHORT, 2, "H", 6)]},
    "values elsewhere": {"entries": [(ORIENTATION, SHORT, 3, "I", 22)], "tail": [6, 1, 1]},
    **{
        f"type {kind}": {"entries": [(ORIENTATION, kind, 1, form, 6)], "tail": [0, 0]}
        for kind, form in {BYTE: "B", SBYTE: "b", SSHORT: "h", LONG: "I", SLONG: "i"}.items()
    },
}
UNTURNED = {
    "an uncounted tag": {"entries": [LOST_MAKER, TURN], "count": 1},
    "a tag of text": {"entries": [(ORIENTATION, ASCII, 1, "B", 6)]},
    "values past the end": {"entries": [(ORIENTATION, SHORT, 3, "I", 22)], "tail": [6]},
}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("oddity", TURNED | UNTURNED)
def test_orientation_in_odd_exif_data(tmp_path, order, oddity):
    path = tmp_path / "photo.png"
    noise().save(path, exif=exif_block(order, **(TURNED | UNTURNED)[oddity]))
    assert_array_equal(decoded(path), np.rot90(noise(), -1 if oddity in TURNED else 0))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((451, 300), (96, 96)),
        ((37, 23), (224, 224)),
        ((64, 64), (32, 64)),
        ((50, 200), (77, 31)),
        ((40, 50), (30, 30)),
        ((40, 51), (30, 30)),
        ((1, 1), (5, 4)),
        ((333, 97), (1, 1)),
        ((3, 900), (16, 16)),
    ],
)
def test_i2_resize_gives_pillows_bytes(tmp_path, before, after):
    image = noise(*before)
    image.save(tmp_path / "photo.png")
    actual = fed(tmp_path / "photo.png", [1, after[1], after[0], 3])
    assert_array_equal(actual[0], image.resize(after, Image.Resampling.BILINEAR))


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (["n", 3, "h", "w"], (1, 3, 23, 37)),
        ([1, 3, 46, "w"], (1, 3, 46, 74)),
        ([1, "h", 74, 3], (1, 46, 74, 3)),
        ([3, 8, 9], (3, 8, 9)),
        ([8, 9, 3], (8, 9, 3)),
    ],
)
def test_free_dimensions_follow_the_photo(photo, shape, expected):
    assert fed(photo, shape).shape == expected


@pytest.mark.parametrize(("size", "expected"), [((38, 22), [22, 38]), ((81, 9), [32, 96])])
def test_free_sides_are_rounded_only_if_the_network_needs_it(tmp_path, size, expected):
    nodes = [
        helper.make_node("MaxPool", ["x"], ["half"], kernel_shape=[2, 2], strides=[2, 2]),
        helper.make_node("Resize", ["half", "", "scales"], ["whole"]),
        helper.make_node("Add", ["x", "whole"], ["y"]),
    ]
    shape = [1, 3, "h", "w"]
    contents = model_bytes(nodes, {"x": shape}, {"y": shape}, scales=np.float32([1, 1, 2, 2]))
    noise(*size).save(tmp_path / "photo.png")
    [result] = json_lines(
        "run", saved(tmp_path / "pyramid.onnx", contents), tmp_path / "photo.png", *RAW_PIXELS
    )
    assert result["outputs"][0]["shape"][2:] == expected


@pytest.mark.parametrize("shape", [[1, 1, 8, 9], [1, 8, 9, 1], [1, 8, 9]])
def test_grey_input(photo, shape):
    expected = noise().convert("L").resize((9, 8), Image.Resampling.BILINEAR)
    assert_array_equal(fed(photo, shape).squeeze(), expected)


def test_mean_and_std_follow_the_models_channels(photo):
    actual = fed(photo, [1, 3, 23, 37], "--bgr", "--mean", "10,20,-30", "--std", "2,4,8")
    expected = (np.asarray(noise())[..., ::-1] - [10, 20, -30]) / [2, 4, 8]
    assert_allclose(actual[0], expected.transpose(2, 0, 1))


def test_8_bit_inputs_take_the_whole_range_or_saturate(photo):
    pixels = np.asarray(noise()).astype(int)
    assert_array_equal(fed(photo, ANY_SIZE, dtype=np.int8)[0], pixels - 128)
    scaled = fed(photo, ANY_SIZE, "--mean", "100", "--std", "0.5", dtype=np.int8)
    assert_array_equal(scaled[0], np.clip(2 * (pixels - 100), -128, 127))


@pytest.mark.parametrize("shape", [[1, 10], [1, 5, 8, 8], [2, 3, 8, 8]])
def test_refuses_an_input_that_is_no_image(photo, shape):
    assert "not that of one image" in refusal(photo, shape)


def test_refuses_three_means_for_grey(photo):
    assert "one value" in refusal(photo, [1, 1, 8, 8], "--mean", "1,2,3")


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "bmp", "tif"])
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.9])
def test_refuses_a_cut_off_photo(tmp_path, suffix, kept):
    path = tmp_path / f"photo.{suffix}"
    noise(64, 64).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert "damaged" in refusal(path, ANY_SIZE)


JPEGS = {
    "baseline": encoded("jpeg"),
    "progressive": encoded("jpeg", progressive=True),
    "restarts": encoded("jpeg", restart_marker_rows=1),
}
WHOLE = {
    "no end marker": lambda data: data[:-2],
    "half an end marker": lambda data: data[:-1],
    "padding before the end marker": lambda data: data[:-2] + bytes(100) + data[-2:],
    "padding for an end marker": lambda data: data[:-2] + bytes(100),
    "bytes after the end marker": lambda data: data + b"trailer",
    "bytes between headers": lambda data: data.replace(b"\xff\xdb", b"junk\xff\xdb", 1),
    "an unknown version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\7"),
}
DAMAGED = {
    "cut and closed": lambda data: data[:-200] + data[-2:],
    "cut by a few bytes": lambda data: data[:-6],
    "more codes than pixels": lambda data: data[:-2] + b"\x55" * 100 + data[-2:],
    "a repeated stretch": lambda data: data[:-100] + data[-300:],
    "an end of zeros": lambda data: data[:-300] + bytes(3000),
}


@pytest.mark.parametrize("kind", JPEGS)
@pytest.mark.parametrize("change", WHOLE)
def test_a_jpeg_with_whole_pixels_is_read(tmp_path, kind, change):
    path = saved(tmp_path / "photo.jpg", WHOLE[change](JPEGS[kind]))
    assert_array_equal(decoded(path), by_pillow(io.BytesIO(JPEGS[kind])))


@pytest.mark.parametrize("kind", JPEGS)
@pytest.mark.parametrize("change", DAMAGED)
def test_refuses_a_corrupt_jpeg(tmp_path, kind, change):
    path = saved(tmp_path / "photo.jpg", DAMAGED[change](JPEGS[kind]))
    assert "damaged JPEG" in refusal(path, ANY_SIZE)


def test_refuses_a_jpeg_with_a_wrong_restart_marker(tmp_path):
    path = saved(tmp_path / "photo.jpg", JPEGS["restarts"].replace(b"\xff\xd1", b"\xff\xd5"))
    assert "instead of RST1" in refusal(path, ANY_SIZE)


def test_refuses_a_jpeg_that_lacks_a_scan(tmp_path):
    scans = JPEGS["progressive"].split(b"\xff\xda")
    path = saved(tmp_path / "photo.jpg", b"\xff\xda".join(scans[:-1]))
    assert "cut short" in refusal(path, ANY_SIZE)
    # The first scan ends where the second one's table starts.
    second = scans[1][scans[1].index(b"\xff\xc4") :]
    saved(path, b"\xff\xda".join([scans[0] + second, *scans[2:]]))
    assert "out of order" in refusal(path, ANY_SIZE)


@pytest.mark.parametrize("lost", [1, 4, 8, 12])
def test_a_png_that_lacks_only_its_end_is_read(tmp_path, lost):
    path = saved(tmp_path / "photo.png", encoded("png")[:-lost])
    assert_array_equal(decoded(path), noise(64, 64))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("png", {}),
        ("tiff", {"compression": "tiff_adobe_deflate"}),
        ("tiff", {"compression": "jpeg"}),
    ],
)
def test_refuses_overwritten_pixels(tmp_path, kind, options):
    contents = encoded(kind, **options)
    path = saved(tmp_path / "photo", contents[:1000] + b"\xff\xd9" * 8 + contents[1016:])
    assert "damaged" in refusal(path, ANY_SIZE)


def test_refuses_a_huge_photo(tmp_path):
    path = saved(tmp_path / "photo.png", png(900_000, 900_000, 8, 0, []))
    assert "900000x900000" in refusal(path, ANY_SIZE)
