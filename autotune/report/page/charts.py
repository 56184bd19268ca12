"""Lays out one device's timings as curves or heat maps, for the page's template to draw."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from autotune.sizes import Size

BANDS = (1.02, 1.05, 1.1, 1.25, 1.5, 2, 4)
"""Slowdowns at which the colour changes."""
MAX_CELLS_PER_SIDE = 40
MAX_CURVE_POINTS = 150
LEFT, TOP, WIDTH, HEIGHT = 42, 10, 300, 210
"""The plotting area, in the units of a 352 by 256 picture."""

Place = tuple[float, float]


@dataclass(frozen=True)
class Point:
    """One candidate that was tried."""

    size: Size
    slowdown: float
    """NaN for a rejected size."""
    text: str


@dataclass
class Chart:
    """One picture; its paths and tips are filled in as it is laid out."""

    x_title: str
    y_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    paths: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """SVG path pieces by CSS class: a few long paths load far faster than an element per size."""
    tips: list[tuple[str, str]] = field(default_factory=list)
    """An outline, and the text shown when the pointer is inside it."""
    winner: Place | None = None
    default: Place | None = None


def draw(
    points: Sequence[Point], winner: Size | None, default: Size | None, default_slowdown: float
) -> list[Chart]:
    """`winner` and `default` are the sizes to mark; `None` where there is none or it is unknown."""
    if not points:
        return []
    sizes = [point.size for point in points] + [size for size in (winner, default) if size]
    # An axis with one value, such as z in 64x4x1, takes no room.
    axes = [axis for axis in range(3) if len({_side(size, axis) for size in sizes}) > 1] or [0]
    if len(axes) == 1:
        return [_curve(points, axes[0], winner, default, default_slowdown)]
    return [_heat_map(points, axes[0], up, axes, winner, default) for up in axes[1:]]


def _side(size: Size, axis: int) -> int:
    return size[axis] if axis < len(size) else 1


def _fastest(points: list[Point]) -> Point:
    return min(points, key=lambda point: (math.isnan(point.slowdown), point.slowdown))


def _band(point: Point) -> str:
    return f"band{sum(point.slowdown > limit for limit in BANDS)}"


def _box(x: float, y: float, width: float, height: float) -> str:
    return f"M{x - width / 2:.1f} {y - height / 2:.1f}h{width:.1f}v{height:.1f}h-{width:.1f}z"


def _cross(x: float, y: float, size: float) -> str:
    return f"M{x - size / 2:.1f} {y - size / 2:.1f}l{size} {size}m0-{size}l-{size} {size}"


def _spaced(ticks: list[tuple[float, str]], gap: float) -> list[tuple[float, str]]:
    """Drop labels that would overlap, keeping powers of two first."""
    kept: list[tuple[float, str]] = []
    for at, label in sorted(ticks, key=lambda t: t[1].isdecimal() and int(t[1]).bit_count() != 1):
        if all(abs(at - other) >= gap for other, _ in kept):
            kept.append((round(at, 1), label))
    return kept


def _slots(sides: set[int], start: float, length: float) -> tuple[dict[int, float], float]:
    """Each side's centre, and the pitch. Neighbours share a slot where there are too many."""
    count = min(len(sides), MAX_CELLS_PER_SIDE)
    pitch = length / count
    centres = {
        side: start + (rank * count // len(sides) + 0.5) * pitch
        for rank, side in enumerate(sorted(sides))
    }
    return centres, abs(pitch)


def _heat_map(
    points: Sequence[Point],
    across: int,
    up: int,
    axes: list[int],
    winner: Size | None,
    default: Size | None,
) -> Chart:
    sizes = {point.size for point in points} | {size for size in (winner, default) if size}
    xs, width = _slots({_side(size, across) for size in sizes}, LEFT, WIDTH)
    ys, height = _slots({_side(size, up) for size in sizes}, TOP + HEIGHT, -HEIGHT)

    def place(size: Size) -> Place:
        return round(xs[_side(size, across)], 1), round(ys[_side(size, up)], 1)

    hidden = "".join(f", best over {'xyz'[axis]}" for axis in axes if axis not in (across, up))
    chart = Chart(
        f"local size {'xyz'[across]}",
        f"local size {'xyz'[up]}{hidden}",
        _spaced([(at, str(side)) for side, at in xs.items()], 26),
        _spaced([(at, str(side)) for side, at in ys.items()], 11),
        winner=place(winner) if winner else None,
        default=place(default) if default else None,
    )
    cells = defaultdict(list)
    for point in points:
        cells[place(point.size)].append(point)
    mark = round(min(width, height, 14) * 0.5, 1)
    for (x, y), members in cells.items():
        best, outline = _fastest(members), _box(x, y, width - 0.6, height - 0.6)
        rejected = sum(math.isnan(member.slowdown) for member in members)
        if rejected == len(members):
            chart.paths["rejected"].append(_cross(x, y, mark))
        else:
            chart.paths[_band(best)].append(outline)
            if rejected:
                corner = f"M{x + width / 2 - 0.3:.1f} {y - height / 2 + 0.3:.1f}"
                chart.paths["partly"].append(f"{corner}v{mark}l-{mark}-{mark}z")
        more = f" (best of {len(members)}, {rejected} rejected)" if len(members) > 1 else ""
        chart.tips.append((outline, best.text + more))
    return chart


def _curve(
    points: Sequence[Point],
    axis: int,
    winner: Size | None,
    default: Size | None,
    default_slowdown: float,
) -> Chart:
    sides = [_side(size, axis) for size in (*(p.size for p in points), winner, default) if size]
    first, last = math.log2(min(sides)), math.log2(max(sides))
    slowest = float(np.nanmax([2, default_slowdown, *(point.slowdown for point in points)]))
    top = math.log2(min(slowest, 1e9))

    def across(side: int) -> float:
        share = (math.log2(side) - first) / (last - first) if last > first else 0.5
        return round(LEFT + 10 + share * (WIDTH - 20), 1)

    def up(slowdown: float) -> float:
        return round(TOP + HEIGHT - 18 - min(math.log2(slowdown) / top, 1) * (HEIGHT - 28), 1)

    powers = {2**power for power in range(math.ceil(first), math.floor(last) + 1)}
    levels = [2**power for power in range(math.floor(top) + 1)] + ([1.25, 1.5] if top < 2 else [])
    chart = Chart(
        f"local size {'xyz'[axis]}",
        "slowdown",
        _spaced([(across(s), str(s)) for s in sorted(powers | {min(sides), max(sides)})], 24),
        _spaced([(up(level), f"{level}×") for level in levels], 14),
        winner=(across(_side(winner, axis)), up(1)) if winner else None,
    )
    chart.paths["grid"] = [f"M{LEFT} {at}h{WIDTH}" for at, _ in chart.y_ticks]
    if not math.isnan(default_slowdown):
        chart.paths["level"].append(f"M{LEFT} {up(default_slowdown)}h{WIDTH}")
        if default:
            chart.default = across(_side(default, axis)), up(default_slowdown)
    columns = defaultdict(list)
    for point in points:
        slot = int(across(_side(point.size, axis)) * MAX_CURVE_POINTS / WIDTH)
        columns[slot, math.isnan(point.slowdown)].append(point)
    for (_, rejected), members in sorted(columns.items()):
        best = _fastest(members)
        x = across(_side(best.size, axis))
        y = TOP + HEIGHT - 6 if rejected else up(best.slowdown)
        if rejected:
            chart.paths["rejected"].append(_cross(x, y, 5))
        else:
            chart.paths["line"].append(f"{'L' if chart.paths['line'] else 'M'}{x} {y}")
            chart.paths["dots"].append(f"M{x} {y}h0")
        chart.tips.append((_box(x, y, 8, 8), best.text))
    return chart
