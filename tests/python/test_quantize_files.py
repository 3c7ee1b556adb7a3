"""What the quantizer keeps of a file, which files and samples it takes, and how it fails."""

import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image

import dwell
from dwell._quantize import _SUFFIXES
from float_networks import SIDE, Net, classifier, quantized
from fronts import json_lines, on_terminal, program, python
from helpers import relative_l2

# Field 1,000, a string of five bytes.
UNKNOWN_FIELD = b"\xc2\x3e\x05hello"
IMAGENET = {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]}


@pytest.fixture
def source(tmp_path):
    net, scores = classifier()
    onnx.save(net.proto(scores), tmp_path / "float.onnx")
    return tmp_path / "float.onnx"


@pytest.fixture
def samples():
    return Net().samples()


def file_for(source, samples, **options):
    dwell.quantize(source, samples, source.parent / "int8.onnx", **options)
    return (source.parent / "int8.onnx").read_bytes()


def test_names_metadata_free_sizes_and_unknown_fields_survive(tmp_path):
    net, scores = classifier()
    net.constant([1.0, 2.0])
    proto = net.proto(scores)
    helper.set_model_props(proto, {"names": "{0: 'cat'}"})
    proto.producer_name, proto.doc_string, proto.graph.node[0].doc_string = "me", "text", "first"
    marked = [proto, proto.graph, proto.graph.node[0], proto.graph.initializer[-1]]
    for message in marked:
        message.MergeFromString(UNKNOWN_FIELD)
    model = quantized(tmp_path, net, proto=proto).model
    assert model.SerializeToString().count(UNKNOWN_FIELD) == len(marked)
    assert (model.graph.input, model.graph.output) == (proto.graph.input, proto.graph.output)
    assert (model.metadata_props, model.producer_name) == (proto.metadata_props, "me")
    nodes = {node.name: node for node in model.graph.node}
    for old in proto.graph.node:
        new = nodes[old.name]
        assert (new.output, new.attribute, new.doc_string) == (
            old.output,
            old.attribute,
            old.doc_string,
        )
    assert {tensor.name for tensor in model.graph.initializer if len(tensor.name) == 2} == {"c6"}
    assert dwell.load(tmp_path / "int8.onnx")(np.concatenate(net.samples(3))).shape == (3, 10)


OLD_FORMS = {
    "Clip": (9, lambda net, x: net.op("Clip", x, max=0.5)),
    "Dropout": (10, lambda net, x: net.op("Dropout", x, ratio=0.3)),
    "Pad": (10, lambda net, x: net.op("Pad", x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=0.5)),
    "ReduceSum": (12, lambda net, x: net.op("ReduceSum", x, axes=[2], keepdims=0)),
    "Slice": (9, lambda net, x: net.op("Slice", x, starts=[1], ends=[-2], axes=[3])),
    "Split": (11, lambda net, x: net.op("Split", x, split=[3, 5], axis=1, outputs=2)[1]),
    "Squeeze": (11, lambda net, x: net.op("Squeeze", net.op("Unsqueeze", x, axes=[2]), axes=[0])),
    "TopK": (9, lambda net, x: net.op("TopK", x, k=3, outputs=2)[0]),
    "Softmax": (11, lambda net, x: net.op("Softmax", x, axis=2)),
    "LogSoftmax": (8, lambda net, x: net.op("LogSoftmax", net.op("Flatten", x))),
    "Upsample7": (7, lambda net, x: net.op("Upsample", x, scales=[1.0, 1, 2, 3], mode="linear")),
    "Upsample9": (9, lambda net, x: net.op("Upsample", x, [1, 1, 1.5, 2])),
    "Resize10": (10, lambda net, x: net.op("Resize", x, [1, 1, 0.75, 0.75])),
    "Resize11": (11, lambda net, x: net.op("Resize", x, np.zeros(0), np.zeros(0), [1, 8, 5, 20])),
    "TensorFlowResize": (
        11,
        lambda net, x: net.op(
            "Resize",
            x,
            np.zeros(0),
            [1, 1, 2, 1.5],
            coordinate_transformation_mode="tf_half_pixel_for_nn",
            nearest_mode="floor",
        ),
    ),
    "ClipOfHalves": (
        10,
        lambda net, x: net.op("Clip", net.op("Cast", x, to=TensorProto.FLOAT16), max=0.5),
    ),
    "Scatter": (9, lambda net, x: net.op("Scatter", x, [[[[2]]]], [[[[9.0]]]], axis=3)),
    "BatchNormalization": (
        7,
        lambda net, x: net.op("BatchNormalization", net.op("Abs", x), *[np.ones(8)] * 4, spatial=1),
    ),
}


