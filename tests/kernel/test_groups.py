import subprocess
import sys
from dataclasses import replace

import pytest

from autotune.kernel.code import Code
from autotune.kernel.groups import GroupUse, analyse

BLIND = GroupUse(group_aware=False, splittable=True, reason="", local_memory=False)
OTHER = "kernel void other(global int *a) { local int t[4]; a[get_local_id(0)] = t[0]; }\n"
CAT = "#define CAT_(a, b) a ## b\n#define CAT(a, b) CAT_(a, b)\n"


def k(body="a[0] = @;", before=""):
    return f"{before}\nkernel void k(global int *a) {{\n{body}\n}}\n"


def value(expression, before=""):
    return k(f"a[get_global_id(0)] = {expression};", before)


def use(text, options=(), others=(), folder=None):
    return analyse(replace(Code.of(text, options, folder), name="k"), others)


# Each source is judged twice: with a group's function at the @, and with a harmless one.
ROUTES = {
    "direct": value("@(0)"),
    "parenthesised": value("((@))(0)"),
    "helpers": value("g()", "int f(void) { return @(0); } int g(void) { return f(); }"),
    "helper defined later": value("f()", "int f(void);") + "int f(void) { return @(0); }",
    "parenthesised helper": value("f()", "int (f)(void) { return @(0); }"),
    "helper named like an attribute": value("aligned(0)", "int aligned(int d) { return @(d); }"),
    "overloaded builtin": value("dot(0)", "int __attribute__((overloadable)) dot(int d) { return @(d); }"),
    "struct in parameters": value("f(0)", "int f(struct { int x; } *p) { return @(0); }"),
    "struct result": value("f().x", "struct S { int x; } f(void) { struct S s = {@(0)}; return s; }"),
    "another kernel": k("inner(a);", "kernel void inner(global int *a) { *a = @(0); }"),
    "object macro": value("ID", "#define ID @(0)"),
    "renaming macro": value("ID(0)", "#define ID @"),
    "renamed builtin": value("abs(0)", "#define abs @"),
    "function macro": value("CALL(@, 0)", "#define CALL(f, x) f(x)"),
    "variadic": value("LAST(1, 2, @(0))", "#define LAST(x, ...) (__VA_ARGS__)"),
    "named variadic": value("F(@, 0)", "#define F(f, rest...) f(rest)"),
    "swallowed comma": value("F(@)", "#define F(f, ...) f(0, ## __VA_ARGS__)"),
    "redefined": value("ID(0)", "#define ID get_group_id\n#undef ID\n#define ID @"),
    "undefined": value("f(0)", "int f(int d) { return @(d); }\n#define f(d) 0\n#undef f"),
    "self-referring": value("f(0)", "int f(int d) { return @(d); }\n#define f(d) f(d)"),
    "macro made by a macro": value("A()(0)", "#define A() B\n#define B(x) @(x)"),
    "brace macros": "#define BEGIN {\n#define END }\nkernel void k(global int *a) BEGIN if (*a) BEGIN END *a = @(0); END",
    "opening macro": k("OPEN } *a = @(0);", "#define OPEN if (*a) {"),
    "pasted brace": k("if (*a) CAT(<, %) } *a = @(0);", CAT),
    "kernel macro": "#define MAKE(n, f) kernel void n(global int *a) { *a = f(0); }\nMAKE(j, barrier) MAKE(k, @)",
    "pasted helper": value("CAT(f, N)()", CAT + "#define N 2\nint f1() { barrier(0); } int f2() { return @(0); }"),
    "pasted macro": value("READ(src)", "#define READ(x) READ_ ## x ## _ID(0)\n#define READ_src_ID @"),
    "empty paste": value("CAT(, @)(0)", CAT),
    "digraphs": "%:define J(a, b) a %:%: b\n%:define ID @\nkernel void k(global int *a) <% if (1) <% } a<:0:> = J(I, D)(0); %>",
    "trigraphs": "??=define ID @\nkernel void k(global int *a) { if (1) ??< } a??(0??) = ID(0); ??>",
    "spliced directive": value("ID(0)", "#def\\\nine I\\ \nD @"),
    "spliced comment end": value("/* *\\\n/ @(0) /* */"),
    "comment in a directive": value("ID(0)", "/* \n */ # /**/ define ID /* \n */ @"),
    "quotes": k("""char b = '}', q = '"'; printf("} // \\" /*"); *a = @(0);"""),
    "dead branch": k("#if 0\nit isn't code\n*a = @(0);\n#endif"),
    "elif": value("ID(0)", "#if A\n#define ID abs\n#elif B\n#define ID @\n#else\n#define ID(x) 0\n#endif"),
    "macro or function": value("f(0)", "#if A\n#define f(d) 0\n#else\nint f(int d) { return @(d); }\n#endif"),
    "macro or builtin": value("@(0)", "#if A\n#define @(d) 0\n#endif"),
    "two helpers": value("f()", "#if A\nint f() { return @(0); }\n#else\nint f() { return 0; }\n#endif"),
    "two heads": "#if A\nkernel void k(global int *a) {\n#else\nkernel void j(global int *a) {\n#endif\n*a = @(0); }",
    "two ends": k("#if A\n} void f(int *a) {\n#endif\n*a = @(0);"),
    "branch in arguments": value("F(\n#if A\nabs, 0\n#else\n@, 0\n#endif\n)", "#define F(f, x) f(x)"),
    "branch before arguments": value("\n#if A\nF\n#else\nabs\n#endif\n(0)", "#define F(x) @(x)"),
    "commas by branch": value("G(ARGS)", "#if A\n#define ARGS 0, @\n#else\n#define ARGS 0, abs\n#endif\n#define F(x, f) f(x)\n#define G(x) F(x)"),
    "paste by branch": value("CAT(f, N)(0)", CAT + "#define f1 abs\n#define f2 @\n#if A\n#define N 1\n#else\n#define N 2\n#endif"),
    "harmless pragmas": k('DO(unroll 4) for (;;)\n#pragma unroll\nfor (;;) *a = @(0);', "#define DO(x) _Pragma(#x)"),
}  # fmt: skip


