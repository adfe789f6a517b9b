"""Lays a chart out in percentages, so that its marks stretch with the page, but not its text."""

import datetime
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates, ticker

from minrisk.core.typing import Array

NUMBERS, LOGS, SHARES, DATES, ORDER = "numbers", "logs", "shares", "dates", "order"
LINE, REFERENCE, POINTS, DOTS, BAND = "line", "reference", "points", "dots", "band"
_MARGIN, _N_STEPS, _SECONDS_A_DAY = 0.03, 5, 86_400
_UNITS = (1e12, "tn"), (1e9, "bn"), (1e6, "m"), (1e3, "k")


class Axis(NamedTuple):
    title: str
    kind: str = NUMBERS  # dates are seconds since 1970, and an order has no ticks
    includes: Sequence[float] = ()


class Mark(NamedTuple):
    style: str
    xs: Sequence[float] | Array
    ys: Sequence[float] | Array
    label: str = ""


class Chart(NamedTuple):
    x: Axis
    y: Axis
    marks: list[Mark]


class Drawing(NamedTuple):
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    paths: list[tuple[Mark, str]]  # in SVG's terms, on a square of side 100


def draw(chart: Chart) -> Drawing:
    x = _Scale(chart.x, [mark.xs for mark in chart.marks])
    y = _Scale(chart.y, [mark.ys for mark in chart.marks])
    paths = [(mark, _path(mark, x.place(mark.xs), 100 - y.place(mark.ys))) for mark in chart.marks]
    return Drawing(x.ticks(), y.ticks(), paths)


def _path(mark: Mark, xs: Array, ys: Array) -> str:
    points = [f"{x:.1f} {y:.1f}" for x, y in zip(xs, ys, strict=True)]
    if mark.style in (POINTS, DOTS):  # a round cap on a line of no length stays round if stretched
        return "".join(f"M{point}h0" for point in points)
    return "M" + "L".join(points) + "Z" * (mark.style == BAND)


class _Scale:
    def __init__(self, axis: Axis, values: list[Any]) -> None:
        self.kind = axis.kind
        scaled = self._scaled(np.concatenate([*values, axis.includes]))
        low, high = float(scaled.min()), float(scaled.max())
        margin = _MARGIN * (high - low) or 0.1 * abs(high) or 1
        self.low, self.high = low - margin, high + margin

    def _scaled(self, values: Any) -> Array:
        return np.log10(values) if self.kind == LOGS else np.asarray(values, float)

    def place(self, values: Any) -> Array:
        return 100 * (self._scaled(values) - self.low) / (self.high - self.low)

    def ticks(self) -> list[tuple[float, str]]:
        if self.kind == ORDER:
            return []
        if self.kind == DATES:
            values, labels = _date_ticks(self.low, self.high)
        else:
            values = self._round_numbers()
            labels = (
                [f"{100 * v:z.10g}%" for v in values] if self.kind == SHARES else _short(values)
            )
        places = self.place(values).round(1).tolist()
        return [tick for tick in zip(places, labels, strict=True) if 0 <= tick[0] <= 100]

    def _round_numbers(self) -> Array:
        if self.kind == LOGS:
            decades = np.arange(math.floor(self.low), math.ceil(self.high) + 1)
            span = self.high - self.low
            steps = [1, 2, 5] if span < 2.2 else [1, 3] if span < 3.2 else [1]
            return np.outer(10.0 ** decades[:: 1 + int(span // 6)], steps).ravel()
        quarters = [2.5] * (self.kind == SHARES)
        locator = ticker.MaxNLocator(_N_STEPS + 1, steps=[1, 2, *quarters, 5, 10])
        return np.asarray(locator.tick_values(self.low, self.high))


def _short(values: Array) -> list[str]:
    """In thousands or millions where that is shorter. Years are left as they are."""

    def label(value: float) -> str:
        size, unit = next((each for each in _UNITS if each[0] <= abs(value) < 1e15), (1, ""))
        if np.abs(values).max() < 10_000:
            size, unit = 1, ""
        return f"{value / size:z.10g}{unit}".replace("-", "−")

    return [label(value) for value in values.tolist()]


def _date_ticks(low: float, high: float) -> tuple[Array, list[str]]:
    """Matplotlib counts days from 1970."""
    locator: Any = dates.AutoDateLocator(minticks=2, maxticks=_N_STEPS + 1)  # type: ignore[no-untyped-call]
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    days = locator.tick_values(*(epoch + datetime.timedelta(seconds=s) for s in (low, high)))
    step = np.diff(days).min() if len(days) > 1 else (high - low) / _SECONDS_A_DAY
    form = "%Y" if step > 360 else "%b %Y" if step > 27 else "%d %b" if step >= 1 else "%H:%M"
    labels = [(epoch + datetime.timedelta(day)).strftime(form) for day in days]
    return _SECONDS_A_DAY * np.asarray(days), labels
