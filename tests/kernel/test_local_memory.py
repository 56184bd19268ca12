import pytest

from autotune.kernel.code import Code
from autotune.kernel.local_memory.guarded import guarded_copy
from autotune.kernel.local_memory.presence import has_own_local_memory
from autotune.kernel.signature import ArgInfo

OTHER = "kernel void other() { local int t[4]; }"


def copy_of(body, before="", signature=()):
    return guarded_copy(Code(f"{before}\nkernel void k() {{ {body} }}", "k"), signature, True)


@pytest.mark.parametrize(
    ("before", "body", "arrays"),
    [
        ("", "__local float t[64], *p = t, u[4][N]; int local m;", ("t", "u", "m")),
        ("", "local float *rows[4], (*tile)[4]; float t[4]; // local int m;", ()),
        ("typedef local int shared;", "shared t[4];", ("t",)),
        ("typedef local int *pointer;", "pointer p;", ()),
        ("#define POINTER local int *", "POINTER p;", ()),
        ("#define SHARED(type) local type", "SHARED(int) t[4];", ("t",)),
        ("#define ALIGN(n) __attribute__((aligned(n)))", "ALIGN(8) local int t[4];", ("t",)),
        ("#define ALIGNED __attribute__((aligned(8)))", "local int m ALIGNED;", ("m",)),
        ("", "\n#if A\nlocal int t[4];\n#else\nlocal int t[8];\n#endif\n", ("t", "t")),
        (OTHER, "char c = '}'; local int u[4];", ("u",)),
    ],
)
def test_the_arrays_are_found(before, body, arrays):
    assert copy_of(body, before).arrays == arrays


def test_arguments_come_before_declarations():
    signature = [ArgInfo(0, "given", "int", "local", "local")]
    assert copy_of("local int t[4];", signature=signature).arrays == ("given", "t")


@pytest.mark.parametrize(
    ("text", "reported_bytes", "expected"),
    [
        ("kernel void k() { local int t[4]; }", 0, True),
        ("#define MEM __local\nkernel void k() { MEM int m; }", 4, True),
        (OTHER + "kernel void k() { other(); }", 0, True),
        (OTHER + "kernel void k() { get_local_id(0); }", 4, False),
        ("kernel void k() { PASTE(lo, cal) int t[64]; }", 256, True),
        (OTHER + "MAKE(k)", 1, False),
        (OTHER + "MAKE(k)", 4, True),
    ],
)
def test_the_driver_and_the_source_are_both_witnesses(text, reported_bytes, expected):
    assert has_own_local_memory(Code(text, "k"), reported_bytes) == expected


def test_the_rewriter_is_not_imported_for_a_kernel_without_local_memory(python):
    script = """import sys, autotune.checks.local_memory as check
from autotune.kernel.code import Code
check.has_own_local_memory(Code("kernel void k() { get_local_id(0); }", "k"), 0)
print(*[name for name in sys.modules if ".kernel.local_memory." in name])"""
    assert python("-c", script).stdout.split() == ["autotune.kernel.local_memory.presence"]


def test_a_loop_in_a_macro_is_not_taken_for_a_kernel():
    before = "#define CLEAR if (kernel_width) EACH(i) { local int *p = t; p[i] = 0; }"
    assert before in copy_of("CLEAR", before).code.text


def test_only_atomics_and_the_like_let_a_group_wait():
    assert copy_of("while (!atomic_add(flag, 0));").may_wait
    assert not copy_of("barrier(CLK_LOCAL_MEM_FENCE);").may_wait


def test_text_that_is_cut_off_anywhere_raises_nothing():
    text = """#define AT(i) t[i]
    void f(local int *p) { for (int i = 0; i < 2; i++) *(p + i) = vload2(0, p).x; }
    kernel void k() { local struct { int a; } t[4], u; atomic_inc(&t[u.a].a); f(&AT(0)); }"""
    for end in range(len(text)):
        for part in (text[:end], text[end:]):
            guarded_copy(Code(part, "k"), (), True)
