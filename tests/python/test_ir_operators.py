"""Each layer of IR versions 10 and 11, against OpenVINO."""

import numpy as np
import pytest

import dwell
from ir_files import Net, assert_like_openvino, floats, run_openvino

X = floats(2, 4, 7, 6)
POSITIVE = np.abs(X) + 0.1
WINDOW = {"strides": (2, 1), "pads_begin": (1, 0), "pads_end": (0, 2)}
FILTER = {**WINDOW, "dilations": (1, 2)}
POOL = {"kernel": (3, 3), "strides": (2, 2), "pads_begin": (1, 0), "pads_end": (0, 1)}
LINE = {"strides": (2,), "pads_begin": (1,), "pads_end": (2,)}
RESIZE = {"antialias": False, "pads_begin": (0,) * 4, "pads_end": (0,) * 4, "cube_coeff": -0.75}


def case(kind, *constants, x=X, **attributes):
    return pytest.param(kind, x, constants, attributes, id=kind)


def masks(**given):
    names = ("begin", "end", "new_axis", "shrink_axis", "ellipsis")
    return {f"{name}_mask": (*given.get(name, ()), 0, 0, 0)[:3] for name in names}


def resize(*constants, opset=11, mode="nearest", by="sizes", at="half_pixel", to="floor"):
    modes = {"shape_calculation_mode": by, "coordinate_transformation_mode": at, "nearest_mode": to}
    return case("Interpolate", *constants, opset=opset, mode=mode, **modes, **RESIZE)


