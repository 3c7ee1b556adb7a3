"""The peers, by their names on the command line."""

import importlib.metadata
from collections.abc import Sequence
from pathlib import Path

from bench.engines import LITERT, ONNXRUNTIME, OPENVINO, Peer
from bench.ncnn_peer import ncnn_peer

PEER_NAMES = ("onnxruntime", "openvino", "litert", "ncnn")


def select_peers(names: Sequence[str], cache: Path) -> list[Peer]:
    peers = zip(PEER_NAMES, (ONNXRUNTIME, OPENVINO, LITERT, ncnn_peer(cache)), strict=True)
    return [peer for name, peer in peers if name in names]


def describe_versions(peers: Sequence[Peer]) -> str:
    versions = (f"{peer.name} {importlib.metadata.version(peer.package)}" for peer in peers)
    return f"With {', '.join(versions)}."
