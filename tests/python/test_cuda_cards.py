"""Cards and drivers of other kinds, played by a mock of NVIDIA's driver beside the real NVRTCs."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from fronts import BUILD, PROGRAM
from onnx_models import floats, network, node

ROOT = Path(__file__).parents[2]
NVIDIA = Path(pytest.importorskip("nvidia.cu13").__path__[0]).parent
COMPILER = ("c++", "-std=c++20", "-Wall", "-Werror", "-isystem", NVIDIA / "cu13/include")
CUDA_API = ROOT / "src/gpu/drivers/cuda_api.h"


def compile_header_check(*options):
    includes = (f"-I{ROOT / folder}" for folder in ("src", "include"))
    check = ROOT / "tests/cuda/header_check.cpp"
    command = [*COMPILER, *options, *includes, "-fsyntax-only", check]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_interface_agrees_with_nvidias_header():
    result = compile_header_check()
    assert result.returncode == 0, result.stderr


def test_the_check_of_the_interface_finds_mistakes(tmp_path):
    mistakes = {
        "compute_mode = 20": "compute_mode = 21",
        "cuMemAlloc_v2, int(void**, size_t)": "cuMemAlloc_v2, int(void**, int)",
        "cuMemFree_v2": "cuMemFree",
        "  void* context = nullptr;\n": "",
    }
    text = CUDA_API.read_text()
    for right, wrong in mistakes.items():
        text = text.replace(right, wrong)
    (tmp_path / "gpu/drivers").mkdir(parents=True)
    (tmp_path / "gpu/drivers/cuda_api.h").write_text(text)
    errors = compile_header_check(f"-I{tmp_path}").stderr
    for name in ("compute_mode", "cuMemAlloc_v2", "cuMemFree", "cuGraphAddKernelNode_v2"):
        assert re.search(rf"(SAME_VALUE|DWELL_IMPORT)\((Attribute::)?{name},", errors), name


@pytest.fixture(scope="module")
def mock_driver(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("driver"), ROOT / "tests/cuda/mock_driver.cpp"
    imported = re.findall(r"DWELL_IMPORT\w*\((\w+),", CUDA_API.read_text())
    absent = [name for name in imported if f" {name.split('_')[0]}(" not in source.read_text()]
    stubs = (f"-Wl,--defsym={name}=succeed" for name in absent)
    options = ("-shared", "-fPIC", "-Wl,-soname=libcuda.so.1", "-o", folder / "libcuda.so.1")
    subprocess.run([*COMPILER, source, *options, *stubs], check=True)
    return folder


class Machine:
    """Runs programs in a folder with a small network, on the mock's cards."""

    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder
        nodes = [
            node("Conv", "x w1", "wide"),
            node("Conv", "wide w2", "filtered", group=16),
            node("Softmax", "filtered", "y"),
        ]
        weights = {"w1": floats(16, 3, 1, 1), "w2": floats(16, 1, 3, 3)}
        case = network(nodes, {"x": floats(1, 3, 6, 6)}, weights)
        (folder / "model.onnx").write_bytes(case.proto.SerializeToString())

    def run(self, *command, cards="90", version=13000):
        settings = {
            "LD_LIBRARY_PATH": str(self.driver),
            "PYTHONPATH": os.pathsep.join(str(Path(folder).resolve()) for folder in sys.path),
            "DWELL_CACHE_DIR": str(self.folder / "cache"),
            "MOCK_CUDA_CARDS": cards,
            "MOCK_CUDA_VERSION": str(version),
            "MOCK_CUDA_LOG": str(self.folder / "log"),
        }
        environment = os.environ | settings
        return subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=120
        )

    def python(self, script, **mock):
        result = self.run(sys.executable, "-c", f"import dwell\n{dedent(script)}", **mock)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def cards_listed(self, before="", **mock):
        script = f"import json\n{before}\nprint(json.dumps(dwell.devices()))"
        listed = json.loads(self.python(script, **mock))
        return {name: text for name, text in listed.items() if name.startswith("cuda")}

    def log(self):
        return (self.folder / "log").read_text().splitlines()

    def compilers_used(self):
        programs = b"".join(file.read_bytes() for file in (self.folder / "cache").iterdir())
        return set(re.findall(r"NVRTC (\d+)\.\d+ for (\w+)", programs.decode("latin-1")))


@pytest.fixture
def machine(mock_driver, tmp_path):
    return Machine(mock_driver, tmp_path)


@pytest.mark.parametrize(
    ("card", "version", "release", "target"),
    [
        ("90", 13000, "13", "sm_90a"),
        ("75", 13000, "13", "sm_75"),
        ("86", 12020, "12", "sm_86"),
        ("52", 13000, "12", "sm_52"),
        ("150", 15000, "13", "compute_121"),
    ],
)
def test_nvrtc_suits_the_driver_and_the_card(machine, card, version, release, target):
    machine.python("dwell.load('model.onnx', 'cuda', precision='f16')", cards=card, version=version)
    assert machine.compilers_used() == {(release, target)}
    loaded = "load PTX" if target.startswith("compute") else "load machine code"
    assert set(machine.log()) == {"retain 0", loaded}


