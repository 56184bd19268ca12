"""A sum that cancels is only as exact as its terms, so a right one may differ widely from another.

Launching on the inputs' absolute values shows how large the terms are. Launching again with one
input negated shows that the output is such a sum, rather than a maximum or an exponential.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from autotune.checks import tolerance
from autotune.opencl.arguments import Array, Data
from autotune.worker.session import Invocation

_ROUNDINGS = 4  # of the sum of the terms' sizes


def absolute_inputs(invocation: Invocation) -> tuple[Invocation, Invocation] | None:
    """With no negative float, and the same with one input negated. None if no sum can cancel."""
    signed = {}
    for index, data in invocation.memory.items():
        sample = tolerance.float_sample(data)
        if len(sample) and sample.min() < 0 < sample.max():
            signed[index] = np.abs(data.raw.view(sample.dtype))
    if not signed:
        return None
    first = next(iter(signed))
    return _with(invocation, signed), _with(invocation, signed | {first: -signed[first]})


def rounding_floor(plus: Array, minus: Array, float_bytes: int) -> float:
    """The error to allow, from one output on those two inputs."""
    if plus.shape != minus.shape or plus.dtype.kind != "f":
        return 0.0
    with np.errstate(all="ignore"):
        is_sum = np.isfinite(plus) & (plus != 0) & np.isclose(plus, -minus, rtol=1e-2, atol=0)
    precision = float(np.finfo(f"f{float_bytes}").eps)
    return _ROUNDINGS * precision * float(np.median(np.abs(plus[is_sum]))) if is_sum.any() else 0.0


def _with(invocation: Invocation, numbers: Mapping[int, Array]) -> Invocation:
    def holding(data: Data, values: Array) -> Data:
        return replace(data, array=values.view(data.array.dtype).reshape(data.array.shape))

    memory = invocation.memory
    return invocation.with_data(
        {index: holding(memory[index], numbers[index]) for index in numbers}
    )
