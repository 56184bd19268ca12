"""A right buffer or a right observed value, with its tolerances."""

from dataclasses import dataclass
from typing import Any

from autotune.checks import tolerance
from autotune.checks.tolerance import Allowance
from autotune.kernel.signature import DType
from autotune.opencl.arguments import Data
from autotune.opencl.inspector import CHUNK_BYTES
from autotune.worker.requests import Expect
from autotune.worker.session import Session
from autotune.worker.workspace import Slot


class Expected:
    """What a buffer should hold after a launch. It stays on the device, in `slot`."""

    def __init__(
        self, session: Session, data: Data, slot: Slot, dtype: DType, allowance: Allowance
    ) -> None:
        """`data` is what the buffer holds before the launch."""
        self._session, self.slot, self.size = session, slot, data.raw.nbytes
        self._dtype = dtype if data.record is None else data.record
        windows = tolerance.sample_windows(self.size, self._dtype.itemsize)
        self._before = tolerance.sample(data.raw, windows)
        self._after = session.read(slot, *windows)
        self.allow(allowance)

    def allow(self, allowance: Allowance) -> None:
        self._lanes = tolerance.plan_lanes(self._dtype, self._after, self._before, allowance)
        self._session.worker.ask(Expect(self.slot, self._lanes, self._dtype.itemsize))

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
    """What `observe` should return. Boxed, since it may be None or an array."""

    value: Any
