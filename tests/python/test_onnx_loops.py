"""Loop, Scan and sequences, against ONNX Runtime."""

import os

import numpy as np
import pytest
from onnx import TensorProto, helper

import dwell
from fronts import program, saved
from onnx_models import Case, f32, floats, i64, network, node, single

DEVICES = ["reference", "cpu", os.environ.get("DWELL_TEST_GPU", "opencl")]
YES = np.array(True)
ROWS = floats(5, 3)


def body(inputs, nodes, outputs):
    return helper.make_graph(
        nodes,
        "body",
        [helper.make_empty_tensor_value_info(name) for name in inputs.split()],
        [helper.make_empty_tensor_value_info(name) for name in outputs.split()],
    )


def loop(inputs, outputs, carried, nodes, results, turn="turn"):
    """`results` start with the condition. The body reads `turn`, `on` + turn, and `carried`."""
    graph = body(carried, nodes, results)
    graph.input.insert(0, helper.make_tensor_value_info(turn, TensorProto.INT64, []))
    graph.input.insert(1, helper.make_tensor_value_info(f"on_{turn}", TensorProto.BOOL, []))
    names = [name.strip("-") for name in inputs.split()]
    return helper.make_node("Loop", names, outputs.split(), f"loop_{turn}", body=graph)


GO_ON = node("Identity", "on_turn", "go")


@pytest.mark.parametrize("device", DEVICES)
def test_layers_in_a_loop_that_carries_and_stacks(device):
    nodes = [
        GO_ON,
        node("Conv", "state weights", "mixed", pads=[1] * 4),
        node("Add", "mixed x", "sum"),
        node("Tanh", "sum", "next"),
        node("GlobalAveragePool", "next", "mean"),
    ]
    repeat = loop("n yes x", "y means", "state", nodes, "go next mean")
    constants = {"weights": floats(8, 8, 3, 3) / 8, "yes": YES}
    for turns in (1, 4):
        feeds = {"x": floats(1, 8, 6, 6), "n": i64(turns)}
        network([repeat], feeds, constants, "y means").check(device)


@pytest.mark.parametrize(("turns", "condition"), [(0, True), (-3, True), (4, False)])
def test_a_loop_without_a_turn_gives_its_starts(turns, condition, device):
    nodes = [GO_ON, node("Neg", "state", "next"), node("Abs", "state", "part")]
    feeds = {"x": ROWS, "n": i64(turns), "flag": np.array(condition)}
    case = network([loop("n flag x", "y all", "state", nodes, "go next part")], feeds, {}, "y all")
    carried, stacked = case.run(device)
    np.testing.assert_array_equal(carried, ROWS, strict=True)
    assert not np.shares_memory(carried, ROWS)
    assert stacked.shape == (0, *ROWS.shape)


def doubling_until(limit):
    nodes = [node("Add", "state state", "next"), node("Less", "next limit", "go")]
    nodes = [loop("- yes x", "y", "state", nodes, "go next")]
    return network(nodes, {"x": f32(3)}, {"yes": YES, "limit": f32(limit)})


def test_a_condition_ends_a_loop_without_a_count(device):
    doubling_until(100).check(device, [f32(192)])


def test_a_loop_without_end_is_an_error_and_no_hang(device):
    model = doubling_until(100).load(device, memory_limit=1 << 20)
    with pytest.raises(dwell.DeviceError, match="node 'loop_turn'"):
        model(f32(0))
    assert model(f32(60)) == 120


def test_a_timeout_ends_a_loop(device):
    model = doubling_until(100).load(device)
    with pytest.raises(dwell.CancelledError):
        model.run({"x": f32(0)}, timeout=0.01)
    assert model(f32(60)) == 120


@pytest.mark.parametrize("order", ["state row", "row state", "state state"])
@pytest.mark.parametrize("first_rows", [0, 2])
def test_a_carried_value_may_grow(order, first_rows, device):
    nodes = [
        GO_ON,
        node("Unsqueeze", "turn zero", "index"),
        node("Gather", "x index", "row"),
        node("Concat", order, "next", axis=0),
    ]
    constants = {"n": i64(4), "yes": YES, "zero": i64([0]), "start": floats(first_rows, 3)}
    repeat = loop("n yes start", "y", "state", nodes, "go next")
    network([repeat], {"x": ROWS}, constants).check(device)


def test_a_carried_value_may_change_its_rank(device):
    nodes = [GO_ON, node("Unsqueeze", "state zero", "next")]
    constants = {"n": i64(2), "yes": YES, "zero": i64([0])}
    repeat = loop("n yes x", "y", "state", nodes, "go next")
    network([repeat], {"x": ROWS}, constants).check(device, [ROWS[None, None]])


