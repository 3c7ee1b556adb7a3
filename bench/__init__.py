"""Races Dwell against other engines. Run `python -m bench --help` from the repository's root.

`suite` lists the models, `engines` gives every engine one interface, `race` checks their answers
and times them in turns, and `sections` makes one table of each question. `publish` keeps the
tables in the docs, and sums them up.
"""

import os
import sys

# The peers read these when they are imported. Otherwise they report usage over the network, or
# install packages.
os.environ.update(ORT_DISABLE_TELEMETRY="1", YOLO_AUTOINSTALL="false", YOLO_OFFLINE="true")


def block_openvino_converter() -> None:
    """`import openvino` would import it too, and it then reports usage over the network."""
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