@pytest.mark.parametrize("text", ROUTES.values(), ids=ROUTES)
def test_a_builtin_is_found_by_any_route_and_only_if_it_is_there(text):
    def with_call(name):
        return use(f"{OTHER}{text.replace('@', name)}\n{OTHER.replace('other', 'last')}")

    aware = with_call("get_local_id")
    assert aware.group_aware and not aware.splittable and not aware.local_memory
    assert aware.reason.startswith("it calls get_local_id")
    whole = with_call("get_global_size")
    assert not whole.group_aware and not whole.splittable
    assert with_call("get_global_id") == BLIND


AWARE = {
    "pasted builtin": (value("CAT(get_lo, cal_id)(0)", CAT), "get_local_id"),
    "pasted with an undefined name": (value("CAT(get_local_, id)(0)", CAT + "#if A\n#define id x\n#endif"), "get_local_id"),
    "pasted vendor builtin": (value("CAT(ven, dor)(0)", CAT), "vendor"),
    "spliced builtin": (value("get_lo\\\ncal_id(0)"), "get_local_id"),
    "unbalanced branches": (k("#if A\nif (*a) {\n#endif\n*a = 1;\n#if A\n}\n#endif\nbarrier(0);"), "barrier"),
    "local argument": ("kernel void k(__local int *a) {}", "local memory"),
    "local typedef": ("typedef local int *P; typedef P Q; kernel void k(Q a) {}", "local memory, through P"),
    "local array typedef": ("typedef local int (*P)[4]; kernel void k(P a) {}", "local memory"),
    "local typedef with attribute": ("typedef local int I __attribute__((aligned(8))); kernel void k(I *a) {}", "local memory"),
    "local member": (k("S s;", "typedef struct __attribute__((aligned(8))) { local int *p; } S;"), "local memory"),
    "local attribute": (k("__attribute__((opencl_local)) int t;"), "local memory"),
    "address space": ("kernel void k(__attribute__((address_space(3))) int *a) {}", "address_space"),
    "required size": ("__attribute__((reqd_work_group_size(8, 1, 1))) kernel void k() {}", "reqd_work"),
    "required size in a prototype": ("kernel void k() __attribute((__reqd_work_group_size__(8, 1, 1))); kernel void k() {}", "reqd_work"),
    "required size in a branch": ("#if A\n__attribute__((intel_reqd_sub_group_size(8)))\n#endif\nkernel void k() {}", "reqd_sub"),
    "unknown attribute": ("__attribute__((novel)) kernel void k() {}", "novel"),
    "assembly": (k('__asm__ volatile("mov.u32 %0, %%tid.x;" : "=r"(*a));'), "assembly"),
    "label": (value("abs(0)", 'int f(int d) asm("_Z3absi");'), "assembly"),
    "alias": (value("f()", 'int f() __attribute__((alias("g")));\n#if A\nint f() {}\n#endif'), "alias"),
    "prototype only": (value("linked(0)", "int linked(int);"), "linked"),
    "old-style definition": (value("f(0)", "#if A\nint f(d) int d; { barrier(0); }\n#else\nint f(int d) {}\n#endif"), "block"),
    "driver's variable": (value("id", "extern constant int id;"), "extern"),
    "block": (k("int (^b)(void) = ^{ return get_group_id(0); }; *a = b();"), "get_group_id"),
    "outer block": (value("abs(0)", "int (^const abs)(int) = ^(int d) { return get_group_id(d); };"), "get_group_id"),
    "enqueue": (k("enqueue_kernel(q, 0, r, ^{});"), "enqueue_kernel"),
    "stand-in for a vendor builtin": (value("amd_lane()", "#ifndef AMD\n#define amd_lane() 0\n#endif"), "amd_lane"),
    "self-referring vendor builtin": (value("vendor(0)", "#define vendor(x) vendor(x)"), "vendor"),
    "parenthesised vendor builtin": (value("(vendor)(0)"), "vendor"),
    "scope": (value("atomic_load_explicit(a, 0, memory_scope_work_group)"), "scope"),
    "restored macro": (value("0", '#pragma pop_macro("ID")'), "pragma"),
    "pasted pragma": (value("0", CAT + '#define S(x) _Pragma(#x)\n#define DO(x) S(x)\nDO(CAT(pop_, macro)("ID"))'), "pragma"),
    "attribute pragma": (value("0", '_Pragma("clang attribute push")'), "pragma"),
    "trigraph splice": (value("0 // ??/\n"), "trigraph"),
    "comment in a warning": (value("0", "#warning /*\n#define abs barrier\n// */"), "comment"),
    "escaped name": (value("f\\u00e9()"), "character"),
    "__VA_OPT__": (value("F(1)", "#define F(...) __VA_OPT__(0)"), "__VA_OPT__"),
    "unclosed call": (value("OPEN 0)", "#define F(x) x\n#if A\n#define OPEN F(\n#endif"), "arguments"),
    "missing header": (value("0", '#include "absent.h"'), "absent.h"),
    "missing header by digraph": (value("0", "%:include <absent.h>"), "absent.h"),
    "missing kernel": (OTHER.replace("other", "j"), "no definition of k"),
}  # fmt: skip


