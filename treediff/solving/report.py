"""One line that says what was assumed about a picture and what was achieved."""

from collections import Counter

from treediff.geometry.queries import compute_bounds
from treediff.result import Result

_NAME_BY_KIND = {"solid": "solid", "sketch": "sketch", "artwork": "colour artwork"}


def describe_result(result: Result) -> str:
    """For example "scan at 300 dpi, 90.0 x 60.0 mm: solved, 9 of 9 holes, max error 0.06 mm"."""
    return f"{', '.join(_list_assumptions(result))}: {', '.join(_list_outcomes(result))}"


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _list_assumptions(result: Result) -> list[str]:
    scene, parts = result.scene, list(result.notes)
    if result.kind != "solid" or scene.unit != "mm":
        kind = _NAME_BY_KIND.get(result.kind, result.kind)
        has_ink = result.kind in ("solid", "sketch")
        ink = (result.canvas or result.measurement).ink
        parts.insert(0, f"{kind}, {ink} ink" if has_ink else kind)
    if result.canvas:
        return [*parts, result.dsl]
    if scene.unit == "mm" and (bounds := compute_bounds(scene)):
        parts.append(f"{bounds.right - bounds.left:.1f} x {bounds.bottom - bounds.top:.1f} mm")
    if abs(scene.placement.angle) >= 0.05:
        parts.append(f"straightened by {abs(scene.placement.angle):.1f}°")
    return parts


def _list_outcomes(result: Result) -> list[str]:
    parts = [result.verdict]
    if result.hole_count:
        parts.append(f"{result.found_hole_count} of {format_count(result.hole_count, 'hole')}")
    for kind, count in Counter(feature.kind for feature in result.missing).items():
        if kind == "edge":
            parts.append(f"{format_count(count, 'edge')} off")
        elif kind == "extra":
            parts.append(format_count(count, "extra shape"))
        elif kind != "hole" or result.found_hole_count == result.hole_count:
            parts.append(f"{format_count(count, kind)} missing")
    if result.max_error is not None:
        parts.append(f"max error {result.max_error:.2f} {result.unit}")
    if result.canvas:
        parts.append(f"score {result.score:.3f}")
    return [*parts, f"{format_count(result.primitives, 'primitive')} in {result.seconds:.2f} s"]
