"""Names the hardware, so that its figures are kept apart from those of other machines."""

import os
import re
from pathlib import Path


def _generation(family: str, flags: list[str]) -> str | None:
    """A virtual machine's processor is often called no more than "AMD EPYC"."""
    if "amx_tile" in flags:
        return "AMX"
    return {"25": "Zen 4" if "avx512f" in flags else "Zen 3", "26": "Zen 5"}.get(family)


def describe_machine() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    name = " ".join(re.sub(r"\((R|TM)\)", "", fields.get("model name", "Unknown CPU")).split())
    if generation := _generation(fields.get("cpu family", ""), fields.get("flags", "").split()):
        name += f" ({generation})"
    return f"{name}, {os.cpu_count()} CPUs"
