"""IR's If, Loop and TensorIterator, against OpenVINO."""

import numpy as np
import pytest

import dwell
from ir_files import Net, assert_like_openvino, child, floats

ROWS = floats(2, 6, 3)


def attach(port, body, inputs, outputs, back_edges=(), prefix=""):
    """Each of `inputs` and `outputs` is a port's id, a port of the body, and attributes."""
    layer = port.layer
    results = {}

    def result_of(source):
        if id(source) not in results:
            results[id(source)] = len(body.layers)
            body.results(source)
        return results[id(source)]

    ports = child(layer, f"{prefix}port_map")
    for outer, inner, more in inputs:
        number = inner.layer.get("id")
        child(ports, "input", external_port_id=outer, internal_layer_id=number, **more)
    for outer, inner, more in outputs:
        child(ports, "output", external_port_id=outer, internal_layer_id=result_of(inner), **more)
    edges = child(layer, "back_edges")
    for source, target in back_edges:
        ends = {"from-layer": result_of(source), "to-layer": target.layer.get("id")}
        child(edges, "edge", **ends)
    child(layer, f"{prefix}body").extend([body.layers, body.edges])


def test_a_scalar_beside_a_list_is_a_list(tmp_path):
    net = Net()
    y = net.add("If", net.input(np.array([False])), net.input(ROWS[0, 0]), opset=8).declare(-1)
    if_true, if_false = net.body(), net.body()
    total = if_true.add("ReduceSum", a := if_true.input(ROWS[0, 0]), [0])
    attach(y, if_true, [(1, a, {})], [(2, total, {})], prefix="then_")
    doubled = if_false.add("Add", b := if_false.input(ROWS[0, 0]), b)
    attach(y, if_false, [(1, b, {})], [(2, doubled, {})], prefix="else_")
    assert_like_openvino(net.results(net.add("Transpose", y, [0])), tmp_path)


@pytest.mark.parametrize("is_fed", [False, True])
@pytest.mark.parametrize("flag", [False, True])
def test_if(flag, is_fed, tmp_path):
    net = Net()
    x, z = net.input(ROWS), net.input(ROWS[0])
    y = net.add("If", net.input(np.array([flag])) if is_fed else np.array([flag]), x, z, opset=8)
    if_true, if_false = net.body(), net.body()
    a, b = if_true.input(ROWS[0]), if_true.input(ROWS)
    total = if_true.add("Subtract", a, b)
    attach(y, if_true, [(2, a, {}), (1, b, {})], [(3, total, {})], prefix="then_")
    c = if_false.input(ROWS)
    half = if_false.add("Slice", c, [0], [3], [1], [1], opset=8)
    attach(y, if_false, [(1, c, {})], [(3, half, {})], prefix="else_")
    assert_like_openvino(net.results(net.add("ReLU", y)), tmp_path)


def iterator(part_size, **mapping):
    net = Net()
    part = ROWS[:, :part_size]
    outputs = net.add("TensorIterator", net.input(ROWS), part, net.input(-part), outputs=3)
    body = net.body()
    piece, state, same = (body.input(part) for _ in range(3))
    following = body.add("Subtract", body.add("Multiply", piece, same), state)
    mapping |= {"axis": 1, "part_size": part_size}
    inputs = [(0, piece, mapping), (1, state, {}), (2, same, {})]
    joined, last = body.add("Abs", following), body.add("Negative", following)
    results = [(3, joined, mapping), (4, last, {}), (5, following, {})]
    attach(outputs[0], body, inputs, results, [(following, state)])
    return net.results(*outputs)


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize(("start", "end", "sign"), [(0, -1, 1), (-1, 0, -1)])
def test_tensor_iterator(size, start, end, sign, tmp_path):
    assert_like_openvino(iterator(size, start=start, end=end, stride=sign * size), tmp_path)


@pytest.mark.parametrize("mapping", [{"start": 1}, {"end": 3}, {"stride": 2}], ids=str)
def test_a_walk_over_part_of_an_axis_is_refused(mapping, tmp_path):
    with pytest.raises(dwell.UnsupportedError, match=r"TensorIterator.*skips or repeats"):
        iterator(1, **mapping).run(tmp_path)


@pytest.mark.parametrize("count", [2, 9, -1])
def test_a_loop_ends_by_its_count_or_its_condition(count, tmp_path):
    net = Net()
    x = net.input(ROWS)
    outputs = net.add("Loop", net.input(np.int64([count])), np.array([True]), x, opset=5, outputs=2)
    body = net.body()
    turn, state = body.input(np.int64([0])).declare(1, precision="I64"), body.input(ROWS)
    following = body.add("Add", state, body.add("Convert", turn, destination_type="f32"))
    goes_on = body.add("Less", turn, np.int64([3]))
    inputs = [(-1, turn, {"purpose": "current_iteration"}), (2, state, {})]
    joined = {"axis": 0, "start": 0, "end": -1, "stride": 2, "part_size": 2}
    results = [(3, following, {}), (4, body.add("Abs", following), joined)]
    results.append((-1, goes_on, {"purpose": "execution_condition"}))
    attach(outputs[0], body, inputs, results, [(following, state)])
    assert_like_openvino(net.results(*outputs), tmp_path)


def test_a_parameter_without_a_port_is_an_error(tmp_path):
    net = iterator(1)
    ports = net.root.find(".//port_map")
    ports.remove(ports[2])
    with pytest.raises(dwell.ModelError, match=r"TensorIterator.*no port is tied"):
        net.run(tmp_path)
