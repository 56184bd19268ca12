import json
import re

import pytest

from tests.support import DOUBLE

KERNEL = ["kernel.cl", "--global=48"]


@pytest.mark.needs("large groups")
def test_space_counts_explains_and_checks(cli, source):
    source(DOUBLE)
    report = json.loads(cli("space", *KERNEL, "--json").stdout)
    assert (
        report["legal"] == [[n] for n in range(1, 49) if 48 % n == 0]
        and report["driver_default"] in report["legal"]
    )
    assert "16 is legal" in cli("space", *KERNEL, "--check=16").stdout
    assert (
        "5 does not divide the global size 48"
        in cli("space", *KERNEL, "--check=5", status=1).stdout
    )
    text = cli("space", "kernel.cl", "--global=100003").stdout
    assert "bounds the product" in text and "bound each side" in text and "Legal sizes: 1\n" in text
    assert "SIMD lanes idle" in text and "padding (--pad, pad=True) would allow" in text


@pytest.mark.parametrize(
    ("index", "kind", "words"),
    [
        ("get_global_id(0)", [False, True], "Blind and splittable"),
        ("get_global_size(0) - 1", [False, False], "Not splittable: .*get_global_size"),
        ("get_group_id(0)", [True, False], "Group-aware: .*get_group_id"),
    ],
)
def test_space_says_what_kind_of_kernel_it_is(cli, source, index, kind, words):
    source(f"kernel void k(global int *out) {{ out[{index}] = 1; }}")
    report = json.loads(cli("space", *KERNEL, "--json").stdout)
    assert [report["group_aware"], report["splittable"]] == kind
    assert re.search(words, cli("space", *KERNEL).stdout)
