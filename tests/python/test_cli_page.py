"""The page of `dwell explain --html`, as headless Chromium lays it out."""

import html
import json
import re
import subprocess
from itertools import pairwise

import numpy as np
import pytest
from onnx import TensorProto, helper

from fronts import json_lines, model_bytes, on_terminal, program, saved

AWKWARD = "</script><!--<img src=x onerror=\"document.title='lost'\">{{data}}&amp;" + "w" * 300
BLOCKS = 100

# Runs after the page's own script, and reports what a reader would see.
SURVEY = """<script>
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const box = (element) => element.getBoundingClientRect().toJSON();
document.body.dataset.survey = JSON.stringify({
  title: document.title,
  images: all("img").length,
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  lines: all(".node").map(box),
  dots: all("#edges circle").map(box),
  detours: document.querySelector("#edges path").getAttribute("d").match(/Q/g)?.length / 2,
  bars: all("#times a").map(box),
  blocks: all("#arena a").map(box),
  precisions: all("#precisions > div").map((row) => row.textContent),
  advice: all("#advice > li").map((item) => item.textContent),
  slowest: all("#slowest a").map((link) => link.hash),
  summaryEnd: box(document.querySelector("#summary")).bottom,
  chartStart: box(document.querySelector("#times")).top,
  rows: all("#rows > .row").map((row) => ({
    names: all(".node .name", row).map((name) => name.textContent),
    kernels: all("summary code", row).map((kernel) => kernel.textContent),
    is_fused: all(".fused", row).length > 0,
    text: row.textContent,
  })),
});
</script>"""


def survey(page):
    copy = saved(page.with_name("survey.html"), page.read_bytes() + SURVEY.encode())
    command = ["chromium-headless-shell", "--no-sandbox", "--disable-gpu", "--window-size=1000,800"]
    command += ["--disable-background-networking", "--disable-component-update"]
    command += [f"--user-data-dir={page.parent / 'profile'}", "--dump-dom", copy.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search('<body data-survey="([^"]*)"', dom)[1]))


def residual_network():
    """500 nodes."""
    nodes = []

    def add(kind, *inputs, **attributes):
        name = f"{kind}{len(nodes)}"
        label = AWKWARD if len(nodes) == 1 else name
        nodes.append(helper.make_node(kind, inputs, [name], name=label, **attributes))
        return name

    x = "x"
    for _ in range(BLOCKS):
        wide = add("Relu", add("Conv", x, "a"))
        x = add("Add", x, add("Conv", add("Conv", wide, "b", group=96, pads=[1] * 4), "c"))
    shapes = {"a": (96, 16, 1, 1), "b": (96, 1, 3, 3), "c": (16, 96, 1, 1)}
    weights = {name: np.full(shape, 0.01, np.float32) for name, shape in shapes.items()}
    shape = [1, 16, 56, 56]
    return model_bytes(nodes, {"x": shape}, {x: shape}, **weights)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("page") / "<b>.onnx", residual_network())


@pytest.fixture(scope="module")
def plan(model):
    return json_lines("explain", model, "--threads", "1", "--html", model.with_suffix(".html"))[0]


@pytest.fixture(scope="module")
def seen(model, plan):
    return survey(model.with_suffix(".html"))


def test_each_step_stands_beside_its_nodes(plan, seen):
    inputs, *rows = seen["rows"]
    assert inputs["names"] == ["x"]
    assert [row["names"] for row in rows] == [step["nodes"] for step in plan["steps"]]
    for row, step in zip(rows, plan["steps"], strict=True):
        assert " + ".join(row["kernels"]) == step["kernel"]
        assert row["is_fused"] == (len(row["kernels"]) > 1)
        assert f"{step['precision']}, {step['layout']}" in row["text"]
        assert ("its floor" if step["multiply_adds"] else "GB/s") in row["text"]


def data_of(page):
    return json.loads(re.search('"application/json">(.*)</script>', page.read_text())[1])