@pytest.mark.parametrize(
    ("card", "version", "reason"),
    [
        ("37", 12020, r"sm_37 .* NVRTC 13\.\d+ knows no card below sm_75; .* below sm_50"),
        ("150", 12020, r"CUDA 12\.2: .* NVRTC 12\.9 needs a driver for CUDA 12\.9"),
        ("86", 11080, r"needs a driver for CUDA 13\.0; .* needs a driver for CUDA 12\.0"),
        ("90busy", 13000, "cannot make a context: busy or unavailable"),
        ("90lost", 13000, "cannot open the device"),
    ],
)
def test_a_card_that_cannot_work_says_why_and_is_not_listed(machine, card, version, reason):
    script = """
        assert "cuda:0" not in dwell.devices()
        try:
            dwell.load("model.onnx", "cuda:0")
        except dwell.DeviceError as error:
            print(error)
    """
    said = machine.python(script, cards=card, version=version)
    assert re.match(f"device 'cuda:0' cannot start: .*{reason}", said)


@pytest.mark.parametrize("is_started", [False, True])
def test_listing_passes_bad_cards_and_leaves_no_context(machine, is_started):
    start = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)" if is_started else ""
    listed = machine.cards_listed(start, cards="90busy 80 90lost 37 89exclusive")
    assert listed == {"cuda:1": 'Mock "80"', "cuda:4": 'Mock "89exclusive"'}
    assert machine.log() == ["retain 4", "release 4"]


@pytest.mark.parametrize("device", ["cuda", "opencl"])
def test_a_fork_can_use_a_device_that_its_parent_has_listed(machine, device):
    script = f"""
        import os, numpy as np
        assert "{device}:0" in dwell.devices()
        if os.fork() == 0:
            model = dwell.load("model.onnx", "{device}")
            print(model(np.ones((1, 3, 6, 6), np.float32)).shape, flush=True)
            os._exit(0)
        os.wait()
    """
    assert machine.python(script) == "(1, 16, 4, 4)\n"


def test_the_command_finds_the_nvrtc_of_its_environment(machine, tmp_path):
    command = tmp_path / "packages/dwell/bin/dwell"
    command.parent.mkdir(parents=True)
    (tmp_path / "packages/nvidia").symlink_to(NVIDIA)
    shutil.copy(PROGRAM, command)
    [library] = BUILD.glob("lib*/libdwell.so")
    (command.parents[1] / library.parent.name).symlink_to(library.parent)
    # A CUDA 13 toolkit on this machine would not serve this card.
    result = machine.run(command, "explain", "model.onnx", "--device", "cuda", cards="61")
    assert result.returncode == 0, result.stderr
    assert machine.compilers_used() == {("12", "sm_61")}

    result = machine.run(command, "devices", cards="90busy 61")
    assert re.findall(r"cuda:\d", result.stdout) == ["cuda:1"]
    assert "cuda:0 cannot start: CUDA cannot make a context: busy" in result.stderr


# It refuses what PyTorch refuses, in PyTorch's words.
FAKE_TORCH = """
import contextlib, ctypes, sys, types
import numpy as np

CUDA, current_device = 2, 0

class Tensor:
    def __init__(self, index, requires_grad=False, is_conj=False):
        self.index, self.requires_grad, self.is_conj = index, requires_grad, is_conj
        self.elements = np.ones((1, 3, 6, 6), np.float32)

    def __dlpack_device__(self):
        return (1, 0) if self.index is None else (CUDA, self.index)

    def __array__(self, *arguments, **keywords):
        raise RuntimeError("Can't call numpy() on Tensor that requires grad.")

    def __dlpack__(self, stream):
        if self.requires_grad:
            raise BufferError("Can't export tensors that require gradient")
        if self.is_conj:
            raise BufferError("Can't export tensors with the conjugate bit set")
        if self.index != current_device:
            raise BufferError("Can't export tensors on a different CUDA device index.")
        self.stream, capsule = stream, self.elements.__dlpack__()
        get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        device = tensor + ctypes.sizeof(ctypes.c_void_p)
        (ctypes.c_int * 2).from_address(device)[:] = CUDA, self.index
        return capsule

@contextlib.contextmanager
def device_of(tensor):
    global current_device
    before, current_device = current_device, tensor.index
    try:
        yield
    finally:
        current_device = before

cuda = types.SimpleNamespace(device_of=device_of)
sys.modules["torch"] = types.SimpleNamespace(Tensor=Tensor, cuda=cuda)
"""


def test_pytorchs_tensors_are_taken_on_any_card_or_refused_clearly(machine):
    script = """
        model = dwell.load("model.onnx", "cuda:1")
        print(model(Tensor(1)).__dlpack_device__(), current_device)
        for wrong in Tensor(2), Tensor(1, True), Tensor(None, True), Tensor(1, is_conj=True):
            try:
                model(wrong)
            except dwell.InputError as error:
                print(error)
    """
    assert machine.python(FAKE_TORCH + dedent(script), cards="90 90 90").splitlines() == [
        "(2, 1) 0",
        "input 'x' is on cuda:2, but the model is not",
        "input 'x' requires gradients, which Dwell does not compute: pass tensor.detach()",
        "input 'x' is not an array: Can't call numpy() on Tensor that requires grad.",
        "input 'x' cannot be shared: Can't export tensors with the conjugate bit set",
    ]