def test_weights_that_a_loop_hands_on_stay_weights(device):
    nodes = [GO_ON, node("Conv", "state given", "next"), node("Identity", "given", "kept")]
    repeat = loop("n yes x weights", "y same", "state given", nodes, "go next kept")
    constants = {"n": i64(3), "yes": YES, "weights": floats(8, 8, 1, 1) / 4}
    case = network([repeat], {"x": floats(1, 8, 4, 4)}, constants, "y same")
    case.check(device)
    steps = case.load("cpu").explain()["steps"]
    assert not [step for step in steps if step["kernel"].startswith("reference")]


def test_an_inner_loop_reads_both_graphs_around_it(device):
    inner = [node("Identity", "on_step", "more"), node("Add", "total x", "larger")]
    nodes = [GO_ON, loop("turn yes state", "next", "total", inner, "more larger", turn="step")]
    repeat = loop("n yes x", "y", "state", nodes, "go next")
    network([repeat], {"x": ROWS}, {"n": i64(4), "yes": YES}).check(device, [7 * ROWS])


def test_parts_of_different_shapes_are_an_error(device):
    nodes = [GO_ON, node("Range", "zero turn one", "part")]
    constants = {"yes": YES, "zero": i64(0), "one": i64(1)}
    case = network([loop("n yes", "y", "", nodes, "go part")], {"n": i64(3)}, constants)
    with pytest.raises(dwell.InputError, match=r"loop_turn.*cannot be joined"):
        case.run(device)


def test_a_body_with_an_unknown_operator_is_refused():
    repeat = loop("n yes x", "y", "state", [GO_ON, node("Det", "state", "next")], "go next")
    with pytest.raises(dwell.UnsupportedError, match=r"loop_turn.*Det"):
        network([repeat], {"x": ROWS}, {"n": i64(1), "yes": YES}).load()


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"scan_input_directions": [1, 0], "scan_output_directions": [1]},
        {"scan_input_axes": [1, -1], "scan_output_axes": [-1]},
    ],
    ids=str,
)
def test_scan(attributes, device):
    nodes = [node("Mul", "a b", "product"), node("Sub", "product state", "next")]
    graph = body("state a b", [*nodes, node("Abs", "next", "part")], "next part")
    scan = node("Scan", "start x z", "y all", body=graph, num_scan_inputs=2, **attributes)
    feeds = {"x": floats(4, 4), "z": floats(4, 4, seed=1)}
    case = network([scan], feeds, {"start": floats(4)}, "y all")
    case.check(device)
    case.with_free_sizes(0, 1).check(device, case.expected())


@pytest.mark.parametrize("free", [(), (0, 1)], ids=["fixed", "free"])
@pytest.mark.parametrize(
    ("split", "attributes"),
    [(None, {}), (None, {"keepdims": 0, "axis": -1}), (i64(2), {}), (i64([1, 0, 4]), {})],
    ids=str,
)
def test_split_to_sequence(split, attributes, free, device):
    nodes = [
        node("SplitToSequence", "x" if split is None else "x split", "pieces", **attributes),
        node("SequenceAt", "pieces last", "y"),
        node("SequenceLength", "pieces", "length"),
        node("ConcatFromSequence", "pieces", "all", axis=0),
    ]
    constants = {"last": i64(-1)} | ({} if split is None else {"split": split})
    network(nodes, {"x": ROWS}, constants, "y length all").with_free_sizes(*free).check(device)


@pytest.mark.parametrize("is_fed", [False, True])
@pytest.mark.parametrize("position", [0, 1, -1, -2])
def test_items_are_inserted_read_and_erased(position, is_fed, device):
    nodes = [
        node("SequenceConstruct", "x short", "two"),
        node("SequenceInsert", "two long place", "three"),
        node("SequenceInsert", "three x", "four"),
        node("SequenceAt", "four place", "y"),
        node("SequenceErase", "four place", "rest"),
        node("ConcatFromSequence", "rest", "all", axis=1),
    ]
    feeds = {"x": ROWS} | ({"place": i64(position)} if is_fed else {})
    constants = {"short": floats(5, 1), "long": floats(5, 4)}
    constants |= {} if is_fed else {"place": i64(position)}
    network(nodes, feeds, constants, "y all").check(device)


def test_a_position_beyond_a_sequence_is_an_error(device):
    nodes = [node("SequenceConstruct", "x x", "two"), node("SequenceAt", "two i", "y", name="at")]
    with pytest.raises(dwell.InputError, match="node 'at'"):
        network(nodes, {"x": ROWS, "i": i64(2)}).run(device)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("new_axis", [0, 1])
def test_a_loop_builds_a_list_from_another(new_axis, dtype, device):
    nodes = [
        GO_ON,
        node("SequenceAt", "rows turn", "row"),
        node("Relu", "row", "item"),
        node("SequenceInsert", "list item", "longer"),
    ]
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes = [
        node("SplitToSequence", "x", "rows"),
        node("SequenceEmpty", "", "none", dtype=element),
        loop("n yes none", "items", "list", nodes, "go longer"),
        node("ConcatFromSequence", "items", "y", axis=1, new_axis=new_axis),
    ]
    x = ROWS.astype(dtype)
    expected = (np.stack if new_axis else np.concatenate)(np.maximum(x, 0)[:4, None], axis=1)
    network(nodes, {"x": x, "n": i64(4)}, {"yes": YES}).check(device, [expected])


