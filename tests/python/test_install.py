"""`cmake --install`, as a project in C++, C or Rust sees it."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import dwell
from c_library import FUNCTIONS
from fronts import BUILD, model_bytes, saved
from heads import constant_model, description, scene

EXAMPLES = Path(__file__).parents[2] / "examples"
STRICT = ("-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror")


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def with_cmake(prefix, build, language="cpp"):
    example = EXAMPLES / language
    output_of("cmake", "-GNinja", "-S", example, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", build)


def pkg_config(prefix, name, *questions):
    """The flags, and one that lets the program find the library."""
    [package] = prefix.glob(f"**/pkgconfig/{name}.pc")
    flags = shlex.split(output_of("pkg-config", *questions, package))
    return flags, f"-Wl,-rpath,{package.parents[1]}"


def with_pkg_config(prefix, build):
    flags, rpath = pkg_config(prefix, "dwell", "--cflags", "--libs")
    source = EXAMPLES / "cpp/main.cpp"
    output_of("c++", "-std=c++20", source, *flags, rpath, "-o", build / "best_class")


def c_with_cmake(prefix, build):
    with_cmake(prefix, build, "c")


def c_with_pkg_config(prefix, build):
    flags, rpath = pkg_config(prefix, "dwell-c", "--cflags", "--libs")
    source = EXAMPLES / "c/main.c"
    output_of("cc", "-std=c99", *STRICT, source, *flags, rpath, "-o", build / "find_objects")


def rust(prefix, build):
    flags, rpath = pkg_config(prefix, "dwell-c", "--libs")
    flags += [f"-Clink-arg={rpath}", "-Dwarnings", "-o", build / "find_objects"]
    # Debian's, as one from rustup may download a toolchain.
    output_of("/usr/bin/rustc", "--edition=2021", EXAMPLES / "rust/main.rs", *flags)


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


def test_the_library_offers_the_public_names_and_no_others(prefix):
    [library] = prefix.glob("**/libdwell.so")
    symbols = output_of("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines()
    # Which of Tensor's inline members appear, as weak symbols, depends on the optimizer.
    kept = [line for line in symbols if " W dwell::Tensor::" not in line]
    # The names of the two versions are listed too, and the private one is for Dwell's own fronts.
    kept = [line for line in kept if " A " not in line and not line.endswith("@DWELL_PRIVATE")]
    names = {re.match(r"\w+ \w (?:typeinfo.* )?(?:dwell::)?([\w:]+)", line)[1] for line in kept}
    model = "explain inputs load metadata operator outputs profile run run_async"
    assert names == {
        *(f"Model::{name}" for name in model.split()),
        *(f"Tensor::{name}" for name in ("Tensor", "borrow", "on_cuda", "reshaped")),
        *(f"{kind}Error" for kind in ("", "Cancelled", "Device", "Input", "Model", "Unsupported")),
        *("Task::Task", "Task::operator", "quantize"),
        *("decoders", "devices", "name_of", "preprocess", "size_of", "sized_input", "yuv_frame"),
    }


@pytest.mark.parametrize("build", [c_with_cmake, c_with_pkg_config, rust])
def test_the_examples_of_the_c_interface_find_pythons_objects(build, prefix, tmp_path):
    build(prefix, tmp_path)
    model = saved(tmp_path / "model.onnx", constant_model(scene().v8(), description("detect")))
    nv12 = np.zeros((450, 500), np.uint8)
    frame = dwell.Frame(nv12, "nv12", matrix="bt709", range="limited")
    boxes = dwell.Task(dwell.load(model))(frame).boxes
    line = "frame {}: {}, {:.2f}, from ({:.0f}, {:.0f}) to ({:.0f}, {:.0f})"
    expected = [line.format(n, box.label, box.score, *box.corners) for n in (0, 1) for box in boxes]

    def find_objects(path):
        command = [tmp_path / "find_objects", path, "500", "300"]
        return subprocess.run(command, input=2 * nv12.tobytes(), capture_output=True, check=False)

    found, refused = find_objects(model), find_objects(tmp_path / "absent.onnx")
    assert (found.returncode, len(expected)) == (0, 12)
    assert found.stdout.decode().splitlines() == expected
    assert refused.returncode == 1
    assert b"absent.onnx" in refused.stderr


def test_the_c_library_exports_its_headers_names_and_borrows_the_engine(prefix):
    """test_c.py holds the header to c_abi.txt."""
    [library] = prefix.glob("**/libdwell_c.so")
    symbols = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", library)
    assert set(symbols.split()) == set(FUNCTIONS)
    dynamic = output_of("readelf", "--dynamic", library)
    assert "[libdwell_c.so.1]" in dynamic
    assert "[libdwell.so." in dynamic


def test_the_program_is_installed(prefix):
    assert "reference" in output_of(prefix / "bin/dwell", "devices")


def test_nothing_in_the_build_tree_loads_libraries_from_the_current_folder():
    for binary in (BUILD / "cli/dwell", dwell._core.__file__, *BUILD.glob("lib*/libdwell*.so")):
        [folders] = re.findall(r"R\w*PATH.*\[(.*)\]", output_of("readelf", "--dynamic", binary))
        assert all(each.startswith(("$ORIGIN", "/")) for each in folders.split(":")), binary