def test_a_coroutine_orders_the_streams_on_the_callers_thread(machine):
    script = """
        import asyncio, threading

        class Watched(Tensor):
            def __dlpack__(self, stream):
                print(stream, threading.current_thread() is threading.main_thread())
                return super().__dlpack__(stream)

        asyncio.run(dwell.load("model.onnx", "cuda").run_async({"x": Watched(0)}))
    """
    assert machine.python(FAKE_TORCH + dedent(script)).splitlines() == ["1 True", "1 False"]


def test_a_large_batch_passes_through_the_streams_in_rounds(machine):
    case = network([node("Relu", "x", "y")], {"x": floats(1, 40_000)}).with_free_sizes(0)
    (machine.folder / "relu.onnx").write_bytes(case.proto.SerializeToString())
    script = """
        import ctypes, os
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np

        shape = (128, 40_000)
        numbers = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        os.environ["MOCK_CUDA_KERNEL_BYTES"] = str(numbers.nbytes // 4)
        model = dwell.load("relu.onnx", "cuda", threads=3)

        def comes_back(x):
            return np.array_equal(model(x), x)

        # The first run launches kernels, the second makes graphs, and the third replays them.
        print(all(comes_back(numbers + run) for run in range(3)))
        with ThreadPoolExecutor(3) as pool:
            print(all(pool.map(comes_back, (numbers + run for run in range(6)))))

        memory = ctypes.POINTER(ctypes.c_float)()
        pin = ctypes.CDLL("libcuda.so.1").cuMemAllocHost_v2
        pin(ctypes.byref(memory), ctypes.c_size_t(numbers.nbytes))
        pinned = np.ctypeslib.as_array(memory, shape)
        pinned[:] = numbers
        print(comes_back(pinned))
    """
    assert machine.python(script).split() == ["True"] * 3


def test_a_task_sends_the_frames_own_bytes_to_the_card(machine):
    """The mock's kernels pass bytes on: from the frame to the input, and then to the output."""
    case = network([node("Relu", "x", "y")], {"x": floats(1, 3, 6, 6)})
    (machine.folder / "relu.onnx").write_bytes(case.proto.SerializeToString())
    script = """
        import os
        import numpy as np

        os.environ["MOCK_CUDA_KERNEL_BYTES"] = "432"
        task = dwell.Task(dwell.load("relu.onnx", "cuda"), "raw", std=255)
        for seed in range(3):
            planes = np.random.default_rng(seed).integers(0, 256, (18, 24), np.uint8)
            [output] = task(dwell.Frame(planes, "nv12", matrix="bt601", range="full")).outputs
            print(output.tobytes() == planes.tobytes())
    """
    assert machine.python(script).split() == ["True"] * 3


def test_a_run_follows_the_callers_stream(machine):
    case = network([node("Relu", "x", "y")], {"x": floats(1, 3, 6, 6)})
    (machine.folder / "relu.onnx").write_bytes(case.proto.SerializeToString())
    script = """
        import os
        from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p

        driver, stream = ctypes.CDLL("libcuda.so.1"), c_void_p()

        @ctypes.CFUNCTYPE(c_int, c_int, c_int, ctypes.POINTER(c_void_p))
        def current_work_stream(device_type, index, answer):
            answer[0] = stream.value
            return 0

        # DLPack's C interface: version 1.0, five other members, and this function.
        table = (c_void_p * 7)(1, *[None] * 5, ctypes.cast(current_work_stream, c_void_p))
        new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)
        name = b"dlpack_exchange_api"
        capsule = new_capsule(("PyCapsule_New", ctypes.pythonapi))(table, name, None)
        Tensor.__dlpack_c_exchange_api__ = capsule

        x, late, y = Tensor(0), np.full((1, 3, 6, 6), 7, np.float32), np.zeros((1, 3, 6, 6), "f")
        os.environ["MOCK_CUDA_KERNEL_BYTES"] = str(late.nbytes)
        model = dwell.load("relu.onnx", "cuda")
        model.run({"x": x}, out={"y": y})
        print(x.stream, np.unique(y))

        driver.cuStreamCreate(byref(stream), 0)
        ends = (c_void_p(array.ctypes.data) for array in (x.elements, late))
        driver.cuMemcpyAsync(*ends, c_size_t(late.nbytes), stream)
        model.run({"x": x}, out={"y": y})
        print(x.stream, np.unique(y))

        driver.cuStreamBeginCapture_v2(stream, 0)
        try:
            model(x)
        except dwell.DeviceError as error:
            print(error)
    """
    assert machine.python(FAKE_TORCH + dedent(script)).splitlines() == [
        "1 [1.]",
        "-1 [7.]",
        "a run cannot be captured in a CUDA graph",
    ]