def test_opens_with_a_summary(model, seen):
    steps = data_of(model.with_suffix(".html"))["steps"]
    slowest = sorted(range(len(steps)), key=lambda index: -steps[index]["ms"])[:6]
    assert seen["slowest"] == [f"#step-{index}" for index in slowest]
    assert seen["precisions"] == [f"f32100% in {len(steps)} steps"]
    assert any("quantize the model" in advice for advice in seen["advice"])
    assert seen["summaryEnd"] < seen["chartStart"]


def test_a_quantized_yolo_is_shown_to_run_in_8_bits(corpus, tmp_path):
    page = tmp_path / "page.html"
    program("explain", corpus / "detectors/yolo11n_int8.xml", "--html", page)
    steps, seen = data_of(page)["steps"], survey(page)
    in_8_bits = [step["precision"] == "int8" for step in steps]
    for row, is_integer in zip(seen["rows"][1:], in_8_bits, strict=True):
        assert not (is_integer and re.search("float32|in float", row["text"])), row["text"]
    share = np.dot([step["ms"] for step in steps], in_8_bits) / sum(step["ms"] for step in steps)
    [shown] = re.findall(rf"int8([\d.]+)% in {sum(in_8_bits)} steps", " ".join(seen["precisions"]))
    assert float(shown) == pytest.approx(100 * share, abs=0.51)
    assert not any("quantize the model" in advice for advice in seen["advice"])


def test_says_what_was_turned_down(seen):
    fused = [row["text"] for row in seen["rows"] if row["is_fused"]]
    assert len(fused) == BLOCKS
    assert all(re.search(r"Turned down:.*: estimated at [\d.]+ times", text) for text in fused)
    assert all("Not fused further: " in text for text in fused)
    assert "has to be stored" in fused[0]


def test_500_nodes_stay_readable(plan, seen):
    assert seen["overflow"] == 0
    lines = sorted(seen["lines"], key=lambda line: line["top"])
    assert len(lines) == 1 + 5 * BLOCKS
    assert all(a["top"] + 18 <= a["bottom"] <= b["top"] for a, b in pairwise(lines))
    for dot, line in zip(seen["dots"], seen["lines"], strict=True):
        assert line["top"] < dot["top"] < line["bottom"]
    assert seen["detours"] == BLOCKS
    assert len(seen["bars"]) == len(plan["steps"])
    assert len(seen["blocks"]) >= BLOCKS
    assert min(block["width"] for block in seen["bars"] + seen["blocks"]) > 3


def test_names_stay_text_and_the_page_needs_nothing_else(model, seen):
    assert any(AWKWARD in row["names"] for row in seen["rows"])
    assert (seen["title"], seen["images"]) == ("<b>.onnx", 0)
    assert not re.search(r"https?:|url\(|<link|<\w+ src=", model.with_suffix(".html").read_text())


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_steps_outside_a_plan_are_shown_too(tmp_path, device):
    nodes = [
        helper.make_node("Relu", ["x"], ["kept"], name="keep"),
        helper.make_node("NonZero", ["kept"], ["places"], name="find"),
        helper.make_node("Cast", ["places"], ["y"], name="cast", to=TensorProto.FLOAT),
    ]
    model = saved(tmp_path / "model.onnx", model_bytes(nodes, {"x": [3]}, {"y": [1, "found"]}))
    program("explain", model, "--device", device, "--html", tmp_path / "page.html")
    rows = survey(tmp_path / "page.html")["rows"]
    assert [row["names"] for row in rows] == [["x"], ["keep"], ["find"], ["cast"]]
    assert "search" in rows[-2]["text"]
    assert "µs" in rows[-1]["text"]


def test_the_text_form_fits_a_terminal(model):
    assert max(map(len, program("explain", model).stdout.splitlines())) <= 100
    assert max(map(len, on_terminal("explain", model, columns=80).splitlines())) <= 80
