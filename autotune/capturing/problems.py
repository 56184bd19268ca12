"""From a captured launch to a problem that can be tuned."""

import math
from collections.abc import Sequence
from typing import Any

from autotune.capturing.record import Record
from autotune.problem import Problem


def problem_of(record: Record, args: Sequence[Any], **fields: Any) -> Problem:
    """With one of the record's copies of the arguments. A size that the program passes is right."""
    assert record.subject
    local = record.local_size
    # Local memory was sized for the program's group, so a larger one would overrun it.
    most = math.prod(local) if local and record.subject.group_use.local_memory else 0
    where = (lambda candidate: math.prod(candidate.local_size) <= most) if most else None
    given: dict[str, Any] = {"reference": local, "where": where, "global_offset": record.offset}
    return Problem(record.subject.code, record.global_size, args, **given | fields)
