"""The benchmark's check of a detector's answers can fail."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bench.answers import Answers
from bench.engines import Runner
from bench.job import Job
from bench.suite import Entry, Output

JOB = Job(Entry(Path("detector.xml"), output=Output.DETECTIONS), "x", np.zeros(1), {}, 1, "bf16")


def rows(*scores):
    return [np.float32([[[[0, 1, score, 0.1, 0.1, 0.3, 0.3] for score in scores]]])]


def test_only_sure_boxes_count():
    answers = Answers(JOB, rows(0.9, 0.2))
    assert answers.fault(Runner(list, rows(0.9, 0.4))) is None
    assert "is off by" in answers.fault(Runner(list, rows(0.4, 0.2)))


def test_an_input_without_a_sure_box_is_refused():
    with pytest.raises(ValueError, match="finds nothing"):
        Answers(JOB, rows(0.4, 0.2))


def test_large_boxes_hide_no_error_in_scores():
    expected = np.concatenate([np.full((1, 4, 9), 600.0), np.full((1, 3, 9), 0.5)], axis=1)
    entry = Entry(Path("yolo.onnx"), output=Output.ANCHORS)
    answers = Answers(replace(JOB, entry=entry), [expected])
    assert answers.fault(Runner(list, [expected])) is None
    assert answers.fault(Runner(list, [np.where(expected < 1, 0, expected)]))


BOXES = [[600, 600, 602, 602], [100, 200, 104, 206], [300, 100, 305, 108]]
SCORES = [[0.9, 0.1], [0.2, 0.800001], [0.8, 0.799999]]


def ranked(*pairs):
    return np.float32([[[*BOXES[anchor], SCORES[anchor][label], label] for anchor, label in pairs]])


BEST = ranked((0, 0), (1, 1), (2, 0))


def changed(row, column, value):
    rows = BEST.copy()
    rows[0, row, column] = value
    return rows


@pytest.fixture
def best_answers(monkeypatch):
    candidates = np.float32(np.hstack([BOXES, SCORES]))[None]
    monkeypatch.setattr("bench.answers._exact_outputs", lambda job: [candidates])
    entry = Entry(Path("yolo.onnx"), output=Output.BEST_ANCHORS)
    return Answers(replace(JOB, entry=entry, precision="f32"), [BEST])


def test_near_ties_may_swap_places_and_cross_the_cut(best_answers):
    swapped = ranked((0, 0), (2, 0), (1, 1))
    swapped[0, 1:, 4] = 0.8
    for rows in (BEST, swapped, ranked((0, 0), (1, 1), (2, 1))):
        assert best_answers.fault(Runner(list, [rows])) is None


WRONG_RANKINGS = {
    "unsorted": ranked((0, 0), (2, 0), (1, 1)),
    "repeated": ranked((0, 0), (1, 1), (1, 1)),
    "not the best": ranked((0, 0), (1, 1), (1, 0)),
    "too few": ranked((0, 0), (1, 1)),
    "another class": changed(0, 5, 1),
    "no such class": changed(0, 5, 2),
    "score": changed(0, 4, 0.901),
    "size": changed(0, 2, 602.05),
    "NaN": changed(1, 0, np.nan),
}


@pytest.mark.parametrize("rows", WRONG_RANKINGS.values(), ids=WRONG_RANKINGS)
def test_a_wrong_ranking_is_noticed(best_answers, rows):
    assert best_answers.fault(Runner(list, [rows]))
