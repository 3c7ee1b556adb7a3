"""Writes small OpenVINO IR files, and runs them in Dwell and in OpenVINO."""

import sys
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pytest

import dwell

TYPES = {"float32": "f32", "float16": "f16", "int8": "i8", "uint8": "u8"}
TYPES |= {"int32": "i32", "int64": "i64", "uint64": "u64", "bool": "boolean"}
PRECISIONS = {"f32": "FP32", "f16": "FP16", "boolean": "BOOL"}


def floats(*shape, seed=0, low=-2, high=2):
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape).astype(np.float32)


def spell(value):
    if isinstance(value, list | tuple):
        return ",".join(map(spell, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def child(parent, tag, **attributes):
    return SubElement(parent, tag, {name: spell(value) for name, value in attributes.items()})


@dataclass
class Port:
    layer: Element
    element: Element

    def declare(self, *shape, **attributes):
        """Gives the port its sizes, or attributes such as `names`."""
        for size in shape:
            child(self.element, "dim").text = str(size)
        self.element.attrib |= attributes
        return self


class Net:
    def __init__(self, version=11):
        self.is_legacy = version < 10
        self.root = Element("net", name="test", version=str(version))
        self.layers = child(self.root, "layers")
        self.edges = child(self.root, "edges")
        self.data = bytearray()
        self.feed = []

    def store(self, array):
        place = {"offset": len(self.data), "size": array.nbytes}
        self.data += array.tobytes()
        return place

    def add(self, kind, /, *inputs, opset=1, outputs=1, blobs=None, name=None, **attributes):
        """Returns the output, or a list of them. An input that is no port becomes a constant."""
        inputs = [x if isinstance(x, Port) else self.constant(x) for x in inputs]
        number = len(self.layers)
        layer = child(self.layers, "layer", id=number, name=name or f"layer{number}", type=kind)
        if not self.is_legacy:
            layer.set("version", f"opset{opset}")
        child(layer, "data", **attributes)
        ports = child(layer, "input")
        for index, source in enumerate(inputs):
            child(ports, "port", id=index)
            ends = {"from-layer": source.layer.get("id"), "from-port": source.element.get("id")}
            child(self.edges, "edge", **ends, **{"to-layer": number, "to-port": index})
        ports = child(layer, "output")
        ids = range(len(inputs), len(inputs) + outputs)
        results = [Port(layer, child(ports, "port", id=i, precision="FP32")) for i in ids]
        holder = child(layer, "blobs") if blobs else None
        for tag, array in (blobs or {}).items():
            precision = PRECISIONS[TYPES[array.dtype.name]]
            child(holder, tag, **self.store(array), precision=precision)
        return results[0] if outputs == 1 else results

    def constant(self, value):
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        if self.is_legacy:
            return self.add("Const", blobs={"custom": array}).declare(*array.shape)
        kind = TYPES[array.dtype.name]
        port = self.add("Const", element_type=kind, shape=array.shape, **self.store(array))
        return port.declare(*array.shape, precision=PRECISIONS.get(kind, kind.upper()))

    def input(self, array, shape=None, name=None):
        self.feed.append(array)
        if self.is_legacy:
            return self.add("Input", name=name).declare(*array.shape)
        kind = TYPES[array.dtype.name]
        return self.add("Parameter", name=name, element_type=kind, shape=shape or array.shape)

    def body(self):
        """A net for a layer of this one to run, with the same .bin file."""
        inner = Net()
        inner.data = self.data
        return inner

    def results(self, *ports):
        for port in ports:
            self.add("Result", port, outputs=0)
        return self

    def save(self, folder):
        (folder / "model.bin").write_bytes(self.data)
        (folder / "model.xml").write_bytes(tostring(self.root))
        return folder / "model.xml"

    def run(self, folder, device="cpu"):
        results = dwell.load(self.save(folder), device=device)(*self.feed)
        return list(results) if isinstance(results, tuple) else [results]


def run_openvino(path, feed, in_float=False):
    # Its model converter, which is not needed here, reports usage over the network when imported.
    sys.modules["openvino.tools.ovc"] = None
    openvino = pytest.importorskip("openvino")
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    if in_float:
        # Without VNNI, its integer kernels saturate on weights that use all 8 bits.
        settings["LP_TRANSFORMS_MODE"] = "NO"
    return list(openvino.Core().compile_model(path, "CPU", settings)(feed).values())


def assert_close(actual, expected, tolerance=1e-5):
    assert [x.shape for x in actual] == [np.shape(x) for x in expected]
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def assert_like_openvino(net, folder):
    expected = run_openvino(net.save(folder), net.feed)
    for device in ("reference", "cpu"):
        actual = net.run(folder, device)
        assert [x.dtype for x in actual] == [x.dtype for x in expected]
        assert_close(actual, expected)