CASES = [
    *map(case, ["Abs", "Ceiling", "Erf", "Exp", "Floor", "Negative", "ReLU", "Sigmoid", "Tanh"]),
    *(case(kind, opset=5) for kind in ("HSigmoid", "HSwish", "Mish", "Swish")),
    *(case(kind, x=POSITIVE) for kind in ("Log", "Sqrt")),
    *(case(kind, floats(4, 1, 1)) for kind in ("Add", "Subtract", "Multiply", "Divide")),
    *(case(kind, floats(6)) for kind in ("Maximum", "Minimum", "SquaredDifference", "PReLU")),
    case("Divide", np.int32([2, -2, 3]), x=np.int32([[7, 7, 6], [-7, -7, -1]]), m_pythondiv=True),
    case("Power", 1.5, x=POSITIVE),
    case("PReLU", floats(4), x=floats(1, 4, 3, 4)),
    case("Clamp", min=-0.5, max=1.25),
    case("Elu", alpha=0.7),
    case("Gelu", opset=7, approximation_mode="ERF"),
    case("Gelu", opset=7, approximation_mode="TANH"),
    case("HardSigmoid", 0.3, 0.4),
    case("Swish", 1.7, opset=4),
    case("Convert", destination_type="i32"),
    case("ConvertLike", np.int32(0)),
    case("Convolution", floats(5, 4, 3, 2), **FILTER),
    *(
        case("Convolution", floats(5, 4, 2, 2), **FILTER, auto_pad=mode)
        for mode in ("same_upper", "same_lower", "valid")
    ),
    case("GroupConvolution", floats(2, 3, 2, 3, 2), **FILTER),
    case("ConvolutionBackpropData", floats(4, 3, 3, 2), **FILTER, output_padding=(1, 0)),
    *(
        case("ConvolutionBackpropData", floats(4, 3, 3, 2), *size, **FILTER, auto_pad=mode)
        for mode in ("same_upper", "same_lower")
        for size in ([], [[14, 7]])
    ),
    case("GroupConvolutionBackpropData", floats(2, 2, 3, 3, 2), **FILTER),
    case("MaxPool", **POOL, rounding_type="ceil"),
    case("MaxPool", **POOL, auto_pad="same_lower"),
    case("MaxPool", **POOL, opset=8, outputs=2, dilations=(2, 1), index_element_type="i64", axis=0),
    *(
        case(
            "AvgPool",
            **POOL,
            opset=14 if "torch" in rounding else 1,
            rounding_type=rounding,
            **{"exclude-pad": excludes},
        )
        for rounding in ("floor", "ceil", "ceil_torch")
        for excludes in (False, True)
    ),
    case(
        "AvgPool",
        **POOL | {"kernel": (2, 2), "pads_begin": (0, 0), "pads_end": (0, 0)},
        rounding_type="ceil",
        **{"exclude-pad": False},
    ),
    case("Clamp", x=np.int32([-3, 0, 1, 5]), min=0.5, max=2.5),
    case("Squeeze", [0, 1], x=floats(1, 3, 1), opset=15, allow_axis_skip=False),
    case("Transpose", np.uint64([0, 3, 1, 2])),
    case("Pad", [0, 0, 1, -2], [0, 0, -1, 4], opset=12, pad_mode="reflect"),
    resize([1, 1, 0.142857, 0.333333], by="scales"),
    resize([2, 8, 14, 6]),
    *(case(f"Reduce{kind}", [1, -1], keep_dims=True) for kind in ("Max", "Min", "Mean", "Sum")),
    case("ReduceProd", 1, keep_dims=False),
    case("ReduceL2", [2, 3], opset=4, keep_dims=False),
    *(case("NormalizeL2", [1], eps=3.0, eps_mode=mode) for mode in ("add", "max")),
    case("MVN", across_channels=True, normalize_variance=True, eps=0.1),
    case("MVN", opset=2, across_channels=False, normalize_variance=False, eps=0.1),
    case("MVN", [3], opset=6, normalize_variance=True, eps=0.1, eps_mode="OUTSIDE_SQRT"),
    case("SoftMax", axis=1),
    case("LogSoftmax", opset=5, axis=-2),
    case("MatMul", floats(5, 7), transpose_a=True, transpose_b=True),
    case("Reshape", [0, -1, 3], special_zero=True),
    case("Squeeze", [0, 1], x=floats(1, 3, 1)),
    case("Unsqueeze", [0, -1]),
    case("Transpose", [0, 2, 3, 1]),
    case("Broadcast", [2, 3, 4], x=floats(3, 1), opset=3, mode="numpy"),
    case("ShapeOf", opset=3, output_type="i32"),
    *(
        case(kind, x=floats(1, 8, 4, 6), block_size=2, mode=mode)
        for kind in ("DepthToSpace", "SpaceToDepth")
        for mode in ("blocks_first", "depth_first")
    ),
    case("ShuffleChannels", x=floats(1, 6, 2, 2), opset=3, axis=1, group=2),
    case("Concat", floats(2, 4, 1, 6), axis=-2),
    case("Gather", [3, -1, 0], 2, opset=8, batch_dims=0),
    case("Slice", [1, -1], [6, -9], [2, -1], [2, 3], opset=8),
    case("StridedSlice", [1, 1, 5], [0, 3, 0], [1, 1, -2], **masks(begin=(1, 0), end=(1, 0, 1))),
    case("StridedSlice", [-1, 0, 1], [0, 2, 3], **masks(shrink_axis=(1,))),
    case("StridedSlice", [1, 0, 1], [2, 0, 3], **masks(new_axis=(0, 1))),
    case("StridedSlice", [0, 0, 1], [1, 0, 4], [1, 1, 2], **masks(ellipsis=(0, 1, 0))),
    case("Split", 3, outputs=3, num_splits=3),
    case("VariadicSplit", -2, [2, -1, 1], outputs=3),
    case("Pad", [0, 0, 1, 2], [0, 1, 0, 1], 0.5, pad_mode="constant"),
    *(case("Pad", [0, 0, 1, 2], [0, 0, 2, 1], pad_mode=mode) for mode in ("reflect", "symmetric")),
    case("Interpolate", [14, 12], axes=(2, 3), mode="nearest", align_corners=False),
    *(case("Interpolate", [9, 11], axes=(2, 3), mode="linear", align_corners=a) for a in (0, 1)),
    resize([14, 15], [2.0, 2.5], [2, 3], opset=4, by="scales", at="asymmetric", to="simple"),
    resize([2, 4, 10, 9], [1.0, 1.0, 1.0, 1.0], opset=4, mode="linear_onnx", at="align_corners"),
    resize([2.0, 3.0], [2, 3], by="scales", mode="linear"),
    resize([8, 14], [1, 2], to="round_prefer_ceil"),
    resize([11, 9], [2, 3], mode="cubic"),
    case(
        "GridSample",
        floats(2, 3, 5, 2),
        opset=9,
        mode="bilinear",
        padding_mode="zeros",
        align_corners=False,
    ),
    *(case(kind) for kind in ("Atan", "Cos", "Sign", "Sin")),
    *(
        case(
            "ROIAlign",
            [[1.0, 2, 9, 7], [0, 0, 4, 11]],
            np.int32([1, 0]),
            opset=9,
            pooled_h=2,
            pooled_w=3,
            sampling_ratio=2,
            spatial_scale=0.5,
            mode="avg",
            aligned_mode=mode,
        )
        for mode in ("asymmetric", "half_pixel_for_nn")
    ),
    case("Tan", x=X / 2),
    case("SoftPlus", opset=4),
    case("Identity", opset=16),
    case("Selu", [1.6], [1.1]),
    *(
        case("Round", x=np.round(X * 4) / 2, opset=5, mode=mode)
        for mode in ("half_to_even", "half_away_from_zero")
    ),
    *(
        case(kind, np.int32([2, -4]), x=np.int32([[7, 7], [-7, -7]]))
        for kind in ("Mod", "FloorMod")
    ),
    *(
        case(kind, np.round(floats(6)), x=np.round(X))
        for kind in ("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual")
    ),
    *(case(f"Logical{kind}", floats(6) > 0, x=X > 0, opset=2) for kind in ("And", "Or", "Xor")),
    case("LogicalNot", x=X > 0),
    *(case(f"ReduceLogical{kind}", [0], x=X > 0, keep_dims=False) for kind in ("And", "Or")),
    case("Select", floats(6), 0.5, x=X > 0),
    case("NonZero", x=X > 1, opset=3, output_type="i32"),
    *(
        case(
            "TopK",
            3,
            opset=11,
            outputs=2,
            axis=2,
            mode=mode,
            sort=order,
            index_element_type="i32",
            stable=True,
        )
        for mode, order in (("max", "value"), ("min", "index"))
    ),
    case("OneHot", 4, 2.0, -1.0, x=np.int32([[0, 3, 7]]), axis=1),
    case("CumSum", 2, opset=3, exclusive=True, reverse=True),
    case("Range", 9, 2, x=np.array(-2, np.int32), opset=4, output_type="f32"),
    case(
        "BatchNormInference",
        *(floats(4, seed=seed, low=0.1) for seed in range(4)),
        opset=5,
        epsilon=0.1,
    ),
    case("LRN", [1], alpha=0.3, beta=0.75, bias=2, size=3),
    case("GRN", bias=0.5),
    case("GroupNormalization", floats(4), floats(4, seed=1), opset=12, num_groups=2, epsilon=0.1),
    *(
        case("MVN", axes, opset=6, normalize_variance=True, eps=0.1, eps_mode="INSIDE_SQRT")
        for axes in ([-1], [3, 2], [1])
    ),
    case("ReduceL1", [1], opset=4, keep_dims=True),
    case("Einsum", floats(6, 3), opset=7, equation="abcd,de->aebc"),
    *(case("Tile", repeats) for repeats in ([2, 3], [2, 1, 1, 1, 2])),
    case("Broadcast", [2, 3, 4], [1], x=floats(3), opset=3, mode="explicit"),
    case("Roll", [2, -9], [2, 3], opset=7),
    case("Gather", [[3, 0, 1], [2, 2, 1]], 1, opset=8, batch_dims=1),
    case("GatherND", [[[1, 6]], [[3, 0]]], opset=8, batch_dims=1),
    case("GatherElements", [[2, 0], [1, 1]], x=floats(2, 3), opset=6, axis=1),
    case("ScatterNDUpdate", [[1, 2], [0, 3]], floats(2, 7, 6), opset=4),
    case(
        "ScatterElementsUpdate",
        [[2], [0]],
        floats(2, 1),
        1,
        x=floats(2, 3),
        opset=12,
        reduction="sum",
        use_init_val=True,
    ),
    case("ScatterUpdate", [2, 0], [7.0, 8.0], 0, x=floats(4), opset=3),
    case("SpaceToBatch", [1, 1, 2, 3], [0, 0, 1, 2], [0, 0, 0, 1], opset=2),
    case("BatchToSpace", [1, 1, 2, 3], [0, 0, 1, 2], [0, 0, 0, 1], x=floats(12, 2, 3, 4), opset=2),
    *(case("AdaptiveAvgPool", bins, opset=8) for bins in ([1, 1], [7, 2], [3, 4])),
    *(
        case("AdaptiveMaxPool", bins, opset=8, outputs=2, index_element_type="i32")
        for bins in ([1, 1], [1, 3])
    ),
    case("Convolution", floats(5, 4, 3), x=X[0, None, :, 0], **LINE, dilations=(1,)),
    case("GroupConvolution", floats(2, 3, 2, 3), x=X[0, None, :, 0], **LINE, dilations=(2,)),
    case("MaxPool", x=X[0], **LINE, kernel=(3,)),
    *(
        case(
            "RegionYolo",
            x=floats(2, channels, 3, 4),
            coords=4,
            classes=3,
            num=3,
            do_softmax=soft,
            mask=(1, 2),
            axis=1,
            end_axis=3,
            anchors=(1, 2),
        )
        for soft, channels in ((True, 24), (False, 16))
    ),
    case("ReorgYolo", x=floats(2, 8, 4, 6), opset=2, stride=(2, 2)),
    case(
        "ExtractImagePatches",
        x=floats(2, 3, 4, 6),
        opset=3,
        sizes=(2, 2),
        strides=(2, 2),
        rates=(1, 1),
        auto_pad="valid",
    ),
]


