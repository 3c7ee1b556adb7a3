"""Layers that only move elements. The planner turns most of them into views."""

import math

import numpy as np

from random_graphs.draft import MOST_ELEMENTS, need


def moved(draft, x, name, shape):
    return draft.result(x, name, shape, selects=True)


def any_axis(draft, x):
    """Favours the channels, and counts from either end."""
    need(x.rank > 0)
    axis = 1 if x.rank == 4 and draft.chance(0.5) else draft.randrange(x.rank)
    return axis - draft.choice([0, x.rank])


def resized(shape, axis, size):
    shape = list(shape)
    shape[axis] = size
    return shape


def identity(draft, x):
    return moved(draft, x, draft.add("Identity", x), x.shape)


def transpose(draft, x, order=None):
    need(x.rank > 1)
    order = order or draft.sample(range(x.rank), x.rank)
    return moved(draft, x, draft.add("Transpose", x, perm=order), [x.shape[axis] for axis in order])


def reshape(draft, x):
    shape, rest = [], x.size
    for _ in range(draft.choice([0, 1, 2, 3, 3, 3, 4])):
        shape.append(draft.choice([size for size in range(1, 71) if rest % size == 0]))
        rest //= shape[-1]
    shape.insert(draft.randint(0, len(shape)), rest)
    if x.size == 0:
        return moved(draft, x, draft.add("Reshape", x, shape, allowzero=1), shape)
    target = resized(shape, draft.randrange(len(shape)), -1) if draft.chance(0.5) else shape
    return moved(draft, x, draft.add("Reshape", x, target), shape)


def flatten(draft, x):
    need(x.rank > 1)
    axis = draft.randrange(1, x.rank)
    if x.size == 0 or draft.chance(0.4):
        shape = math.prod(x.shape[:axis]), math.prod(x.shape[axis:])
        return moved(draft, x, draft.add("Flatten", x, axis=axis), shape)
    target = draft.add("Concat", draft.add("Shape", x.name, end=axis), [-1], axis=0)
    shape = *x.shape[:axis], math.prod(x.shape[axis:])
    return moved(draft, x, draft.add("Reshape", x, target), shape)


def change_rank(draft, x):
    shape = list(x.shape)
    if 1 in shape and draft.chance(0.5):
        axis = shape.index(1)
        return moved(draft, x, draft.add("Squeeze", x, [axis]), shape[:axis] + shape[axis + 1 :])
    need(x.rank < 5)
    axis = draft.randint(0, x.rank)
    return moved(draft, x, draft.add("Unsqueeze", x, [axis]), [*shape[:axis], 1, *shape[axis:]])


def cut(draft, x):
    shape, ranges = list(x.shape), []
    for axis in sorted({any_axis(draft, x) % x.rank for _ in range(draft.randint(1, 3))}):
        size, step = shape[axis], draft.choice([1, 1, 1, 1, 2, 2, 3, -1, -2])
        low, high = sorted(draft.sample(range(size + 1), 2)) if size else (0, 0)
        if draft.chance(0.3):
            low, high = 0, size
        elif draft.chance(0.08):
            low = high
        begin, end = (low, high) if step > 0 else (high - 1, low - 1 - size)
        shape[axis] = len(range(size)[begin:end:step])
        ranges.append((begin, 2**62 if step > 0 and end == size else end, axis, step))
    return moved(draft, x, draft.add("Slice", x, *zip(*ranges, strict=True)), shape)


def split(draft, x, axis=None, sizes=None):
    axis = any_axis(draft, x) if axis is None else axis
    if sizes is None:
        cuts = sorted(draft.randint(0, x.shape[axis]) for _ in range(draft.randint(1, 2)))
        sizes = np.diff([0, *cuts, x.shape[axis]]).tolist()
    names = draft.add("Split", x, sizes, axis=axis, outputs=len(sizes))
    return [
        moved(draft, x, name, resized(x.shape, axis, size))
        for name, size in zip(names, sizes, strict=True)
    ]


