"""Tuning one captured launch."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from autotune.cache.store import DeviceCache
from autotune.capturing.problems import problem_of
from autotune.capturing.record import Record
from autotune.errors import IdleLaunch
from autotune.sizes import format_size
from autotune.tuning.result import Result
from autotune.tuning.settings import Settings
from autotune.tuning.tune import tune_with


def tune_record(record: Record, settings: Settings, **fields: Any) -> Result:
    """On its best copy that has work to do. `fields` are further ones of the Problem.

    Work-items that race may agree on some data, so a blind kernel's winner is stored only once it
    has met the other copies too. A group-aware kernel's has met varied data.
    """
    assert record.subject and record.subject.limits and settings.keep
    own_sizes = [candidate.local_size for candidate in settings.also] + [record.local_size or ()]
    beyond = max(map(math.prod, own_sizes)) > record.subject.limits.group
    device, keep, held = record.subject.device, settings.keep, []

    def run(args: Sequence[Any], **more: Any) -> Result:
        def hold(found: DeviceCache) -> None:
            keep(found) if found.entries[0].went_wrong else held.append(found)

        how = replace(settings, keep=hold, beyond_kernel_limit=beyond, for_program=True)
        return tune_with(problem_of(record, args, **fields | more), device, how)

    can_split = record.subject.group_use.splittable and not fields.get("pad")
    fields["split"] = can_split and fields.get("split", True)
    best, *others = record.inputs
    while True:
        try:
            result = run(best)
            break
        except IdleLaunch:
            if not others:
                raise
            best = others.pop(0)
    # The winner may be the default launch, and then the best size is stored all the same.
    stored = {seen.local_size for found in held for seen in found.entries[0].variants[0].seen[:1]}
    sizes = stored | {record.local_size or result.driver_choice}
    for args in others if record.is_blind and len(sizes) > 1 else ():
        try:
            run(args, local_sizes=list(filter(None, sizes)))
        except IdleLaunch:
            continue
    for found in held[:1]:
        keep(_with_bits_of(found, held[1:], record))
    return result


def _with_bits_of(found: DeviceCache, checks: Sequence[DeviceCache], record: Record) -> DeviceCache:
    """If the winner gave other bits on another copy, no size is known to give the program's."""
    entry = found.entries[0]
    if not entry.comparison and any(check.entries[0].other_bits for check in checks):
        entry = replace(entry, other_bits=f"{entry.other_bits} {format_size(record.local_size)}")
    return found._replace(entries=[entry])