@pytest.mark.parametrize("form", OLD_FORMS)
def test_an_old_opset_is_raised(tmp_path, form):
    opset, add = OLD_FORMS[form]
    net = Net((1, 8, SIDE, SIDE), opset)
    model = quantized(tmp_path, net, add(net, net.conv("x", 8, 8))).model
    assert model.opset_import[0].version == 13


def test_an_old_file_with_a_branch_listed_weights_and_unsorted_nameless_nodes(tmp_path):
    net = Net((1, 8, SIDE, SIDE), opset=9)
    x = net.conv("x", 8, 8)
    info = helper.make_tensor_value_info("inner", TensorProto.FLOAT, None)
    body = helper.make_graph([helper.make_node("Clip", [x], ["inner"], min=0.0)], "b", [], [info])
    is_large = net.op("Greater", net.op("ReduceMax", "x", keepdims=0), 0.0)
    proto = net.proto(net.op("If", is_large, then_branch=body, else_branch=body))
    proto.ir_version = 3
    for tensor in proto.graph.initializer:
        proto.graph.input.append(helper.make_tensor_value_info(tensor.name, 1, tensor.dims))
    proto.graph.node.reverse()
    for node in proto.graph.node:
        node.name = ""
    assert [info.name for info in quantized(tmp_path, net, proto=proto).model.graph.input] == ["x"]


def test_weights_in_other_files_move_into_the_result(tmp_path, source, samples):
    whole = file_for(source, samples)
    apart = tmp_path / "apart/float.onnx"
    apart.parent.mkdir()
    onnx.save(
        onnx.load(source), apart, save_as_external_data=True, location="data", size_threshold=0
    )
    assert file_for(apart, samples) == whole
    with pytest.raises(dwell.InputError, match="must not replace the float model"):
        dwell.quantize(apart, samples, apart.parent / "data")


def test_the_same_samples_give_the_same_file_in_any_form(source, samples):
    def reusing_one_array():
        array = np.empty_like(samples[0])
        for sample in samples:
            array[...] = sample
            yield array

    forms = [
        reusing_one_array(),
        ({"x": sample} for sample in samples),
        np.concatenate(samples),
        np.split(np.concatenate(samples), 2),
        [sample for sample in samples for _ in range(2)],
    ]
    expected = file_for(source, samples, threads=1)
    for threads, form in enumerate(forms, 1):
        assert file_for(source, form, threads=threads) == expected


def test_several_inputs(tmp_path):
    net = Net((1, 8, SIDE, SIDE))
    proto = net.proto(net.conv(net.op("Mul", "x", 2.0), 8, 8))
    proto.graph.input.append(helper.make_tensor_value_info("gain", TensorProto.FLOAT, []))
    proto.graph.node[0].input[1] = "gain"
    onnx.save(proto, source := tmp_path / "float.onnx")
    feeds = [{"x": x, "gain": np.float32(2)} for x in net.samples(8)]
    expected = file_for(source, feeds)
    for index, feed in enumerate(feeds):
        np.savez(tmp_path / f"{index}.npz", **feed)
    program("quantize", source, tmp_path, "--out", tmp_path / "other.onnx")
    assert (tmp_path / "other.onnx").read_bytes() == expected
    with pytest.raises(dwell.InputError, match="sample 0: the model has 2 inputs"):
        file_for(source, net.samples())


