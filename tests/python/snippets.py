"""Finds the code in the README and the docs, and makes stand-ins for the files that it names."""

import ast
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import helper
from PIL import Image

import dwell
from fronts import model_bytes
from heads import constant_model, description, scene
from onnx_models import floats
from tflite_files import VALID, Builder, conv_options, filled

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
CLASSES = 1000


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return self.path.name

    @property
    def blocks(self):
        """Each fenced block's language and code."""
        found = FENCE.findall(self.path.read_text())
        return [(language, textwrap.dedent(code)) for _, language, code in found]

    @property
    def prose(self):
        return FENCE.sub("", self.path.read_text())

    @property
    def uses_ray(self):
        return any(re.search(r"\bray\b", code) for code in self.code("python"))

    def code(self, language):
        return [code for found, code in self.blocks if found == language]


PAGES = [Page(path) for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))]


def write_onnx(path):
    if path.name.startswith("yolo"):
        path.write_bytes(constant_model(scene().v8(), description("detect")))
        return
    nodes = [
        helper.make_node("GlobalAveragePool", ["input"], ["colour"]),
        helper.make_node("Conv", ["colour", "weights"], ["classes"]),
        helper.make_node("Flatten", ["classes"], ["scores"]),
    ]
    shapes = {"input": ["batch", 3, 224, 224]}, {"scores": ["batch", CLASSES]}
    path.write_bytes(model_bytes(nodes, *shapes, weights=floats(CLASSES, 3, 1, 1)))


def write_tflite(path):
    builder = Builder()
    window = {"filterHeight": 224, "filterWidth": 224, "strideH": 1, "strideW": 1}
    pool = filled("Pool2DOptions", padding=VALID, **window)
    colour = builder.add("AVERAGE_POOL_2D", [builder.input([1, 224, 224, 3])], pool)
    layer = [colour, builder.weights([CLASSES, 1, 1, 3]), builder.weights([CLASSES])]
    classes = builder.add("CONV_2D", layer, conv_options())
    builder.add("RESHAPE", [classes, builder.integers([1, CLASSES])])
    path.write_bytes(builder.finish())


def write_photo(path):
    Image.effect_mandelbrot((320, 240), (-2, -1, 1, 1), 20).convert("RGB").save(path)


WRITERS = {
    ".onnx": write_onnx,
    ".tflite": write_tflite,
    ".jpg": write_photo,
    ".png": write_photo,
    ".npy": lambda path: np.save(path, floats(1, 3, 224, 224)),
    ".txt": lambda path: path.write_text("".join(f"class {n}\n" for n in range(CLASSES))),
}


def furnish(page, folder):
    """Writes a tiny 224x224 classifier for each model that the page names, and so on by suffix.

    A model whose name starts with "yolo" is a detector.

    A Python block that starts with `# NAME.py` is saved under that name.
    """
    (folder / "photos").mkdir()
    write_photo(folder / "photos/first.jpg")
    write_photo(folder / "photos/second.png")
    if any("quantize" in code for _, code in page.blocks):
        for level in range(8):
            Image.new("RGB", (32, 24), (30 * level, 99, 250 - 20 * level)).save(
                folder / f"photos/{level}.png"
            )
    for _, code in page.blocks:
        for name in re.findall(r"(?<![\w/.])[\w-]+\.\w+", code):
            if write := WRITERS.get(Path(name).suffix):
                write(folder / name)
        if title := re.match(r"# (\w+\.py)\n", code):
            (folder / title[1]).write_text(code)


def without_cuda(code):
    """PoCL stands in for a GPU."""
    return re.sub(r"\bcuda\b", "opencl", code)


def run_python(page):
    """Runs the page's blocks as one program, and returns the statements that it had to leave out.

    A page may take `dwell`, `np`, a batch of `images` and a camera's `frame` for granted.
    """
    names = {"__name__": "__main__", "dwell": dwell, "np": np}
    names |= {"images": floats(1, 3, 224, 224), "frame": np.zeros((480, 640, 3), np.uint8)}
    left_out = []
    for code in page.code("python"):
        for statement in ast.parse(without_cuda(code)).body:
            text = ast.unparse(statement)
            if re.search(r"\btorch\b", text):
                left_out.append(text)
            else:
                exec(compile(text, f"{page}: {text}", "exec"), names)
    return left_out
