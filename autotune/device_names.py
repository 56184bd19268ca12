"""What a device's name says about the device, as opposed to its driver."""

import re
from collections import defaultdict
from collections.abc import Sequence

# PoCL puts its own driver's name first, and then LLVM's name for the processor.
_POCL_PREFIX = re.compile(r"^(?:(basic|cpu-minimal)|pthread|cpu)-(?:[a-z0-9_-]+-(?=[A-Z0-9]))?")
# Mesa lists the versions of LLVM, of the kernel's driver and of Linux between commas.
_MESA_VERSION = re.compile(r"(?<=[(,]) ?(?:LLVM |DRM )?\d+\.\d+[^,)]*,?")


def lasting_name(name: str) -> str:
    """The name without what a driver's update changes."""
    name = _POCL_PREFIX.sub(lambda prefix: "basic-" if prefix[1] else "cpu-", name)
    return _MESA_VERSION.sub("", name) if "LLVM" in name or "DRM" in name else name


def with_board(name: str, board: str) -> str:
    """ROCm names a device by its instruction set, which different cards share."""
    return f"{name} ({board})" if board and board != name else name


def tell_apart(names: Sequence[str], units: Sequence[int | None]) -> list[str]:
    """One label for each device: its latest name, and its compute units if those alone differ."""
    latest = {lasting_name(name): name for name in names}
    labels = [latest[lasting_name(name)] for name in names]
    counts = defaultdict(set)
    for label, count in zip(labels, units, strict=True):
        counts[label].add(count)
    return [
        f"{label} ({count} compute units)" if count and len(counts[label] - {None}) > 1 else label
        for label, count in zip(labels, units, strict=True)
    ]


def is_called(asked: str, name: str, units: int | None) -> bool:
    """Whether `asked` is part of a label that `tell_apart` may give this device."""
    label = f"{name} ({units} compute units)"
    return any(form(asked).lower() in form(label).lower() for form in (str, lasting_name))
