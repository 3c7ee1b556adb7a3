"""Compares each device with `reference`, and that with ONNX Runtime, on random ONNX graphs.

`generate` makes a graph from a seed, `compare` says what counts as equal, and `peer` where ONNX
Runtime cannot be followed. Each seed also gives a graph of hard numbers (`numerics`), on which all
devices are held to float64 (`bounds`). `python -m random_graphs` checks any range of seeds.
"""

import os

# ONNX Runtime reads this when it is imported, and otherwise reports usage over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
