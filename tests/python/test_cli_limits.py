"""Small files that ask for much time or memory are refused, or cost little."""

import io
import os
import struct
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image

import dwell
from fronts import PROGRAM, fed, identity, program, python, refusal, saved

SHAPE = [1, 8, 8, 3]


def encoded(kind, **options):
    file = io.BytesIO()
    Image.new("L", (8, 8), 128).save(file, kind, **options)
    return file.getvalue()


def chunk(body):
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


def png_that_claims(width, height):
    contents = encoded("png")
    return (
        contents[:8]
        + chunk(b"IHDR" + struct.pack(">II", width, height) + contents[24:29])
        + contents[33:]
    )


def jpeg_that_claims(width, height):
    contents = encoded("jpeg")
    at = contents.index(b"\xff\xc0") + 5
    return contents[:at] + struct.pack(">HH", height, width) + contents[at + 4 :]


def bmp_that_claims(width, height):
    contents = encoded("bmp")
    return contents[:18] + struct.pack("<ii", width, height) + contents[26:]


def tiff_that_claims(width, height):
    contents = encoded("tiff")
    for tag, size in (256, width), (257, height):
        contents = contents.replace(*(struct.pack("<HHII", tag, 4, 1, n) for n in (8, size)))
    return contents


def webp_that_claims(width, height):
    """Only an animation's canvas can be over the limit."""
    contents = encoded("webp", save_all=True, append_images=[Image.new("L", (8, 8))])
    sides = b"".join((side - 1).to_bytes(3, "little") for side in (width, height))
    return contents[:24] + sides + contents[30:]


CLAIMS = [png_that_claims, jpeg_that_claims, bmp_that_claims, tiff_that_claims]


def status_and_megabytes(photo):
    """A small parent keeps its own memory out of the child's peak."""
    model = saved(photo.with_name("model.onnx"), identity(SHAPE, np.uint8))
    measure = (
        "import resource, subprocess, sys;"
        "status = subprocess.run(sys.argv[1:], capture_output=True).returncode;"
        "print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"
    )
    return tuple(map(int, python("-c", measure, PROGRAM, "run", model, photo).stdout.split()))


@pytest.mark.parametrize("claiming", [*CLAIMS, webp_that_claims])
def test_a_photo_has_at_most_2_to_the_28_pixels(tmp_path, claiming):
    message = refusal(saved(tmp_path / "photo", claiming(2**14 + 1, 2**14)), SHAPE)
    assert "16385x16384 pixels, but the limit is 268435456" in message


@pytest.mark.parametrize("claiming", CLAIMS)
def test_pixels_that_a_file_only_claims_take_no_memory(tmp_path, claiming):
    status, megabytes = status_and_megabytes(saved(tmp_path / "photo", claiming(2**14, 2**14)))
    assert status == 1
    assert megabytes < 200


def test_a_pngs_texts_are_not_unpacked(tmp_path):
    text = chunk(b"zTXt" + b"note\0\0" + zlib.compress(b"a" * 7_000_000))
    contents = encoded("png")
    photo = saved(tmp_path / "photo.png", contents[:33] + 100 * text + contents[33:])
    status, megabytes = status_and_megabytes(photo)
    assert status == 0
    assert megabytes < 200


def test_a_jpeg_with_endless_scans(tmp_path):
    contents = encoded("jpeg", progressive=True)
    last_scan = contents[contents.rindex(b"\xff\xda") : -2]
    photo = saved(tmp_path / "photo.jpg", contents[:-2] + 1000 * last_scan + contents[-2:])
    assert "more than 100 scans" in refusal(photo, SHAPE)


def test_a_jpeg_with_a_million_markers(tmp_path):
    contents = encoded("jpeg")
    photo = saved(tmp_path / "photo.jpg", contents[:2] + 10**6 * b"\xff\xe1\0\2" + contents[2:])
    assert (fed(photo, SHAPE) == 128).all()


@pytest.mark.parametrize("rest", [b"", b"\0", b"\xff\xffExif\0\0"])
def test_a_jpeg_that_ends_inside_its_exif_data(tmp_path, rest):
    assert "cut short" in refusal(saved(tmp_path / "photo.jpg", b"\xff\xd8\xff\xe1" + rest), SHAPE)


@pytest.mark.parametrize("kind", ["jpeg", "png"])
@pytest.mark.parametrize(
    "directory",
    [
        b"\xff\xff\xff\xf0",
        b"\0\0\0\x08\xff\xff",
        b"\0\0\0\x08\0\1" + struct.pack(">HHII", 0x0112, 3, 2**31, 2**32 - 1),
        b"\0\0\0\x08\0\1" + struct.pack(">HHIII", 0x8769, 4, 1, 8, 8),
    ],
    ids=["far", "many", "long", "loop"],
)
def test_damaged_exif_data_is_passed_over(tmp_path, kind, directory):
    photo = saved(tmp_path / "photo", encoded(kind, exif=b"Exif\0\0MM\0*" + directory))
    assert (fed(photo, SHAPE) == 128).all()


def test_a_free_side_cannot_grow_without_bound(tmp_path):
    Image.new("L", (60_000, 1)).save(tmp_path / "line.png")
    assert "input 'x' has 2880000x48 pixels" in refusal(tmp_path / "line.png", [1, 3, 48, "w"])


@pytest.mark.parametrize(
    ("frame", "shape"),
    [
        ((2**20, 2**20), (8, 8, 3)),
        ((1, 2**20 + 1), (8, 8, 3)),
        ((8, 8), (2**32, 2**32, 3)),
        ((1, 2**20), (2**62, "w", 3)),
    ],
)
def test_preprocess_has_the_same_limits(frame, shape):
    target = dwell.TensorInfo("x", shape, np.dtype(np.uint8), None)
    with pytest.raises(dwell.InputError, match="the limit is"):
        dwell.preprocess(np.broadcast_to(np.uint8(0), frame), target)


def test_huge_files_are_refused_unread(tmp_path):
    huge = saved(tmp_path / "huge.npy", b"")
    os.truncate(huge, 2**31 + 1)
    assert "limit of 2048 MiB" in refusal(huge, SHAPE)
    result = program("run", tmp_path / "identity.onnx", huge, "--labels", huge, status=1)
    assert "huge.npy: the file is larger than the limit of 16 MiB" in result.stderr


def test_a_pipe_is_held_to_the_limit_too(tmp_path):
    model = saved(tmp_path / "model.onnx", identity(SHAPE))
    command = [PROGRAM, "run", model, model, "--labels", "/dev/stdin"]
    result = subprocess.run(command, input=b"a" * (17 << 20), capture_output=True, check=False)
    assert b"limit of 16 MiB" in result.stderr
