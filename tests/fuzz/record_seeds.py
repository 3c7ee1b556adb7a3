"""A pytest plugin that keeps the small models and arrays of the tests as seeds for the fuzzers."""

import hashlib
from pathlib import Path

import pytest

import dwell

LARGEST = 16384


def pytest_addoption(parser):
    parser.addoption("--seeds", type=Path, required=True)


def keep(folder, contents):
    if len(contents) <= LARGEST:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(contents).hexdigest()).write_bytes(contents)


def keep_model(seeds, source):
    if isinstance(source, bytes):
        keep(seeds / ("tflite" if source[4:8] == b"TFL3" else "onnx"), source)
    elif isinstance(source, Path) and source.is_file():
        weights = source.with_suffix(".bin")
        if source.suffix != ".xml":
            keep_model(seeds, source.read_bytes())
        elif weights.is_file():
            keep(seeds / "openvino", source.read_bytes() + b"\0" + weights.read_bytes())


@pytest.fixture(autouse=True)
def record_seeds(request, monkeypatch, tmp_path):
    seeds, load = request.config.getoption("--seeds"), dwell.load

    def recording_load(source, *arguments, **options):
        keep_model(seeds, source)
        return load(source, *arguments, **options)

    monkeypatch.setattr(dwell, "load", recording_load)
    yield
    for array in filter(Path.is_file, tmp_path.rglob("*.npy")):
        keep(seeds / "npy", array.read_bytes())
