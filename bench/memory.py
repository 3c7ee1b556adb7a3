"""A process's resident memory, in millions of bytes."""

from pathlib import Path


def _megabytes(field: str, process: int | str) -> float:
    words = Path(f"/proc/{process}/status").read_text().split()
    return int(words[words.index(field) + 1]) * 1024 / 1e6


def resident_megabytes(process: int | str = "self") -> float:
    return _megabytes("VmRSS:", process)


def peak_megabytes() -> float:
    return _megabytes("VmHWM:", "self")
