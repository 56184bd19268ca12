"""A right buffer or a right observed value, with its tolerances."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from autotune.checks import tolerance
from autotune.checks.check import Output
from autotune.kernel.signature import DType, lanes
from autotune.opencl.arguments import Data
from autotune.opencl.inspector import CHUNK_BYTES
from autotune.problem import Problem
from autotune.worker.requests import Expect
from autotune.worker.session import Session
from autotune.worker.workspace import Slot


class Expected:
    """What a buffer should hold after a launch. It stays on the device, in `slot`."""

    def __init__(self, session: Session, data: Data, slot: Slot, dtype: DType) -> None:
        """`data` is what the buffer holds before the launch."""
        self._session, self.slot, self.size = session, slot, data.raw.nbytes
        self._dtype = dtype if data.record is None else data.record
        windows = tolerance.sample_windows(self.size, self._dtype.itemsize)
        before = np.concatenate([data.raw[start:stop] for start, stop in windows])
        after, problem = session.read(slot, *windows), session.problem
        self._lanes = tolerance.plan_lanes(self._dtype, after, before, problem.rtol, problem.atol)
        session.worker.ask(Expect(slot, self._lanes, self._dtype.itemsize))

    def difference(self, data: Data, offset: int) -> str:
        """Describe how the working copy differs, in the chunk that starts at this byte."""
        session, record = self._session, self._dtype.itemsize
        first, last = offset // record, (offset + CHUNK_BYTES - 1) // record
        window = first * record, (last + 1) * record
        got, want = session.read(session.working(data), window), session.read(self.slot, window)
        found = tolerance.first_difference(got, want, self._dtype, self._lanes, first)
        return found or f"index {first} is at the very edge of the tolerance"


@dataclass(frozen=True)
class ExpectedValue:
    """What `observe` should return."""

    value: Any
    problem: Problem

    def difference(self, got: Any, output: Output) -> str | None:
        rtol = self.problem.rtol
        if rtol is None:  # a float32 result is no better for being summed as float64
            dtypes = [output.invocation.memory[index].array.dtype for index in output.changed]
            sizes = [k.itemsize for dtype in dtypes for _, k, _ in lanes(dtype) if k.kind == "f"]
            rtol = tolerance.DEFAULT_RTOL.get(min(sizes, default=0))
        return tolerance.value_difference(got, self.value, rtol, self.problem.atol)
