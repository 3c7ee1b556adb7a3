import os

import pytest

from helpers import CORPUS, DEVICES, ISAS

# ONNX Runtime reads this when it is imported, and otherwise reports usage over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# So that a test gets the threads that it asks for, however small the machine.
os.environ["DWELL_OVERSUBSCRIBE"] = "1"


@pytest.fixture(scope="session")
def corpus():
    """The folder that holds `models` and `images`."""
    if not CORPUS.is_dir():
        pytest.skip(f"no corpus at {CORPUS}: set DWELL_CORPUS")
    return CORPUS


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(params=ISAS)
def isa(request, monkeypatch):
    """Holds the models that the test loads to each instruction set in turn."""
    monkeypatch.setenv("DWELL_MAX_ISA", request.param)
    return request.param
