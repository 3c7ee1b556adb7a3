"""The installed Windows build under Wine, held to the Linux one: see scripts/test-windows.sh."""

import json
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
CORPUS = Path(os.environ.get("DWELL_CORPUS", ROOT.parent / "shared" / "corpus")).resolve()
INSTALLED = ROOT / "build/windows/installed"
LINUX = [ROOT / "build/dev/cli/dwell"]
WINDOWS = ["wine", INSTALLED / "bin/dwell.exe"]

# No code page has all of these, and the last takes two units of UTF-16.
NAME = "é ж 模 🦊"
CLASSIFIER = CORPUS / "models/mobilenet_v1_025_128_u8.tflite"
FLOAT_CLASSIFIER = CORPUS / "classifiers/mobilenetv3_small_100.onnx"
DETECTOR = CORPUS / "detectors/yolo11n_int8.xml"
PHOTO = CORPUS / "images/cat.png"
ZERO_TO_ONE = ["--mean", "0", "--std", "255"]
MODELS = sorted(
    path
    for folder in ("models", "detectors", "classifiers")
    for path in (CORPUS / folder).iterdir()
    if path.suffix in (".onnx", ".tflite", ".xml")
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The current folder. It holds an empty one, and both have the name."""
    (tmp_path / NAME / NAME).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / NAME)
    return tmp_path / NAME


def call(command, *arguments, status=0, stdin=b""):
    result = subprocess.run([*command, *arguments], input=stdin, capture_output=True, check=False)
    assert result.returncode == status, result.stderr.decode()
    return (result.stderr if status else result.stdout).decode()


def answers(command, *arguments, stdin=b""):
    lines = call(command, "run", *arguments, "--json", stdin=stdin).splitlines()
    return [json.loads(line) for line in lines]


def outputs(command, *arguments):
    (answer,) = answers(command, *arguments, "--decoder", "raw", "--out", f"{NAME}/out")
    return [np.load(output["file"].replace("\\", "/")) for output in answer["outputs"]]


def assert_same_outputs(*arguments, on_windows=()):
    expected = outputs(LINUX, *arguments)
    shutil.rmtree(f"{NAME}/out")
    actual = outputs(WINDOWS, *arguments, *on_windows)
    assert expected
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4 * np.abs(theirs).max())


def copy(source, name=f"{NAME}/{NAME}"):
    return shutil.copy(source, name + source.suffix)


def with_external_data():
    path, location = f"{NAME}/{NAME}.onnx", f"{NAME}.data"
    onnx.save(onnx.load(FLOAT_CLASSIFIER), path, save_as_external_data=True, location=location)
    return path


def y4m(frames):
    """Its pixels hold every byte, and so those that text mode would change."""
    pixels = np.random.default_rng(0).integers(0, 256, (frames, 64 * 96), np.uint8)
    return b"YUV4MPEG2 W64 H64\n" + b"".join(b"FRAME\n" + frame.tobytes() for frame in pixels)


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.name)
def test_a_model_gives_what_it_does_on_linux(model):
    if model.suffix == ".xml":
        copy(model.with_suffix(".bin"))
    assert_same_outputs(copy(model), copy(PHOTO), *ZERO_TO_ONE)


def test_onnx_finds_its_external_data():
    assert_same_outputs(with_external_data(), PHOTO, *ZERO_TO_ONE)


def test_weights_stay_in_the_models_folder():
    model = with_external_data()
    outside = Path(f"{NAME}/{NAME}.data").rename("outside.data").resolve()
    proto = onnx.load(model, load_external_data=False)
    drive = "Z:" + str(outside).replace("/", "\\")
    for location in ["..\\outside.data", drive, drive[2:], "Z:outside.data"]:
        for tensor in proto.graph.initializer:
            for entry in tensor.external_data:
                entry.value = location if entry.key == "location" else entry.value
        Path(model).write_bytes(proto.SerializeToString())
        assert "outside the model's folder" in call(WINDOWS, "explain", model, status=1), location


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "bmp", "tiff"])
def test_each_kind_of_photo_is_read(suffix):
    Image.open(PHOTO).save(f"{NAME}.{suffix}")
    assert_same_outputs(CLASSIFIER, f"{NAME}.{suffix}")


def test_labels_and_names_are_printed_as_on_linux():
    Path(f"{NAME}.txt").write_bytes("".join(f"{NAME} {n}\r\n" for n in range(1001)).encode())
    arguments = ["run", copy(CLASSIFIER), copy(PHOTO), "--labels", f"{NAME}.txt"]
    printed = call(WINDOWS, *arguments)
    assert f"{NAME} 286" in printed
    assert printed == call(LINUX, *arguments)


def test_a_path_may_have_a_drive_or_be_on_a_share(folder):
    model = with_external_data().replace("/", "\\")
    share = Path(os.environ["WINEPREFIX"], "dosdevices/unc/localhost/dwell")
    share.parent.mkdir(parents=True, exist_ok=True)
    share.unlink(missing_ok=True)
    share.symlink_to(folder)
    expected = outputs(LINUX, FLOAT_CLASSIFIER, PHOTO, *ZERO_TO_ONE)[0].argmax()
    for root in ["Z:" + str(folder).replace("/", "\\"), r"\\localhost\dwell"]:
        answers(WINDOWS, rf"{root}\{model}", PHOTO, *ZERO_TO_ONE, "--out", rf"{root}\new\out")
        assert np.load("new/out/cat.0.npy").argmax() == expected
        shutil.rmtree("new")


def test_folders_and_wildcards_name_their_files():
    Path(NAME, "below").mkdir()
    Path(NAME, "circle").symlink_to(".")
    names = [copy(PHOTO, f"{NAME}/{name}") for name in ("a", f"below/{NAME}", NAME)]

    def inputs(*arguments):
        found = answers(WINDOWS, CLASSIFIER, *arguments)
        return [answer["input"].replace("\\", "/") for answer in found]

    assert inputs(NAME, "--recursive") == names
    os.chdir(NAME)
    assert inputs("*.png") == ["a.png", f"{NAME}.png"]


def test_outputs_that_differ_only_in_case_are_both_kept():
    answers(WINDOWS, CLASSIFIER, copy(PHOTO, "ж"), copy(PHOTO, f"{NAME}/Ж"), "--out", "out")
    assert {file.name for file in Path("out").iterdir()} == {"ж.0.npy", "Ж-2.0.npy"}


def test_a_detector_draws_what_it_does_on_linux():
    for source in (DETECTOR.with_suffix(".bin"), PHOTO):
        copy(source)
    shutil.copy(DETECTOR.with_name("metadata.yaml"), NAME)
    pictures = []
    for command in (LINUX, WINDOWS):
        (answer,) = answers(command, copy(DETECTOR), copy(PHOTO), "--draw", NAME)
        assert answer["boxes"][0]["label"] == "cat"
        picture = Path(NAME, f"{NAME}.drawn.png")
        pictures.append(np.asarray(Image.open(picture)))
        picture.unlink()
    np.testing.assert_array_equal(*pictures)


def test_video_is_read_from_a_pipe_and_from_a_file():
    Path(NAME + ".video").write_bytes(y4m(3))
    for source in ("-", NAME + ".video"):
        frames = answers(WINDOWS, CLASSIFIER, source, stdin=y4m(3))
        assert len(frames) == 3
        assert frames == answers(LINUX, CLASSIFIER, source, stdin=y4m(3))


def test_ctrl_c_ends_a_run_and_leaves_whole_files():
    words = [*WINDOWS, "run", CLASSIFIER, "-", "--out", NAME]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(y4m(2))
        process.stdin.flush()
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        # Its input is still open, so nothing else ends it.
        process.wait(timeout=600)
    assert {np.load(file).shape for file in Path(NAME).iterdir()} == {(1, 1001)}


def test_a_console_shows_any_name():
    reader, terminal = pty.openpty()
    words = [*WINDOWS, "run", CLASSIFIER, copy(PHOTO, "éж"), PHOTO]
    with subprocess.Popen(words, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"cat.png" not in shown:
            shown += os.read(reader, 4096)
    os.close(reader)
    assert process.returncode == 0
    assert "éж.png".encode() in shown


def test_errors_name_the_file():
    assert f"{NAME}.onnx: cannot open" in call(WINDOWS, "explain", f"{NAME}.onnx", status=1)
    assert f"{NAME}: this is a folder" in call(WINDOWS, "explain", NAME, status=1)
    assert f"{NAME}.png: No such" in call(WINDOWS, "run", CLASSIFIER, f"{NAME}.png", status=1)
    assert f"--{NAME}" in call(WINDOWS, "devices", f"--{NAME}", status=2)


def test_the_other_commands_work():
    model, photo = copy(CLASSIFIER), copy(PHOTO)
    call(WINDOWS, "explain", model, "--html", f"{NAME}.html", "--dump-passes", f"{NAME}/passes")
    assert "</html>" in Path(f"{NAME}.html").read_text()
    assert list(Path(NAME, "passes").glob("*.dot"))
    assert json.loads(call(WINDOWS, "bench", model, "--json"))["model"] == model
    call(WINDOWS, "compare", model, photo)


def test_a_model_that_is_quantized_there_runs_on_linux():
    samples = Path(NAME, NAME)
    samples.mkdir()
    for photo in sorted((CORPUS / "imagenet").iterdir())[:16]:
        shutil.copy(photo, samples)
    flags = [*ZERO_TO_ONE, "--max-error", "1000", "--min-speedup", "0"]
    call(WINDOWS, "quantize", with_external_data(), samples, "--out", f"{NAME}.onnx", *flags)
    assert "QuantizeLinear" in {node.op_type for node in onnx.load(f"{NAME}.onnx").graph.node}
    assert outputs(LINUX, f"{NAME}.onnx", PHOTO, *ZERO_TO_ONE)[0].shape == (1, 1000)


def test_opencl_runs_a_model_and_keeps_its_kernels(monkeypatch):
    monkeypatch.setenv("DWELL_CACHE_DIR", f"{NAME}/kernels")
    assert "opencl:0" in call(WINDOWS, "devices")
    assert_same_outputs(
        CORPUS / "models/vww_96_i8.tflite", PHOTO, on_windows=["--device", "opencl"]
    )
    assert list(Path(NAME, "kernels").glob("*.kernels"))


def test_a_missing_driver_is_named():
    assert "nvcuda.dll" in call(WINDOWS, "explain", CLASSIFIER, "--device", "cuda", status=1)


def test_the_c_example_builds_against_the_package_and_finds_the_cat(monkeypatch):
    toolchain = ROOT / "cmake/toolchains/windows.cmake"
    package = f"-Ddwell_DIR={INSTALLED}/lib/cmake/dwell"
    call(["cmake", "-GNinja", "--toolchain", toolchain, package, ROOT / "examples/c", "-B", "c"])
    call(["cmake", "--build", "c"])
    planes = np.asarray(Image.open(PHOTO).resize((448, 300)).convert("YCbCr"))
    frame = planes[..., 0].tobytes() + planes[::2, ::2, 1:].tobytes()
    monkeypatch.setenv("WINEPATH", f"Z:{INSTALLED}/bin")
    printed = call(["wine", "c/find_objects.exe"], DETECTOR, "448", "300", stdin=frame * 2)
    assert "frame 0: cat" in printed
    assert "frame 1: cat" in printed
