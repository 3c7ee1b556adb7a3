"""A model that asks for too much is refused by name, before the memory or the time is spent."""

import mmap
import pickle
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import tostring

import numpy as np
import pytest
from onnx import helper

import dwell
from fronts import program, saved
from ir_files import Net
from onnx_models import f32, floats, i64, network, node, single

MEGABYTE = 1 << 20


def test_a_tensor_beyond_the_default_limit(device):
    case = single("Expand", floats(1), i64([1 << 16, 1 << 16]))
    with pytest.raises(dwell.DeviceError, match=r"'layer'.*65536, 65536.*limit is 8589934592"):
        case.load(device)


def test_tensors_that_are_too_large_only_together(device):
    names = [f"y{index}" for index in range(5)]
    nodes = [node("Relu", "x", names[0])]
    nodes += [node("Add", f"x {last}", name) for last, name in pairwise(names)]
    case = network(nodes, {"x": floats(MEGABYTE // 4)}, outputs=" ".join(names))
    assert len(case.load(device, memory_limit=16 * MEGABYTE).run(case.feeds)) == len(names)
    with pytest.raises(dwell.DeviceError, match="memory limit is 4194304"):
        case.load(device, memory_limit=4 * MEGABYTE).run(case.feeds)


def test_the_arena_counts():
    wide = [node("Conv", "x w", "a"), node("Softmax", "a", "b"), node("Softmax", "b", "c", axis=1)]
    nodes = [*wide, node("Add", "a c", "d"), node("ReduceMax", "d", "y")]
    case = network(nodes, {"x": floats(1, 1, 64, 64)}, {"w": floats(64, 1, 1, 1)})
    assert case.load("cpu").explain()["arena_bytes"] >= 2 * MEGABYTE
    with pytest.raises(dwell.DeviceError, match="memory limit"):
        case.load("cpu", memory_limit=3 * MEGABYTE // 2).run(case.feeds)


def test_freed_tensors_and_kept_results_do_not_count(device):
    nodes = [node("Sin", f"x{index}", f"x{index + 1}") for index in range(40)]
    case = network(nodes, {"x0": floats(1 << 14)}, outputs="x40")
    model = case.load(device, memory_limit=MEGABYTE)
    kept = [model(case.feeds["x0"]) for _ in range(20)]
    assert sum(result.nbytes for result in kept) > MEGABYTE


def test_a_model_works_on_after_an_input_that_is_too_large(device):
    model = single("Relu", floats(1)).with_free_sizes(0).load(device, memory_limit=MEGABYTE)
    for copy in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(dwell.DeviceError, match="memory limit is 1048576"):
            copy(floats(MEGABYTE))
        np.testing.assert_array_equal(copy(f32([-1, 2])), [0, 2])


def test_a_file_beyond_the_limit(tmp_path):
    case = single("Add", floats(1), floats(MEGABYTE))
    path = saved(tmp_path / "model.onnx", case.proto.SerializeToString())
    with pytest.raises(dwell.DeviceError, match=r"model\.onnx.*memory limit"):
        dwell.load(path, memory_limit=MEGABYTE)
    refused = program("explain", path, "--memory-limit", "1MiB", status=1)
    assert "memory limit is 1048576" in refused.stderr
    program("explain", path, "--memory-limit", "100MB")
    program("explain", path, "--memory-limit", "0", status=2)


def test_a_small_file_that_would_parse_into_far_more():
    empty_node = b"\x0a\x00"
    graph = b"\x3a\x80\x80\x02" + empty_node * (1 << 14)
    with pytest.raises(dwell.DeviceError, match="memory limit"):
        dwell.load(b"\x08\x0a" + graph, memory_limit=MEGABYTE)
    with pytest.raises(dwell.DeviceError, match="memory limit"):
        dwell.load(b"<net>" + b"<a/>" * (1 << 16) + b"</net>", memory_limit=MEGABYTE)


def test_an_empty_tensor_with_endless_other_axes(device):
    case = single("Expand", floats(0), i64([1 << 39, 0]))
    with pytest.raises(dwell.DeviceError, match="memory limit"):
        case.load(device)


def test_an_empty_input_with_an_endless_batch(device):
    model = single("Relu", floats(1, 2, 0)).with_free_sizes(0).load(device)
    with pytest.raises(dwell.DeviceError, match="memory limit"):
        model(np.empty((1 << 38, 2, 0), np.float32))


def test_a_window_that_would_take_years(device):
    side = 1 << 20
    case = single("MaxPool", floats(1, 1, 2, 2), kernel_shape=[side] * 2, pads=[side // 2] * 4)
    with pytest.raises(dwell.DeviceError, match=r"'layer'.*multiply-adds"):
        case.load(device)


def test_a_large_layer_within_a_tight_limit():
    case = single("Conv", floats(1, 256, 56, 56), floats(256, 256, 3, 3), pads=[1] * 4)
    assert case.load("cpu", memory_limit=32 * MEGABYTE).explain()["steps"]


@pytest.mark.parametrize("sized_by", ["fixed", "shape"])
@pytest.mark.parametrize(("megabytes", "is_folded"), [(8, False), (1024, True)])
def test_a_layer_on_constants_runs_if_it_is_too_large_to_fold(
    device, sized_by, megabytes, is_folded
):
    nodes = [node("Shape", "x", "shape"), node("Expand", f"queries {sized_by}", "a")]
    nodes += [node("MatMul", "a w", "b"), node("Add", "x b", "y")]
    constants = {"fixed": i64([4, 60, 200]), "queries": floats(60, 200), "w": floats(200, 200)}
    case = network(nodes, {"x": floats(4, 60, 200)}, constants).with_free_sizes(0)
    model = case.load(device, memory_limit=megabytes * MEGABYTE)
    np.testing.assert_allclose(model.run(case.feeds)["y"], case.expected()[0], atol=1e-4)
    steps = model.explain({"x": (4, 60, 200)})["steps"]
    assert (max(step["multiply_adds"] for step in steps) < 240 * 200 * 200) == is_folded


def test_suppression_of_constant_boxes_counts_its_comparisons(device):
    boxes = np.arange(4000, dtype=np.float32).reshape(1, -1, 1) + f32([0, 0, 1, 1])
    nodes = [node("NonMaxSuppression", "boxes scores most", "kept"), node("Relu", "x", "y")]
    constants = {"boxes": boxes, "scores": floats(1, 1, 4000), "most": i64([4000])}
    case = network(nodes, {"x": floats(1)}, constants, "y kept")
    with pytest.raises(dwell.DeviceError, match=r"NonMaxSuppression.*constants take"):
        case.load(device, memory_limit=16 * MEGABYTE)


@pytest.mark.parametrize(
    ("side", "samples", "cause"),
    [(8, 200, "constants take"), (8, 2000, "samples a side"), (1e7, 1, "pixels long")],
)
def test_regions_that_take_too_many_samples(device, side, samples, cause):
    inputs = floats(1, 4, 8, 8), f32([[0, 0, side, side]]), i64([0])
    case = single("RoiAlign", *inputs, fed=(), sampling_ratio=samples, output_height=4)
    with pytest.raises(dwell.Error, match=f"RoiAlign.*{cause}"):
        case.load(device, memory_limit=16 * MEGABYTE)


def test_too_many_terms_of_a_sum():
    case = single("Einsum", *[floats(2)] * 65, equation=",".join("i" * 65))
    with pytest.raises(dwell.Error, match=r"Einsum.*64"):
        case.load()


def test_a_long_product_of_constants_in_a_branch_runs(device):
    work = [node("ConstantOfShape", "fixed", "a"), node("MatMul", "a a", "b")]
    work.append(node("ReduceMax", "b", "c"))
    branch = helper.make_graph(work, "branch", [], [helper.make_empty_tensor_value_info("c")])
    nodes = [node("Size", "x", "size"), node("Equal", "size size", "holds")]
    nodes.append(node("If", "holds", "y", then_branch=branch, else_branch=branch))
    case = network(nodes, {"x": floats(2)}, {"fixed": i64([300, 300])}).with_free_sizes(0)
    # As outside a branch, a product that is too long to fold is left to the run.
    assert case.load(device, memory_limit=8 * MEGABYTE).run(case.feeds)["y"] == 0


def test_a_reduction_of_constants_counts_what_it_reads(device):
    names = [f"y{index}" for index in range(60)]
    nodes = [node("ConstantOfShape", "fixed", "a"), *(node("ReduceMax", "a", y) for y in names)]
    case = network(nodes, {"x": floats(1)}, {"fixed": i64([500_000])}, outputs=" ".join(names))
    with pytest.raises(dwell.DeviceError, match="constants take"):
        case.load(device, memory_limit=8 * MEGABYTE)


def test_an_index_out_of_range_is_the_fault_of_the_input(device):
    case = network([node("Gather", "x index", "y")], {"x": floats(3), "index": i64([3])})
    with pytest.raises(dwell.InputError, match="Gather"):
        case.run(device)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


@pytest.mark.parametrize(
    "layers",
    [
        [node("Conv", "x w", "a"), node("ConstantOfShape", "shape", "b"), node("Add", "a b", "y")],
        [node("CastLike", "size w", "a"), node("Mul", "w a", "b"), node("Conv", "x b", "y")],
    ],
    ids=["operand", "weights"],
)
def test_what_is_computed_for_one_shape_ends_with_its_plan(layers):
    nodes = [node("Shape", "x", "shape"), node("Size", "x", "size"), *layers]
    case = network(nodes, {"x": floats(1, 512, 16, 16)}, {"w": floats(512, 512, 1, 1)})
    model = case.with_free_sizes(2, 3).load("cpu")
    sizes = []
    for index in range(300):
        model.explain({"x": (1, 512, 16, 16 + index % 20)})
        sizes.append(resident_bytes())
    # Each plan packs a megabyte, in blocks of 32.
    assert sizes[-1] - sizes[40] < 64 * MEGABYTE


def test_suppression_that_compares_every_pair_of_boxes(device):
    corners = np.arange(20_000, dtype=np.float32)[None, :, None] + f32([0, 0, 1, 1])
    case = single("NonMaxSuppression", corners, floats(1, 1, 20_000), i64([1 << 20]))
    with pytest.raises(dwell.DeviceError, match=r"'layer'.*multiply-adds"):
        case.load(device, memory_limit=2 * MEGABYTE).run(case.feeds)


def test_a_filter_whose_padding_is_beyond_32_bits():
    far = 1 << 16
    x, weights = floats(1, 2, 3, 3), floats(2, 2, 3, 3)
    case = single("Conv", x, weights, dilations=[far] * 2, pads=[far] * 4)
    case.check("cpu", [np.einsum("nchw,oc->nohw", x, weights[:, :, 1, 1])])


def test_a_bound_that_is_as_large_as_the_symbols_of_free_sizes(device):
    x = floats(5)
    single("Slice", x, i64([-1 << 62]), i64([3])).check(device, [x[:3]])


def test_too_many_axes():
    net = Net()
    net.results(net.add("Relu", net.input(floats(1), shape=[1] * 33)))
    with pytest.raises(dwell.UnsupportedError, match="33 axes, but the limit is 32"):
        dwell.load(tostring(net.root))
    x = floats(*[1] * 32)
    np.testing.assert_array_equal(single("Abs", x).run("cpu")[0], abs(x))


@pytest.mark.parametrize("limit", [0, -1, 1 << 63])
def test_a_limit_that_is_no_size(limit):
    with pytest.raises(dwell.InputError, match="memory_limit"):
        single("Relu", floats(1)).load(memory_limit=limit)
