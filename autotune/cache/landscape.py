"""How fast each local size should be, judging by stored timings."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from autotune.cache.entry import Entry, Seen, Variant
from autotune.search.constants import INFERENCE
from autotune.search.prior import Floats, Hardware, correlation, describe, soften
from autotune.sizes import Size
from autotune.space.limits import Sizes


class Landscape(NamedTuple):
    """Log time, over the best of the nearest tuned global size, as a function of the local size."""

    hardware: Hardware
    features: Floats  # of the observations
    weights: Floats  # of the correlation with each observation, in the posterior mean
    slope: float  # of the prior, in the posterior mean

    @classmethod
    def fit(cls, nearest: Sequence[tuple[Entry, Variant]], hardware: Hardware) -> "Landscape":
        """A Gaussian process on the timings of these entries, the nearest first."""
        described, log_times, ranks, log_works = [], [], [], []
        nearest_items = math.prod(nearest[0][0].global_size)
        for rank, (entry, variant) in enumerate(nearest):
            sample = _sample(variant.seen)
            sizes = np.array([seen.local_size for seen in sample])
            described.append(describe(sizes, entry.global_size, hardware))
            log_work = math.log(math.prod(entry.global_size) / nearest_items)
            # A split launch's edges say nothing of its shape.
            edges_us = split_cost_us(sizes, entry.global_size, hardware)
            for seen, edge_us in zip(sample, edges_us.tolist(), strict=True):
                own_us = seen.time_us - (0 if seen.launch_size else min(edge_us, seen.time_us / 2))
                log_times.append(math.log(own_us) - log_work)
            log_works += [log_work] * len(sample)
            ranks += [rank] * len(sample)
        features = np.concatenate([own for own, _ in described], axis=1)
        prior = soften(np.concatenate([own for _, own in described]).astype(float))
        slowdowns = soften(np.maximum(np.array(log_times) - log_times[0], INFERENCE.least_log_time))

        level, slope, signal, noise = hardware.fitted.covariance
        covariance = signal * correlation(features, features) + slope * np.outer(prior, prior)
        # Time grows only roughly with the work, so each entry's level is somewhat its own.
        own_level = INFERENCE.level_deviation_per_log_work * np.abs(log_works)
        own_level += INFERENCE.level_deviation
        origin = np.array(ranks)
        covariance += level + (origin[:, None] == origin) * own_level**2
        covariance += np.diag((noise + INFERENCE.distant_noise_deviation * np.sqrt(origin)) ** 2)
        solved = np.linalg.solve(covariance, slowdowns - prior)
        weights = (signal * solved).astype(np.float32)
        return cls(hardware, features, weights, slope=1 + slope * prior @ solved)

    def best(self, sizes: Sizes, global_size: Size, extra: ArrayLike = 0) -> tuple[Size, float]:
        """The most promising of these sizes, and the posterior mean of its log time.

        `extra` is a log time that each is known to add.
        """
        features, prior = describe(sizes, global_size, self.hardware)
        added = np.broadcast_to(np.asarray(extra, np.float32), prior.shape)
        if len(sizes) > (most := INFERENCE.shortlist_sizes):
            rows = (prior + added).argpartition(most)[:most]
            sizes, features, prior, added = sizes[rows], features[:, rows], prior[rows], added[rows]
        correlations = correlation(self.features, features)
        mean = self.weights @ correlations + np.float32(self.slope) * soften(prior) + added
        # Between two that promise the same, the one nearer to a measurement is the safer.
        row = (mean - INFERENCE.caution_log_time * correlations.max(axis=0)).argmin()
        return tuple(sizes[row].tolist()), float(mean[row])


def split_cost_us(sizes: Sizes, global_size: Size, hardware: Hardware) -> Floats:
    """What launching each size's edges adds; 0 for one that divides the global size."""
    parts = 2 ** (np.array(global_size) % sizes != 0).sum(axis=1)
    part_us = INFERENCE.cpu_part_us if hardware.cpu else INFERENCE.gpu_part_us
    return np.asarray((parts - 1) * part_us, np.float32)


def _sample(seen: Sequence[Seen]) -> list[Seen]:
    """The fastest, and an even share of the rest."""
    fastest, rest = seen[: INFERENCE.fastest_observations], seen[INFERENCE.fastest_observations :]
    step = len(rest) // INFERENCE.other_observations + 1
    return [*fastest, *rest[::step]]
