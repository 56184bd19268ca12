import itertools
import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import autotune
from autotune.candidate import Candidate
from autotune.space.limits import Limits
from autotune.space.space import MAX_CANDIDATES, Space, list_space

GPU = Limits((1024, 1024, 64), 1024, 256, 49152, multiple=32)


def sizes(space):
    return [space[index].local_size for index in range(len(space))]


@st.composite
def cases(draw):
    axes = draw(st.integers(1, 3))
    side = st.integers(1, 14)
    limits = Limits(
        draw(st.tuples(side, side, side)),
        draw(st.integers(1, 200)),
        draw(st.integers(1, 200)),
        local_bytes=draw(st.integers(0, 400)),
        kernel_local_bytes=draw(st.integers(0, 40)),
        required=draw(st.none() | st.tuples(*[st.integers(1, 3)] * 3)),
    )
    whole = draw(st.tuples(*[st.integers(1, 72) | st.just(2**61 - 1)] * axes))
    return limits, whole, draw(st.tuples(*[st.booleans()] * axes))


@given(cases())
def test_the_space_is_what_brute_force_finds(case):
    limits, whole, pad = case

    def room(size):
        return limits.kernel_local_bytes + 4 * math.prod(size) <= limits.local_bytes

    def legal(size):
        items = math.prod(size)
        own = (
            (*size, 1, 1)[:3] == limits.required
            if limits.required
            else items <= limits.kernel_group
        )
        fits = all(free or n % side == 0 for n, side, free in zip(whole, size, pad, strict=True))
        return own and fits and items <= limits.device_group and room(size)

    every = list(itertools.product(*(range(1, most + 1) for most in limits.axes[: len(whole)])))
    space = list_space(limits, whole, free=pad).narrowed(
        "local memory", lambda c: room(c.local_size)
    )
    assert sizes(space) == list(filter(legal, every))
    assert space.considered - sum(space.removed.values()) == len(space)
    for size in every[:: len(every) // 20 + 1]:
        launch = tuple(side if free else n for n, side, free in zip(whole, size, pad, strict=True))
        assert (not limits.objections(size, launch, 4 * math.prod(size))) == legal(size)
        assert (space.index(Candidate(size)) is not None) == legal(size)


def test_the_kernels_own_limit_is_named():
    limits = Limits((256, 256, 256), 256, 64, 32768)
    assert limits.objections((16, 16), (4096, 4096)) == [
        "the product is 256, over the kernel's group limit of 64"
    ]
    assert (8, 8) in sizes(list_space(limits, (4096, 4096)))


@pytest.mark.parametrize(("images", "count"), [(1, 161), (16, 430)])
def test_counts_for_the_rgba_split(images, count):
    assert len(list_space(GPU, (6400, 600, images))) == count


def test_the_product_is_bounded_although_each_side_fits():
    assert "the product is 576" in GPU.objections((144, 4), (288, 112))[0]


def test_an_axis_limit_names_its_axis():
    limits = replace(GPU, axes=(1024, 1, 1))
    assert limits.objections((8, 8), (64, 64)) == ["8 exceeds the limit of 1 on the second axis"]


def test_tiny_limits():
    assert sizes(list_space(replace(GPU, kernel_group=1), (64, 64))) == [(1, 1)]
    assert sizes(list_space(Limits((12, 12, 12), 12, 12, 0), (36,)))[-2:] == [(9,), (12,)]


def test_a_huge_prime_allows_only_one():
    assert sizes(list_space(GPU, (1761303163,))) == [(1,)]


def test_a_required_size_overrides_the_reported_limit():
    assert sizes(list_space(replace(GPU, required=(512, 1, 1)), (4096,))) == [(512,)]


def test_sizes_are_not_only_powers_of_two():
    assert (768,) in sizes(list_space(replace(GPU, kernel_group=1024), (768 * 5,)))
    assert (4, 40) in sizes(list_space(GPU, (7680, 4320)))


def test_parameters_multiply_the_space_and_survive_the_round_trip():
    space = list_space(GPU, (6, 4), parameters={"A": [1, 2, 4], "B": ["x", "y"]})
    space = space.narrowed("where", lambda c: c.parameters["A"] <= c.local_size[0])
    candidates = [space[index] for index in range(len(space))]
    assert len(set(candidates)) == 2 * 3 * (4 + 3 + 1)
    assert [space.index(c) for c in candidates] == list(range(len(space)))
    assert list(map(Space.of(candidates).__getitem__, range(len(space)))) == candidates


def test_too_large_a_space_is_refused_before_it_is_made():
    with pytest.raises(autotune.ProblemError, match=f"{MAX_CANDIDATES:,}"):
        list_space(GPU, (1024,), parameters={f"P{n}": range(100) for n in range(30)})
