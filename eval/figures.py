"""A study's results as JSON, as tables and as a plot. Each panel's first arm is its reference."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from treediff.atomic_write import write_atomic
from treediff.evaluation import statistics
from treediff.evaluation.plots import draw_curve, encode_figure
from treediff.evaluation.solve_rate import BUDGETS_BY_AXIS
from treediff.evaluation.statistics import Arm

Panels = dict[str, dict[str, Arm]]
"""For each problem set, its arms by name."""

_CURVE_POINTS = 40
_MIN_BUDGETS = {"nodes": 1, "seconds": 0.003}
# The heading, summary key and formatter of each column.
_COLUMNS = (
    ("Budget", "budget", str),
    ("Solved", "solved", statistics.format_rate),
    ("By seed", "solved_by_seed", lambda rates: ", ".join(f"{rate:.0%}" for rate in rates)),
    ("Mean score", "mean_score", "{:.3f}".format),
    ("Mean seconds", "mean_seconds", "{:.2f}".format),
    ("Solved, minus the first arm", "solved_difference", statistics.format_difference),
    ("Nodes, relative to the first arm", "nodes_ratio", statistics.format_ratio),
    ("Nodes at its last solve", "nodes_at_final_rate", "{:.0f}".format),
    ("First arm's nodes at that rate", "reference_nodes_at_that_rate", "{:.0f}".format),
)


def _summarize_arm(arm: Arm, reference: Arm) -> dict[str, Any]:
    rate, budgets = arm.estimate_solve_rate(), {"nodes": arm.nodes, "seconds": arm.seconds}
    summary: dict[str, Any] = {
        "budget": " or ".join(f"{n:g} {axis}" for axis, n in budgets.items() if n < math.inf),
        "solved": rate,
        "mean_score": arm.get_column("score").mean(),
        "mean_seconds": arm.get_column("seconds").mean(),
    }
    if len(arm.attempts) > 1:
        summary["solved_by_seed"] = arm.get_column("solved").mean(1).tolist()
    if max(arm.nodes, reference.nodes) < math.inf and rate.value:
        summary["nodes_at_final_rate"] = arm.find_node_budget(rate.value)
        summary["reference_nodes_at_that_rate"] = reference.find_node_budget(rate.value)
    if arm is not reference and (arm.nodes < math.inf) == (reference.nodes < math.inf):
        summary["solved_difference"] = statistics.estimate_rate_difference(arm, reference)
        if arm.nodes < math.inf:
            summary["nodes_ratio"] = statistics.estimate_node_ratio(arm, reference)
    return summary | {f"{axis}_needed": arm.get_costs(axis).tolist() for axis in BUDGETS_BY_AXIS}


def _format_row(name: str, summary: dict[str, Any]) -> list[str]:
    cells = (
        format_cell(summary[key]) if key in summary else "" for _, key, format_cell in _COLUMNS
    )
    return [name, *(cell.replace("inf", "never") for cell in cells)]


def _format_table(title: str, headings: list[str], rows: list[list[str]]) -> str:
    """Return Markdown, without the empty columns."""
    columns = [column for column in zip(headings, *rows, strict=True) if any(column[1:])]
    lines = [f"| {' | '.join(row)} |".replace("<", r"\<") for row in zip(*columns, strict=True)]
    return "\n".join([f"## {title}", "", lines[0], "|---" * len(columns) + "|", *lines[1:], ""])


def plot_panels(panels: Panels) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure((11, 2.9 * len(panels)), layout="constrained")
    names = list(dict.fromkeys(name for arms in panels.values() for name in arms))
    grid = figure.subplots(len(panels), len(BUDGETS_BY_AXIS), sharey=True, squeeze=False)
    for row, (title, arms) in zip(grid, panels.items(), strict=True):
        for axes, axis in zip(row, BUDGETS_BY_AXIS, strict=True):
            for name, arm in arms.items():
                if axis == "nodes" and arm.nodes == math.inf:  # refinement's work is not in nodes
                    continue
                max_budget = arm.nodes if axis == "nodes" else arm.get_column(axis).max()
                budgets = np.geomspace(_MIN_BUDGETS[axis], max_budget, _CURVE_POINTS)
                curve = {budget: arm.estimate_solve_rate(axis, budget) for budget in budgets}
                label = "CPU seconds" if axis == "seconds" else axis
                draw_curve(axes, label, curve, label=name, color=f"C{names.index(name)}")
            axes.grid(alpha=0.25)
        row[0].set_ylabel("% solved")
        row[0].set_title(title, loc="left")
        row[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return encode_figure(figure)


def _round_numbers(value: Any) -> Any:
    """Round every float, and replace infinity, which JSON lacks, by null."""
    if isinstance(value, dict):
        return {key: _round_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_round_numbers, value))
    if isinstance(value, float):
        return None if value == math.inf else int(value) if value % 1 == 0 else round(value, 4)
    return value


def write_results(
    stem: Path, panels: Panels, models: dict[str, dict[str, Any]], provenance: dict[str, Any]
) -> str:
    """Write STEM.json, STEM.md and STEM.png, and return the Markdown."""
    summaries = {
        title: {name: _summarize_arm(arm, next(iter(arms.values()))) for name, arm in arms.items()}
        for title, arms in panels.items()
    }
    headings = ["Arm", *(heading for heading, *_ in _COLUMNS)]
    sections = [
        _format_table(title, headings, [_format_row(*item) for item in arms.items()])
        for title, arms in summaries.items()
    ]
    costs = [[name, str(model["steps"]), str(model["seconds"])] for name, model in models.items()]
    sections.append(_format_table("Training", ["Model", "Steps", "Seconds"], costs))
    hardware = ", ".join(f"{key}: {value}" for key, value in provenance["hardware"].items())
    markdown = "\n".join([*sections, f"Hardware: {hardware}.\n"])
    record = _round_numbers({"provenance": provenance, "models": models, "panels": summaries})
    write_atomic(stem.with_suffix(".json"), (json.dumps(record) + "\n").encode())
    write_atomic(stem.with_suffix(".md"), markdown.encode())
    write_atomic(stem.with_suffix(".png"), plot_panels(panels))
    return markdown
