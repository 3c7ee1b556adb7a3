"""The other quantizers. Both write ONNX, and need opset 13 for a scale for each channel."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import onnx
from onnx import version_converter

from bench.quantizing.scores import Array, Outputs


def _modern(source: Path) -> onnx.ModelProto:
    model = onnx.load(source)
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [info for info in model.graph.input if info.name not in weights]
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 7)
    is_old = model.opset_import[0].version < 13
    return version_converter.convert_version(model, 13) if is_old else model


class _Reader:
    """Gives the feeds a few at a time, as ONNX Runtime holds every tensor of those it gets."""

    def __init__(self, feeds: Sequence[Outputs]) -> None:
        self._feeds = feeds
        self._next = iter(feeds)

    def __len__(self) -> int:
        return len(self._feeds)

    def set_range(self, start_index: int, end_index: int) -> None:
        self._next = iter(self._feeds[start_index:end_index])

    def get_next(self) -> Outputs | None:
        return next(self._next, None)


def onnxruntime_quantizer(source: Path, images: Sequence[Array], out: Path) -> None:
    """With its best settings: weights by channel, and ranges by percentile."""
    from onnxruntime import quantization

    model = _modern(source)
    with tempfile.TemporaryDirectory() as folder:
        modern, prepared = Path(folder, "modern.onnx"), Path(folder, "prepared.onnx")
        onnx.save(model, modern)
        quantization.quant_pre_process(modern, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            out,
            _Reader([{model.graph.input[0].name: image} for image in images]),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod.Percentile,
            extra_options={"CalibStridedMinMax": 8},
        )


def nncf_quantizer(source: Path, images: Sequence[Array], out: Path) -> None:
    """With its more accurate preset, and its mode for transformers where that applies."""
    import nncf

    model = _modern(source)
    has_attention = any(node.op_type == "Softmax" for node in model.graph.node)
    quantized = nncf.quantize(
        model,
        nncf.Dataset([{model.graph.input[0].name: image} for image in images]),
        preset=nncf.QuantizationPreset.MIXED,
        subset_size=len(images),
        model_type=nncf.ModelType.TRANSFORMER if has_attention else None,
    )
    onnx.save(quantized, out)


QUANTIZERS: dict[str, Callable[[Path, Sequence[Array], Path], None]] = {
    "ONNX Runtime's": onnxruntime_quantizer,
    "NNCF": nncf_quantizer,
}
