"""Inputs, as [count, 3, height, width] in 0 to 1."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.drafts import draft_of


def make_images(count: int, height: int, width: int, seed: int = 0) -> NDArray[np.float32]:
    """Seeded stand-ins for photographs, with patches of every size."""
    random = np.random.default_rng(seed)
    images = np.zeros((count, 3, height, width))
    for side in (1, 2, 4, 8, 16, 32, 64):
        patches = random.normal(size=(count, 3, height // side + 1, width // side + 1))
        images += patches.repeat(side, axis=2).repeat(side, axis=3)[:, :, :height, :width]
    return np.clip(0.5 + images / 10, 0, 1).astype(np.float32)


def decode_photograph(source: Path, target: Path) -> None:
    """Saves the pixels as .npy, so that later runs need no image library."""
    from PIL import Image

    with Image.open(source) as image, draft_of(target) as draft:
        np.save(draft, np.asarray(image.convert("RGB")))


def read_photograph(path: Path, height: int, width: int) -> NDArray[np.float32]:
    pixels = np.load(path)
    rows = np.arange(height) * pixels.shape[0] // height
    columns = np.arange(width) * pixels.shape[1] // width
    return np.asarray(pixels[rows][:, columns].transpose(2, 0, 1)[None] / 255, np.float32)