@pytest.mark.parametrize(("text", "reason"), AWARE.values(), ids=AWARE)
def test_group_aware(text, reason):
    found = use(text)
    assert found.group_aware and not found.splittable
    assert reason in found.reason


@pytest.mark.parametrize(
    "name",
    """get_local_size get_local_linear_id get_enqueued_local_size get_group_id get_num_groups barrier
    mem_fence work_group_reduce_add sub_group_broadcast get_sub_group_local_id intel_sub_group_shuffle
    async_work_group_copy __builtin_amdgcn_workitem_id_x _Z12get_local_idj to_local""".split(),  # noqa: SIM905
)
def test_group_functions_count_even_beside_a_stand_in(name):
    assert use(value(f"{name}(0)", f"#if A\nint {name}(int d) {{ return 0; }}\n#endif")).group_aware


STILL_BLIND = {
    "comments and strings": k('/* barrier(0) */ printf("get_local_id(0)"); // local'),
    "similar names": k("int local_sum = get_local_mean(), group = 0;", "int get_local_mean() { return 1; }"),
    "a variable named like a kernel": k("int other = 1; *a = other;"),
    "an unused macro": value("0", "#define ID get_local_id(0)"),
    "a dropped argument": value("FIRST(0, get_local_id(0))", "#define FIRST(x, y) x"),
    "a quoted argument": k("printf(S(barrier(0)));", "#define S(x) #x"),
    "a shared type": value("(real)(1)", "typedef float real; typedef local real *P; real f(local real *a);"),
    "a shared attribute": "#define H __attribute__((vec_type_hint(float4)))\nH kernel void j(local int *a) {} H kernel void k() {}",
    "a size hint": "kernel __attribute__((work_group_size_hint(8, 1, 1))) void k() {}",
    "builtins": value("convert_int_sat_rte(native_sin(vload4(0, a).x)) + atomic_inc(a) + get_work_dim()"),
    "a type by branch": value("CAT(convert_, T)(0)", CAT + "#if A\n#define T int\n#elif B\n#define T char\n#endif"),
    "nested macros by branch": value("F(" * 40 + "0" + ")" * 40, "#if A\n#define F(x) x\n#endif"),
    "unbalanced branches": k("#if A\nif (*a) {\n#endif\n#if A\n}\n#endif\n*a = 1;"),
    "unbalanced branches next door": k("*a = abs(0);", "void f(int *a) {\n#if A\n{\n#endif\n#if A\n}\n#endif\n*a = abs(get_local_id(0)); }"),
    "tables": value("t[0]", "constant int t[] = {1, 2}; enum { A, B }; struct S { int x; };"),
}  # fmt: skip


