"""What is right: the user's values, and elsewhere the output of the reference launch."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from autotune.candidate import Candidate
from autotune.checks import advice, tolerance
from autotune.checks.check import Output
from autotune.checks.expected import Expected, ExpectedValue
from autotune.errors import CheckError, ProblemError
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
        if self.has_values:
            self._read_values(self._problem.reference, invocation)

    def adopt(self, candidate: Candidate, output: Output) -> None:
        """Take what this launch has just left behind as right, where the user gave no value."""
        self.candidate, invocation = candidate, output.invocation
        if self._problem.observe:
            self.observed = self.observed or ExpectedValue(self.observe(output), self._problem)
            with contextlib.suppress(ProblemError):  # it need not make sense of unwritten output
                if not self.observed.difference(self._call_observe(invocation, {}), output):
                    raise CheckError(advice.observes_nothing())
            return
        for index in output.changed - self.arrays.keys():
            data = invocation.memory[index]
            copy = self.session.snapshot(data)
            self.expected[index] = Expected(self.session, data, copy, data.array.dtype)

    def forget(self) -> None:
        """Drop the reference launch, and all that lives in the worker."""
        self.candidate, self.expected = None, {}

    def slots_for(self, invocation: Invocation) -> dict[int, Slot]:
        """By argument index, where the device holds what these buffers should become."""
        session, slots = self.session, {}
        for index, array in self.arrays.items():
            if array and index not in self.expected:
                data, copy = invocation.memory[index], session.original(array)
                self.expected[index] = Expected(session, data, copy, array.array.dtype)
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
            self.observed = ExpectedValue(values, self._problem)
            return
        buffers = {i: arg for i, arg in enumerate(invocation.args) if isinstance(arg, Data)}
        if strangers := [index for index in values if index not in buffers]:
            raise ProblemError(
                f"The reference names argument {strangers[0]!r}, which is not a buffer or an "
                f"image. Use one of the indexes {list(invocation.memory)}."
            )
        if self._problem.observe:
            arrays = {index: np.asarray(value) for index, value in values.items()}
            self.observed = ExpectedValue(self._call_observe(invocation, arrays), self._problem)
            return
        for index, value in values.items():
            data, info = buffers[index], invocation.info.signature[index]
            if value is not None:
                value = tolerance.laid_out_like(value, invocation.given[index], data, info)
            self.arrays[invocation.args.index(data)] = value
