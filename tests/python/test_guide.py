"""Follows docs/guide.md with the corpus's YOLOX-Nano, and a video made of its photographs."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from fronts import BUILD, PROGRAM
from snippets import ROOT, Page

BLOCKS = Page(ROOT / "docs/guide.md").code("text")
# A command follows a prompt, and goes on in the next line after a pipe.
COMMANDS = re.findall(r"^\$ ((?:.*\|\n)*.*)", "".join(BLOCKS), re.MULTILINE)
FRAMES = 12


@pytest.fixture
def folder(corpus, tmp_path):
    """What the reader brings, downloads or copies from the page."""
    shutil.copy(corpus / "detectors/yolox_nano.onnx", tmp_path)
    shutil.copy(corpus / "images/astronaut.jpg", tmp_path / "photo.jpg")
    size = (1280, 720)
    video = cv2.VideoWriter(str(tmp_path / "clip.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 1, size)
    for photo in [tmp_path / "photo.jpg", *sorted(corpus.glob("imagenet/*.jpg"))][:FRAMES]:
        video.write(cv2.resize(cv2.imread(str(photo)), size))
    video.release()
    for code in BLOCKS:
        if title := re.match(r"# (\w+\.py)\n", code):
            (tmp_path / title[1]).write_text(code)
    return tmp_path


def output_of(command, folder):
    if command.startswith("dwell quantize"):
        # No layer then stays in float. Choosing those is slow, and ends in a check of the speed.
        command += " --max-error 1"
    environment = os.environ | {
        "PATH": f"{PROGRAM.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(BUILD / "python"),
    }
    options = {"cwd": folder, "env": environment, "stdin": subprocess.DEVNULL, "text": True}
    return subprocess.check_output(["bash", "-o", "pipefail", "-c", command], **options)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
def test_the_guide_ends_with_a_quantized_detector_that_finds_the_person(folder):
    printed = {each: output_of(each, folder) for each in COMMANDS if not each.startswith("curl ")}

    def printed_by(part):
        [text] = [text for command, text in printed.items() if part in command]
        return text.splitlines()

    for model in ("yolox_nano.onnx", "yolox_nano_int8.onnx"):
        score, kind, *_ = printed_by(f"dwell run {model} photo.jpg")[1].split()
        assert kind == "0"
        assert float(score) > 0.8
    assert (folder / "out/photo.drawn.png").exists()

    piped = [json.loads(line) for line in printed_by("yuv4mpegpipe")]
    watched = [ast.literal_eval(line) for line in printed_by("python watch.py")]
    assert len(piped) == len(watched) == FRAMES
    assert piped[0]["boxes"][0]["index"] == watched[0][0][0] == 0
