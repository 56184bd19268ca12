import pytest
from hypothesis import given
from hypothesis import strategies as st

import autotune
from autotune.targets.expressions import parse

VALUES = {"N": 100, "L": 8, "KIND": "float4"}


def value(text):
    return parse(text, "--where", VALUES)(VALUES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(N + L - 1) / L", 13), ("-7/2", -3), ("1.0/4", 0.25), ("0.5f * 2u", 1), ("1e3", 1000),
        ("0x1Fu", 31), ("010", 10), ("1_000", 1000), ("1 << 4", 16), ("n, l", (100, 8)), ("-inf", float("-inf")),
        ("L in (4, 8)", True), ("L in (4)", False), ("L & (L - 1) == 0", True), ("4 < L <= 7", False),
        ("L > 4 && !(N % L == 0) || 0", True), ("min(L, 3) ** 2", 9), ("KIND == 'float4'", True),
    ],
)  # fmt: skip
def test_values(text, expected):
    assert value(text) == expected


@pytest.mark.parametrize(
    "text",
    ["M", "__import__('os')", "L.real", "[n for n in (1,)]", "lambda: 1", "L +", "(" * 500, "1" * 2000],
)  # fmt: skip
def test_a_mistake_lists_the_names(text):
    with pytest.raises(autotune.ProblemError, match="the names N, L, KIND"):
        value(text)


@pytest.mark.parametrize(
    "text", ["N / (L - 8)", "9 ** 9 ** 9", "1 << N * N", "KIND * 10**9", "(1, 2) * N"]
)
def test_what_has_no_value_is_an_error(text):
    with pytest.raises(autotune.ProblemError, match="Cannot work out"):
        value(text)


@given(st.text("NL019.,+-*/%<>=!&|()' xef", max_size=12))
def test_any_text_gives_a_value_or_our_error(text):
    try:
        assert value(text) is not None
    except autotune.ProblemError as error:
        assert "--where" in str(error)
