"""Writes a comparison as one page that needs no network and no script."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from autotune.report.compare import summary
from autotune.report.compare.comparison import Comparison
from autotune.report.files import PAGE
from autotune.report.page import charts
from autotune.sizes import DEFAULT_LAUNCH, Size, parse_size

MAX_TIPS = 10_000
"""Text under the pointer costs an element per cell, so a larger page goes without."""
MAX_REASON_CHARACTERS = 200


@dataclass(frozen=True)
class Figure:
    """One device's charts for one problem."""

    device: str
    caption: str
    charts: list[charts.Chart]


def write_html(comparison: Comparison, path: Path) -> None:
    """Write the page."""
    figures = _figures(comparison)
    all_figures = itertools.chain.from_iterable(figures.values())
    tips = sum(len(chart.tips) for figure in all_figures for chart in figure.charts)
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
    PAGE.write(path, page.encode(errors="replace"))


def _format_time(us: float) -> str:
    return f"{us:,.1f}\N{NO-BREAK SPACE}µs"


def _figures(comparison: Comparison) -> dict[str, list[Figure]]:
    """By problem."""
    size_of = cache(_size)
    points, driver_choices = defaultdict(list), {}
    columns = ["local_size", "parameters", "status", "median_us", "slowdown", "reason"]
    rows = comparison.trials[["problem", "device", "driver_choice", *columns]].to_numpy().tolist()
    for problem, device, choice, size, parameters, status, median_us, slowdown, reason in rows:
        if size_of(choice):
            driver_choices[problem, device] = choice
        if (local_size := size_of(size)) is not None:
            candidate = summary.candidate_text(size, parameters)
            tip = f"{candidate}: {_trial_text(status, median_us, slowdown, reason)}"
            points[problem, device].append(charts.Point(local_size, slowdown, tip))
    figures = defaultdict(list)
    for winner in comparison.winners.to_dict("records"):
        run = winner["problem"], winner["device"]
        figures[winner["problem"]].append(_figure(winner, points[run], driver_choices.get(run, "")))
    return figures


def _trial_text(status: str, median_us: float, slowdown: float, reason: str) -> str:
    if math.isnan(median_us):
        return f"{status} {reason[:MAX_REASON_CHARACTERS]}"
    text = f"{_format_time(median_us)}, {slowdown:.2f}×"
    return f"{text}, pruned" if status == "pruned" else text


def _size(cell: str) -> Size | None:
    """`None` for the default launch, an unknown size or an empty cell."""
    return parse_size(cell) if cell[:1].isdecimal() else None


def _figure(winner: dict[Any, Any], points: list[charts.Point], driver_choice: str) -> Figure:
    parts = [f"Winner {summary.candidate_text(winner['local_size'], winner['parameters'])}"]
    if not math.isnan(winner["speedup"]):
        size = driver_choice or "(size not recorded)"
        parts.append(f"default {size} takes {winner['speedup']:.2f}×")
    elif winner["default_status"]:
        parts.append(f"default {winner['default_status']}")
    tried = f"{len(points):,} tried"
    rejected = sum(math.isnan(point.slowdown) for point in points)
    parts.append(f"{tried}, {rejected:,} rejected" if rejected else tried)
    default_won = winner["local_size"] == DEFAULT_LAUNCH
    winner_size = _size(driver_choice if default_won else winner["local_size"])
    drawn = charts.draw(points, winner_size, _size(driver_choice), max(winner["speedup"], 1.0))
    return Figure(winner["device"], "; ".join(parts), drawn)
