"""What is right: the user's values, and elsewhere the output of the reference launch."""

import contextlib
import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from autotune.candidate import Candidate
from autotune.checks import advice, tolerance
from autotune.checks.cancellation import Results
from autotune.checks.check import Output
from autotune.checks.expected import Expected, ExpectedValue
from autotune.checks.tolerance import Allowance
from autotune.errors import CheckError, ProblemError
from autotune.kernel.signature import DType, lanes
from autotune.opencl.arguments import Array, Data
from autotune.problem import call
from autotune.worker.session import Invocation, Session
from autotune.worker.workspace import Slot


class Reference:
    def __init__(self, session: Session, invocation: Invocation) -> None:
        """Reads the problem's `reference`, laid out as this invocation's arguments are."""
        self.session, self._problem = session, session.problem
        self.is_named = self._problem.reference_size is not None  # the user named a size
        self.has_values = self._problem.has_reference_values  # or said what the output is
        self.arrays: dict[int, Data | None] = {}  # the user's; None is not to be compared
        self.observed: ExpectedValue | None = None
        self.candidate: Candidate | None = None  # of the reference launch, once there is one
        self.expected: dict[int, Expected] = {}  # by argument index
        self.passes_idleness = False  # a launch that did nothing would match too
        self._floors: dict[int, float] = {}  # by argument index, or by part of the observed value
        self._allowance = Allowance.of(self._problem, invocation.memory.values())
        if self.has_values:
            self._read_values(self._problem.reference, invocation)

    def adopt(self, candidate: Candidate, output: Output) -> None:
        """Take what this launch has just left behind as right, where the user gave no value."""
        self.candidate, invocation = candidate, output.invocation
        if self._problem.observe:
            self.observed = self.observed or ExpectedValue(self.observe(output))
            self._require_sight(output)
            return
        for index in output.changed - self.arrays.keys():
            data = invocation.memory[index]
            slot = self.session.snapshot(data)
            self.expected[index] = self.expect(index, data, slot, data.array.dtype)

    def for_other_data(self, invocation: Invocation, keep_values: bool) -> "Reference":
        """One that has no reference launch yet, and no values unless they are kept."""
        other = copy.copy(self)
        other.forget()
        other.is_named = other.has_values = other.passes_idleness = False
        other._allowance = Allowance.of(self._problem, invocation.memory.values())
        if not keep_values:
            other.observed = None
            other.arrays = {index: None for index, array in self.arrays.items() if not array}
        return other

    def expect(self, index: int, data: Data, slot: Slot, dtype: DType) -> Expected:
        return Expected(self.session, data, slot, dtype, self._allowance_for(index))

    def value_difference(self, got: Any, output: Output) -> str | None:
        """How a value of `observe` differs from the right one."""
        assert self.observed
        allowance = replace(self._allowance, float_bytes=_float_bytes(output))
        return tolerance.value_difference(got, self.observed.value, allowance, self._floors)

    def results_of(self, output: Output) -> dict[int, Results]:
        """All that is compared of the last launch, keyed like the floors."""
        if self._problem.observe:
            parts = enumerate(map(np.asarray, tolerance.parts_of(self.observe(output))))
            float_bytes = _float_bytes(output)
            return {n: Results(part, part.size, float_bytes or part.itemsize) for n, part in parts}
        results = {}
        for index in output.changed:
            data = output.invocation.memory[index]
            dtype = tolerance.float_sample(data).dtype
            windows = tolerance.sample_windows(data.raw.nbytes, dtype.itemsize)
            values = self.session.read(self.session.working(data), *windows).view(dtype)
            results[index] = Results(values, data.raw.nbytes // dtype.itemsize, dtype.itemsize)
        return results

    def set_floors(self, floors: dict[int, float]) -> None:
        self._floors = floors
        for index, expected in self.expected.items():
            expected.allow(self._allowance_for(index))

    def forget(self) -> None:
        """Drop the reference launch, and all that lives in the worker."""
        self.candidate, self.expected = None, {}

    def slots_for(self, invocation: Invocation) -> dict[int, Slot]:
        """By argument index, where the device holds what these buffers should become."""
        session, slots = self.session, {}
        for index, array in self.arrays.items():
            if array and index not in self.expected:
                data, slot = invocation.memory[index], session.original(array)
                self.expected[index] = self.expect(index, data, slot, array.array.dtype)
        for index, expected in self.expected.items():
            if index in invocation.memory and invocation.memory[index].raw.nbytes == expected.size:
                slots[index] = expected.slot
            elif index in self.arrays or not self.has_values:
                raise ProblemError(advice.length_varies(invocation.info.signature[index]))
        return slots

    def observe(self, output: Output) -> Any:
        """What the problem's `observe` makes of the memory that the launch has just left."""
        session, invocation = self.session, output.invocation
        arrays: dict[int, Array] = {}
        for index in output.changed:
            data = invocation.memory[index]
            raw = session.read(session.working(data), (0, data.raw.nbytes))
            array = raw.view(data.array.dtype).reshape(data.array.shape)
            arrays |= {i: array for i, arg in enumerate(invocation.args) if arg is data}
        return self._call_observe(invocation, arrays)

    def _require_sight(self, output: Output) -> None:
        """`observe` must depend on the output. A right sum may still equal the zero before it."""
        invocation = output.invocation
        arrays = {i: arg.array for i, arg in enumerate(invocation.args) if isinstance(arg, Data)}
        written = [invocation.memory[index] for index in output.changed]
        with contextlib.suppress(ProblemError):  # it need not make sense of unwritten output
            if self.value_difference(self._call_observe(invocation, {}), output):
                return
            self.passes_idleness = True
            junk = {i: _junk_like(arrays[i]) for i in arrays if invocation.args[i] in written}
            if not self.value_difference(self._call_observe(invocation, junk), output):
                raise CheckError(advice.observes_nothing())

    def _allowance_for(self, index: int) -> Allowance:
        return replace(self._allowance, floor=self._floors.get(index, 0.0))

    def _call_observe(self, invocation: Invocation, arrays: Mapping[int, Array]) -> Any:
        """With `arrays` in place of those arguments, and the others as they were given."""
        args = list(invocation.given)
        for index, arg in enumerate(invocation.args):
            if isinstance(arg, Data):
                original = arg.array.view()
                original.flags.writeable = False
                args[index] = arrays.get(index, original)
        assert self._problem.observe
        return call(self._problem.observe, "observe", args)

    def _read_values(self, values: Any, invocation: Invocation) -> None:
        if not isinstance(values, Mapping):
            self.observed = ExpectedValue(values)
            return
        buffers = {i: arg for i, arg in enumerate(invocation.args) if isinstance(arg, Data)}
        if strangers := [index for index in values if index not in buffers]:
            raise ProblemError(
                f"The reference names argument {strangers[0]!r}, which is not a buffer or an "
                f"image. Use one of the indexes {list(invocation.memory)}."
            )
        if self._problem.observe:
            arrays = {index: np.asarray(value) for index, value in values.items()}
            self.observed = ExpectedValue(self._call_observe(invocation, arrays))
            return
        for index, value in values.items():
            data, info = buffers[index], invocation.info.signature[index]
            if value is not None:
                value = tolerance.laid_out_like(value, invocation.given[index], data, info)
            self.arrays[invocation.args.index(data)] = value


def _junk_like(array: Array) -> Array:
    return np.full(array.nbytes, 0x47, np.uint8).view(array.dtype).reshape(array.shape)


def _float_bytes(output: Output) -> int | None:
    """The narrowest float written: a float32 result is no better for being summed as float64."""
    dtypes = [output.invocation.memory[index].array.dtype for index in output.changed]
    return min(
        (k.itemsize for dtype in dtypes for _, k, _ in lanes(dtype) if k.kind == "f"), default=None
    )
