"""The benchmark's check of a detector's answers can fail."""

from pathlib import Path

import numpy as np
import pytest

from bench.answers import Answers
from bench.engines import Runner
from bench.job import Job
from bench.suite import Entry

JOB = Job(Entry(Path("detector.xml"), lists_boxes=True), "x", np.zeros(1), {}, 1, "bf16")


def rows(*scores):
    return [np.float32([[[[0, 1, score, 0.1, 0.1, 0.3, 0.3] for score in scores]]])]


def test_only_sure_boxes_count():
    answers = Answers(JOB, rows(0.9, 0.2))
    assert answers.fault(Runner(list, rows(0.9, 0.4))) is None
    assert "is off by" in answers.fault(Runner(list, rows(0.4, 0.2)))


def test_an_input_without_a_sure_box_is_refused():
    with pytest.raises(ValueError, match="finds nothing"):
        Answers(JOB, rows(0.4, 0.2))
