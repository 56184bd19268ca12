"""Options that several commands share."""

from typing import Annotated, Any

import typer

from autotune.errors import ProblemError
from autotune.sizes import parse_size
from autotune.targets.load import Flags, parse_keyword


def _option(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


TARGET_HELP = "A bundled problem such as rgba_split, a .py file of problems, or a .cl file."

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Device = Annotated[
    str | None, _option("--device", "-d", metavar="DEVICE", help="An index or part of a name.")
]
Kernel = Annotated[
    str | None, _option("--kernel", metavar="NAME", help="Which of the file's kernels.")
]
Global = Annotated[
    list[str] | None,
    _option("--global", metavar="SIZE", help="Such as 1920x1080. Repeat it for several."),
]
Args = Annotated[
    list[str] | None,
    _option(
        "--arg",
        metavar="SPEC",
        help="One per argument of a .cl kernel: TYPE[COUNT], TYPE[COUNT]=VALUE, FILE.npy, a "
        "number, 'local TYPE', 'image TYPE[X,Y]', sampler or null. Expressions may use X, Y, Z and "
        "N (the global size), LX, LY, LZ and L (the local size), GROUPS and the --param names.",
    ),
]
Defines = Annotated[list[str] | None, _option("-D", metavar="NAME=VALUE", help="Define a macro.")]
Includes = Annotated[
    list[str] | None, _option("-I", metavar="FOLDER", help="Look for headers here.")
]
Options = Annotated[
    list[str] | None,
    _option("--option", metavar="FLAG", help="Another build option, such as -cl-mad-enable."),
]
Params = Annotated[
    list[str] | None,
    _option("--param", metavar="NAME=1,2,4", help="Search this macro's values too."),
]
Keywords = Annotated[
    list[str] | None,
    _option(
        "--set", metavar="NAME=VALUE", help="Pass to a .py file's problems(), as in images=1000."
    ),
]
Pad = Annotated[
    bool, typer.Option("--pad", help="The kernel checks its bounds: round the global size up.")
]
Split = Annotated[
    bool, typer.Option("--split", help="Also try sizes that do not divide, launched in parts.")
]
Grid = Annotated[
    str | None, _option("--grid", metavar="EXPR", help="The global size to launch, as in '64*L'.")
]
Where = Annotated[
    list[str] | None,
    _option("--where", metavar="EXPR", help="Only such sizes, as in 'L in (32, 64, 128)'."),
]
Macros = Annotated[
    list[str] | None,
    _option("--define", metavar="NAME=EXPR", help="A macro that follows the size, as in BLOCK=L."),
]
Observe = Annotated[
    list[str] | None,
    _option(
        "--observe",
        metavar="HOW:INDEX",
        help="Compare only an argument's sum, min, max or sorted values.",
    ),
]
Beyond = Annotated[
    bool,
    typer.Option("--beyond-kernel-limit", help="Also try sizes up to the device's group limit."),
]


def flags(
    kernel: str | None,
    global_sizes: list[str] | None,
    args: list[str] | None,
    defines: list[str] | None,
    includes: list[str] | None,
    options: list[str] | None,
    params: list[str] | None,
    keywords: list[str] | None,
    seed: int = 0,
    *,
    grid: str | None = None,
    where: list[str] | None = None,
    macros: list[str] | None = None,
    observe: list[str] | None = None,
    **overrides: Any,
) -> Flags:
    overrides["parameters"] = dict(map(_parameter, params)) if params else None
    return Flags(
        kernel=kernel,
        global_sizes=[parse_size(text, "global size") for text in global_sizes or ()],
        args=args or (),
        options=[
            *(f"-D{d}" for d in defines or ()),
            *(f"-I{i}" for i in includes or ()),
            *(options or ()),
        ],
        grid=grid,
        where=where or (),
        defines=macros or (),
        observe=observe or (),
        keywords=dict(map(parse_keyword, keywords or ())),
        overrides={k: v for k, v in overrides.items() if v is not None and v is not False},
        seed=seed,
    )


def _parameter(text: str) -> tuple[str, list[int | str]]:
    name, equals, values = text.partition("=")
    if not equals:
        raise ProblemError(f"Write --param like TILE=1,2,4, not {text!r}.")
    words = [word.strip() for word in values.split(",")]
    return name.strip(), [int(w) if w.isdecimal() and str(int(w)) == w else w for w in words]
