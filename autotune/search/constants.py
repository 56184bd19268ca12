"""The numbers that steer the search and the inference of sizes.

`python -m benchmarks.refit` fits `VARIANTS`, `GPU` and `CPU` to reports. The rest are set by hand.
Lookups import this module, so the records are named tuples, which are quick to define.

A variant is one choice of a value for every macro. An irregular number is no power of two.
"""

from typing import NamedTuple

# Fitted by benchmarks/refit.py


class Prior(NamedTuple):
    """The log time that each flaw of a size is expected to add. A vector is one SIMD width."""

    idle_lanes: float  # per log of SIMD lanes over lanes in use
    small_group: float  # per octave below a full group; on a CPU, per octave squared
    full_group_vectors: float  # the least group that is not small
    narrow_row: float  # per octave that the first side is below a full row
    full_row_vectors: float  # the least first side that is not narrow
    misaligned: float  # per factor of two that the first side lacks to be whole vectors
    few_groups: float  # per log(1 + compute units / groups)
    depth: float  # per octave of the third side; GPUs only
    over_limit: float  # for a group above the kernel's reported limit; GPUs only


class LengthScales(NamedTuple):
    """How far apart two sizes must be in each feature for their times to differ clearly."""

    first_side_octaves: float  # in the first side
    other_side_octaves: float  # in the second or third side
    items_octaves: float  # in the number of work-items
    idle_lanes: float  # in the log of SIMD lanes over lanes in use
    misaligned_octaves: float  # in the factors of two that the first side lacks


class Covariance(NamedTuple):
    """The Gaussian process: the prior mean, shifted and scaled, plus a smooth remainder."""

    level_variance: float  # of the shift
    slope_variance: float  # of the scale
    signal_variance: float  # of the remainder
    noise_deviation: float  # of one observation


class VariantModel(NamedTuple):
    """The model of relative speed over macros and sizes. Penalties are in log acquisition."""

    level_variance: float  # of the mean speed, where the signal's is 1
    noise_deviation: float  # of one observation, where the signal's is 1
    exploration: float  # multiplies the posterior deviation in the expected improvement
    side_octaves: float  # the first length scale of each side and of their product
    value_span: float  # length scales from a macro's least value to its greatest, at first
    irregular_value_gap: float  # length scales from a power of two to other values, at first
    irregular_size_penalty: float  # for a size with an irregular side
    irregular_value_penalty: float  # for each macro with an irregular value
    opening_penalty_weight: float  # how much the prior and penalties bias the random opening


VARIANTS = VariantModel(
    level_variance=0.01,
    noise_deviation=0.07,
    exploration=2.3,
    side_octaves=2.0,
    value_span=1.5,
    irregular_value_gap=0.75,
    irregular_size_penalty=1.3,
    irregular_value_penalty=0.4,
    opening_penalty_weight=2.0,
)


class Fitted(NamedTuple):
    """All that is fitted, for one kind of device."""

    prior: Prior
    length_scales: LengthScales
    covariance: Covariance
    exploration: float  # posterior deviations from the mean to the lower confidence bound
    variants: VariantModel = VARIANTS


GPU = Fitted(
    prior=Prior(
        idle_lanes=1.1,
        small_group=0.17,
        full_group_vectors=4.0,
        narrow_row=0.045,
        full_row_vectors=0.5,
        misaligned=0.008,
        few_groups=0.25,
        depth=0.005,
        over_limit=0.05,
    ),
    length_scales=LengthScales(
        first_side_octaves=1.4,
        other_side_octaves=3.0,
        items_octaves=2.0,
        idle_lanes=0.7,
        misaligned_octaves=11.0,
    ),
    covariance=Covariance(
        level_variance=1.0, slope_variance=0.2, signal_variance=0.08, noise_deviation=0.01
    ),
    exploration=1.6,
)

CPU = Fitted(
    prior=Prior(
        idle_lanes=0.3,
        small_group=0.03,
        full_group_vectors=16.0,
        narrow_row=0.04,
        full_row_vectors=4.0,
        misaligned=0.008,
        few_groups=1.0,
        depth=0.0,
        over_limit=0.0,
    ),
    length_scales=LengthScales(
        first_side_octaves=1.4,
        other_side_octaves=3.0,
        items_octaves=2.0,
        idle_lanes=0.7,
        misaligned_octaves=11.0,
    ),
    covariance=Covariance(
        level_variance=1.0, slope_variance=0.2, signal_variance=0.15, noise_deviation=0.05
    ),
    exploration=1.6,
)

