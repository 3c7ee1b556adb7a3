"""The .npy files that `dwell run` reads and writes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fronts import fed, identity, json_lines, program, refusal, saved

ARRAY = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def npy(header, data=b""):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + data


@pytest.fixture
def path(tmp_path):
    return tmp_path / "array.npy"


@pytest.mark.parametrize("version", [1, 2, 3])
def test_n1_versions(path, version):
    with path.open("wb") as file:
        np.lib.format.write_array(file, ARRAY, (version, 0))
    assert_array_equal(fed(path, ARRAY.shape), ARRAY)


def test_n1_any_key_order_and_python_2_integers(path):
    saved(path, npy('{"shape":(2L,3L,4L),"fortran_order":False,"descr":"<f4"}', ARRAY.tobytes()))
    assert_array_equal(fed(path, ARRAY.shape), ARRAY)


@pytest.mark.parametrize("shape", [(), (3,)])
@pytest.mark.parametrize("dtype", ["f4", "i1", "u1", "i2", "i4", "i8", "?"])
def test_n1_shapes_and_types_make_the_round_trip(path, shape, dtype):
    array = np.ones(shape, dtype)
    np.save(path, array)
    assert_array_equal(fed(path, shape, dtype=dtype), array, strict=True)
    assert ((path.parent / "out/array.0.npy").stat().st_size - array.nbytes) % 64 == 0


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8"])
def test_n2_orders(path, order, dtype):
    np.save(path, ARRAY.astype(dtype, order))
    assert_array_equal(fed(path, ARRAY.shape), ARRAY, strict=True)


def test_n2_float64_is_converted_with_a_note(path):
    np.save(path, np.zeros(3))
    model = saved(path.with_suffix(".onnx"), identity([3]))
    assert "float64 to float32" in program("run", model, path).stderr


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([None] * 3), "Python objects"),
        (np.zeros(3, [("field", "f4")]), "records"),
        (np.zeros(3, np.complex64), "'<c8'"),
        (np.zeros(3, np.int32), "int32"),
        (np.zeros(4, np.float32), "[4]"),
    ],
)
def test_n2_refuses_other_arrays(path, array, message):
    np.save(path, array)
    assert message in refusal(path, [3])


@pytest.mark.parametrize(
    "contents",
    [
        b"\x93NUMPY",
        b"\x93NUMPY\x09\0\0\0",
        b"\x93NUMPY\2\0\xff\xff\xff\xff{",
        npy("{'descr': '<f4', 'shape': (3,)}", bytes(12)),
        npy("{'descr': '<f4', 'fortran_order': 1, 'shape': (3,)}", bytes(12)),
        npy("{'descr': '<f4', 'fortran_order': False, 'shape': (3,)}", bytes(11)),
        npy("{'descr': '<f4', 'fortran_order': False, 'shape': (-3,)}", bytes(12)),
        npy("{'descr': '<f4', 'fortran_order': False, 'shape': (3,", bytes(12)),
        npy(f"{{'descr': '<f4', 'fortran_order': True, 'shape': {(1,) * 64 + (3,)}}}", bytes(12)),
    ],
)
def test_refuses_a_damaged_file(path, contents):
    assert "damaged .npy" in refusal(saved(path, contents), [3])


@pytest.mark.parametrize("shape", [(2**29 + 1,), (2**62, 4), (0, 2**62, 2**62), (2**40, 2, 0)])
def test_refuses_a_huge_array(path, shape):
    saved(path, npy(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}"))
    assert "limit of 2 GiB" in refusal(path, [3])


def test_any_byte_but_0_is_true(path):
    np.save(path, np.uint8([0, 1, 200]).view(bool))
    assert fed(path, [3], dtype=bool).view(np.uint8).tolist() == [0, 1, 1]


def test_the_model_cannot_choose_a_file_name(path, tmp_path):
    np.save(path, ARRAY)
    model = saved(tmp_path / "model.onnx", identity(ARRAY.shape, output="/../../escape"))
    program("run", model, path, "--out", tmp_path / "a/b")
    written = {file for file in tmp_path.rglob("*") if file.is_file()} - {path, model}
    assert written == {tmp_path / "a/b/array.0.npy"}


def test_inputs_of_one_name_do_not_share_a_file(tmp_path):
    for index, folder in enumerate("ab"):
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "array.npy", ARRAY + index)
    model = saved(tmp_path / "model.onnx", identity(ARRAY.shape))
    results = json_lines("run", model, tmp_path / "a", tmp_path / "b", "--out", tmp_path / "out")
    assert_array_equal([np.load(r["outputs"][0]["file"]) for r in results], [ARRAY, ARRAY + 1])


def test_a_failed_write_leaves_nothing(path, tmp_path):
    np.save(path, ARRAY)
    obstacle = tmp_path / "out/array.0.npy"
    obstacle.mkdir(parents=True)
    assert "cannot write" in refusal(path, ARRAY.shape, "--out", obstacle.parent)
    assert list(obstacle.parent.iterdir()) == [obstacle]