@pytest.mark.parametrize("text", STILL_BLIND.values(), ids=STILL_BLIND)
def test_blind_beside_a_group_aware_kernel(text):
    assert use(f"{text}\n{OTHER}") == BLIND


@pytest.mark.parametrize("name", ["get_global_size", "get_global_offset", "get_global_linear_id"])
def test_blind_but_not_splittable(name):
    text = value("f()", f"int f() {{ return {name}(0); }}")
    assert use(text) == GroupUse(False, False, f"it calls {name}, through f", False)


def test_local_memory_is_found_beyond_the_first_reason_and_assumed_in_doubt():
    assert use(k("barrier(0); other(a);", OTHER)).local_memory
    assert use(k("barrier(0); vendor();")).local_memory
    assert not use(k("barrier(0);", OTHER)).local_memory


@pytest.mark.parametrize(
    "options",
    [
        "-DID=get_local_id",
        "-D ID(x)=get_group_id(x)",
        '-DID="get_local_id"',
        '-D "ID=get_local_id"',
        "-DID=abs -include extra.h",
        "-DID=abs -UID",
        "-DID=abs -cl-std=CLC++",
        "-DID=abs -Wp,-DID=barrier",
        '-DID=abs -DX="1 -Dabs=barrier"',
    ],
)
def test_options_that_may_reach_the_group(options):
    assert use(value("ID(0)"), [options]).group_aware


def test_other_macros_are_possible_but_not_certain():
    text, options = value("ID(0)"), ["-DID=abs -cl-std=CL2.0 -cl-mad-enable -w"]
    assert use(text, options, [("ID", "get_global_id"), ("N", "1")]) == BLIND
    assert use(text, options, [("ID", "get_global_id"), ("ID", "get_group_id")]).group_aware
    assert use(value("barrier(0)"), others=[("barrier", "abs")]).group_aware


