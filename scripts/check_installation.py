"""Checks the Dwell in this interpreter's environment: `python check_installation.py CORPUS`."""

import importlib.metadata
import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import dwell

PREFIX = Path(sys.prefix).resolve()
PROGRAM = PREFIX / "bin/dwell"
PACKAGE = Path(dwell.__file__).resolve().parent
EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
# What a manylinux wheel may expect of the system.
SYSTEM_LIBRARY = r"lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+|z)\.so\..*"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def check_contents() -> None:
    assert {package.name for package in importlib.metadata.distributions()} == {"dwell-nn", "numpy"}
    assert PACKAGE.is_relative_to(PREFIX)
    assert (PACKAGE / "py.typed").is_file()
    assert (PACKAGE / "_core.pyi").is_file()
    for binary in (PACKAGE / "bin/dwell", PACKAGE / "lib/libdwell_c.so.1", dwell._core.__file__):
        [folders] = re.findall(r"R\w*PATH.*\[(.*)\]", output_of("readelf", "--dynamic", binary))
        assert all(each.startswith("$ORIGIN") for each in folders.split(":")), folders
        libraries = re.findall(r"(\S+) => (\S+)", output_of("ldd", binary))
        assert any(name.startswith("libdwell.so") for name, _ in libraries), "one engine for all"
        for name, path in libraries:
            is_carried = Path(path).resolve().is_relative_to(PACKAGE)
            assert is_carried or re.fullmatch(SYSTEM_LIBRARY, name), f"{binary} needs {path}"
            assert not name.startswith("libjbig"), "it is under the GPL"


def check_licenses() -> None:
    package = importlib.metadata.distribution("dwell-nn")
    assert package.metadata["License-Expression"] == "Apache-2.0"
    assert "Apache License" in (package.read_text("licenses/LICENSE") or "")
    notice = package.read_text("licenses/NOTICE") or ""
    libraries = re.findall(r"^  ([\w-]+)(?!.*Apache)", notice, re.MULTILINE)
    assert libraries
    for name in libraries:
        text = package.read_text(f"licenses/licenses/{name}") or ""
        assert "permi" in text.lower(), name


def check_examples() -> None:
    """Builds one against the wheel's CMake package and one through its pkg-config file."""
    with tempfile.TemporaryDirectory() as build:
        output_of("cmake", "-S", EXAMPLES / "cpp", "-B", build, f"-DCMAKE_PREFIX_PATH={PACKAGE}")
        output_of("cmake", "--build", build)
        package = PACKAGE / "lib/pkgconfig/dwell-c.pc"
        flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", package))
        flags += [f"-Wl,-rpath,{PACKAGE}/lib", "-o", f"{build}/find_objects"]
        output_of("cc", EXAMPLES / "c/main.c", *flags)
        # The library's exception must reach the program's handler, whichever C++ library each has.
        for command in (
            ["./best_class", "absent.onnx"],
            ["./find_objects", "absent.onnx", "2", "2"],
        ):
            result = subprocess.run(command, cwd=build, capture_output=True, text=True)
            assert result.returncode == 1 and "absent.onnx" in result.stderr, result


def check_photographs(corpus: Path) -> None:
    model = corpus / "models/vww_96_f32.tflite"
    photos = corpus / "images/astronaut.jpg", corpus / "images/cat.png"
    lines = output_of(PROGRAM, "run", model, *photos, "--std", "255", "--json").splitlines()
    best = [json.loads(line)["top"][0] for line in lines]
    assert [entry["index"] for entry in best] == [1, 0], "only the first shows a person"
    assert all(entry["score"] > 0.9 for entry in best)

    grey = np.full((1, 96, 96, 3), 0.5, np.float32)
    expected = dwell.load(model, device="reference")(grey)
    np.testing.assert_allclose(dwell.load(model)(grey), expected, atol=1e-4)


def check_launcher() -> None:
    sources = {"PYTHONPATH": str(EXAMPLES.parent / "python")}
    subprocess.run([PROGRAM, "--version"], env=sources, stdout=subprocess.DEVNULL, check=True)
    with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
        print("import onnxruntime.capi, openvino, tensorflow.lite", file=script)
        print("import importlib.metadata, tflite_runtime.interpreter", file=script)
        print("importlib.metadata.version('onnxruntime')", file=script, flush=True)
        output_of(sys.executable, "-m", "dwell.compat", script.name)


def main(corpus: Path) -> None:
    check_contents()
    check_licenses()
    check_examples()
    check_launcher()
    if corpus.is_dir():
        check_photographs(corpus)
    else:
        print(f"SKIPPED the photographs: no corpus at {corpus}, set DWELL_CORPUS")
    print(f"Dwell works in {PREFIX.name}, under Python {sys.version.split()[0]}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
