"""IF and WHILE, against LiteRT."""

import numpy as np
import pytest

import dwell
from tflite_files import SAME, Builder, assert_like_litert, conv_options, filled

IMAGE = [1, 5, 5, 4]


@pytest.mark.parametrize("is_fed", [False, True])
@pytest.mark.parametrize("flag", [False, True])
def test_if(flag, is_fed, device):
    builder = Builder()
    inputs = [builder.input(IMAGE), builder.weights([4])]
    condition = builder.constant(np.array([flag]))
    if is_fed:
        condition = builder.add("GREATER", [builder.input([1]), builder.weights([1])], dtype=bool)
        builder.feeds[-1][0] = 9 if flag else -9
    indices = []
    for kind in ("ADD", "MUL"):
        body, index = builder.subgraph()
        body.add(kind, [body.input(IMAGE), body.input([4])])
        indices.append(index)
    options = filled("IfOptions", thenSubgraphIndex=indices[0], elseSubgraphIndex=indices[1])
    builder.add("IF", [condition, *inputs], options)
    assert_like_litert(builder, device)


def repeated(turns, step):
    """Carries a counter, an image, and the weights of a convolution."""
    builder = Builder()
    weights = builder.constant(builder.noise([4, 3, 3, 4]) / 8)
    starts = [builder.integers([0]), builder.input(IMAGE), weights]

    def inputs_of(inner):
        image = inner.input(IMAGE, shapeSignature=[-1, *IMAGE[1:]])
        inner.graph.inputs.insert(0, inner.tensor(np.int32, shape=[1]))
        return inner.graph.inputs[0], image, inner.input([4, 3, 3, 4])

    condition, condition_index = builder.subgraph()
    condition.add("LESS", [inputs_of(condition)[0], condition.integers([turns])], dtype=bool)
    body, body_index = builder.subgraph()
    counter, image, kept = inputs_of(body)
    counter = body.add("ADD", [counter, body.integers([1])], dtype=np.int32)
    body.graph.outputs = [counter, step(body, image, kept), kept]

    options = filled("WhileOptions", condSubgraphIndex=condition_index)
    options.bodySubgraphIndex = body_index
    outputs = builder.add("WHILE", starts, options, count=3)
    builder.graph.tensors[outputs[0]].type = builder.graph.tensors[starts[0]].type
    builder.graph.outputs = outputs[:2]
    return builder


def convolve(body, image, weights):
    return body.add("CONV_2D", [image, weights, body.weights([4])], conv_options(padding=SAME))


def double(body, image, _):
    return body.add("CONCATENATION", [image, image], filled("ConcatenationOptions", axis=0))


@pytest.mark.parametrize("step", [convolve, double])
@pytest.mark.parametrize("turns", [0, 1, 3])
def test_while(turns, step, device):
    assert_like_litert(repeated(turns, step), device)


@pytest.mark.parametrize(("index", "cause"), [(0, "has 1 inputs, not 3"), (7, "no subgraph 7")])
def test_a_wrong_subgraph_is_an_error(index, cause):
    builder = repeated(1, convolve)
    builder.graph.operators[0].builtinOptions.bodySubgraphIndex = index
    with pytest.raises(dwell.ModelError, match=f"WHILE.*{cause}"):
        dwell.load(builder.finish())


def test_a_subgraph_that_calls_itself_is_an_error():
    builder = Builder()
    flag = builder.tensor(bool, shape=[1])
    builder.graph.inputs.append(flag)
    builder.add("IF", [flag, flag], filled("IfOptions"), dtype=bool)
    with pytest.raises(dwell.ModelError, match="without end"):
        dwell.load(builder.finish())
