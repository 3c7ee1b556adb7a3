"""`cmake --install`, as another C++ project sees it."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from fronts import BUILD, model_bytes, saved

EXAMPLE = Path(__file__).parents[2] / "examples/cpp"


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def with_cmake(prefix, build):
    output_of("cmake", "-GNinja", "-S", EXAMPLE, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", build)


def with_pkg_config(prefix, build):
    [package] = prefix.glob("**/pkgconfig/dwell.pc")
    flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", package))
    flags += [f"-Wl,-rpath,{package.parents[1]}", "-o", build / "best_class"]
    output_of("c++", "-std=c++20", EXAMPLE / "main.cpp", *flags)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.mark.parametrize("build", [with_cmake, with_pkg_config])
def test_the_example_builds_against_the_installed_package(build, prefix, tmp_path):
    build(prefix, tmp_path)
    node = helper.make_node("Mul", ["x", "w"], ["y"])
    contents = model_bytes([node], {"x": [1, 3]}, {"y": [1, 3]}, w=np.float32([1, 6, 2]))
    model = saved(tmp_path / "model.onnx", contents)
    assert output_of(tmp_path / "best_class", model) == "class 1, score 3\n"


def test_the_library_exports_the_public_names_and_no_others(prefix):
    [library] = prefix.glob("**/libdwell.so")
    symbols = output_of("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines()
    # Which of Tensor's inline members appear, as weak symbols, depends on the optimizer.
    kept = [line for line in symbols if " W dwell::Tensor::" not in line]
    names = {re.match(r"\w+ \w (?:typeinfo.* )?(?:dwell::)?([\w:]+)", line)[1] for line in kept}
    model = "explain inputs load metadata operator outputs profile run run_async"
    assert names == {
        *(f"Model::{name}" for name in model.split()),
        *(f"Tensor::{name}" for name in ("Tensor", "borrow", "on_cuda", "reshaped")),
        *(f"{kind}Error" for kind in ("", "Cancelled", "Device", "Input", "Model", "Unsupported")),
        *("Task::Task", "Task::operator"),
        *("decoders", "devices", "name_of", "preprocess", "size_of", "sized_input", "yuv_frame"),
    }


def test_the_program_is_installed(prefix):
    assert "reference" in output_of(prefix / "bin/dwell", "devices")
