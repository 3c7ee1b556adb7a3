"""Runs one seed's two graphs everywhere, and lists what differs."""

import os
from unittest import mock

import numpy as np

import dwell
from random_graphs import peer
from random_graphs.compare import difference, magnitudes
from random_graphs.generate import generate, generate_numeric

PEER = "onnxruntime"


def run(sample, device):
    with mock.patch.dict(os.environ, sample.environment):
        model = dwell.load(sample.model.SerializeToString(), device, threads=sample.threads)
        return model.run(sample.feeds)


class Trial:
    def __init__(self, seed):
        self.sample = generate(seed)
        self.contents = self.sample.model.SerializeToString()
        reference = dwell.load(self.contents, "reference", outputs=list(self.sample.tensors))
        self.expected = reference.run(self.sample.feeds)
        self.magnitudes = magnitudes(self.sample.model.graph, self.expected)

    def against_device(self, device):
        results = run(self.sample, device)
        expected = self.expected
        if self.quantizes_nan():
            # Its byte depends on whether an earlier maximum runs on bytes, which asking for the
            # tensors in between prevents.
            expected = dwell.load(self.contents, "reference").run(self.sample.feeds)
        for name in (output.name for output in self.sample.model.graph.output):
            exact = self.sample.tensors[name].exact
            yield from self.compare(name, results[name], expected[name], exact)

    def quantizes_nan(self):
        return any(
            node.op_type == "QuantizeLinear" and np.isnan(self.expected.get(node.input[0], 0)).any()
            for node in self.sample.model.graph.node
        )

    def against_peer(self):
        for name, tensor in self.sample.tensors.items():
            if self.expected[name].shape != tensor.shape:
                yield f"{name}: reference has {self.expected[name].shape}, not {tensor.shape}"
        for name, array, ignored in peer.run_layers(self.sample, self.expected):
            tensor = self.sample.tensors[name]
            # It computes a QDQ layer in float, and so may round to the other neighbour.
            exact = tensor.exact and not tensor.quantization
            yield from self.compare(name, array, self.expected[name], exact, ignored)

    def compare(self, name, array, expected, exact, ignored=False):
        magnitude = self.magnitudes[name]
        if found := difference(array, expected, exact=exact, magnitude=magnitude, ignored=ignored):
            yield f"{name}: {found}"


def mismatches(seed, engines):
    return against_reference(seed, engines) + against_float64(seed, engines)


def against_float64(seed, engines):
    """One line for each device, `reference` too, that refuses the graph or leaves its bounds."""
    sample = generate_numeric(seed)
    lines = []
    for device in ["reference", *(engine for engine in engines if engine != PEER)]:
        try:
            (result,) = run(sample, device).values()
            problem = sample.bounds.breach(result)
        except dwell.Error as error:
            problem = repr(error)
        if problem:
            lines.append(f"seed {seed}, hard numbers, {device}: {problem}")
    return lines


def against_reference(seed, engines):
    """One line for each engine that refuses the graph or disagrees with `reference`."""
    try:
        trial = Trial(seed)
    except dwell.Error as error:
        return [f"seed {seed}, reference: {error}"]
    lines = []
    for engine in engines:
        try:
            found = trial.against_peer() if engine == PEER else trial.against_device(engine)
            problem = next(found, None)
        except Exception as error:
            problem = repr(error)
        if problem:
            lines.append(f"seed {seed}, {engine}: {problem}")
    return lines
