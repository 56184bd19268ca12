"""Generated programs, judged by clang under every combination of their `#if` switches."""

import itertools
import random
from dataclasses import replace

import pytest

from autotune.kernel.code import Code
from autotune.kernel.groups import analyse
from tests.kernel import oracle

SWITCHES = ("A", "B")
PLAIN = ["get_global_id", "abs"]
TELLING = ["get_local_id", "get_group_id", "get_num_groups", "get_global_size", "get_global_offset"]
PRELUDE = """
#define JOIN(a, b) a %:%: b
#define CAT(a, b) JOIN(a, b)
#define APPLY(f, ...) f(__VA_ARGS__)
#define FIRST(a, ...) a
#define BEGIN <%
#define END }
#define KERNEL(name, value) kernel void name(global int *a) BEGIN *a = value; END
typedef local int *shared;
"""

# Ways to make `{new}(d)` out of `{one}` and `{two}`, which are called like it.
CALLABLES = [
    "int {new}(int d) {{ return {one}(d) + {two}(d); }}",
    "int {new}(int d) BEGIN if (d) ??< d++; END return APPLY({one}, d); }}",
    "#define {new} {one}",
    "#define {new}(d) FIRST({one}(d), {two}(d))",
    "#define {new} {two}\n#undef {new}\n#define {new}(d) {one}((int){two}(d))",
    "#define {new}_J(a, b) a ## b\n#define {new} {new}_J({head}, {tail})",
    "#define {new}(d) {head}\\\n{tail}(d)",
    "#ifdef {switch}\n#define {new} {one}\n#else\n#define {new}(d) {two}(d)\n#endif",
    "#ifdef {switch}\n#define {new} {one}\n#else\nint {new}(int d) {{ return {two}(d); }}\n#endif",
    "#define {new}_1 {one}\n#define {new}_2 {two}\n#ifdef {switch}\n#define {new}_N 1\n#else\n#define {new}_N 2\n#endif\n#define {new}_J(n) {new}_ ## n\n#define {new}_K(n) {new}_J(n)\n#define {new}(d) {new}_K({new}_N)(d)",
    "int {new}(int d) {{\n#ifdef {switch}\nif ({one}(d)) {{\n#else\nif ({two}(d)) {{\n#endif\nd++; }} return d; }}",
]
KERNELS = [
    *["kernel void {new}(global int *a) {{ *a = {one}(0); }}"] * 4,
    "KERNEL({new}, {one}(0))",
    "kernel void CAT({new}, )(global int *a) {{ *a = APPLY(\n#ifdef {switch}\n{one},\n#else\n{two},\n#endif\n0); }}",
    "kernel void {new}(global int *a\n#ifdef {switch}\n, shared t\n#endif\n) {{ *a = {one}(0); }}",
    "#ifndef {switch}\n__attribute__((reqd_work_group_size(2, 1, 1)))\n#endif\nKERNEL({new}, {one}(0))",
]
UNEVEN = "kernel void {new}(global int *a) {{\n#ifdef {switch}\nif (*a) {{\n#endif\n*a = 1;\n#ifdef {switch}\n}}\n#endif\n*a = {one}(0); }}"


def generate(chance, uneven=False):
    """A header and a source that includes it."""
    names = [*PLAIN * 5, *TELLING]

    def fill(template, new):
        one, two = chance.choice(names), chance.choice(names)
        cut = chance.choice([at for at in range(1, len(one)) if one[at].isalpha()])
        parts = {"head": one[:cut], "tail": one[cut:], "switch": chance.choice(SWITCHES)}
        return template.format(new=new, one=one, two=two, **parts) + "\n"

    callables = []
    for index in range(24):
        callables.append(fill(chance.choice(CALLABLES), f"fn{index}x"))
        names += [f"fn{index}x"] * 2
    templates = [*KERNELS, UNEVEN] if uneven else KERNELS
    kernels = [fill(chance.choice(templates), f"k{index}") for index in range(30)]
    header = f"#ifndef GUARD\n#define GUARD\n{PRELUDE}{''.join(callables[:12])}#endif\n"
    return header, "".join(['#include "made.h"\n', *callables[12:], *kernels])


@pytest.mark.skipif(not oracle.CLANG, reason="needs clang")
@pytest.mark.parametrize("seed", range(8))
def test_the_analysis_agrees_with_clang(seed, tmp_path):
    uneven = seed % 2
    header, text = generate(random.Random(seed), uneven)
    (tmp_path / "made.h").write_text(header)
    settings = itertools.product(*([f"-D{name}", f"-U{name}"] for name in SWITCHES))
    builds = [oracle.judge(text, [f"-I{tmp_path}", *setting]) for setting in settings]
    assert all(builds)

    code = Code.of(text, (), tmp_path)
    blind = recognised = 0
    for name in builds[0]:
        use, truths = analyse(replace(code, name=name)), [build[name] for build in builds]
        for truth in truths:
            assert use.group_aware >= truth.group_aware, name
            assert use.local_memory >= truth.local_memory, name
            assert use.splittable <= truth.splittable, name
        blind += not any(truth.group_aware for truth in truths)
        recognised += not use.group_aware
    # Two tests of one switch are taken as independent, which costs a few.
    assert recognised >= (0.5 if uneven else 0.8) * blind > 0


@pytest.mark.parametrize("seed", range(4))
def test_damaged_programs_raise_nothing(seed):
    chance = random.Random(seed)
    header, text = generate(chance, uneven=True)
    whole = text.replace('#include "made.h"', header)
    scraps = [*"(){}[]#,;\"'\\\n", "##", "...", "/*", "\n#else\n", "\n#include ", "_Pragma", ""]
    for _ in range(15):
        damaged = whole
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(damaged))
            damaged = damaged[:at] + chance.choice(scraps) + damaged[at + chance.randrange(4) :]
        use = analyse(Code(damaged, "k0"))
        assert use.splittable or use.reason
