"""Calls <dwell/c.h> through ctypes, with the types that the header declares."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest

from fronts import BUILD

HEADER = Path(__file__).parents[2] / "include/dwell/c.h"
CODE = " ".join(re.sub(r"//.*|#.*", "", HEADER.read_text()).split())
CONSTANTS = {name: int(value) for name, value in re.findall(r"(DWELL_\w+) = (\d+)", CODE)}
# Each function's result, and the type of each parameter by its name.
FUNCTIONS = {
    name: (result, {key: kind for kind, key in re.findall(r"(\w[^,]*) (\w+)(?:,|$)", parameters)})
    for result, name, parameters in re.findall(r"DWELL_API ([^(]+) (\w+)\(([^)]*)\);", CODE)
}
VALUE_TYPES = {
    "void": None,
    "bool": ctypes.c_bool,
    "double": ctypes.c_double,
    "size_t": ctypes.c_size_t,
    "int64_t": ctypes.c_int64,
    "const char*": ctypes.c_char_p,
    **dict.fromkeys(["int32_t", "dwell_dtype", "dwell_status"], ctypes.c_int32),
}
DTYPES = {
    CONSTANTS[f"DWELL_{name.upper()}"]: np.dtype(name)
    for name in (
        "float32",
        "float16",
        "float64",
        "int8",
        "uint8",
        "int16",
        "int32",
        "int64",
        "bool",
    )
}
LIBRARY = ctypes.CDLL(next(BUILD.glob("lib*/libdwell_c.so")))


class Failure(Exception):
    """Its text is the status's name and the message."""


def c_type(kind):
    return ctypes.c_void_p if kind.endswith("*") and kind != "const char*" else VALUE_TYPES[kind]


def to_c(value):
    if isinstance(value, str | Path):
        return str(value).encode()
    return value.ctypes.data if isinstance(value, np.ndarray) else value


def call(name, *arguments):
    """Parameters beyond the arguments are results, which it returns."""
    result, parameters = FUNCTIONS[f"dwell_{name}"]
    kinds = [*parameters.values()]
    function = ctypes.CFUNCTYPE(c_type(result), *map(c_type, kinds))((f"dwell_{name}", LIBRARY))
    places = [c_type(kind.removesuffix("*"))() for kind in kinds[len(arguments) :]]
    status = function(*map(to_c, arguments), *map(ctypes.byref, places))
    if result != "dwell_status":
        return status
    if status != CONSTANTS["DWELL_OK"]:
        [error] = [key for key, value in CONSTANTS.items() if value == status and "_ERROR" in key]
        raise Failure(f"{error}: {call('last_error').decode()}")
    values = [
        each.value.decode() if isinstance(each.value, bytes) else each.value for each in places
    ]
    return values[0] if len(values) == 1 else tuple(values)


def listed(name, handle):
    """Every element of a list that has a function NAME_count."""
    return [call(name, handle, index) for index in range(call(f"{name}_count", handle))]


def strings(*texts):
    return (ctypes.c_char_p * len(texts))(*map(to_c, texts))


def read(address, dtype, count):
    return np.frombuffer(ctypes.string_at(address, count * np.dtype(dtype).itemsize), dtype)


def to_tensor(array):
    [code] = [code for code, dtype in DTYPES.items() if dtype == array.dtype]
    return call("tensor_borrow", code, np.int64(array.shape), array.ndim, array, array.nbytes)


def to_array(tensor):
    dtype = DTYPES[call("tensor_dtype", tensor)]
    sizes, rank = call("tensor_shape", tensor)
    data, size = call("tensor_data", tensor)
    return read(data, dtype, size // dtype.itemsize).reshape(read(sizes, np.int64, rank))


def fails(status, message):
    return pytest.raises(Failure, match=f"(?s)^DWELL_{status}_ERROR: .*{message}")


def setter_arguments(name, value):
    """From an option's value as the Python module takes it."""
    if name in ("labels", "outputs"):
        return strings(*value), len(value)
    if name in ("mean", "std", "pad"):
        return np.array(value, np.int32 if name == "pad" else np.float64), np.size(value)
    return value if isinstance(value, tuple) else [value]


def options_of(kind, **settings):
    options = call(f"{kind}_options_create")
    for name, value in settings.items():
        call(f"{kind}_options_set_{name}", options, *setter_arguments(name, value))
    return options


def load(contents, **settings):
    return call("model_load_bytes", contents, len(contents), options_of("load", **settings))


def run(model, *arrays, options=None):
    inputs = np.uintp([*map(to_tensor, arrays)])
    outputs = np.zeros(call("model_output_count", model), np.uintp)
    call("model_run", model, inputs, len(inputs), options, outputs, len(outputs))
    return outputs.tolist()


def task_of(contents, **settings):
    model, options = load(contents), options_of("task", **settings)
    task = call("task_create", model, options)
    call("model_free", model)
    call("task_options_free", options)
    return task


def frame_of(pixels, form="rgb"):
    size = (len(pixels) - 1) * pixels.strides[0] + pixels[0].nbytes
    return call("frame_borrow", pixels, size, form, *pixels.shape[:2], pixels.strides[0])
