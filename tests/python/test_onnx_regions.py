"""Shapes that depend on values: the end of a detector, and bounds that a caller gives."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dwell
from onnx_models import Case, case_name, f32, floats, i64, network, node, single

IMAGE = floats(1, 3, 12, 12)


def detector():
    """Has outputs from both sides of the suppression, and one tensor under two names."""
    nodes = [
        node("Conv", "x weights", "map", name="conv", strides=[2, 2]),
        node("Reshape", "map rows", "flat"),
        node("Split", "flat parts", "corners scores", axis=1),
        node("Transpose", "corners", "boxes", perm=[0, 2, 1]),
        node("NonMaxSuppression", "boxes scores most overlap least", "kept", name="suppress"),
        node("Gather", "kept image_and_box", "places", name="pick", axis=1),
        node("GatherND", "boxes places", "found", name="gather"),
        node("Neg", "found", "negated", name="last"),
        node("Identity", "negated", "again"),
    ]
    constants = {"weights": floats(6, 3, 2, 2), "rows": i64([0, 6, -1]), "parts": i64([4, 2])}
    constants |= {"most": i64([10]), "overlap": f32([0.3]), "least": f32([2])}
    constants["image_and_box"] = i64([0, 2])
    return network(nodes, {"x": IMAGE}, constants, "negated map kept again")


@pytest.mark.parametrize("device", ["reference", "cpu", os.environ.get("DWELL_TEST_GPU", "opencl")])
def test_each_run_has_as_many_detections_as_it_finds(device):
    case = detector()
    model = case.load(device)
    counts = set()
    for gain in (1, 0, 0.3):
        feeds = {"x": IMAGE * f32(gain)}
        results = model.run(feeds)
        expected = Case(case.proto, feeds).expected()
        for actual, wanted in zip(results.values(), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, 1e-5, 1e-5, strict=True)
        assert not np.shares_memory(results["negated"], results["again"])
        counts.add(len(results["kept"]))
    assert len(counts) == 3
    assert 0 in counts


def test_a_batch_of_free_sizes(device):
    case = detector().with_free_sizes(0, 2, 3)
    Case(case.proto, {"x": floats(3, 3, 8, 20)}).check(device)


def test_explain_leaves_open_what_only_a_run_finds_out():
    model = detector().load("cpu")
    steps = model.explain()["steps"]
    kernels = {name: step["kernel"] for step in steps for name in step["nodes"]}
    assert not kernels["conv"].startswith(("reference", "deferred"))
    assert [kernels[name] for name in ("suppress", "pick", "last")] == ["search", *["deferred"] * 2]
    assert list(steps[-1]["output_shape"]) == [-1, 4]
    assert isinstance(model.outputs[0].shape[0], str)


def test_outputs_from_before_the_suppression_leave_it_out():
    steps = detector().load("cpu", outputs=["boxes"]).explain()["steps"]
    assert not [step for step in steps if step["kernel"].startswith(("search", "deferred"))]


def test_many_threads_run_one_detector():
    model = detector().load("cpu")
    images = [floats(1, 3, 12, 12, seed=seed) / (1 + seed % 4) for seed in range(40)]
    with ThreadPoolExecutor(4) as pool:
        for image, results in zip(images, pool.map(model, images), strict=True):
            np.testing.assert_array_equal(results[0], model(image)[0])


def test_indices_that_follow_from_sizes_alone_end_no_region():
    nodes = [
        node("Shape", "x", "width", start=3),
        node("ConstantOfShape", "width", "zeros"),
        node("Equal", "zeros zeros", "all"),
        node("NonZero", "all", "columns"),
        node("CastLike", "columns x", "offsets"),
        node("Add", "x offsets", "y"),
    ]
    case = network(nodes, {"x": IMAGE}).with_free_sizes(3)
    case.check("cpu")
    steps = case.load("cpu").explain({"x": IMAGE.shape})["steps"]
    assert not [step for step in steps if step["kernel"].startswith(("search", "deferred"))]


def test_one_model_takes_other_bounds_in_each_run(device):
    model = single("Slice", IMAGE, i64([0]), i64([1]), i64([3]), fed=(0, 1, 2)).load(device)
    for begin, end in [(2, 9), (-1, 99), (5, 5)]:
        actual = model(IMAGE, i64([begin]), i64([end]))
        np.testing.assert_array_equal(actual, IMAGE[..., begin:end], strict=True)


@pytest.mark.parametrize(
    "case",
    [
        single("Reshape", IMAGE, i64([5, -1]), fed=(0, 1)),
        single("Expand", IMAGE[..., :1], i64([-4]), fed=(0, 1)),
        single("ReduceSum", IMAGE, i64([4]), fed=(0, 1)),
        single("TopK", IMAGE, i64([-1]), fed=(0, 1), outputs=2),
        single("Range", f32(0), f32(1), f32(0), fed=(2,)),
        single("Resize", IMAGE, None, f32([1, 1, np.nan, 1]), fed=(0, 2)),
    ],
    ids=case_name,
)
def test_values_that_give_no_shape_are_blamed_on_the_caller(case, device):
    model = case.load(device)
    with pytest.raises(dwell.InputError, match="node 'layer'"):
        model.run(case.feeds)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.bool_])
def test_axes_that_are_fed_with_a_small_tensor_of_integers(dtype, device):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    single("Unsqueeze", x, i64([1]), fed=(0, 1)).check(device, [x[:, None]])


@pytest.mark.parametrize("overlap", [0, 0.4])
def test_a_long_list_of_boxes_with_a_place_for_each_class(overlap, device):
    random = np.random.default_rng(0)
    corners = random.integers(0, 60, (3000, 2)) + 81 * random.integers(0, 9, (3000, 1))
    boxes = f32([np.hstack([corners, corners + random.integers(1, 22, (3000, 2))])])
    scores = f32(random.permutation(3000).reshape(1, 1, -1))
    single("NonMaxSuppression", boxes, scores, i64([3000]), f32([overlap]), fed=(0, 1)).check(
        device
    )


@pytest.mark.parametrize("op_type", ["GatherElements", "ScatterElements"])
def test_an_index_that_is_expanded_over_a_row(op_type, device):
    feeds = {"x": floats(5, 3, 4), "rows": i64([[[4]], [[-4]]]), "updates": floats(2, 3, 4)}
    inputs = "x indices updates" if op_type == "ScatterElements" else "x indices"
    nodes = [node("Shape", "updates", "shape"), node("Expand", "rows shape", "indices")]
    case = network([*nodes, node(op_type, inputs, "y")], feeds)
    case.check(device)
    with pytest.raises(dwell.InputError, match=f"{op_type}.*5"):
        case.load(device).run(feeds | {"rows": i64([[[0]], [[5]]])})


def test_a_sequence_of_scalars_of_a_free_length(device):
    nodes = [
        node("SplitToSequence", "x", "items", keepdims=0),
        node("ConcatFromSequence", "items", "list", axis=0, new_axis=1),
        node("Transpose", "list", "y"),
    ]
    network(nodes, {"x": floats(5)}).with_free_sizes(0).check(device)


def test_boxes_that_do_not_fit_their_scores_are_refused_in_the_run(device):
    case = single("NonMaxSuppression", floats(1, 6, 4), floats(1, 1, 6), i64([9]), fed=(0, 1))
    case.proto.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "boxes"
    case.proto.graph.input[1].type.tensor_type.shape.dim[2].dim_param = "scores"
    model = case.load(device)
    with pytest.raises(dwell.InputError, match="do not fit"):
        model.run({"x0": floats(1, 2, 4), "x1": floats(1, 1, 600)})
