"""Decides from two sets of samples whether a kernel became faster or slower."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

TOLERANCE = 0.03
"""Smaller changes count as the same: separate runs drift in ways that their samples do not show."""
LEAST_SAMPLES = 4


@dataclass(frozen=True)
class Verdict:
    verdict: Literal["faster", "slower", "same", "unclear"]
    ratio: float = math.nan
    """The time after over the time before; `low` and `high` bound it."""
    low: float = math.nan
    high: float = math.nan
    reason: str = ""


def judge(before: Sequence[float], after: Sequence[float], tolerance: float = TOLERANCE) -> Verdict:
    # An event that reports 0 ns is a timer fault, not a time.
    logs = [np.log([time for time in samples if time > 0]) for samples in (before, after)]
    count = min(map(len, logs))
    if count < LEAST_SAMPLES:
        return Verdict("unclear", reason=f"needs {LEAST_SAMPLES} samples a side but has {count}")
    if np.array_equal(logs[0], logs[1]):
        return Verdict("same", 1.0, 1.0, 1.0, "the samples are identical")
    # Quartiles ignore the slow first launch that most sets of samples hold.
    quartiles = np.array([np.percentile(samples, (25, 50, 75)) for samples in logs])
    shift = quartiles[1, 1] - quartiles[0, 1]
    # For normal noise the median's standard error is 0.93 interquartile ranges over root n.
    errors = 0.93 * (quartiles[:, 2] - quartiles[:, 0]) / np.sqrt([len(side) for side in logs])
    # Few samples also know their own spread poorly, so the interval widens as Student's t does.
    reach = (2.5 + 10 / count) * math.hypot(*errors)
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp([shift, shift - reach, shift + reach]).tolist()
    margin = math.log1p(tolerance)
    if abs(shift) > max(margin, reach):
        return Verdict("slower" if shift > 0 else "faster", ratio, low, high)
    if abs(shift) + reach <= margin:
        return Verdict("same", ratio, low, high)
    return Verdict("unclear", ratio, low, high, "the samples are too noisy to tell")
