"""The limits on a design, which bound the time and memory of every export."""

from treediff.errors import ProgramError
from treediff.geometry import Pattern, Scene, Shape

MAX_DEPTH = 64
MAX_MAGNITUDE = 1_000_000  # of any number
MAX_COUNT = 10_000  # of a pattern's instances along one direction, or of a polygon's vertices
MAX_EXPANDED_PRIMITIVES = 20_000
MAX_EXPANDED_EDGES = 200_000


def _count_expanded(shape: Shape) -> tuple[int, int]:
    """The primitives and edges that `shape` has once its patterns are expanded."""
    if not shape.children:
        parts = getattr(shape, "segments", None) or getattr(shape, "points", ())
        return 1, getattr(shape, "count", len(parts))
    counts = [_count_expanded(child) for child in shape.children]
    factor = shape.instance_count if isinstance(shape, Pattern) else 1
    return factor * sum(count[0] for count in counts), factor * sum(count[1] for count in counts)


def check_limits(scene: Scene) -> None:
    """Raise ProgramError if the expansion of `scene` is too large. Nothing is expanded."""
    counts = [_count_expanded(layer.shape) for layer in scene.layers]
    limits = ("primitives", MAX_EXPANDED_PRIMITIVES), ("edges", MAX_EXPANDED_EDGES)
    for index, (name, limit) in enumerate(limits):
        if (total := sum(count[index] for count in counts)) > limit:
            raise ProgramError(
                f"the program expands to {total:,} {name}, and the limit is {limit:,}"
            )
