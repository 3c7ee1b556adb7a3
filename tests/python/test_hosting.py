"""What a process may do around its models: exit, run short of memory, and have few or odd CPUs."""

import json
import os
import pickle
import platform
import shutil
import subprocess
import sys
import textwrap

import pytest

import dwell
from fronts import PROGRAM, convolution, saved

PRELUDE = """
import os, resource, sys, threading, time
import numpy as np
import dwell

path = sys.argv[1]
model = dwell.load(path, threads=2)
x = np.ones((1, 8, 128, 128), np.float32)
"""


@pytest.fixture
def run_script(tmp_path):
    path = saved(tmp_path / "conv.onnx", convolution([1, 8, "h", "w"]))

    def run(script):
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), path]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=120, env=environment, check=False
        )
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.split()

    return run


@pytest.mark.parametrize(
    "work",
    [
        "model(x)",
        "model(x.transpose(0, 1, 3, 2))",
        "model.explain({'x': (1, 8, 1, 1 + turn % 100)})",
        "dwell.load(path)",
        "dwell.preprocess(frame, image)",
    ],
)
def test_the_interpreter_exits_while_daemon_threads_work(run_script, work):
    output = run_script(f"""
        frame = np.zeros((200, 200, 3), np.uint8)
        image = dwell.TensorInfo("image", (1, 3, 64, 64), np.dtype(np.float32), None)
        started = threading.Barrier(7)

        def serve():
            for turn in range(10**9):
                {work}
                if turn == 1:
                    started.wait()

        class SlowToGo:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        # It keeps the process alive while the threads ask for the GIL of a dying interpreter.
        sys.modules["slow_to_go"] = SlowToGo()
        for _ in range(6):
            threading.Thread(target=serve, daemon=True).start()
        started.wait()
        time.sleep(0.02)
        print("done")
    """)
    assert output == ["done"]


def test_a_model_outlives_a_full_address_space(run_script):
    """Here it is the system that refuses: mappings, and the stacks of the pool's threads."""
    output = run_script("""
        def threads():
            return len(os.listdir("/proc/self/task"))

        def attempt(work):
            try:
                print((work() == 8).all())
            except dwell.DeviceError as error:
                print(str(error).endswith("out of memory") and "refused")

        small, large = x[:, :, :40, :40].copy(), np.ones((1, 8, 1024, 1024), np.float32)
        model.explain({"x": small.shape})
        limits = resource.getrlimit(resource.RLIMIT_AS)
        with open("/proc/self/statm") as sizes:
            used = int(sizes.read().split()[0]) * resource.getpagesize()
        alone = threads()

        resource.setrlimit(resource.RLIMIT_AS, (used + 1_500_000, limits[1]))
        attempt(lambda: model(small))
        print(threads() - alone)
        attempt(lambda: model(large))
        attempt(lambda: dwell.load(path)(small))

        resource.setrlimit(resource.RLIMIT_AS, limits)
        attempt(lambda: model(small))
        print(threads() - alone)
        attempt(lambda: model(large))
    """)
    assert output == ["True", "0", "refused", "refused", "True", "1", "True"]


def test_the_default_memory_limit_follows_the_cgroup(tmp_path):
    """In a private view of the mounts, a folder stands in for the cgroups of either version."""
    groups = tmp_path / "groups"
    (groups / "memory").mkdir(parents=True)
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        (groups / name).write_text("4000000\n")
    mount = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'

    def confined(*command):
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, groups, *command]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)

    if confined("grep", " /sys/fs/cgroup.* - cgroup", "/proc/self/mountinfo").returncode != 0:
        pytest.skip("needs cgroups, and the right to make a namespace")
    path = saved(tmp_path / "conv.onnx", convolution([1, 8, 512, 512]))
    stored = saved(tmp_path / "model.pickle", pickle.dumps(dwell.load(path)))
    script = textwrap.dedent("""
        import pickle, sys, dwell, dwell.compat.onnxruntime as ort
        path, stored = sys.argv[1:]
        dwell.load(path, memory_limit=1 << 30)
        for load in (dwell.load, ort.InferenceSession, lambda _: pickle.load(open(stored, "rb"))):
            try:
                load(path)
            except Exception as error:
                print(error)
    """)
    refusal = "but the memory limit is 3000000"
    assert confined(sys.executable, "-c", script, path, stored).stdout.count(refusal) == 3
    assert refusal in confined(PROGRAM, "explain", path).stderr


def test_a_model_takes_no_more_threads_than_the_mask_has_cpus(run_script):
    output = run_script("""
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        for oversubscribe in "01":
            os.environ["DWELL_OVERSUBSCRIBE"] = oversubscribe
            print(dwell.load(path, threads=8).explain({"x": x.shape})["threads"])
    """)
    assert output == ["1", "8"]


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user"
)
@pytest.mark.parametrize(
    ("processor", "expected"),
    [
        ("Dhyana", "avx2"),
        ("Haswell,vendor=CentaurHauls", "avx2"),
        ("Haswell,vendor=  Shanghai  ", "avx2"),
        ("Haswell,-xsave", "sse41"),
        ("Haswell,-fma", "sse41"),
        ("core2duo", "portable"),
        ("Nehalem", "sse41"),
    ],
)
def test_kernels_follow_the_features_of_any_vendor(tmp_path, processor, expected):
    path = saved(tmp_path / "conv.onnx", convolution())
    command = ["qemu-x86_64", "-cpu", processor, PROGRAM, "explain", path, "--json"]
    environment = os.environ | {"DWELL_MAX_ISA": ""}
    result = subprocess.run(command, capture_output=True, env=environment, check=True)
    assert json.loads(result.stdout)["isa"] == expected
