"""`autotune devices`"""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from autotune.cli import options as o
from autotune.cli.output import out, plain, print_json
from autotune.device_names import with_board
from autotune.opencl.devices import DeviceInfo, list_devices, match
from autotune.tuning.devices import driver_faults


def devices(
    check: Annotated[
        bool, typer.Option("--check", help="Test the driver's work-item functions and its timer.")
    ] = False,
    device: o.Device = None,
    as_json: o.Json = False,
) -> None:
    """List the OpenCL devices and their limits."""
    found = list(list_devices())
    reports: list[dict[str, Any]] = []
    for info in [match(device, found)] if device else found:
        report = {"index": found.index(info), **asdict(info)}
        if check:
            report["faults"] = driver_faults(info)
        reports.append(report)
        if not as_json:
            _print(found.index(info), info, report.get("faults"))
    if as_json:
        print_json(reports)
    else:
        out.print("A kernel has a group limit of its own, often lower: see `autotune space`.")
    if any(report.get("faults") for report in reports):
        raise typer.Exit(1)


def _print(index: int, info: DeviceInfo, faults: list[str] | None) -> None:
    out.print(plain(f"{index}: {with_board(info.name, info.board)}"), style="bold")
    sides = ", ".join(f"{axis} {most}" for axis, most in zip("xyz", info.axis_limits, strict=False))
    lines = [
        ("Type", f"{info.type}, {info.compute_units} compute units"),
        ("Platform", f"{info.platform}, driver {info.driver}"),
        ("Per-axis limits", f"{sides} (each bounds one side of a group)"),
        ("Device group limit", f"{info.group_limit} (bounds the product of the sides)"),
        ("Local memory", f"{info.local_bytes:,} bytes a group"),
        (
            "Global memory",
            f"{info.global_bytes >> 20:,} MiB, {info.buffer_bytes >> 20:,} MiB a buffer",
        ),
    ]
    if faults is not None:
        lines += [("Driver check", f"FAILED: {fault}") for fault in faults]
        lines += [("Driver check", "passed")] * (not faults)
    for label, text in lines:
        out.print(plain(f"  {label:<19} {text}"))
    out.print()
