"""The check of includes that `make lint` runs."""

from pathlib import Path

import pytest

from fronts import python

SCRIPT = Path(__file__).parents[2] / "scripts/check_layers.py"


@pytest.mark.parametrize(
    ("file", "allowed", "forbidden"),
    [
        ("src/ops/a.cpp", '"graph/graph.h"', '"plan/plan.h"'),
        ("src/base/a.cpp", '"dwell/error.h"', '"graph/shape.h"'),
        ("src/platform/a.cpp", '"base/errors.h"', '"cpu/target.h"'),
        ("src/ops/a.h", '"ops/op.h"', "<passes/list.h>"),
        ("src/ops/a.cpp", "<sys/mman.h>", '"../plan/plan.h"'),
        ("src/cpu/conv/a.cpp", '"plan/plan.h"', '"gpu/device.h"'),
        ("src/gpu/a.cpp", '"gpu/device.h"', '"cpu/device.h"'),
        ("src/formats/onnx/a.cpp", '"formats/onnx/proto.h"', '"formats/tflite/file.h"'),
        ("src/formats/a.cpp", '"formats/builder.h"', '"formats/onnx/proto.h"'),
        ("include/dwell/a.h", '"dwell/tensor.h"', '"graph/shape.h"'),
        ("cli/data/a.cpp", '"vision/framing.h"', '"ops/math/cast.h"'),
        ("c/a.cpp", '"dwell/task.h"', '"runtime/run.h"'),
        ("cli/a.cpp", '"inspect/trace.h"', '"base/errors.h"'),
        ("src/runtime/a.cpp", '"plan/plan.h"', '"inspect/probe.h"'),
        ("python/src/a.cpp", '"dwell/model.h"', '"runtime/engine.h"'),
    ],
)
def test_only_the_forbidden_include_is_reported(tmp_path, file, allowed, forbidden):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"#include {allowed}\n#include {forbidden}\n")
    [fault] = python(SCRIPT, tmp_path, status=1).stderr.splitlines()
    assert fault.startswith(f"{file}:2: cannot include {forbidden[1:-1]}")
