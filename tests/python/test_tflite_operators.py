"""Each float operator of the TFLite reader, against LiteRT's reference kernels."""

import struct

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import dwell
from tflite_files import (
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    TANH,
    VALID,
    Builder,
    assert_agree,
    assert_like_litert,
    conv_options,
    filled,
    run_dwell,
    run_litert,
)

IMAGE = (2, 6, 8, 4)


@pytest.mark.parametrize("padding", [SAME, VALID])
@pytest.mark.parametrize(("stride", "dilation"), [((2, 2), 1), ((1, 3), 1), ((1, 1), 2)])
@pytest.mark.parametrize("groups", [1, 2])
def test_convolution_pads_at_the_end(device, padding, stride, dilation, groups):
    b = Builder()
    options = conv_options(stride=stride, padding=padding, dilationHFactor=dilation)
    b.add("CONV_2D", [b.input(IMAGE), b.weights((6, 3, 2, 4 // groups)), b.weights(6)], options)
    assert_like_litert(b, device)


@pytest.mark.parametrize("multiplier", [1, 3])
def test_depth_multiplier_comes_from_the_shapes(device, multiplier):
    b = Builder()
    options = conv_options("DepthwiseConv2DOptions", (2, 1), depthMultiplier=7, dilationWFactor=2)
    weights = b.weights((1, 3, 2, 4 * multiplier))
    b.add("DEPTHWISE_CONV_2D", [b.input(IMAGE), weights, b.weights(4 * multiplier)], options)
    assert_like_litert(b, device)


@pytest.mark.parametrize(
    ("padding", "size"), [(SAME, (12, 24)), (SAME, (11, 22)), (VALID, (13, 25)), (VALID, (14, 26))]
)
def test_transposed_convolution(device, padding, size):
    b = Builder()
    options = conv_options(
        "TransposeConvOptions", (2, 3), padding=padding, fusedActivationFunction=RELU6
    )
    inputs = [b.integers([2, *size, 5]), b.weights((5, 3, 4, 4)), b.input(IMAGE), b.weights(5)]
    b.add("TRANSPOSE_CONV", inputs, options)
    assert_like_litert(b, device)


@pytest.mark.parametrize("size", [-(2**63), 2**63 - 1])
def test_a_transposed_convolution_to_an_impossible_size(size):
    b = Builder()
    inputs = [b.constant(np.int64([2, size, 24, 5])), b.weights((5, 3, 4, 4)), b.input(IMAGE)]
    b.add("TRANSPOSE_CONV", inputs, conv_options("TransposeConvOptions", (2, 3)))
    with pytest.raises(dwell.ModelError, match=f"TRANSPOSE_CONV.*cannot have the size {size}"):
        dwell.load(b.finish())


@pytest.mark.parametrize(
    ("padding", "rows", "expected"),
    [
        (2, 2, [1, 10, 102, 20, 200]),
        (1, 2, [1, 10, 102, 20]),
        (1, 3, [10, 102, 20, 203, 30]),
    ],
)
def test_mediapipe_transposed_convolution_has_its_own_padding(device, padding, rows, expected):
    b = Builder()
    weights = b.constant(np.float32([1, 10, 100]).reshape(1, 3, 1, 1))
    inputs = [b.input((1, rows, 1, 1)), weights, b.constant(np.float32([0.5]))]
    b.add("Convolution2DTransposeBias", inputs, struct.pack("<3i", padding, 1, 2))
    x = np.arange(1, rows + 1, dtype=np.float32).reshape(1, rows, 1, 1)
    assert_agree(
        run_dwell(b.finish(), [x], device), [np.float32(expected).reshape(1, -1, 1, 1) + 0.5]
    )


def pool_options(padding, size, stride):
    return struct.pack("<10i", padding, *stride[::-1], *size[::-1], 0, 0, 0, 0, 0)


@pytest.mark.parametrize(
    ("padding", "size", "stride", "pads"),
    [
        (1, (2, 2), (2, 2), [(0, 1), (0, 0)]),
        (2, (2, 3), (2, 3), [(0, 0)] * 2),
        (1, (3, 3), (2, 1), [(1, 1)] * 2),
    ],
)
def test_mediapipe_pool_tells_the_first_largest_of_each_window(device, padding, size, stride, pads):
    b = Builder()
    options = pool_options(padding, size, stride)
    b.add("MaxPoolingWithArgmax2D", [b.input((2, 5, 8, 3))], options, count=2)
    x = np.round(b.feeds[0])
    padded = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=-np.inf)
    windows = sliding_window_view(padded, size, (1, 2))[:, :: stride[0], :: stride[1]]
    windows = windows.reshape(*windows.shape[:4], -1)
    expected = [windows.max(-1), np.float32(windows.argmax(-1) + 0.1)]
    assert_agree(run_dwell(b.finish(), [x], device), expected)


def test_mediapipe_unpool_puts_each_result_back(device):
    b = Builder()
    options = pool_options(1, (2, 3), (2, 3))
    pooled = b.add("MaxPoolingWithArgmax2D", [b.input((2, 4, 9, 5))], options, count=2)
    b.add("MaxUnpooling2D", pooled, options)
    windows = b.feeds[0].reshape(2, 2, 2, 3, 3, 5)
    expected = np.where(windows == windows.max((2, 4), keepdims=True), windows, 0)
    assert_agree(run_dwell(b.finish(), b.feeds, device), [expected.reshape(2, 4, 9, 5)])


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("has_bias", [False, True])
def test_fully_connected(device, keep, has_bias):
    b = Builder()
    inputs = [b.input((2, 3, 8)), b.weights((5, 8)), b.weights(5) if has_bias else -1]
    options = filled("FullyConnectedOptions", keepNumDims=keep, fusedActivationFunction=RELU)
    b.add("FULLY_CONNECTED", inputs, options)
    assert_like_litert(b, device)


@pytest.mark.parametrize("kind", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
@pytest.mark.parametrize("padding", [SAME, VALID])
def test_pools_leave_out_the_padding(device, kind, padding):
    b = Builder()
    options = conv_options("Pool2DOptions", (2, 1), padding=padding, filterHeight=3, filterWidth=4)
    options.fusedActivationFunction = RELU_N1_TO_1
    b.add(kind, [b.input(IMAGE)], options)
    assert_like_litert(b, device)


@pytest.mark.parametrize("kind", ["Bilinear", "NearestNeighbor"])
@pytest.mark.parametrize("flags", [{}, {"alignCorners": True}, {"halfPixelCenters": True}])
@pytest.mark.parametrize("size", [(11, 15), (4, 3), (12, 16), (1, 1)])
def test_resize(device, kind, flags, size):
    b = Builder()
    name = "RESIZE_BILINEAR" if kind == "Bilinear" else "RESIZE_NEAREST_NEIGHBOR"
    b.add(name, [b.input(IMAGE), b.integers(size)], filled(f"Resize{kind}Options", **flags))
    assert_like_litert(b, device)


@pytest.mark.parametrize("flags", [{}, {"alignCorners": True}, {"halfPixelCenters": True}])
@pytest.mark.parametrize("size", [(2, 12), (23, 6), (46, 46)])
def test_nearest_resize_at_positions_that_the_last_bit_decides(device, flags, size):
    b = Builder()
    options = filled("ResizeNearestNeighborOptions", **flags)
    b.add("RESIZE_NEAREST_NEIGHBOR", [b.input((1, 14, 20, 2)), b.integers(size)], options)
    assert_like_litert(b, device)


@pytest.mark.parametrize("kind", ["Add", "Sub", "Mul", "Div"])
@pytest.mark.parametrize("activation", [0, RELU, RELU_N1_TO_1, RELU6])
def test_fused_activations(device, kind, activation):
    b = Builder()
    options = filled(f"{kind}Options", fusedActivationFunction=activation)
    b.add(kind.upper(), [b.input((6, 1, 4)), b.input(IMAGE)], options)
    assert_like_litert(b, device)


def test_fused_activations_that_litert_lacks(device):
    b = Builder()
    options = filled("ConcatenationOptions", axis=-1, fusedActivationFunction=TANH)
    b.add("CONCATENATION", [b.input((2, 3)), b.input((2, 4))], options)
    assert_agree(run_dwell(b.finish(), b.feeds, device), [np.tanh(np.hstack(b.feeds))])


@pytest.mark.parametrize(
    "kind",
    [
        "ABS",
        "CEIL",
        "COS",
        "ELU",
        "EXP",
        "FLOOR",
        "GELU",
        "HARD_SWISH",
        "L2_NORMALIZATION",
        "LOG",
        "LOGISTIC",
        "LOG_SOFTMAX",
        "NEG",
        "RELU",
        "RELU6",
        "RELU_0_TO_1",
        "RELU_N1_TO_1",
        "ROUND",
        "RSQRT",
        "SIGN",
        "SIN",
        "SQRT",
        "SQUARE",
        "TANH",
    ],
)
def test_functions_of_one_input(device, kind):
    b = Builder()
    b.add(kind, [b.input(IMAGE)])
    b.feeds = [np.abs(b.feeds[0]) if kind in ("LOG", "RSQRT", "SQRT") else b.feeds[0] * 4]
    assert_like_litert(b, device)


@pytest.mark.parametrize("kind", ["MAXIMUM", "MINIMUM", "POW", "PRELU", "SQUARED_DIFFERENCE"])
def test_functions_of_two_inputs(device, kind):
    b = Builder()
    b.add(kind, [b.input(IMAGE), b.weights((1, 1, 4))])
    assert_like_litert(b, device)


@pytest.mark.parametrize("kind", ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"])
@pytest.mark.parametrize(("axes", "keep"), [([1, 2], True), ([-1, 3, 0], False), ([], False)])
def test_reductions(device, kind, axes, keep):
    b = Builder()
    b.add(kind, [b.input(IMAGE), b.integers(axes)], filled("ReducerOptions", keepDims=keep))
    assert_like_litert(b, device)


@pytest.mark.parametrize(
    ("kind", "operands", "options", "extra"),
    [
        ("ARG_MAX", [3], filled("ArgMaxOptions", outputType=4), {"dtype": np.int64}),
        ("ARG_MIN", [[-2]], filled("ArgMinOptions", outputType=2), {"dtype": np.int32}),
        ("BROADCAST_TO", [[3, *IMAGE]], None, {}),
        ("CAST", [], None, {"dtype": np.int32}),
        ("DEPTH_TO_SPACE", [], filled("DepthToSpaceOptions", blockSize=2), {}),
        ("EXPAND_DIMS", [-1], None, {}),
        ("GATHER", [[[3, 0], [1, 1]]], filled("GatherOptions", axis=-1), {}),
        ("CUMSUM", [1], filled("CumsumOptions", exclusive=True, reverse=True), {}),
        ("GELU", [], filled("GeluOptions", approximate=True), {}),
        ("LEAKY_RELU", [], filled("LeakyReluOptions", alpha=0.3), {}),
        ("MIRROR_PAD", [[[0, 0], [1, 2], [3, 0], [0, 0]]], filled("MirrorPadOptions"), {}),
        ("MIRROR_PAD", [[[0, 0], [1, 2], [3, 0], [0, 0]]], filled("MirrorPadOptions", mode=1), {}),
        ("PAD", [[[0, 1], [1, 2], [3, 0], [0, 4]]], None, {}),
        ("RESHAPE", [[-1, 16]], filled("ReshapeOptions", newShape=[4, 96]), {}),
        ("RESHAPE", [[[2, 192]]], filled("ReshapeOptions", newShape=[4, 96]), {}),
        ("RESHAPE", [], filled("ReshapeOptions", newShape=[4, -1]), {}),
        ("SHAPE", [], filled("ShapeOptions", outType=2), {"dtype": np.int32}),
        ("SLICE", [[0, 1, 2, 0], [-1, 3, -1, 2]], None, {}),
        ("SOFTMAX", [], filled("SoftmaxOptions", beta=0.4), {}),
        ("SPACE_TO_DEPTH", [], filled("SpaceToDepthOptions", blockSize=2), {}),
        ("SPLIT_V", [[1, -1, 2], 2], filled("SplitVOptions", numSplits=3), {"count": 3}),
        ("TRANSPOSE", [[2, 0, 3, 1]], None, {}),
        ("UNPACK", [], filled("UnpackOptions", num=4, axis=-1), {"count": 4}),
    ],
)
def test_operators_on_one_image(device, kind, operands, options, extra):
    b = Builder()
    b.add(kind, [b.input(IMAGE), *map(b.integers, operands)], options, **extra)
    assert_like_litert(b, device)


def test_local_response_normalization(device):
    """LiteRT's reference kernel leaves the last channel out of each window."""
    b = Builder()
    options = filled("LocalResponseNormalizationOptions", radius=1, bias=2, alpha=0.3, beta=0.75)
    b.add("LOCAL_RESPONSE_NORMALIZATION", [b.input(IMAGE)], options)
    expected = run_litert(b.finish(), b.feeds, reference=False)
    assert_agree(run_dwell(b.finish(), b.feeds, device), expected)


def test_operators_in_a_chain(device):
    b = Builder()
    x = b.add("SQUEEZE", [b.input((1, 4, 1, 6))], filled("SqueezeOptions", squeezeDims=[-2]))
    x = b.add("PADV2", [x, b.integers([[0, 1], [1, 0], [0, 0]]), b.constant(np.float32([1.5]))])
    left, right = b.add("SPLIT", [b.integers(-1), x], filled("SplitOptions", numSplits=2), count=2)
    x = b.add("PACK", [right, left], filled("PackOptions", valuesCount=2, axis=-3))
    b.add("BATCH_MATMUL", [x, x], filled("BatchMatMulOptions", adjY=True))
    assert_like_litert(b, device)


@pytest.mark.parametrize(
    ("begin", "end", "strides", "masks"),
    [
        ([0, 1, -3, 0], [2, 99, -1, 4], [1, 2, 1, 3], {}),
        ([1, 4, 2, 3], [0, 1, 5, 0], [1, -1, -2, -1], {"beginMask": 0b0101, "endMask": 0b1101}),
        ([1, -1], [0, 0], [1, 1], {"shrinkAxisMask": 0b11}),
        ([1, 0, 1], [2, 0, 3], [1, 1, 1], {"ellipsisMask": 0b010}),
        (
            [0, 0, 2, 0],
            [1, 0, 3, 0],
            [1, 1, 1, 1],
            {"newAxisMask": 0b1010, "shrinkAxisMask": 0b100},
        ),
        ([0, 2, 3, 1], [1, 2, 4, 2], [1, 1, 1, 1], {"offset": True}),
    ],
)
def test_strided_slice(device, begin, end, strides, masks):
    b = Builder()
    inputs = [b.input(IMAGE), b.integers(begin), b.integers(end), b.integers(strides)]
    b.add("STRIDED_SLICE", inputs, filled("StridedSliceOptions", **masks))
    assert_like_litert(b, device)


def test_sizes_computed_from_a_free_shape(device):
    b = Builder()
    x = b.input((1, 1, 1, 4), shapeSignature=[-1, -1, -1, 4])
    shape = b.add("SHAPE", [x], filled("ShapeOptions", outType=2), np.int32)

    def cut(begin, end, **masks):
        inputs = [shape, b.integers([begin]), b.integers([end]), b.integers([1])]
        return b.add("STRIDED_SLICE", inputs, filled("StridedSliceOptions", **masks), np.int32)

    size = b.add("MUL", [cut(1, 3), b.integers(2)], filled("MulOptions"), np.int32)
    y = b.add("RESIZE_BILINEAR", [x, size], filled("ResizeBilinearOptions"))
    y = b.add("CONV_2D", [y, b.weights((3, 3, 3, 4)), b.weights(3)], conv_options(stride=(3, 3)))
    sizes = [cut(0, 1, shrinkAxisMask=1), b.integers(-1)]
    b.add("RESHAPE", [y, b.add("PACK", sizes, filled("PackOptions", valuesCount=2), np.int32)])
    for feed in (b.noise((1, 5, 7, 4)), b.noise((3, 6, 4, 4))):
        assert_agree(run_dwell(b.finish(), [feed], device), run_litert(b.finish(), [feed]))


def free_image():
    """Returns a builder, an image of free sizes, and a way to get `shape * scales + shifts`."""
    b = Builder()
    x = b.input((1, 1, 1, 4), shapeSignature=[-1, -1, -1, 4])
    shape = b.add("SHAPE", [x], filled("ShapeOptions", outType=2), np.int32)

    def sizes(scales, shifts):
        scaled = b.add("MUL", [shape, b.integers(scales)], filled("MulOptions"), np.int32)
        return b.add("ADD", [scaled, b.integers(shifts)], filled("AddOptions"), np.int32)

    b.feeds = [b.noise((2, 5, 7, 4))]
    return b, x, sizes


def test_bounds_and_pads_computed_from_a_free_shape(device):
    b, x, sizes = free_image()
    starts, ends = sizes([0, 1, 0, 0], [0, -3, 1, 0]), sizes([1, 1, 1, 0], [0, -1, -2, 3])
    masks = filled("StridedSliceOptions", shrinkAxisMask=2)
    strided = b.add("STRIDED_SLICE", [x, starts, ends, b.integers([1, 1, 2, 1])], masks)
    plain = b.add("SLICE", [x, starts, sizes([1, 0, 1, 0], [0, 2, -3, -1])])
    pairs = b.add("PACK", [starts, ends], filled("PackOptions", valuesCount=2, axis=1), np.int32)
    b.graph.outputs = [strided, plain, b.add("PAD", [x, pairs])]
    assert_like_litert(b, device)


@pytest.mark.parametrize(("padding", "extra"), [(SAME, [0, 0]), (VALID, [2, 0])])
def test_transposed_convolution_of_a_free_shape(device, padding, extra):
    b, x, sizes = free_image()
    options = conv_options("TransposeConvOptions", (2, 3), padding=padding)
    inputs = [sizes([1, 2, 3, 0], [0, *extra, 5]), b.weights((5, 4, 2, 4)), x]
    b.add("TRANSPOSE_CONV", inputs, options)
    assert_like_litert(b, device)
    b.add("TRANSPOSE_CONV", [sizes([1, 2, 3, 0], [0, -1, 0, 5]), *inputs[1:]], options)
    with pytest.raises(dwell.InputError, match="cannot reshape"):
        run_dwell(b.finish(), b.feeds, device)


def test_l2_normalization_ignores_its_activation(device):
    b = Builder()
    b.add(
        "L2_NORMALIZATION", [b.input(IMAGE)], filled("L2NormOptions", fusedActivationFunction=RELU)
    )
    (x,) = b.feeds
    assert_agree(
        run_dwell(b.finish(), [x], device), [x / np.linalg.norm(x, axis=-1, keepdims=True)]
    )


def test_softmax_takes_differences_before_beta(device):
    b = Builder()
    b.add("SOFTMAX", [b.input((3, 9))], filled("SoftmaxOptions", beta=0.7))
    b.feeds[0] += 1e5
    assert_like_litert(b, device)


def test_floor_division_takes_the_true_floor(device):
    b = Builder()
    b.add("FLOOR_DIV", [b.input((4,)), b.constant(np.float32([0.1]))])
    b.feeds[0][:] = 1, 2, 3, 10
    assert run_dwell(b.finish(), b.feeds, device)[0].tolist() == [9, 19, 29, 99]
    assert_like_litert(b, device)


@pytest.mark.parametrize(("start", "count"), [(-8, 0), (-7, 1), (9, 7)])
@pytest.mark.parametrize("end_mask", [0, 1])
def test_a_backward_slice_from_before_the_front_is_empty(device, start, count, end_mask):
    b = Builder()
    bounds = [b.integers([each]) for each in (start, -100, -1)]
    b.add(
        "STRIDED_SLICE", [b.input((7,)), *bounds], filled("StridedSliceOptions", endMask=end_mask)
    )
    assert run_dwell(b.finish(), b.feeds, device)[0].shape == (count,)
    assert_like_litert(b, device)
