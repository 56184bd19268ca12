"""`autotune space`"""

from typing import Annotated, Any

import typer

from autotune.candidate import format_macros
from autotune.cli import options as o
from autotune.cli.output import out, plain, print_json, print_table, print_title
from autotune.sizes import format_size, parse_size
from autotune.targets.load import load, locate
from autotune.tuning.devices import find_device
from autotune.tuning.explain import explain, padding_advice
from autotune.tuning.listing import Listing

_LISTED = 12


def space(
    target: Annotated[str, typer.Argument(help=o.TARGET_HELP)],
    check: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Say whether this size is legal; exit 1 if not."),
    ] = None,
    device: o.Device = None,
    kernel: o.Kernel = None,
    global_sizes: o.Global = None,
    args: o.Args = None,
    defines: o.Defines = None,
    includes: o.Includes = None,
    options: o.Options = None,
    params: o.Params = None,
    keywords: o.Keywords = None,
    pad: o.Pad = False,
    split: o.Split = False,
    grid: o.Grid = None,
    where: o.Where = None,
    macros: o.Macros = None,
    observe: o.Observe = None,
    beyond_kernel_limit: o.Beyond = False,
    as_json: o.Json = False,
) -> None:
    """Count the legal local sizes, and show which limit binds."""
    flags = o.flags(
        kernel, global_sizes, args, defines, includes, options, params, keywords,
        grid=grid, where=where, macros=macros, observe=observe, pad=pad, split=split,
    )  # fmt: skip
    size = parse_size(check, "local size") if check else None
    problems = list(load(locate(target), flags, find_device(device)))
    reports = []
    for listing, report in explain(problems, device, beyond_kernel_limit, size):
        reports.append(report)
        if not as_json:
            _print(report, listing)
    if as_json:
        print_json(reports[0] if len(reports) == 1 else reports)
    if size and not all(report["check"]["legal"] for report in reports):
        raise typer.Exit(1)


def _kind(report: dict[str, Any]) -> str:
    if report["group_aware"]:
        return f"Group-aware: {report['kind_reason']}. Only sizes that were checked are handed out."
    blind = "nothing in it tells one group size from another, so any legal size is right"
    if report["splittable"]:
        return f"Blind and splittable: {blind}."
    return f"Blind: {blind}. Not splittable: {report['kind_reason']}."


def _print(report: dict[str, Any], listing: Listing) -> None:
    limits, choice, legal = listing.build.limits, listing.driver_choice, report["legal"]
    print_title(report["kernel"], report["global_size"], report["device"])
    if check := report.get("check"):
        verdict = "is legal." if check["legal"] else f"is not legal: {'; '.join(check['reasons'])}."
        out.print(f"{format_size(check['local_size'])} {verdict}\n")
        return
    out.print(plain(_kind(report)))
    owner = "kernel's" if limits.group < limits.device_group else "device's"
    out.print(
        f"The {owner} group limit, {limits.group}, bounds the product of the sides. "
        f"The per-axis limits, {' / '.join(map(str, limits.axes))}, bound each side."
    )
    rows = [("within the per-axis limits", f"{report['considered']:,}")]
    rows += [(f"removed by {rule}", f"{count:,}") for rule, count in report["removed"].items()]
    print_table(("Candidates", "Count"), [*rows, ("legal", f"{report['count']:,}")])
    if 0 < len(legal) <= _LISTED:
        out.print(f"Legal sizes: {', '.join(map(format_size, legal))}")
    if listing.problem.has_several_builds:
        built = format_macros(listing.problem.macros_for(listing.first))
        out.print(
            plain(f"Each build has its own limits, checked when it is made. These are for {built}.")
        )
    if limits.required:
        out.print(f"Driver's choice: none, as the kernel requires {format_size(limits.required)}")
    else:
        out.print(f"Driver's choice: {format_size(choice) if choice else 'unknown'}")
    if advice := padding_advice(listing):
        out.print(advice)
    out.print()
