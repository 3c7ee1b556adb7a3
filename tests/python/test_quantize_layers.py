"""What the quantizer makes of each kind of block."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import dwell
from float_networks import SIDE, Net, classifier, quantized
from helpers import relative_l2

# Channels whose ranges differ by 300 times.
SPREAD = np.geomspace(0.03, 10, 32)
ACTIVATIONS = {
    "none": lambda net, x: x,
    "relu": lambda net, x: net.op("Relu", x),
    "relu6": lambda net, x: net.op("Clip", x, 0.0, 6.0),
    "leaky": lambda net, x: net.op("LeakyRelu", x, alpha=0.1),
    "hard_swish": lambda net, x: net.op("HardSwish", x),
    "spelled_hard_swish": lambda net, x: net.op(
        "Div", net.op("Mul", x, net.op("Clip", net.op("Add", x, 3.0), 0.0, 6.0)), 6.0
    ),
    "silu": Net.silu,
    "gelu": lambda net, x: net.op(
        "Mul", net.op("Mul", x, net.op("Add", net.op("Erf", net.op("Div", x, 2**0.5)), 1.0)), 0.5
    ),
}


def inverted_residual(net, activate):
    x = activate(net, net.conv("x", 8, 32, gains=SPREAD.reshape(-1, 1, 1, 1)))
    x = activate(net, net.conv(x, 32, 32, 3, group=32, gains=1 / SPREAD.reshape(-1, 1, 1, 1)))
    return net.op("Add", "x", net.conv(x, 32, 8))


def kinds(result):
    return [kernel.split(".")[0] for kernel in result.kernels]


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_block_with_uneven_channels_keeps_its_accuracy_and_runs_fused(tmp_path, activation):
    net = Net()
    result = quantized(
        tmp_path, net, inverted_residual(net, ACTIVATIONS[activation]), tolerance=0.03
    )
    assert (result.report.quantized_layers, result.reasons) == (3, {})
    # All else is the input's rounding, and changes of layout.
    work = [kind for kind in kinds(result) if not kind.startswith(("copy", "reorder"))]
    assert work[-3:] == ["pointwise_int8", "depthwise3s1_int8", "pointwise_int8"]
    assert len(work) == 4


def test_a_depthwise_layer_gets_a_zero_point_for_each_channel(tmp_path):
    net = Net()
    graph = quantized(tmp_path, net, inverted_residual(net, Net.silu)).model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    zero_points = [constants[n.input[2]] for n in graph.node if n.op_type == "QuantizeLinear"]
    assert [each.shape for each in zero_points] == [(), (32,), ()]
    assert len(set(zero_points[1])) > 8


def test_squeeze_and_excite_with_a_free_batch(tmp_path):
    net = Net()
    x = net.silu(net.conv("x", 8, 32, gains=SPREAD.reshape(-1, 1, 1, 1) ** 0.5))
    squeezed = net.op("Relu", net.conv(net.op("GlobalAveragePool", x), 32, 16))
    gated = net.op("Mul", net.op("HardSigmoid", net.conv(squeezed, 16, 32)), x)
    result = quantized(tmp_path, net, net.conv(gated, 32, 8))
    assert (result.report.quantized_layers, result.reasons) == (4, {})


def test_a_depthwise_layer_down_to_one_pixel(tmp_path):
    net = Net()
    x = net.conv(net.conv("x", 8, 16), 16, 16, SIDE, group=16, pads=[0] * 4)
    # All channels of that pixel share one step, with much room for other samples.
    result = quantized(tmp_path, net, net.conv(x, 16, 8), tolerance=0.1)
    assert result.report.quantized_layers == 3


def shuffled(net, parts):
    x = net.op("Reshape", net.op("Concat", *parts, axis=1), [0, 2, 16, SIDE, SIDE])
    return net.op("Reshape", net.op("Transpose", x, perm=[0, 2, 1, 3, 4]), [0, 32, SIDE, SIDE])


SELECTIONS = {
    "shuffle": lambda net, a, b: net.op("Split", shuffled(net, [a, b]), axis=1, outputs=2),
    "pyramid": lambda net, a, b: [
        net.op(
            "Resize", net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]), "", [1, 1, 2, 2.0]
        )
        for x in (a, b)
    ],
    "padded": lambda net, a, b: [
        net.op("Pad", net.op("Slice", x, [4], [16], [1]), [0, 4, 0, 0, 0, 0, 0, 0]) for x in (a, b)
    ],
}


@pytest.mark.parametrize("selection", SELECTIONS)
def test_channels_keep_their_own_steps_through_selections_of_bytes(tmp_path, selection):
    net = Net()
    gains = [SPREAD[start::2].reshape(-1, 1, 1, 1) ** 0.5 for start in (0, 1)]
    parts = [net.op("Relu", net.conv("x", 8, 16, gains=each)) for each in gains]
    outputs = [net.conv(x, 16, 8) for x in SELECTIONS[selection](net, *parts)]
    result = quantized(tmp_path, net, *outputs, tolerance=0.03)
    assert result.reasons == {}
    assert sum(kind.startswith("elementwise") for kind in kinds(result)) == 1


def test_images_that_lie_side_by_side_are_rounded_behind_their_concatenation(tmp_path):
    net = Net()
    parts = [
        net.conv("x", 8, 16, gains=SPREAD[::step][:16].reshape(-1, 1, 1, 1)) for step in (1, -1)
    ]
    result = quantized(tmp_path, net, net.conv(net.op("Concat", *parts, axis=3), 16, 8))
    [concat] = [node for node in result.model.graph.node if node.op_type == "Concat"]
    assert list(concat.input) == parts


def test_a_maximum_across_channels_compares_real_values(tmp_path):
    net = Net((1, 8, SIDE, SIDE))
    x = net.conv("x", 8, 32, gains=np.tile([1, 0.3], 16).reshape(-1, 1, 1, 1))
    pairs = net.op("Reshape", x, [1, 16, 2, -1])
    x = net.op("MaxPool", pairs, kernel_shape=[2, 1])
    quantized(tmp_path, net, net.conv(x, 16, 8), tolerance=0.03, max_error=1)


def test_channels_that_an_input_picks_may_come_in_an_order_that_no_sample_had(tmp_path):
    net = Net((1, 8, SIDE, SIDE))
    order = np.arange(32)
    x = net.conv("x", 8, 32, gains=SPREAD.reshape(-1, 1, 1, 1) ** 0.25)
    proto = net.proto(net.conv(net.op("Gather", x, order, axis=1), 32, 8))
    proto.graph.input.append(helper.make_tensor_value_info("order", onnx.TensorProto.INT64, [32]))
    proto.graph.node[1].input[1] = "order"
    source, out = tmp_path / "float.onnx", tmp_path / "int8.onnx"
    onnx.save(proto, source)
    report = dwell.quantize(source, [{"x": x, "order": order} for x in net.samples()], out)
    assert report.quantized_layers == 2
    models = dwell.load(out), dwell.load(source)
    [sample] = net.samples(1, seed=9)
    seen, unseen = (
        relative_l2(*(model(sample, each) for model in models)) for each in (order, order ^ 1)
    )
    # Neighbours have about the same range, so little more is clipped.
    assert unseen < 1.5 * seen


@pytest.mark.parametrize("free", [(1,), (2, 3)], ids=["channels", "sides"])
def test_free_sizes_that_openvino_stumbles_over(tmp_path, free):
    net = Net()
    x = net.conv("x", 8, 16, SIDE, gains=SPREAD[::2].reshape(-1, 1, 1, 1) ** 0.25, pads=[0] * 4)
    proto = net.proto(net.conv(net.op("Relu", x), 16, 8))
    for axis in free:
        proto.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"size{axis}"
    quantized(tmp_path, net, proto=proto, tolerance=0.1)


def test_a_layer_that_reaches_no_output_is_left_alone(tmp_path):
    net = Net()
    net.conv("x", 8, 8)
    assert quantized(tmp_path, net, net.conv("x", 8, 8)).report.quantized_layers == 1


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        (1, {"size": 3}),
        (1, {"size": 5, "group": 8}),
        (2, {"size": 3, "strides": [2, 2], "dilations": [2, 2], "bias": False}),
        (2, {"size": 3, "group": 2}),
        (2, {"size": 4, "pads": None, "auto_pad": "SAME_UPPER"}),
        (3, {"size": 3}),
    ],
    ids=str,
)
def test_convolutions(tmp_path, axes, options):
    net = Net((1, 8, *[6] * axes))
    x = net.conv(net.op("Relu", net.conv("x", 8, 8, axes=axes)), 8, 8, axes=axes, **options)
    assert quantized(tmp_path, net, x).report.quantized_layers == 2


def test_batch_norms_and_constants_fold_into_plain_and_transposed_convolutions(tmp_path):
    net = Net()

    def normalised(x):
        statistics = [net.random.uniform(0.5, 2, 16) for _ in range(4)]
        x = net.op(
            "BatchNormalization", net.op("Add", x, net.weights(16, 1, 1, terms=1)), *statistics
        )
        return net.op("Mul", 1.5, x)

    x = net.op("Relu", normalised(net.conv("x", 8, 16, bias=False)))
    x = normalised(net.op("ConvTranspose", x, net.weights(16, 16, 2, 2, terms=16), strides=[2, 2]))
    result = quantized(tmp_path, net, x)
    assert result.report.quantized_layers == 2
    assert not {"BatchNormalization", "Add"} & {node.op_type for node in result.model.graph.node}


@pytest.mark.parametrize(("tokens", "in_float"), [(20, 0), (100, 1)])
def test_attention(tmp_path, tokens, in_float):
    net = Net((1, tokens, 32))
    x = net.op("LayerNormalization", "x", SPREAD**0.25)
    q, k, v = (
        net.op("Transpose", net.op("Reshape", net.linear(x, 32, 32), [1, -1, 2, 16]), perm=order)
        for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    odds = net.op("Softmax", net.op("Mul", net.op("MatMul", q, k), 0.25))
    x = net.op("Transpose", net.op("MatMul", odds, v), perm=[0, 2, 1, 3])
    result = quantized(tmp_path, net, net.linear(net.op("Reshape", x, [1, -1, 32]), 32, 32))
    assert (
        list(result.reasons.values()) == ["most of its probabilities would round to 0"] * in_float
    )
    assert result.report.quantized_layers == 6 - in_float
    assert kinds(result).count("matmul_int8") == 2 - in_float


def detector(net):
    """Coordinates of hundreds beside scores, with each side as the mean of a distribution."""
    x = net.op("Relu", net.conv("x", 8, 16, 3))
    bins = net.op("Reshape", net.conv(x, 16, 32), [1, 4, 8, -1])
    odds = net.op("Softmax", net.op("Transpose", bins, perm=[0, 2, 1, 3]), axis=1)
    sides = net.op("Reshape", net.op("Conv", odds, np.arange(8.0).reshape(1, 8, 1, 1)), [1, 4, -1])
    scores = net.op("Sigmoid", net.op("Reshape", net.conv(x, 16, 2), [1, 2, -1]))
    return net.op("Concat", net.op("Add", net.op("Mul", sides, 32.0), 300.0), scores, axis=1)


def test_a_detector_keeps_its_boxes_in_float_and_its_scores_exact_enough(tmp_path):
    net = Net((1, 8, SIDE, SIDE))
    result = quantized(tmp_path, net, detector(net))
    assert list(result.reasons.values()) == ["it takes the mean of a distribution, as for a box"]
    [sample] = net.samples(1, seed=5)
    ours, theirs = (dwell.load(tmp_path / name)(sample) for name in ("int8.onnx", "float.onnx"))
    assert np.abs(ours - theirs)[0, 4:].max() < 0.02
    assert np.abs(ours - theirs)[0, :4].max() < 4
    # Of the output as a whole, it would be a hundred times less.
    assert result.report.outputs[0].error > 0.005
    assert result.report.outputs[0].agreement is None


LAST_STEPS = {
    "slice": lambda net: net.op("Slice", detector(net), [0], [99], [2]),
    "clip": lambda net: net.op("Clip", detector(net), 0.0, 640.0),
    "mask": lambda net: net.op(
        "Softmax", net.op("Add", net.conv("x", 8, 8), np.tile([0, -1e4], SIDE // 2))
    ),
}


@pytest.mark.parametrize("step", LAST_STEPS)
def test_large_numbers_in_an_output_do_not_hide_its_error(tmp_path, step):
    net = Net((1, 8, SIDE, SIDE))
    assert quantized(tmp_path, net, LAST_STEPS[step](net)).report.outputs[0].error > 0.005


def test_a_choice_among_candidates_is_judged_by_what_it_chooses_from(tmp_path):
    net = Net((1, 8, SIDE, SIDE))
    rows = net.op("Transpose", net.op("Reshape", net.conv("x", 8, 16), [16, -1]), perm=[1, 0])
    _, best = net.op("TopK", net.op("ReduceMax", rows, axes=[1], keepdims=0), [9], outputs=2)
    refined = net.linear(net.op("Gather", rows, best), 16, 4)
    onnx.save(net.proto(best, refined), tmp_path / "float.onnx")
    report = dwell.quantize(tmp_path / "float.onnx", net.samples(), tmp_path / "int8.onnx")
    assert [0 < output.error < 0.03 for output in report.outputs] == [True, True]
    [layer] = report.float_layers
    assert "follows a choice among candidates" in layer.reason


def test_layers_that_cannot_be_quantized_are_named_with_the_cause(tmp_path):
    net = Net((1, 8, SIDE, SIDE))
    x = net.conv("x", 8, 8)
    rows = net.op("Reshape", x, [-1, 8])
    inner = helper.make_node("MatMul", [rows, net.constant(np.eye(8))], ["inner"])
    result_info = helper.make_tensor_value_info("inner", onnx.TensorProto.FLOAT, None)
    body = helper.make_graph([inner], "body", [], [result_info])
    is_large = net.op("Greater", net.op("ReduceMax", "x", keepdims=0), 0.0)
    outputs = [
        net.op("MatMul", net.op("Reshape", x, [-1, 4]), np.eye(4)),
        net.op("MatMul", net.weights(3, SIDE, terms=1), x),
        net.op("Gemm", rows, np.eye(8), alpha=2.0),
        net.op("Einsum", rows, np.eye(8), equation="ab,bc->ac"),
        net.op("If", is_large, then_branch=body, else_branch=body),
    ]
    assert list(quantized(tmp_path, net, *outputs).reasons.values()) == [
        "its sums are too short to gain",
        "its first input is a constant",
        "it transposes its input, or has a factor",
        "its operator has no form in 8 bits",
        "its layers lie in a function, a branch or a loop",
    ]


def test_dead_channels_and_filters_do_no_harm(tmp_path):
    net = Net()
    alive = np.float32(np.arange(16) % 2).reshape(-1, 1, 1, 1)
    x = net.op("Relu", net.conv("x", 8, 16, gains=alive, bias=False))
    x = net.conv(net.conv(x, 16, 16, 3, group=16, gains=alive[::-1] + alive * 1e-20), 16, 8)
    dead = net.conv(net.op("Mul", "x", 0.0), 8, 8)
    quantized(tmp_path, net, net.op("Add", net.op("Add", x, dead), net.conv("x", 8, 8)))


def harmful(net, x):
    """A layer whose input is a small signal on a large level, which its weights cancel."""
    twice = net.op(
        "Concat", net.op("Add", x, net.op("Mul", "x", 300.0)), net.op("Mul", "x", 300.0), axis=1
    )
    return net.op("Conv", twice, np.hstack([np.eye(8), -np.eye(8)]).reshape(8, 16, 1, 1))


def test_it_fails_if_the_bound_leaves_no_gain(tmp_path):
    net = Net()
    onnx.save(net.proto(harmful(net, net.op("Abs", "x"))), tmp_path / "float.onnx")
    with pytest.raises(dwell.UnsupportedError, match="leaves 0 of 1 layers in 8 bits, and no gain"):
        dwell.quantize(tmp_path / "float.onnx", net.samples(), tmp_path / "int8.onnx")
    assert not (tmp_path / "int8.onnx").exists()


def test_it_fails_below_a_gain_that_the_caller_asks_for(tmp_path):
    with pytest.raises(dwell.UnsupportedError, match="x the speed, which is under inf"):
        quantized(tmp_path, *classifier(), min_speedup=np.inf)


def test_the_most_harmful_layer_stays_in_float(tmp_path):
    net = Net()
    culprit = harmful(net, net.conv(net.op("Relu", net.conv("x", 8, 32, 3)), 32, 8, 3))
    result = quantized(tmp_path, net, net.conv(culprit, 8, 8), min_speedup=0)
    assert list(result.reasons) == [culprit.removesuffix("_0")]
    assert "alone causes an error of" in result.report.float_layers[0].reason
    assert (result.report.quantized_layers, result.report.outputs[0].error < 0.05) == (3, True)


def test_the_report_of_a_classifier(tmp_path):
    net, scores = classifier()
    report = quantized(tmp_path, net, net.op("Softmax", scores)).report
    assert (report.calibration_samples, report.checking_samples) == (24, 8)
    [output] = report.outputs
    assert 0 < output.error < 0.03
    assert output.agreement >= 7 / 8
    assert report.float_bytes == (tmp_path / "float.onnx").stat().st_size
    assert report.quantized_bytes == (tmp_path / "int8.onnx").stat().st_size
    assert report.speedup == report.float_ms / report.quantized_ms
