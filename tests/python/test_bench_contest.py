"""A race outlives a peer that fails, and fails if Dwell does."""

import os
import signal
from dataclasses import replace

import onnx
import pytest

from bench.contest import LEAD, Rules, contest
from bench.engines import ONNXRUNTIME, Peer, load_onnxruntime
from bench.suite import Entry, Origin

RULES = Rules("float32", threads=1, seconds=0)


def write_model(path, operator="Relu"):
    text = f"""<ir_version: 8, opset_import: ["": 17]>
        graph (float[1, 3, 8, 8] x) => (float[1, 3, 8, 8] y) {{ y = {operator}(x) }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    return Entry(path)


@pytest.fixture
def entry(tmp_path):
    return write_model(tmp_path / "relu.onnx")


def crash_on_relu(job):
    if job.entry.name == "relu":
        os.kill(os.getpid(), signal.SIGKILL)
    return load_onnxruntime(job)


def answer_wrongly(job):
    runner = load_onnxruntime(job)
    return replace(runner, outputs=[2 * output for output in runner.outputs])


def test_a_peer_that_crashes_misses_only_that_model(entry, tmp_path):
    fragile = Peer("Fragile", "", (".onnx",), crash_on_relu)
    entries = [entry, write_model(tmp_path / "tanh.onnx", "Tanh")]
    table = contest(RULES, entries, [fragile, ONNXRUNTIME])
    assert table.notes == ["Fragile crashes on relu."]
    assert list(table.values("Fragile")) == ["tanh"]
    assert list(table.values(LEAD)) == ["relu", "tanh"]
    assert not table.failed


def throw(job):
    raise IndexError(job.entry.name)


def test_a_peer_that_throws_is_noted(entry):
    table = contest(RULES, [entry], [Peer("Touchy", "", (".onnx",), throw)])
    assert table.notes == ["Touchy raises IndexError on relu."] and not table.failed


def test_a_wrong_conversion_does_not_race(entry):
    direct = Peer("Direct", "", (".onnx",), answer_wrongly)
    converted = replace(direct, name="Converted", converts=True)
    table = contest(RULES, [entry], [direct, converted])
    assert table.values("Direct") and not table.values("Converted")
    assert len(table.notes) == 2 and not table.failed
    assert not converted.reads(replace(entry, origin=Origin.ONNXRUNTIME))


def test_a_refusal_by_dwell_is_listed_and_fails(entry, tmp_path):
    odd = write_model(tmp_path / "odd.onnx", "NoSuchOperator")
    table = contest(RULES, [odd, entry], [ONNXRUNTIME])
    assert table.failed and "**Dwell refuses** odd" in table.markdown()
    assert list(table.rows) == ["relu"]
