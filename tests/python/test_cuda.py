"""Dwell and PyTorch on one CUDA device, in one process. Needs DWELL_TEST_GPU=cuda."""

import ctypes
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dwell
from dwell.compat import onnxruntime as ort
from helpers import relative_l2
from onnx_models import floats, network, node

GPU = os.environ.get("DWELL_TEST_GPU", "")
pytestmark = pytest.mark.skipif(not GPU.startswith("cuda"), reason="needs DWELL_TEST_GPU=cuda")

IMAGES = floats(40, 3, 16, 16)
TOLERANCE = 1e-4
# A stream that sleeps this long is still busy when a faulty run would go ahead.
SLEEP_CYCLES = 10**9


@pytest.fixture(scope="module")
def torch():
    torch = pytest.importorskip("torch")
    with torch.cuda.device(torch.device(GPU)):
        yield torch


@pytest.fixture(scope="module")
def classifier():
    nodes = [
        node("Conv", "x w1", "wide", pads=[1] * 4),
        node("Relu", "wide", "active"),
        node("Conv", "active w2", "filtered", group=16),
        node("Conv", "filtered w3", "features"),
        node("GlobalAveragePool", "features", "y"),
    ]
    weights = {"w1": floats(16, 3, 3, 3), "w2": floats(16, 1, 3, 3), "w3": floats(8, 16, 1, 1)}
    return network(nodes, {"x": IMAGES}, weights, "y").with_free_sizes(0)


@pytest.fixture(scope="module")
def expected(classifier):
    return classifier.load("reference")(IMAGES)


def assert_close(actual, expected):
    actual = actual if isinstance(actual, np.ndarray) else actual.cpu().numpy()
    assert relative_l2(actual, expected) <= TOLERANCE


