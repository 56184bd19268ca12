"""Whether a kernel has local memory. Cheap to import, as it is asked of every kernel."""

import re

from autotune.kernel.code import Code
from autotune.kernel.text import strip_comments

OVERHEAD_BYTES = 16  # drivers report a little local memory for kernels that have none


def has_own_local_memory(code: Code, reported_bytes: int) -> bool:
    """Apart from arguments. Both the driver's figure and the source are witnesses."""
    if reported_bytes > OVERHEAD_BYTES:
        return True
    if not any(map(mentions_local, code.texts)):
        return False
    from autotune.kernel.local_memory.outline import Outline  # milliseconds to import

    outline = Outline(code)
    if not outline.definitions(code.name):
        return reported_bytes > 1  # the source may be speaking of its other kernels
    return outline.reaches_local_memory(code.name)


def mentions_local(text: str) -> bool:
    return bool(re.search(r"\b(__)?local\b", strip_comments(text)))