@pytest.mark.parametrize(("kind", "x", "constants", "attributes"), CASES)
def test_layer(kind, x, constants, attributes, tmp_path):
    net = Net()
    y = net.add(kind, net.input(x), *constants, **attributes)
    outputs = y if isinstance(y, list) else [y]
    assert_like_openvino(net.results(*outputs[: 1 if kind.endswith("MaxPool") else None]), tmp_path)


@pytest.mark.parametrize(("encoding", "descending"), [("corner", True), ("center", False)])
def test_non_max_suppression(encoding, descending, tmp_path):
    net = Net()
    inputs = net.input(floats(2, 20, 4, low=0.1)), net.input(floats(2, 3, 20)), [4], [0.3], [0.5]
    settings = {"box_encoding": encoding, "sort_result_descending": descending}
    found = net.add("NonMaxSuppression", *inputs, opset=9, outputs=3, output_type="i32", **settings)
    assert_like_openvino(net.results(*found), tmp_path)


@pytest.mark.parametrize(("opset", "batch", "length"), [(3, 1, 20), (4, 2, 48)])
def test_early_non_max_suppression_fills_its_list(opset, batch, length, tmp_path):
    net = Net()
    inputs = net.input(floats(batch, 20, 4)), net.input(floats(batch, 3, 20)), 8, 0.3, 1.2
    settings = {"box_encoding": "corner", "sort_result_descending": True, "output_type": "i32"}
    (rows,) = net.results(net.add("NonMaxSuppression", *inputs, opset=opset, **settings)).run(
        tmp_path
    )
    found = run_openvino(net.save(tmp_path), net.feed)[0]
    found = found[found[:, 0] >= 0]
    assert 0 < len(found) < len(rows) == length
    assert np.array_equal(
        rows, np.pad(found, [(0, len(rows) - len(found)), (0, 0)], constant_values=-1)
    )


