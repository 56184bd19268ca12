import json

from tests.support import DOUBLE

KERNEL = ["kernel.cl", "--global=48"]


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
