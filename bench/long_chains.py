"""A chain of any number of small convolutions, in TFLite and in OpenVINO IR."""

from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SIDE = 4
WEIGHTS = np.full((SIDE, SIDE), 0.25, np.float32).tobytes()


def _table(kind: str, **fields: Any) -> Any:
    table = getattr(schema, f"{kind}T")()
    vars(table).update(fields)
    return table


def tflite_chain(nodes: int) -> bytes:
    images = [_table("Tensor", name=f"t{i}", shape=[1, SIDE, SIDE, SIDE]) for i in range(nodes + 1)]
    weights = _table("Tensor", name="weights", shape=[SIDE, 1, 1, SIDE], buffer=1)
    options = {
        "builtinOptionsType": schema.BuiltinOptions.Conv2DOptions,
        "builtinOptions": _table("Conv2DOptions", strideH=1, strideW=1),
    }
    operators = [
        _table("Operator", inputs=[index, len(images)], outputs=[index + 1], **options)
        for index in range(nodes)
    ]
    code = schema.BuiltinOperator.CONV_2D
    graph = _table(
        "SubGraph", tensors=[*images, weights], inputs=[0], outputs=[nodes], operators=operators
    )
    model = _table(
        "Model",
        version=3,
        operatorCodes=[_table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[graph],
        buffers=[_table("Buffer"), _table("Buffer", data=np.frombuffer(WEIGHTS, np.uint8))],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def ir_chain(folder: Path, nodes: int) -> Path:
    layers: list[str] = []
    edges: list[str] = []

    def add(kind: str, data: str, *sources: int) -> int:
        number = len(layers)
        ports = "".join(f'<port id="{port + 1}"/>' for port in range(len(sources)))
        output = "" if kind == "Result" else '<output><port id="0" precision="FP32"/></output>'
        layers.append(
            f'<layer id="{number}" name="layer{number}" type="{kind}" version="opset1">'
            f"<data {data}/><input>{ports}</input>{output}</layer>"
        )
        edges.extend(
            f'<edge from-layer="{source}" from-port="0" to-layer="{number}" to-port="{port + 1}"/>'
            for port, source in enumerate(sources)
        )
        return number

    x = add("Parameter", f'element_type="f32" shape="1,{SIDE},{SIDE},{SIDE}"')
    place = f'offset="0" size="{len(WEIGHTS)}"'
    weights = add("Const", f'element_type="f32" shape="{SIDE},{SIDE},1,1" {place}')
    window = 'strides="1,1" dilations="1,1" pads_begin="0,0" pads_end="0,0"'
    for _ in range(nodes):
        x = add("Convolution", window, x, weights)
    add("Result", "", x)
    (folder / "chain.bin").write_bytes(WEIGHTS)
    body = f"<layers>{''.join(layers)}</layers><edges>{''.join(edges)}</edges>"
    (folder / "chain.xml").write_text(f'<net name="chain" version="11">{body}</net>')
    return folder / "chain.xml"