def spoiled(samples, value):
    samples[5][0, 1, 2, 3] = value
    return samples


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda samples: [], "at least 8 different samples, but got 0"),
        (lambda samples: samples[:7], "at least 8 different samples, but got 7"),
        (lambda samples: samples[:1] * 20, "all 20 are identical"),
        (lambda samples: samples[:3] * 4, "the 12 are copies of 3"),
        (lambda samples: spoiled(samples, np.nan), "sample 5: input 'x' holds a NaN"),
        (lambda samples: spoiled(samples, -np.inf), "sample 5: input 'x' holds an infinity"),
        (lambda samples: [x * 0 + 3e38 for x in samples], "sample 0: the float model gives node"),
        (lambda samples: [x[..., 1:] for x in samples], "sample 0: input 'x' must have the shape"),
        (lambda samples: [np.float64(x) for x in samples], "sample 0: input 'x' must be float32"),
        (lambda samples: [{"y": x} for x in samples], "sample 0: the model has no input 'y'"),
        (lambda samples: [{}], "sample 0: input 'x' is missing"),
        (lambda samples: {"x": samples[0]}, "an iterable of samples"),
    ],
)
def test_bad_samples_leave_the_old_result(source, samples, change, message):
    (out := source.parent / "int8.onnx").write_text("old")
    with pytest.raises(dwell.InputError, match=message):
        dwell.quantize(source, change(samples), out)
    assert (out.read_text(), len(list(source.parent.iterdir()))) == ("old", 2)


def test_a_size_that_only_the_last_layer_cannot_take(tmp_path):
    net = Net()
    proto = net.proto(net.linear(net.op("Flatten", net.conv("x", 8, 8)), 8 * SIDE * SIDE, 4))
    proto.graph.input[0].type.tensor_type.shape.dim[3].dim_param = "width"
    onnx.save(proto, source := tmp_path / "float.onnx")
    with pytest.raises(dwell.InputError, match=r"sample 0: .*MatMul"):
        file_for(source, [sample[..., 1:] for sample in net.samples()])


def test_the_iterable_s_own_exception_passes(source, samples):
    def failing():
        yield from samples[:3]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        file_for(source, failing())


def test_bad_destinations_are_refused_before_any_sample_is_read(tmp_path, source):
    (tmp_path / "link.onnx").symlink_to(source)
    (tmp_path / "twin.onnx").hardlink_to(source)
    for name, message in [
        ("float.onnx", "must not replace"),
        ("link.onnx", "must not replace"),
        ("twin.onnx", "must not replace"),
        ("absent/int8.onnx", "its folder does not exist"),
        (".", "needs the name of a file"),
    ]:
        with pytest.raises(dwell.InputError, match=message):
            dwell.quantize(source, [], tmp_path / name)


def test_a_path_with_a_null_byte_is_refused(tmp_path, source):
    with pytest.raises(dwell.ModelError, match="null byte"):
        dwell.quantize(f"{source}\0", [], tmp_path / "int8.onnx")
    with pytest.raises(dwell.InputError, match="null byte"):
        dwell.quantize(source, [], tmp_path / "int8.onnx\0")


def test_a_full_disk_leaves_nothing(source):
    code = f"""
import resource, signal, dwell, numpy as np
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
dwell.quantize("float.onnx", np.float32(np.random.rand(8, 8, {SIDE}, {SIDE})), "int8.onnx")"""
    assert "cannot write int8.onnx" in python("-c", code, cwd=source.parent, status=1).stderr
    assert list(source.parent.iterdir()) == [source]


