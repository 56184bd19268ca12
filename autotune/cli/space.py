"""`autotune space`"""

from typing import Annotated, Any

import typer

from autotune.candidate import format_macros
from autotune.cli import options as o
from autotune.cli.output import out, plain, print_json, print_table, print_title
from autotune.sizes import Size, format_size, parse_size
from autotune.targets import load as targets
from autotune.tuning.setup import Survey
from autotune.tuning.tune import open_session
from autotune.worker.session import Session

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
    settings: o.Settings = None,
    pad: o.Pad = False,
    beyond_kernel_limit: o.Beyond = False,
    as_json: o.Json = False,
) -> None:
    """Count the legal local sizes, and show which limit binds."""
    flags = o.flags(
        kernel, global_sizes, args, defines, includes, options, params, settings, pad=pad
    )
    size = parse_size(check, "local size") if check else None
    problems = list(targets.load(targets.locate(target), flags))
    if size:  # of several problems, those that it can apply to
        problems = [p for p in problems if len(p.global_size) == len(size)] or problems
    reports = []
    for problem in problems:
        with open_session(problem, device) as session:
            survey = Survey(session, beyond_kernel_limit)
            reports.append(report := _report(session, survey, size))
            if not as_json:
                _print(report, survey)
    if as_json:
        print_json(reports[0] if len(reports) == 1 else reports)
    if size and not all(report["check"]["legal"] for report in reports):
        raise typer.Exit(1)


def _report(session: Session, survey: Survey, size: Size | None) -> dict[str, Any]:
    space, limits = survey.space, survey.build.limits
    used = sorted(set((space.keys % max(1, len(space.sizes))).tolist()))
    report = {
        "kernel": session.code.name,
        "device": session.device.name,
        "global_size": session.problem.global_size,
        "axis_limits": limits.axes,
        "device_group_limit": limits.device_group,
        "kernel_group_limit": limits.kernel_group,
        "required_size": limits.required,
        "preferred_multiple": limits.multiple,
        "driver_default": survey.driver_choice,
        "considered": space.considered,
        "removed": space.removed,
        "parameters": space.parameters,
        "count": len(space),
        "legal": space.sizes[used].tolist(),
    }
    if size:
        reasons = survey.objections(size)
        report["check"] = {"local_size": size, "legal": not reasons, "reasons": reasons}
    return report


def _print(report: dict[str, Any], survey: Survey) -> None:
    limits, choice, legal = survey.build.limits, survey.driver_choice, report["legal"]
    print_title(report["kernel"], report["global_size"], report["device"])
    if check := report.get("check"):
        verdict = "is legal." if check["legal"] else f"is not legal: {'; '.join(check['reasons'])}."
        out.print(f"{format_size(check['local_size'])} {verdict}\n")
        return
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
    if survey.several_builds:
        built = format_macros(survey.problem.macros_for(survey.opener))
        out.print(
            plain(f"Each build has its own limits, checked when it is made. These are for {built}.")
        )
    if limits.required:
        out.print(f"Driver's choice: none, as the kernel requires {format_size(limits.required)}")
    else:
        out.print(f"Driver's choice: {format_size(choice) if choice else 'unknown'}")
    if advice := survey.padding_advice:
        out.print(advice)
    out.print()
