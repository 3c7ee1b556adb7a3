"""`out`, `timeout`, `run_async` and Ctrl-C."""

import asyncio
import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dwell
from fronts import convolution, identity, saved, sum_and_difference
from onnx_models import f32, i64, single
from test_onnx_loops import doubling_until

IMAGE = np.ones((1, 8, 16, 16), np.float32)
A, B = np.float32([[1, 2, 3]]), np.float32([[10, 20, 30]])
# The loop never ends on 0, and a limit this high does not end it either.
ENDLESS = {"x": f32(0)}
NO_LIMIT = 1 << 50


def test_out_is_filled_and_returned(device):
    place = np.zeros_like(A)
    results = dwell.load(sum_and_difference(), device).run({"a": A, "b": B}, out={"sum": place})
    assert results["sum"] is place
    assert_array_equal(place, A + B)
    assert_array_equal(results["difference"], B - A)


def test_out_may_be_an_input(device):
    a = A.copy()
    results = dwell.load(sum_and_difference(), device).run({"a": a, "b": B}, out={"sum": a})
    assert_array_equal(a, A + B)
    assert_array_equal(results["difference"], B - A)


def test_out_takes_a_result_whose_size_only_the_run_finds(device):
    model = single("Slice", B[0], i64([0]), i64([1]), fed=(0, 2)).load(device)
    place = np.zeros(2, np.float32)
    model.run({"x0": B[0], "x2": i64([2])}, out={"y0": place})
    assert_array_equal(place, [10, 20])
    with pytest.raises(dwell.InputError, match="y0"):
        model.run({"x0": B[0], "x2": i64([3])}, out={"y0": place})


def read_only():
    place = np.zeros_like(A)
    place.flags.writeable = False
    return place


@pytest.mark.parametrize(
    "out",
    [
        {"other": np.zeros_like(A)},
        {"sum": np.zeros((1, 4), np.float32)},
        {"sum": np.zeros((1, 3))},
        {"sum": np.zeros((1, 6), np.float32)[:, ::2]},
        {"sum": [[0.0, 0.0, 0.0]]},
        {"sum": read_only()},
        dict.fromkeys(["sum", "difference"], np.zeros_like(A)),
    ],
    ids=["name", "shape", "type", "strided", "list", "read-only", "shared"],
)
def test_a_place_that_cannot_take_the_output_is_refused(out):
    with pytest.raises(dwell.InputError, match=next(iter(out))):
        dwell.load(sum_and_difference()).run({"a": A, "b": B}, out=out)
    assert not np.any(next(iter(out.values())))


def test_a_model_works_on_after_a_timeout(device):
    model = dwell.load(convolution(), device)
    with pytest.raises(dwell.CancelledError, match="timeout"):
        model.run({"x": IMAGE}, timeout=0)
    assert issubclass(dwell.CancelledError, dwell.Error)
    for timeout in (None, 1e6, float("inf")):
        assert (model.run({"x": IMAGE}, timeout=timeout)["y"] == 8).all()


@pytest.mark.parametrize("timeout", [float("nan"), "soon"])
def test_a_timeout_must_be_a_number(timeout):
    model = dwell.load(identity(A.shape))
    with pytest.raises(dwell.InputError, match="timeout"):
        model.run({"x": A}, timeout=timeout)
    with pytest.raises(dwell.InputError, match="timeout"):
        asyncio.run(model.run_async({"x": A}, timeout=timeout))


def test_many_runs_can_be_awaited_at_once():
    model = dwell.load(convolution())
    places = np.zeros((20, *IMAGE.shape), np.float32)

    async def main():
        runs = [model.run_async({"x": IMAGE * n}, out={"y": y}) for n, y in enumerate(places)]
        return await asyncio.gather(*runs)

    assert [result["y"].max() for result in asyncio.run(main())] == list(range(0, 160, 8))
    assert places[-1].min() == 152


def test_an_awaited_run_ends_when_it_is_cancelled_or_times_out():
    model = doubling_until(100).load("cpu", memory_limit=NO_LIMIT)

    async def main():
        with pytest.raises(dwell.CancelledError):
            await model.run_async(ENDLESS, timeout=0.02)
        task = asyncio.create_task(model.run_async(ENDLESS))
        await asyncio.sleep(0.02)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return await model.run_async({"x": f32(60)})

    # It returns only once the executor's threads have ended.
    assert asyncio.run(main())["y"] == 120


INTERRUPTED = f"""
import signal, sys, numpy, dwell
model = dwell.load(sys.argv[1], memory_limit={NO_LIMIT})
signal.signal(signal.SIGVTALRM, lambda *_: signal.raise_signal({signal.SIGINT:d}))
try:
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
    model(numpy.float32(0))
except KeyboardInterrupt:
    print(model(numpy.float32(60)))
"""


def test_ctrl_c_stops_a_long_call(tmp_path):
    path = saved(tmp_path / "model.onnx", doubling_until(100).proto.SerializeToString())
    assert (
        subprocess.check_output([sys.executable, "-c", INTERRUPTED, path], text=True) == "120.0\n"
    )


def test_a_timeout_reaches_into_suppression():
    # Every box is kept and shares a column with all others: hours of comparisons.
    tops = 2 * np.arange(3_000_000, dtype=np.float32)
    boxes = np.stack([0 * tops, tops, 0 * tops + 1, tops + 1], axis=1)[None]
    case = single("NonMaxSuppression", boxes, tops[None, None], i64([len(tops)]), fed=(0, 1))
    with pytest.raises(dwell.CancelledError):
        case.load("cpu", memory_limit=NO_LIMIT).run(case.feeds, timeout=1)