@pytest.mark.parametrize("flag", [False, True])
def test_a_branch_gives_a_sequence(flag, device):
    one = body("", [node("SequenceConstruct", "x", "one")], "one")
    two = body("", [node("Neg", "x", "z"), node("SequenceConstruct", "z x", "two")], "two")
    nodes = [
        node("If", "flag", "items", then_branch=one, else_branch=two),
        node("ConcatFromSequence", "items", "y", axis=0),
    ]
    network(nodes, {"x": ROWS, "flag": np.array(flag)}).check(device)


def test_a_sequence_is_no_tensor():
    with pytest.raises(dwell.UnsupportedError, match="output 'y0' is a sequence"):
        single("SequenceConstruct", ROWS).load()
    nodes = [node("SequenceConstruct", "x", "one"), node("Relu", "one", "y", name="relu")]
    with pytest.raises(dwell.ModelError, match=r"node 'relu'.*not a sequence"):
        network(nodes, {"x": ROWS}).load()


def test_one_model_takes_other_counts_in_each_run(device):
    nodes = [GO_ON, node("Gather", "x turn", "row")]
    case = network(
        [loop("n yes", "y", "", nodes, "go row")], {"x": ROWS, "n": i64(1)}, {"yes": YES}
    )
    model = Case(case.proto, {}).load(device)
    for turns in (2, 5, 1):
        np.testing.assert_array_equal(model(ROWS, i64(turns)), ROWS[:turns], strict=True)


@pytest.mark.parametrize("is_free", [False, True])
@pytest.mark.parametrize(("size", "keepdims"), [(1, 0), (1, 1), (2, 1)])
def test_pieces_of_one_size_obey_keepdims(size, keepdims, is_free, device):
    nodes = [
        node("SplitToSequence", "x size", "pieces", keepdims=keepdims),
        node("SequenceAt", "pieces at", "y"),
    ]
    case = network(nodes, {"x": ROWS, "at": i64(-1)}, {"size": i64(size)})
    (case.with_free_sizes(0) if is_free else case).check(device)


def test_what_an_exporter_guessed_of_a_loops_result_is_not_checked(device):
    repeat = loop("n yes x", "y", "state", [GO_ON, node("Neg", "state", "next")], "go next")
    case = network([repeat], {"x": ROWS, "n": i64(3)}, {"yes": YES})
    case.proto.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", TensorProto.FLOAT, [9]))
    case.check(device, [-ROWS])


def appending_on(condition, items_if_true, items_if_false):
    def side(name, items):
        lists = ["list", *(f"{name}{index}" for index in range(len(items)))]
        nodes = [node("SequenceAt", "list last", "before"), node("Add", "before row", "total")]
        nodes = nodes if "total" in items else []
        for old, new, item in zip(lists, lists[1:], items, strict=False):
            nodes.append(node("SequenceInsert", f"{old} {item}", new))
        return body("", [*nodes, node("Identity", lists[-1], f"{name}_end")], f"{name}_end")

    sides = {"then_branch": side("a", items_if_true), "else_branch": side("b", items_if_false)}
    turn = [GO_ON, node("Gather", "x turn", "row"), node(condition, "turn two", "holds")]
    turn.append(node("If", "holds", "longer", **sides))
    nodes = [
        node("SequenceEmpty", "", "empty"),
        loop("n yes empty", "all", "list", turn, "go longer"),
        node("ConcatFromSequence", "all", "y", axis=0, new_axis=1),
    ]
    return network(nodes, {"x": ROWS, "n": i64(5)}, {"yes": YES, "two": i64(2), "last": i64(-1)})


def test_a_list_that_starts_empty_is_read_in_later_turns(device):
    appending_on("Less", ["row"], ["total"]).check(device)


def test_appends_under_a_condition_do_not_copy_the_list(device, tmp_path):
    case = appending_on("Greater", ["row", "row"], [])
    case.check(device)
    program(
        "explain",
        saved(tmp_path / "a.onnx", case.proto.SerializeToString()),
        "--dump-passes",
        tmp_path,
    )
    assert list(tmp_path.glob("*join-appended.txt"))


def test_layer_normalization_behind_a_squeeze_that_may_not_happen(device):
    sides = {
        "then_branch": body("", [node("Squeeze", "x zero", "a")], "a"),
        "else_branch": body("", [node("Identity", "x", "b")], "b"),
    }
    nodes = [node("Shape", "x", "batch", end=1), node("Equal", "batch one", "holds")]
    nodes += [node("If", "holds", "rows", **sides), node("LayerNormalization", "rows scale", "y")]
    constants = {"zero": i64([0]), "one": i64([1]), "scale": floats(3)}
    for batch in (1, 2):
        network(nodes, {"x": floats(batch, 4, 3)}, constants).with_free_sizes(0).check(device)
