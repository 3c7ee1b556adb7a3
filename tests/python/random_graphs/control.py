"""Layers that end a region: sizes and conditions that are fed, loops and sequences."""

import numpy as np
from onnx import TensorProto, helper

from random_graphs.draft import need
from random_graphs.moves import any_axis, moved, resized


def fed(draft, scalar):
    """An input that no layer takes for its data."""
    name = f"x{len(draft.feeds)}"
    draft.feeds[name] = np.asarray(scalar)
    return name


def body(draft, steps, inputs=()):
    """Each step is an operator and its inputs, where None is the result of the step before."""
    nodes, name = [], None
    for op_type, *operands in steps:
        operands = [operand or name for operand in operands]
        name = f"b{len(draft.nodes)}_{draft.getrandbits(32)}"
        nodes.append(helper.make_node(op_type, operands, [name]))
    return helper.make_graph(nodes, "body", inputs, [helper.make_empty_tensor_value_info(name)])


def crop(draft, x):
    axis = any_axis(draft, x)
    size = draft.randint(1, max(1, x.shape[axis]))
    need(size <= x.shape[axis])
    end = draft.add("Unsqueeze", fed(draft, np.int64(size)), [0])
    return moved(draft, x, draft.add("Slice", x, [0], end, [axis]), resized(x.shape, axis, size))


def branch(draft, x):
    need(not x.quantization)
    inner = draft.add("Identity", x)
    if draft.chance(0.5):
        condition = fed(draft, draft.chance(0.5))
    else:
        condition = draft.add("Less", draft.add("Size", x), draft.choice([0, 10**6]))
    sides = [body(draft, [("Abs", inner), ("Neg", None)]), body(draft, [("Identity", inner)])]
    draft.shuffle(sides)
    name = draft.add("If", condition, then_branch=sides[0], else_branch=sides[1])
    return moved(draft, x, name, x.shape)


def loop(draft, x):
    need(not x.quantization)
    inner = draft.add("Identity", x)
    turn, flag, state = (f"{role}{len(draft.nodes)}" for role in ("turn", "flag", "state"))
    inputs = [
        helper.make_tensor_value_info(turn, TensorProto.INT64, []),
        helper.make_tensor_value_info(flag, TensorProto.BOOL, []),
        helper.make_empty_tensor_value_info(state),
    ]
    graph = body(draft, [("Mul", state, draft.name_of(0.5)), ("Sub", inner, None)], inputs)
    graph.output.insert(0, inputs[1])
    turns = draft.randint(0, 3)
    count = fed(draft, np.int64(turns)) if draft.chance(0.5) else turns
    return draft.result(x, draft.add("Loop", count, np.array(True), inner, body=graph))


def restack(draft, x):
    need(not x.quantization and x.size > 0)
    axis = any_axis(draft, x) % x.rank
    need(x.shape[axis] <= 16)
    shape = list(x.shape)
    place = draft.randrange(x.rank)
    shape.insert(place, shape.pop(axis))
    pieces = draft.add("SplitToSequence", x, axis=axis, keepdims=0)
    return moved(draft, x, draft.add("ConcatFromSequence", pieces, axis=place, new_axis=1), shape)


LAYERS = {crop: 2, branch: 2, loop: 1, restack: 1}