def test_models_that_cannot_be_quantized(tmp_path, source, samples):
    def refusal(proto, kind):
        onnx.save(proto, path := tmp_path / "other.onnx")
        with pytest.raises(kind, match=r"other\.onnx") as caught:
            file_for(path, samples)
        return str(caught.value)

    assert "already quantized" in refusal(
        onnx.load_from_string(file_for(source, samples)), dwell.InputError
    )
    net = Net()
    assert "no convolution" in refusal(net.proto(net.op("Relu", "x")), dwell.UnsupportedError)
    assert "NaN" in refusal(net.proto(net.conv("x", 8, 8, gains=np.nan)), dwell.ModelError)
    net = Net(opset=6)
    assert "its opset is 6" in refusal(net.proto(net.conv("x", 8, 8)), dwell.UnsupportedError)
    net = Net()
    halves = net.op(
        "Conv", net.op("Cast", "x", to=TensorProto.FLOAT16), np.ones((8, 8, 1, 1), "f2")
    )
    assert "does not work in float32" in refusal(net.proto(halves), dwell.UnsupportedError)


@pytest.mark.parametrize(
    ("name", "format"),
    [("vww_96_f32.tflite", "TFLite"), ("landmarks_retail_0009_v5.xml", "OpenVINO IR")],
)
def test_other_formats_are_refused(corpus, tmp_path, name, format):
    arguments = corpus / "models" / name, corpus / "images", "--out", tmp_path / "int8.onnx"
    assert (
        f"only ONNX can be quantized, and this is {format}"
        in program("quantize", *arguments, status=1).stderr
    )


