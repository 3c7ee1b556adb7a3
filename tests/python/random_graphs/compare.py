"""What counts as the same answer.

- Shapes and types are equal.
- NaN stands where NaN stands, whatever its sign and payload, and each infinity where it stands.
- Exact tensors are equal, with -0 equal to 0. Other bytes may round to either neighbour.
- Other floats are within `TOLERANCE` times the largest finite magnitude among the tensor and all
  that it was computed from, or 1 if that is more. A sum that cancels is thus held to the size of
  its terms.
"""

import numpy as np

# A float32 sum of 1,000 terms errs by about sqrt(1000) * 2^-24 = 2e-6 of its size, as do the
# polynomials behind the activations. Winograd's transforms multiply that by 5, and a graph's ten
# layers by 10 at most. A wrong tap, channel or constant errs by 1e-2 or more.
TOLERANCE = 1e-4


def magnitudes(graph, arrays):
    """For each tensor of the graph, the magnitude that its tolerance is relative to."""

    def own(name):
        array = arrays.get(name)
        if array is None or array.dtype != np.float32:
            return 1.0
        return float(np.abs(array).max(initial=1, where=np.isfinite(array)))

    largest = {entry.name: own(entry.name) for entry in graph.input}
    for node in graph.node:
        inherited = max(largest.get(name, 1.0) for name in node.input)
        largest |= {name: max(inherited, own(name)) for name in node.output}
    return largest


def difference(actual, expected, *, exact, magnitude, ignored=False):
    """Describes how two arrays differ outside the mask `ignored`, or returns None."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{actual.shape} is not {expected.dtype}{expected.shape}"
    allowed = 0 if exact else TOLERANCE * magnitude if expected.dtype == np.float32 else 1
    with np.errstate(invalid="ignore"):
        is_near = np.abs(actual.astype(np.float64) - expected) <= allowed
    is_same = is_near | (actual == expected) | (np.isnan(actual) & np.isnan(expected)) | ignored
    if is_same.all():
        return None
    place = tuple(np.argwhere(~is_same)[0].tolist())
    return (
        f"{actual[place]} is not {expected[place]} at {list(place)} "
        f"({np.count_nonzero(~is_same)} of {list(actual.shape)} differ)"
    )
