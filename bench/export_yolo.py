"""Exports Ultralytics' detectors from their descriptions, with seeded weights."""

import re
import tempfile
from pathlib import Path

import onnx
import torch

from bench.export import export_twin, settle
from bench.suite import Entry, Output

SIDE = 640


def _cut_before_ranking(source: Path, target: Path) -> None:
    """Writes the graph up to the box and scores of every anchor, from which TopK chooses."""
    graph = onnx.load(source).graph
    makers = {name: node for node in graph.node for name in node.output}
    node = next(node for node in graph.node if node.op_type == "TopK")
    while node.op_type != "Split":
        node = makers[node.input[0]]
    onnx.utils.extract_model(source, target, [graph.input[0].name], [node.input[0]])


def _export_float(entry: Entry) -> None:
    from ultralytics import YOLO

    torch.manual_seed(0)
    detector = YOLO(f"{entry.name}.yaml")
    settle(detector.model, SIDE)
    with tempfile.TemporaryDirectory(dir=entry.path.parent) as folder:
        # The exporter writes beside the file that the weights came from.
        detector.model.pt_path = str(Path(folder, f"{entry.name}.pt"))
        # False asks for the head that needs no suppression, where there is one.
        draft = Path(detector.export(format="onnx", imgsz=SIDE, nms=False))
        if entry.output is Output.BEST_ANCHORS:
            _cut_before_ranking(draft, entry.candidates)
        draft.replace(entry.path)


def _decoding_nodes(path: Path) -> list[str]:
    """The head's nodes but its convolutions'. One 8-bit scale cannot hold pixels and scores."""
    names = [node.name for node in onnx.load(path).graph.node]
    head = names[-1].rpartition("/")[0]
    return [name for name in names if re.match(rf"{head}/(?!cv)", name)]


def export_yolo(entry: Entry) -> None:
    if twin := entry.float_twin:
        export_twin(twin.path, entry.path, SIDE, _decoding_nodes(twin.path))
    else:
        _export_float(entry)