@pytest.fixture
def photos(tmp_path):
    """A folder, and the arguments that quantize a small classifier on it."""
    (folder := tmp_path / "photos").mkdir()
    random = np.random.default_rng(0)
    for index in range(12):
        pixels = random.integers(0, random.integers(30, 256, 3), (20, 30, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"{index:02}.png")
    net = Net(("batch", 3, SIDE, SIDE))
    pooled = net.op("GlobalAveragePool", net.conv("x", 3, 16, 3))
    scores = net.linear(net.op("Flatten", pooled), 16, 5)
    onnx.save(
        net.proto(scores, net.op("MatMul", scores, np.eye(5))), source := tmp_path / "float.onnx"
    )
    return folder, ("quantize", source, folder, "--out", tmp_path / "cli.onnx", "--std", "255")


def test_an_unreadable_photograph_is_reported_and_skipped_by_both_fronts(tmp_path, photos):
    folder, arguments = photos
    (folder / "05.png").write_bytes((folder / "05.png").read_bytes()[:200])
    (folder / "notes.txt").write_text("none")
    result = program(*arguments)
    assert "05.png: skipped: " in result.stderr
    for fact in [
        "9 samples",
        "checked on 2",
        "agreement",
        "too short to gain",
        "x the speed",
        "MB",
    ]:
        assert fact in result.stdout
    with pytest.warns(UserWarning, match=r"05\.png: skipped: "):
        ours = file_for(tmp_path / "float.onnx", folder, std=255)
    assert ours == (tmp_path / "cli.onnx").read_bytes()
    frames = [
        np.asarray(Image.open(path)) for path in sorted(folder.glob("*.png")) if path.stem != "05"
    ]
    assert file_for(tmp_path / "float.onnx", frames, std=255) == ours


def test_both_fronts_take_the_same_suffixes_from_a_folder(tmp_path, photos):
    folder, arguments = photos
    # Both know a format by its contents, so PNG will do under any name.
    random = np.random.default_rng(0)
    for suffix in sorted({*Image.registered_extensions(), *_SUFFIXES, ".JPG"} - {".npy"}):
        noise = random.integers(0, 256, (8, 8, 3), np.uint8)
        Image.fromarray(noise).save(folder / f"noise{suffix}", "PNG")
    [theirs] = json_lines(*arguments)
    ours = dwell.quantize(tmp_path / "float.onnx", folder, tmp_path / "int8.onnx", std=255)
    assert ours.calibration_samples == theirs["calibration_samples"] > 12
    assert (tmp_path / "int8.onnx").read_bytes() == (tmp_path / "cli.onnx").read_bytes()


def test_folders_from_python(tmp_path, photos):
    folder, (_, source, *_) = photos
    with pytest.raises(dwell.InputError, match="must not replace a sample"):
        dwell.quantize(source, folder, folder / "03.png", std=255)
    with pytest.raises(dwell.InputError, match="holds no photograph"):
        file_for(source, tmp_path, std=255)
    Image.new("F", (4, 4)).save(folder / "floats.tif")
    np.save(folder / "array.npy", np.zeros((3, SIDE, SIDE), np.float32))
    with pytest.warns(UserWarning, match=r"floats\.tif: skipped"):
        report = dwell.quantize(source, folder, tmp_path / "int8.onnx", std=255)
    assert report.calibration_samples + report.checking_samples == 13


def test_the_report_as_json(tmp_path, photos):
    folder, arguments = photos
    (folder / "bad.jpg").write_text("none")
    [report] = json_lines(*arguments)
    assert [entry["input"] for entry in report.pop("skipped")] == [str(folder / "bad.jpg")]
    assert report.pop("file") == str(tmp_path / "cli.onnx")
    assert set(report) == set(dwell.QuantizeReport.__annotations__)
    assert set(report["outputs"][0]) == {"name", "error", "agreement"}
    assert report["float_layers"][0]["reason"] == "its sums are too short to gain"


def test_a_bar_shows_only_on_a_terminal(photos):
    _, arguments = photos
    assert "calibrating [" in on_terminal(*arguments)
    assert program(*arguments).stderr == ""


def test_mistakes_on_the_command_line(photos):
    folder, arguments = photos
    assert "--std 255" in program(*arguments[:-2], status=1).stderr
    assert "--out" in program(*arguments[:3], status=2).stderr
    assert "--max-error" in program(*arguments, "--max-error", "0", status=2).stderr
    over_a_photo = (*arguments[:4], folder / "00.png", *arguments[5:])
    assert "must not replace a sample" in program(*over_a_photo, status=1).stderr
    shutil.rmtree(folder)
    assert "No such file" in program(*arguments, status=1).stderr


def test_memory_does_not_grow_with_the_samples(tmp_path):
    net = Net((1, 8, 128, 128))
    onnx.save(net.proto(net.conv(net.conv("x", 8, 8), 8, 1)), tmp_path / "float.onnx")
    code = """
import re, sys, dwell, numpy as np
x = np.float32(np.random.rand(1, 8, 128, 128))
dwell.quantize("float.onnx", (x + n / 999 for n in range(int(sys.argv[1]))), "int8.onnx", threads=1)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])"""
    few, many = (int(python("-c", code, count, cwd=tmp_path).stdout) for count in (64, 320))
    # In KiB. Each sample has 512.
    assert many - few < 8 * 1024


def test_a_pretrained_classifier_keeps_its_answers(corpus, tmp_path):
    source = corpus / "classifiers/mobilenetv3_small_100.onnx"
    paths = sorted((corpus / "imagenet").glob("*.jpg"))
    out = tmp_path / "int8.onnx"
    dwell.quantize(source, paths[::16], out, min_speedup=0, threads=1, **IMAGENET)
    models = dwell.load(out), dwell.load(source)
    images = [
        dwell.preprocess(Image.open(path), models[0].inputs[0], **IMAGENET) for path in paths[3::8]
    ]
    ours, theirs = (model(np.concatenate(images)) for model in models)
    assert relative_l2(ours, theirs) < 0.2
    assert np.mean(ours.argmax(1) == theirs.argmax(1)) > 0.85
    steps = models[0].explain({models[0].inputs[0].name: images[0].shape})["steps"]
    work = {
        kind: sum(s["multiply_adds"] for s in steps if s["precision"] == kind)
        for kind in ("int8", "f32")
    }
    assert work["int8"] > 5 * work["f32"]