def join(draft, parts, axis):
    need(len({bool(part.quantization) for part in parts}) == 1)
    shape = resized(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    least_exact = min(parts, key=lambda part: part.exact)
    return moved(draft, least_exact, draft.add("Concat", *parts, axis=axis), shape)


def concat(draft, x):
    axis = any_axis(draft, x)
    sizes = [other.shape[axis] for other in draft.tensors if other.rank == x.rank]
    parts = [x]
    for _ in range(draft.choice([0, 1, 1, 1, 2, 3])):
        size = draft.choice([x.shape[axis], draft.choice(sizes), draft.randint(0, 9)])
        parts.append(draft.partner(x, resized(x.shape, axis, size)))
    draft.shuffle(parts)
    return join(draft, parts, axis)


def gather(draft, x):
    axis = any_axis(draft, x) % x.rank
    size = x.shape[axis]
    need(size > 0)
    if draft.chance(0.4):
        indices = draft.numbers.permutation(size)[: draft.choice([size, draft.randint(1, size)])]
    else:
        layout = draft.choice([(), (draft.randint(0, 9),), (draft.randint(1, 9),), (2, 2)])
        indices = np.asarray(draft.numbers.integers(-size, size, layout))
    shape = *x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]
    need(len(shape) <= 5)
    return moved(draft, x, draft.add("Gather", x, indices, axis=axis), shape)


def shuffle(draft, x):
    need(x.rank == 4 and x.size > 0)
    channels = x.shape[1]
    groups = draft.choice([count for count in range(1, 9) if channels % count == 0][-2:])
    apart = draft.add("Reshape", x, [0, groups, channels // groups, *x.shape[2:]])
    swapped = draft.add("Transpose", apart, perm=[0, 2, 1, 3, 4])
    return moved(draft, x, draft.add("Reshape", swapped, [-1, *x.shape[1:]]), x.shape)


def rearrange_blocks(draft, x):
    need(x.rank == 4)
    batch, channels, height, width = x.shape
    if channels % 4 == 0:
        y = draft.add("DepthToSpace", x, blocksize=2, mode=draft.choice(["DCR", "CRD"]))
        return moved(draft, x, y, (batch, channels // 4, height * 2, width * 2))
    need(height % 2 == 0 and width % 2 == 0)
    y = draft.add("SpaceToDepth", x, blocksize=2)
    return moved(draft, x, y, (batch, channels * 4, height // 2, width // 2))


def repeat(draft, x):
    need(x.rank > 0)
    if 1 in x.shape:
        shape = [draft.randint(1, 5) if size == 1 else size for size in x.shape]
        need(math.prod(shape) <= MOST_ELEMENTS)
        return moved(draft, x, draft.add("Expand", x, shape), shape)
    axis = any_axis(draft, x)
    y = draft.add("Tile", x, resized([1] * x.rank, axis, 2))
    return moved(draft, x, y, resized(x.shape, axis, 2 * x.shape[axis]))


def pad(draft, x):
    need(x.rank > 0)
    mode = draft.choice(["constant"] * 4 + ["edge", "reflect", "wrap"]) if x.size else "constant"
    axes = [2, 3] if x.rank == 4 and draft.chance(0.6) else [any_axis(draft, x) % x.rank]
    pads, shape = [0] * (2 * x.rank), list(x.shape)
    for axis in axes:
        crops = mode == "constant" and shape[axis] > 2 and draft.chance(0.15)
        most = 3 if mode in ("constant", "edge") else min(3, shape[axis] - 1)
        pads[axis :: x.rank] = [draft.randint(-crops, most) for _ in range(2)]
        shape[axis] += sum(pads[axis :: x.rank])
    fill = draft.choice([None, None, 0.0, 1.5]) if mode == "constant" else None
    return moved(draft, x, draft.add("Pad", x, pads, fill, mode=mode), shape)


LAYERS = {
    identity: 1,
    transpose: 3,
    reshape: 2,
    flatten: 1,
    change_rank: 1,
    cut: 4,
    split: 2,
    concat: 5,
    gather: 2,
    shuffle: 2,
    rearrange_blocks: 2,
    repeat: 1,
    pad: 4,
}
