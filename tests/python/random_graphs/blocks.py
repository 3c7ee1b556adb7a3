"""Runs of layers that real networks have, which the passes and fusion look for."""

from random_graphs import arithmetic, images, moves, sums
from random_graphs.arithmetic import combine
from random_graphs.draft import is_readable, need
from random_graphs.images import need_image


def chain(draft, x, *layers):
    for layer in layers:
        x = layer(draft, x)
        need(is_readable(x))
    return x


def finish(draft, x):
    """What follows a convolution, and may become its epilogue."""
    options = [arithmetic.activation] * 3 + [arithmetic.with_constant, arithmetic.batch_norm]
    options.append(arithmetic.spelled_activation)
    return chain(draft, x, *draft.choices(options, k=draft.choice([0, 1, 1, 1, 2])))


def separable(draft, x):
    return chain(draft, x, images.depthwise, finish, images.pointwise, finish)


def inverted_residual(draft, x):
    y = chain(draft, x, images.pointwise, finish)
    y = finish(draft, images.depthwise(draft, y, keeps_size=True))
    y = squeeze_and_excite(draft, y) if draft.chance(0.3) else y
    return finish(draft, combine(draft, "Add", images.pointwise(draft, y, x.shape[1]), x))


def residual(draft, x):
    need_image(x)
    extra = draft.choice([0, 0, draft.randint(1, 9)])
    y = images.convolve(draft, x, [3, 3], 1, x.shape[1] + extra, keeps_size=True)
    if extra:
        x = moves.moved(draft, x, draft.add("Pad", x, [0, 0, 0, 0, 0, extra, 0, 0]), y.shape)
    return finish(draft, combine(draft, "Add", y, x))


def squeeze_and_excite(draft, x):
    is_residual = draft.chance(0.3)
    if is_residual:
        # x * (gate + 1) may be infinite where x * gate + x is NaN, so no infinity gets here.
        x = draft.result(x, draft.add("Tanh", x))
    mean = images.global_pool(draft, x, "GlobalAveragePool")
    gate = images.pointwise(draft, chain(draft, mean, images.pointwise, finish), x.shape[1])
    gate = draft.result(gate, draft.add(draft.choice(["Sigmoid", "HardSigmoid"]), gate))
    y = combine(draft, "Mul", x, gate)
    return combine(draft, "Add", y, x) if is_residual else y


def shuffle_unit(draft, x):
    need_image(x)
    half = x.shape[1] // 2
    need(half > 0)
    for _ in range(draft.randint(1, 2)):
        kept, y = moves.split(draft, x, 1, [x.shape[1] - half, half])
        y = finish(draft, images.pointwise(draft, y, half))
        y = images.depthwise(draft, y, keeps_size=True) if draft.chance(0.5) else y
        x = moves.shuffle(draft, moves.join(draft, [kept, y], 1))
    return chain(draft, x, draft.choice([images.pointwise, images.depthwise, images.pool, finish]))


def sliced_groups(draft, x):
    need_image(x)
    count = draft.choice([2, 3])
    need(x.shape[1] % count == 0)
    outputs = draft.channels(20)
    parts = moves.split(draft, x, 1, [x.shape[1] // count] * count)
    return moves.join(draft, [images.pointwise(draft, part, outputs) for part in parts], 1)


def channels_last(draft, x):
    """The Transposes around each convolution of a file that came from TensorFlow."""
    y = moves.transpose(draft, images.pointwise(draft, x), [0, 2, 3, 1])
    between = [finish, arithmetic.binary, moves.concat, moves.cut, moves.pad]
    y = chain(draft, y, *draft.choices(between, k=2))
    return chain(draft, moves.transpose(draft, y, [0, 3, 1, 2]), images.depthwise)


def prepared(draft, x):
    """A convolution or a pool after a layer that it can absorb or pass."""
    first = [moves.pad, images.resize, arithmetic.with_constant, moves.gather]
    second = [images.pointwise, images.dense, images.depthwise, images.pool]
    return chain(draft, x, draft.choice(first), draft.choice(second), finish)


def small_groups(draft, x):
    need_image(x)
    width = draft.choice([2, 4, 8])
    y = images.pointwise(draft, x, width * draft.randint(2, 5))
    return finish(draft, images.convolve(draft, y, [3, 3], y.shape[1] // width, y.shape[1]))


def token_block(draft, x):
    """A transformer's norm, two linear layers and residual."""
    need(x.rank in (3, 4) and x.size > 0)
    y = (
        x
        if x.rank == 3
        else moves.moved(
            draft, x, draft.add("Reshape", x, [0, 0, -1]), (*x.shape[:2], x.shape[2] * x.shape[3])
        )
    )
    y = chain(draft, y, sums.linear)
    z = chain(draft, y, sums.layer_norm, sums.linear, arithmetic.activation)
    return combine(draft, "Add", sums.linear(draft, z, y.shape[-1]), y)


LAYERS = {
    separable: 3,
    inverted_residual: 3,
    residual: 2,
    squeeze_and_excite: 2,
    shuffle_unit: 2,
    sliced_groups: 1,
    channels_last: 2,
    prepared: 4,
    small_groups: 1,
    token_block: 2,
}
