"""Names from models, label files and folders stay text, and choose no file."""

import json
import os
import re

import numpy as np
import pytest
from onnx import helper

import dwell
from fronts import json_lines, model_bytes, program, saved

NAME = b'../\x1b]0;t\x07\r\n\xc2\x9b\x7f\xff\xe2\x80\xae"\\];*/\n#error </script><b>&amp;'
STEERING = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f\u202e]")
ARRAY = np.float32([[-1, 2]])


def named(name):
    """The names of its node, its tensors and its free dimension all start with `name`."""
    mark = "N" * len(name)
    node = helper.make_node("Relu", [mark + "x"], [mark + "y"], name=mark)
    contents = model_bytes([node], {mark + "x": [mark, 2]}, {mark + "y": [mark, 2]})
    return contents.replace(mark.encode(), name)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "model.onnx", named(NAME))
    saved(tmp_path / "labels.txt", b"a\n" + re.sub(b"[\r\n]", b"", NAME))
    np.save("a.npy", ARRAY)
    np.save("wrong.npy", ARRAY.T)
    (tmp_path / "inputs").mkdir()
    np.save("inputs/\x1b[2J\udcff.npy", ARRAY)
    (tmp_path / "out").mkdir()
    return tmp_path


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("run model.onnx inputs --labels labels.txt --out out", 0),
        ("run model.onnx wrong.npy", 1),
        ("explain model.onnx", 0),
        ("bench model.onnx --shape 1x3", 1),
        ("compare model.onnx a.npy", 0),
        ("compare model.onnx a.npy --against inputs", 1),
        ("run model.onnx a.npy --\x1b[2J.png", 2),
    ],
)
def test_nothing_steers_the_terminal(command, status):
    result = program(*command.split(), status=status)
    assert r"\x1b" in result.stdout + result.stderr
    assert not STEERING.search(result.stdout + result.stderr)
    assert "\n#error" not in result.stdout + result.stderr
    lines = program(*command.split(), "--json", status=status).stdout.splitlines()
    assert all(line.isascii() and line.isprintable() and json.loads(line) for line in lines)


def test_pythons_errors_do_not_steer_it_either():
    with pytest.raises(dwell.InputError, match=r"\\x1b\]0;t\\x07") as caught:
        dwell.load("model.onnx")(ARRAY.T)
    assert not STEERING.search(str(caught.value))


def test_the_page_holds_names_only_as_data(folder):
    program("explain", "model.onnx", "--html", "page.html")
    page = (folder / "page.html").read_text()
    data = re.search('<script id="data"[^>]*>([^<]*)</script>', page)[1]
    assert json.loads(data)["steps"][0]["nodes"] == [NAME.decode(errors="replace")]


@pytest.mark.parametrize("name", [NAME, "é&".encode() * 10_000], ids=["marks", "long"])
def test_dumps_hold_names_only_in_strings(folder, name):
    saved(folder / "model.onnx", named(name))
    program("explain", "model.onnx", "--dump-passes", "out")
    assert not any(STEERING.search(file.read_bytes().decode()) for file in folder.glob("out/*"))
    string = r'"(?:[^"\\\n]|\\[n"\\])*"'
    _, _, *lines, _ = (folder / "out/00-read.dot").read_text().splitlines()
    assert len(lines) == 5
    for line in lines:
        assert re.fullmatch(rf"  \w+( -> \w+)? \[label={string}(, style=\w+)?\];", line)
        assert len(line.encode()) < 16384


def test_a_long_name_does_not_flood_the_terminal(folder):
    saved(folder / "model.onnx", named(b"w" * 10**6))
    assert len(program("explain", "model.onnx").stdout) < 10**5


@pytest.mark.parametrize("ending", ["", "1", "12"])
def test_a_long_name_is_cut_between_characters(folder, ending):
    saved(folder / "model.onnx", named(("\u5c64" * 20 + ending).encode()))
    steps = program("explain", "model.onnx").stdout.split("\n\n")[1]
    assert "...\u5c64" in steps
    assert "\\x" not in steps


def test_names_do_not_reach_kernel_source(folder, monkeypatch):
    """A built program is stored under the hash of its source."""
    stored = []
    for cache, name in ("plain", b"plain"), ("marks", NAME):
        monkeypatch.setenv("DWELL_CACHE_DIR", str(folder / cache))
        saved(folder / "model.onnx", named(name))
        [result] = json_lines("run", "model.onnx", "a.npy", "--device", "opencl")
        assert result["outputs"][0]["mean"] == 1
        stored.append({file.name for file in (folder / cache).rglob("*") if file.is_file()})
    assert stored[0] == stored[1] != set()


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("run model.onnx a.npy --out", "a.0.npy"),
        ("explain model.onnx --dump-passes", "00-read.txt"),
    ],
)
def test_a_link_in_the_output_folder_is_not_followed(folder, command, file, exists):
    outside = saved(folder / "outside", b"mine") if exists else folder / "outside"
    (folder / "out" / file).symlink_to(outside)
    program(*command.split(), "out")
    assert not (folder / "out" / file).is_symlink()
    assert outside.read_bytes() == b"mine" if exists else not outside.exists()


def test_an_input_behind_a_link_is_not_overwritten(folder):
    np.save("out/a.0.npy", ARRAY)
    (folder / "inputs/link.npy").symlink_to("../out/a.0.npy")
    result = program("run", "model.onnx", "a.npy", "inputs", "--out", "out", status=1)
    assert "is an input" in result.stderr
    assert np.array_equal(np.load("out/a.0.npy"), ARRAY)


def test_pipes_in_folders_are_not_waited_for(folder):
    os.mkfifo("inputs/pipe.npy")
    os.mkfifo("out/a.0.npy")
    assert len(json_lines("run", "model.onnx", "a.npy", "inputs", "--out", "out")) == 2
    saved(folder / "model.onnx", named(b"pipe"))
    os.mkfifo("inputs/pipex.npy")
    np.save("inputs/pipey.npy", np.load("out/a.0.npy"))
    [result] = json_lines("compare", "model.onnx", "a.npy", "--against", "inputs")
    assert [tensor["name"] for tensor in result["tensors"]] == ["pipey"]


def test_a_file_that_two_tensors_could_own_is_skipped(folder):
    nodes = [helper.make_node("Relu", [a], [b]) for a, b in [("x", "a/b"), ("a/b", "a:b")]]
    saved(folder / "model.onnx", model_bytes(nodes, {"x": [1, 2]}, {"a:b": [1, 2]}))
    np.save("out/x.npy", ARRAY)
    np.save("out/a_b.npy", ARRAY)
    assert json_lines("compare", "model.onnx", "a.npy", "--against", "out")[0]["skipped"] == ["a_b"]