@pytest.mark.parametrize("on_side_stream", [False, True])
@pytest.mark.parametrize("offset", [0, 1], ids=["in place", "unaligned"])
def test_an_input_is_read_when_it_is_ready(torch, classifier, expected, on_side_stream, offset):
    model, images = classifier.load(GPU), torch.from_numpy(IMAGES).cuda()
    late = torch.zeros(offset + IMAGES[0].size, device=GPU)[offset:].view(1, *IMAGES[0].shape)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream() if on_side_stream else torch.cuda.default_stream()):
        for index in range(4):
            torch.cuda._sleep(SLEEP_CYCLES // 10)
            late.copy_(images[index])
            assert_close(torch.from_dlpack(model(late)), expected[index : index + 1])


@pytest.mark.parametrize("taken_on_side", [False, True])
def test_an_output_is_not_reused_while_a_stream_reads_it(
    torch, classifier, expected, taken_on_side
):
    model, images = classifier.load(GPU), torch.from_numpy(IMAGES).cuda()
    side, copy = torch.cuda.Stream(), torch.from_dlpack(model(images[:1])).clone().zero_()
    for _ in range(200):
        model(images[1:2])
    torch.cuda.synchronize()
    with torch.cuda.stream(side if taken_on_side else torch.cuda.default_stream()):
        output = torch.from_dlpack(model(images[:1]))
    with torch.cuda.stream(side):
        torch.cuda._sleep(SLEEP_CYCLES)
        copy.copy_(output)
    del output
    later = {torch.from_dlpack(model(images[1:2])).data_ptr() for _ in range(4000)}
    side.synchronize()
    assert_close(copy, expected[:1])
    assert len(later) < 2000, "memory is never reused"


def test_a_large_batch_from_the_host_matches_one_on_the_device(torch, classifier):
    model = classifier.load(GPU)
    # Enough bytes for four rounds.
    images = floats(6000, *IMAGES[0].shape)
    whole = torch.from_dlpack(model(torch.from_numpy(images).cuda())).cpu().numpy()
    pinned = torch.from_numpy(images).pin_memory().numpy()
    with ThreadPoolExecutor(3) as pool:
        for actual in pool.map(model, [images, pinned] * 6):
            assert_close(actual, whole)


def test_outputs_that_are_kept_stay_whole_after_their_model(torch, classifier, expected):
    model, images = classifier.load(GPU), torch.from_numpy(IMAGES).cuda()
    outputs = [torch.from_dlpack(model(image[None])) for _ in range(3) for image in images]
    del model
    assert_close(torch.cat(outputs), np.concatenate([expected] * 3))


def test_several_outputs_and_a_host_step_follow_their_addresses(torch):
    nodes = [
        node("Relu", "x", "active"),
        node("ReduceProd", "active axes", "product"),
        node("Sigmoid", "product", "squashed"),
        node("Tanh", "x", "bent"),
    ]
    axes = {"axes": np.int64([1])}
    case = network(nodes, {"x": IMAGES[:1]}, axes, "active product squashed bent")
    model, cpu, images = case.load(GPU), case.load("cpu"), torch.from_numpy(IMAGES).cuda()
    for turn in range(600):
        part = slice(turn % 7, turn % 7 + 1)
        outputs = model(images[part]) if turn % 5 else model(IMAGES[part])
        for actual, wanted in zip(outputs, cpu(IMAGES[part]), strict=True):
            assert_close(torch.from_dlpack(actual), wanted)


def test_a_wrong_device_tensor_is_refused(torch, classifier):
    image = torch.from_numpy(IMAGES[:1]).cuda()
    with pytest.raises(dwell.InputError, match=r"is on cuda:\d+, but the model is not"):
        classifier.load("cpu")(image)
    for wrong in (image.half(), image.transpose(2, 3)):
        with pytest.raises(dwell.InputError, match="contiguous array of float32"):
            classifier.load(GPU)(wrong)
    for place in (GPU, "cpu"):
        with pytest.raises(dwell.InputError, match=r"detach\(\)"):
            classifier.load(GPU)(image.to(place, copy=True).requires_grad_())


def test_a_tensor_is_taken_on_a_card_that_is_not_pytorchs_current(torch, classifier, expected):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two cards")
    other = f"cuda:{(torch.cuda.current_device() + 1) % torch.cuda.device_count()}"
    output = classifier.load(other)(torch.from_numpy(IMAGES).to(other))
    assert_close(torch.from_dlpack(output), expected)


@pytest.mark.parametrize("provider", ["CUDAExecutionProvider", "CPUExecutionProvider"])
@pytest.mark.parametrize("source", ["cuda", "cpu"])
@pytest.mark.parametrize("target", ["cuda", "cpu"])
def test_the_stand_in_binds_values_on_either_side(
    torch, classifier, expected, provider, source, target
):
    session = ort.InferenceSession(classifier.proto.SerializeToString(), providers=[provider])
    assert session.get_providers()[0] == provider
    given = ort.OrtValue.ortvalue_from_numpy(IMAGES[:2].copy(), source)
    assert_close(session.run(None, {"x": given})[0], expected[:2])
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", given)
    binding.bind_output("y", target)
    for first in (2, 4):
        given.update_inplace(IMAGES[first : first + 2])
        session.run_with_iobinding(binding)
        [y] = binding.get_outputs()
        assert y.device_name() == target
        assert_close(torch.from_dlpack(y), expected[first : first + 2])


def test_the_stand_in_works_in_pytorchs_memory_behind_its_stream(torch, classifier, expected):
    stream, card = torch.cuda.Stream(), torch.cuda.current_device()
    settings = {"device_id": card, "user_compute_stream": str(stream.cuda_stream)}
    session = ort.InferenceSession(
        classifier.proto.SerializeToString(), providers=[("CUDAExecutionProvider", settings)]
    )
    images = torch.from_numpy(IMAGES).cuda()
    x, y = torch.zeros_like(images[:1]), torch.zeros(expected[:1].shape, device=GPU)
    binding = session.io_binding()
    binding.bind_input("x", "cuda", card, np.float32, tuple(x.shape), x.data_ptr())
    binding.bind_output("y", "cuda", card, np.float32, tuple(y.shape), y.data_ptr())
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for index in range(4):
            torch.cuda._sleep(SLEEP_CYCLES // 10)
            x.copy_(images[index])
            session.run_with_iobinding(binding)
            assert_close(y, expected[index : index + 1])


def blocking_stream(torch):
    handle = ctypes.c_void_p()
    assert ctypes.CDLL("libcuda.so.1").cuStreamCreate(ctypes.byref(handle), 0) == 0
    return torch.cuda.ExternalStream(handle.value)


@pytest.mark.parametrize("is_blocking", [False, True])
def test_a_whole_life_fits_inside_another_threads_capture(torch, classifier, expected, is_blocking):
    """PyTorch captures in the global mode, which forbids other threads most calls. A capture of a
    blocking stream, as CuPy makes them, also forbids any use of the default stream."""
    images, counter = torch.from_numpy(IMAGES).cuda(), torch.zeros(1, device=GPU)
    counter.add_(1)

    def live():
        model = classifier.load(GPU)
        for batch in range(1, 13):
            for _ in range(100):
                assert_close(model(IMAGES[:batch]), expected[:batch])
                output = model(images[:batch])
        return output

    graph, stream = torch.cuda.CUDAGraph(), blocking_stream(torch) if is_blocking else None
    with ThreadPoolExecutor(1) as other, torch.cuda.graph(graph, stream=stream):
        counter.add_(1)
        output = other.submit(live).result()
        counter.add_(1)
    graph.replay()
    assert counter.item() == 3
    assert_close(torch.from_dlpack(output), expected[:12])


def test_eight_threads_change_batch_sizes_beside_pytorch(torch, classifier, expected):
    callers, rounds, calls_in_round = 8, 125, 100
    model, images = classifier.load(GPU), torch.from_numpy(IMAGES).cuda()
    is_over = threading.Event()
    # PyTorch forbids its own copies to the host while it captures. Dwell's calls take no lock.
    capturing = threading.Lock()

    def call(seed):
        random, done = np.random.default_rng(seed), 0
        for turn in range(rounds):
            # The rare sizes overflow the cache of plans, and a model comes and goes now and then.
            batches = random.choice([1, 2, 3, 5, 8, 32], calls_in_round)
            batches[0] = random.integers(1, 33)
            used = classifier.load(GPU) if turn % 50 == seed else model
            rows = [slice(start, start + size) for size in batches for start in [size * turn % 8]]
            on_device = [(part, used(images[part])) for part in rows[::2]]
            for part in rows[1::2]:
                assert_close(used(IMAGES[part]), expected[part])
            with capturing:
                joined = torch.cat([torch.from_dlpack(output) for _, output in on_device]).cpu()
            assert_close(joined, np.concatenate([expected[part] for part, _ in on_device]))
            done += len(rows)
        return done

    def train():
        ones, side, captures = torch.ones(256, 256, device=GPU), torch.cuda.Stream(), 0
        while not is_over.is_set():
            assert (ones @ ones).mean().item() == 256
            with torch.cuda.stream(side):
                assert (ones + ones).sum().item() == 2 * ones.numel()
            graph = torch.cuda.CUDAGraph()
            with capturing, torch.cuda.graph(graph):
                total = ones
                for _ in range(10):
                    total = total + ones
            graph.replay()
            torch.cuda.synchronize()
            assert total.mean().item() == 11
            captures += 1
        return captures

    with ThreadPoolExecutor(callers + 1) as pool:
        trainer = pool.submit(train)
        try:
            calls = sum(pool.map(call, range(callers)))
        finally:
            is_over.set()
        captures = trainer.result()
    print(f"{calls} calls beside {captures} captures")
    assert calls == 100_000
    assert captures > 0
