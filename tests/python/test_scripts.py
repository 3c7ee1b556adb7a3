"""The check of vector objects, and the fit of the cost models."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from fronts import convolution, program, python, saved

SCRIPTS = Path(__file__).parents[2] / "scripts"
CALLER = "namespace dwell::avx2 {{ {} int call() {{ return {}; }} }}"


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        (CALLER.format("inline int own() { return 1; }", "own()"), None),
        ("inline int shared() { return 1; }" + CALLER.format("", "shared()"), "shared()"),
        (CALLER.format("int start(); int first = start();", "first"), "a static initializer"),
    ],
)
def test_shared_functions_and_initializers_are_found(tmp_path, source, fault):
    folder = tmp_path / "src/cpu/CMakeFiles/dwell_cpu_avx2.dir"
    folder.mkdir(parents=True)
    command = ["c++", "-std=c++20", "-xc++", "-c", "-o", folder / "a.o", "-"]
    subprocess.run(command, input=source, text=True, check=True)
    lines = python(SCRIPTS / "check_symbols.py", tmp_path, status=1 if fault else 0).stderr
    assert lines.endswith(f"{fault}\n") if fault else not lines


def factors_from(profile):
    report = python(SCRIPTS / "fit_costs.py", profile).stdout
    return {term: float(factor) for term, factor in re.findall(r"(\w+) .* x ([\d.]+)", report)}


def test_the_fit_finds_the_prices_that_made_the_times(tmp_path):
    steps = [
        {"estimate_ms": {"arithmetic": a, "barrier": b}, "ms": 0.5 * a + 3 * b}
        for a, b in np.random.default_rng(0).uniform(0, 1, (500, 2)) ** 3
    ]
    profile = saved(tmp_path / "profile.json", json.dumps({"steps": steps}).encode())
    assert factors_from(profile) == pytest.approx({"arithmetic": 0.5, "barrier": 3}, rel=0.02)


def test_the_fit_reads_a_profile(tmp_path):
    model = saved(tmp_path / "model.onnx", convolution())
    profile = program("bench", model, "--profile", "--json", "--shape", "1x8x16x16").stdout
    factors = factors_from(saved(tmp_path / "profile.json", profile.encode()))
    assert {"arithmetic", "memory_byte", "barrier"} <= set(factors)
