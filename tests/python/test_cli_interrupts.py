"""Ctrl-C during a run over a folder."""

import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from fronts import PROGRAM, model_bytes, saved

FILES = 300


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("inputs").mkdir()
    for index in range(FILES):
        np.save(f"inputs/{index}.npy", np.float32([index]))


def start(shape, *arguments, on_ctrl_c=signal.SIG_DFL):
    node = helper.make_node("Expand", ["x", "shape"], ["y"])
    saved(Path("model.onnx"), model_bytes([node], {"x": [1]}, {"y": shape}, shape=np.int64(shape)))
    return subprocess.Popen(
        [PROGRAM, "run", "model.onnx", "inputs", "--json", *arguments],
        stdout=subprocess.PIPE,
        bufsize=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, on_ctrl_c),
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_file_that_is_being_written_is_finished(number):
    with start([1024, 1024], "--out", "out") as process:
        while not any(Path("out").glob(".*")):
            assert process.poll() is None
        process.send_signal(number)
        lines = process.communicate(timeout=30)[0].splitlines()
    assert process.returncode == -number
    files = list(Path("out").iterdir())
    assert len(lines) <= len(files) < FILES
    assert files
    for file in files:
        assert (np.load(file) == int(file.name.removesuffix(".0.npy"))).all()


def test_a_line_that_is_being_written_is_finished():
    # Each line is longer than a pipe holds.
    with start([5000], "--decoder", "classes", "--top", "5000") as process:
        first = process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        lines = (first + process.communicate(timeout=30)[0]).splitlines(keepends=True)
    assert process.returncode == -signal.SIGINT
    assert len(lines) < FILES
    assert all(line.endswith(b"\n") and len(json.loads(line)["top"]) == 5000 for line in lines)


def test_a_reader_that_has_stalled_does_not_hold_it_up():
    with start([5000], "--decoder", "classes", "--top", "5000") as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=30) == -signal.SIGINT


def test_a_signal_that_is_ignored_stays_so():
    with start([100], "--decoder", "classes", "--top", "100", on_ctrl_c=signal.SIG_IGN) as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120)[0].count(b"\n") == FILES
    assert process.returncode == 0