# Set by hand: mostly bounds on the search's own cost, and rules that a replay's score cannot judge


class Model(NamedTuple):
    """What all the Gaussian processes share."""

    cpu_vector_items: int = 16  # floats in the widest SIMD register
    softening_log_time: float = 1.3  # slow-downs beyond about this are compressed
    most_observations: int = 320  # a longer sweep goes on in the order that these suggest
    fit_steps: int = 5  # of gradient ascent, each time that length scales are learned
    fit_rate: float = 0.1  # the step in a log length scale, per unit of gradient
    fit_longest_step: float = 0.25  # in a log length scale
    fit_prior_precision: float = 2.0  # holds each log length scale near its first value


class SizeSearch(NamedTuple):
    """The search over local sizes alone. Penalties are in log time."""

    pool_candidates: int = 2500  # the most that are weighed at each step
    failure_penalty: float = 0.08  # for sizes of a failed one's kind; up to double for similar ones
    failure_decay: float = 0.5  # the share of that penalty left after one of the kind is right
    batch_penalty: float = 0.2  # per squared correlation with another size in the batch


class VariantSearch(NamedTuple):
    """The search over macros and local sizes together."""

    opening_trials: int = 8  # drawn at random, as a model of nothing would only mislead
    refit_every_trials: int = 10  # between new pools and length scales
    refit_until_trials: int = 1280  # beyond these, only an empty pool brings a refit
    refit_observations: int = 100  # the most that length scales are learned from
    most_categories: int = 8  # a macro with more non-numeric values is treated as ordered
    build_cost_exponent: float = 0.8  # below 1, as a build also opens all its other sizes

    pool_candidates: int = 5000  # about the most that are weighed at each step
    pool_resized_trials: int = 40  # the fastest trials, whose variants join at other sizes
    pool_prior_sizes: int = 100  # those other sizes: the best by the prior
    pool_varied_trials: int = 20  # the fastest trials, whose variants' neighbours join
    pool_reach_values: int = 8  # how far along one macro's list those neighbours lie
    pool_fastest_sizes: int = 3  # the sizes at which they join: those of the fastest trials
    pool_draws: int = 15000  # random candidates, from which half of the pool is chosen
    pool_prior_weight: float = 3.0  # how much the prior biases that choice

    closing_variants: int = 6  # the fastest, tried at the fastest sizes before stopping
    closing_sizes: int = 10  # those fastest sizes
    closing_neighbour_trials: int = 6  # the most for each neighbour of those variants


class Patience(NamedTuple):
    """When the search stops. A trial is idle if it is on an old build and sets no record."""

    idle_s: float = 0.06  # the time to spend on idle trials before stopping
    least_idle_trials: int = 12  # however slow a trial is
    most_idle_trials: int = 40  # however quick a trial is
    sweep_s: float = 0.05  # a sweep this short is cheaper than deciding what to leave out
    plain_share: float = 0.25  # of those two times, for a plain problem
    trial_overhead_s: float = 0.0005  # of the study, for each trial
    cost_window: int = 9  # the latest trials, or builds, whose median time counts
    failure_trials: float = 0.3  # what a failure counts as, since it says nothing about speed
    least_gain: float = 0.005  # the share by which a time must beat the record
    least_gain_of_noise: float = 0.5  # the same, as a share of the timing noise
    least_variant_gain: float = 0.02  # the share that earns another round of variants
    variants_per_idle_trial: int = 3  # new variants without a record that count as one
    variants_per_digit: int = 5  # in a round, for each digit in the number of variants
    variants_per_builder: int = 2  # added to a round for each further parallel build
    hopeless_trials: int = 200  # with none right, the reference is at fault and not the sizes
    overtime_trials: int = 20  # with none right, the most to try although the budget is spent
    filler_trials: int = 5  # idle ones in a row, while builds go on in the background
    # Where builds and timings take turns
    streak_share: float = 0.3  # of a batch's build time, spent idle before new builds are favoured
    favoured_build_cost: float = 0.1  # what a new build then counts as, in trials