def test_a_slice_that_is_computed_from_free_sizes(tmp_path):
    net = Net()
    x = net.input(X, shape=("?", 4, "1..20", -1))
    half = net.add("Divide", net.add("ShapeOf", x), [1, 2, 2, 2])
    y = net.add("StridedSlice", x, [0] * 4, half, [1] * 4, **masks())
    assert_like_openvino(net.results(y), tmp_path)


def test_a_slice_that_drops_one_axis_and_adds_another(tmp_path):
    """OpenVINO's CPU plugin reads the wrong elements here."""
    net = Net()
    both = masks(shrink_axis=(1,), new_axis=(0, 1))
    net.results(net.add("StridedSlice", net.input(X), [1, 0, 1], [2, 0, 3], **both))
    assert np.array_equal(net.run(tmp_path)[0], X[1, None, 1:3])


@pytest.mark.parametrize("limit", [0.0, 0.5])
def test_an_overlap_at_the_limit_suppresses(limit, tmp_path):
    net = Net()
    boxes = net.input(np.float32([[[0, 0, 1, 1], [0, 0, 1, 0.5], [5, 5, 6, 6]]]))
    inputs = boxes, net.input(np.float32([[[0.9, 0.8, 0.7]]])), [4], [limit], [0.1]
    settings = {"box_encoding": "corner", "sort_result_descending": True, "output_type": "i32"}
    found = net.add("NonMaxSuppression", *inputs, opset=9, outputs=3, **settings)
    assert_like_openvino(net.results(*found), tmp_path)


def test_slopes_follow_a_free_number_of_channels(tmp_path):
    net = Net()
    y = net.add("PReLU", net.input(X, shape=(2, "?", 7, 6)), floats(4))
    assert_like_openvino(net.results(y), tmp_path)


def test_ambiguous_slopes_and_an_even_response_norm_are_refused(tmp_path):
    net = Net()
    net.results(net.add("PReLU", net.input(X, shape=(2, "?", 7, "?")), floats(4)))
    with pytest.raises(dwell.UnsupportedError, match="either of two axes"):
        net.run(tmp_path)
    net = Net()
    net.results(net.add("LRN", net.input(X), [1], size=4, alpha=1, beta=1, bias=1))
    with pytest.raises(dwell.UnsupportedError, match="an even size"):
        net.run(tmp_path)


def test_clustered_priors_are_clipped_unless_they_say_otherwise(tmp_path):
    net = Net()
    sizes = net.add("ShapeOf", net.input(floats(3, 4)))
    boxes = {"width": (30,), "height": (50,), "step": 8, "offset": 0.5, "variance": (0.1,)}
    assert_like_openvino(
        net.results(net.add("PriorBoxClustered", sizes, [24, 32], **boxes)), tmp_path
    )


def test_unsigned_indices_are_read_only_by_a_gather(tmp_path):
    net = Net()
    indices = net.add("Convert", net.input(np.int64([2, 0])), destination_type="u64")
    assert_like_openvino(
        net.results(net.add("Gather", floats(3, 2), indices, 0, opset=8)), tmp_path
    )
    with pytest.raises(dwell.UnsupportedError, match="u64"):
        net.results(net.add("Abs", indices)).run(tmp_path)