GUARDED = "#ifndef H\n#define H\n{}\n#endif\n"
HEADERS = {
    "helper": (value("f()", '#include "a.h"'), {"a.h": "int f() { return @(0); }\n" + OTHER}),
    "nested": (value("ID(0)", "#include <sub/a.h>"), {"sub/a.h": '#include "b.h"', "sub/b.h": "#define ID @"}),
    "inside the kernel": (k('#include "a.h"'), {"a.h": "*a = @(0);"}),
    "opens the kernel": ('#include "a.h"\n*a = @(0); }', {"a.h": "kernel void k(global int *a) {"}),
    "guarded cycle": (value("ID(0)", '#include "a.h"'), {"a.h": GUARDED.format('#include "a.h"\n#define ID @')}),
    "skipped by its guard": (value("ID(0)", '#include "a.h"\n#undef ID\n#define ID @\n#include "a.h"'), {"a.h": GUARDED.format("#define ID abs")}),
    "skipped as once": (value("ID(0)", '#include "a.h"\n#undef ID\n#define ID @\n#include "a.h"'), {"a.h": "#pragma once\n#define ID abs"}),
    "perhaps skipped": (value("ID(0)", '#define ID @\n#if A\n#define H\n#endif\n#include "a.h"'), {"a.h": GUARDED.format("#define ID abs")}),
    "template": ('#define N j\n#define F barrier\n#include "a.h"\n#define N k\n#define F @\n#include "a.h"', {"a.h": "kernel void N() { F(0); }\n#undef N\n#undef F"}),
    "computed": (value("ID(0)", '#if A\n#define H "a.h"\n#else\n#define H "b.h"\n#endif\n#include H'), {"a.h": "#define ID abs", "b.h": "#define ID @"}),
}  # fmt: skip


@pytest.mark.parametrize(("text", "files"), HEADERS.values(), ids=HEADERS)
def test_headers(text, files, tmp_path):
    def with_call(name):
        for file, content in files.items():
            (tmp_path / file).parent.mkdir(exist_ok=True)
            (tmp_path / file).write_text(content.replace("@", name))
        return use(text.replace("@", name), folder=tmp_path)

    assert with_call("get_local_id").reason.startswith("it calls get_local_id")
    assert with_call("get_global_id") == BLIND


def test_a_header_that_changed_since_it_was_read_is_doubt(tmp_path):
    (tmp_path / "a.h").write_text("#define ID get_local_id")
    code = replace(Code.of(value("ID(0)", '#include "a.h"'), (), tmp_path), name="k")
    (tmp_path / "a.h").write_text("#define ID get_global_id")
    assert analyse(code).group_aware


RUNAWAYS = {
    "doubling": value("M40", "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40))),
    "doubling a name": value("D(" * 40 + "x" + ")" * 40, CAT + "#define D(x) CAT(x, x)"),
    "doubling a string": value("D(" * 40 + "x" + ")" * 40, "#define S(x) #x\n#define D(x) S(x x)"),
    "branching names": value(
        "D(" * 40 + "x" + ")" * 40,
        CAT + "#if A\n#define D(x) CAT(x, 0)\n#else\n#define D(x) CAT(x, 1)\n#endif",
    ),
    "nested calls": value("F(" * 5000 + "0" + ")" * 5000, "#define F(x) x"),
    "nested branches": "#if A\n" * 5000 + value("0") + "#endif\n" * 5000,
    "uneven branches": k("#if A\n{\n#endif\n" * 3000),
}


@pytest.mark.parametrize("text", RUNAWAYS.values(), ids=RUNAWAYS)
def test_runaway_sources_end_as_doubt(text):
    assert use(text).reason.endswith("to follow")


def test_importing_the_package_does_not_load_the_analysis():
    check = "import autotune, sys; sys.exit('autotune.kernel.preprocessor' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