class Sampling(NamedTuple):
    """How often a trial launches its candidate, after the checked launch."""

    slow_launch_us: float = 20_000  # from here a cold start does not matter, so one is enough
    warm_up_below_us: float = 3000  # on a GPU, where a cold cache can add over 100 µs
    short_launch_us: float = 200  # asking costs more than these do, and a lone one runs slow
    short_launches: int = 3  # so the first step has this many of them
    second_step_us: float = 1000  # the launches of the second step add up to about this
    least_launches: int = 2  # in the second step
    most_launches: int = 6  # in the second step


class Pruning(NamedTuple):
    """How slow a candidate may be, against the best so far, before it is dropped."""

    first_ratio: float = 2.5  # for the checked launch
    first_noises: float = 10  # added to that, in units of the timing noise
    cpu_cold_start_us: float = 20_000  # added too, as a CPU's threads and caches wake slowly
    gpu_cold_start_us: float = 10  # the same on other devices
    cold_start_launches: float = 8  # a cold start counts as at most this many of the best
    cpu_warm_ratio: float = 1.1  # for the launches after it
    gpu_warm_ratio: float = 1.03  # the same on other devices
    warm_noises: float = 4  # added to that, in units of the timing noise
    noise_window: int = 15  # the latest trials, whose median scatter is the noise
    assumed_noise: float = 0.02  # before any trial has enough samples


class Contenders(NamedTuple):
    """Who enters the race after the search. An incumbent is what the user launches today."""

    most: int = 8  # apart from incumbents
    most_if_slow: int = 3  # on a GPU, where one long launch already gives an exact time
    ratio: float = 1.015  # the slowest, against the best
    noises: float = 3  # added to that, in units of the timing noise
    incumbent_ratio: float = 1.05  # the same two for an incumbent
    incumbent_noises: float = 6
    cheap_launches: float = 1.5  # an incumbent may be slower by this many of the best too,
    cheap_us: float = 3000  # but by no more than this,
    jitter_us: float = 200  # and by this whatever the best
    share_of_search: float = 0.15  # of its time, for the race and again for the finals
    least_allowance_s: float = 0.04  # for each of the two
    plain_allowance_s: float = 0.02  # the same for a plain problem


class Shapes(NamedTuple):
    """The sizes that are tried on purpose after the search."""

    few_items: int = 16  # the most in a group that counts as tiny
    trait_log_time: float = 0.3  # the slow-down worth accepting to cover one more trait
    dividing_sizes: int = 5  # how many of those that divide the global size
    small_sides: tuple[int, ...] = (1, 2, 3, 4, 8)  # for global sizes that no fast size divides
    gpu_quick_us: float = 2000  # those take up to 200 times as long, so slower kernels go without
    cpu_quick_us: float = 100_000  # the same on a CPU, where they cost far less


class Inference(NamedTuple):
    """Choosing a size for a global size that nobody tuned. Deviations are in log time."""

    fastest_observations: int = 14  # taken from each entry
    other_observations: int = 10  # the most taken, evenly, from the rest of it
    shortlist_sizes: int = 160  # the best by the prior, for which the posterior is computed
    level_deviation: float = 0.1  # of each entry's own level
    level_deviation_per_log_work: float = 0.5  # added as its work differs from the nearest's
    distant_noise_deviation: float = 0.02  # added per square root of an entry's rank in distance
    least_log_time: float = -0.7  # the floor on a time, relative to the nearest entry's best
    gpu_part_us: float = 7.0  # what each further part of a split launch adds
    cpu_part_us: float = 30.0
    gpu_gain_log_time: float = 0.1  # that a guess must promise over a plainer launch
    cpu_gain_log_time: float = 0.5  # caches make a CPU's gains depend on the very global size
    small_launch_items: int = 1 << 16  # no size gains much below this, on a CPU
    caution_log_time: float = 0.5  # the bonus per unit of correlation with a measured size


MODEL = Model()
SIZE_SEARCH = SizeSearch()
VARIANT_SEARCH = VariantSearch()
PATIENCE = Patience()
SAMPLING = Sampling()
PRUNING = Pruning()
CONTENDERS = Contenders()
SHAPES = Shapes()
INFERENCE = Inference()
