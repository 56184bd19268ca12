"""Writes a comparison as one page that needs no network and no script."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from autotune.report.compare import summary
from autotune.report.compare.comparison import Comparison
from autotune.report.compare.export import keep_reports
from autotune.report.files import write_file
from autotune.report.page import charts
from autotune.sizes import Size, parse_size

MAX_TIPS = 10_000
"""Text under the pointer costs an element per cell, so a larger page goes without."""


@dataclass(frozen=True)
class Figure:
    device: str
    caption: str
    charts: list[charts.Chart]


def write_html(comparison: Comparison, path: str | Path) -> None:
    keep_reports([Path(path)])
    figures = _figures(comparison)
    tips = sum(len(c.tips) for group in figures.values() for f in group for c in f.charts)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("autotune.report.page", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        devices=comparison.winners["device"].unique().tolist(),
        overview=summary.overview(comparison, _format_time),
        verdicts=summary.verdicts(comparison, _format_time),
        sections=summary.sections(comparison, _format_time),
        figures=figures,
        show_tips=tips <= MAX_TIPS,
        layout=charts,
    )
    write_file(Path(path), page.encode(errors="replace"))


def _format_time(us: float) -> str:
    return f"{us:,.1f}\N{NO-BREAK SPACE}µs"


def _figures(comparison: Comparison) -> dict[str, list[Figure]]:
    size_of = cache(_size)
    points, driver_choices = defaultdict(list), {}
    columns = ["local_size", "parameters", "status", "median_us", "slowdown", "reason"]
    rows = comparison.trials[["problem", "device", "driver_choice", *columns]].to_numpy().tolist()
    for problem, device, choice, size, parameters, status, us, slowdown, reason in rows:
        if size_of(choice):
            driver_choices[problem, device] = choice
        if size != "default":
            outcome = f"{status} {reason[:200]}"
            if not math.isnan(us):
                outcome = f"{_format_time(us)}, {slowdown:.2f}×" + ", pruned" * (status == "pruned")
            text = f"{summary.candidate_text(size, parameters)}: {outcome}"
            points[problem, device].append(charts.Point(size_of(size), slowdown, text))
    figures = defaultdict(list)
    for winner in comparison.winners.to_dict("records"):
        run = winner["problem"], winner["device"]
        figures[run[0]].append(_figure(winner, points[run], driver_choices.get(run, "")))
    return figures


def _size(text: str) -> Size:
    return parse_size(text) if text[:1].isdecimal() else ()


def _figure(winner: dict[Any, Any], points: list[charts.Point], choice: str) -> Figure:
    parts = [f"Winner {summary.candidate_text(winner['local_size'], winner['parameters'])}"]
    if not math.isnan(winner["speedup"]):
        parts.append(f"default {choice or '(size not recorded)'} takes {winner['speedup']:.2f}×")
    elif winner["default_status"]:
        parts.append(f"default {winner['default_status']}")
    rejected = sum(math.isnan(point.slowdown) for point in points)
    parts.append(f"{len(points):,} tried" + f", {rejected:,} rejected" * bool(rejected))
    best = _size(choice if winner["local_size"] == "default" else winner["local_size"])
    drawn = charts.draw(points, best, _size(choice), max(winner["speedup"], 1.0))
    return Figure(winner["device"], "; ".join(parts), drawn)
