"""Plots of solve rates against budgets."""

import io
from typing import Any

import numpy as np

from treediff.evaluation.statistics import Estimate

Curve = dict[float, Estimate]
"""The solve rate within each budget."""


def draw_curve(axes: Any, axis_label: str, curve: Curve, **style: Any) -> None:
    if curve:
        rates, lows, highs = 100 * np.array(list(curve.values())).T
        (line,) = axes.semilogx(list(curve), rates, **style)
        axes.fill_between(list(curve), lows, highs, alpha=0.12, color=line.get_color(), linewidth=0)
    axes.set(xlabel=axis_label, ylim=(-2, 102))


def encode_figure(figure: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=90)
    return buffer.getvalue()


def plot_curves(curves_by_arm: dict[str, dict[str, Curve]], title: str) -> bytes:
    """Return a PNG with a panel for each axis."""
    from matplotlib.figure import Figure

    figure = Figure((8, 3.2), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for name, curves in curves_by_arm.items():
        for axes, (axis, curve) in zip(panels, curves.items(), strict=True):
            draw_curve(axes, axis, curve, marker=".", label=name.replace("$", r"\$"))
    if len(curves_by_arm) > 1:
        panels[-1].legend(frameon=False)
    figure.supylabel("% solved")
    figure.suptitle(title, parse_math=False)
    return encode_figure(figure)
