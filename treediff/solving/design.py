"""Solving a picture in the `design` language: measure, fit in stages, and verify."""

from collections.abc import Callable, Iterator

from treediff.decomposition import TreeDiffusionDecomposer
from treediff.fitting.stage import Stage
from treediff.geometry import (
    Line,
    Path,
    Primitive,
    Scene,
    Shape,
    Triangle,
    count_primitives,
    iter_node_paths,
    map_nodes,
    replace_node,
)
from treediff.geometry.outline_measures import compute_signed_area
from treediff.pictures.measurement import Measurement
from treediff.pictures.measuring import measure_picture
from treediff.program import Program
from treediff.result import Result
from treediff.solving.request import Request
from treediff.verification.scenes import verify_scene

_MIN_ACCEPTABLE_SCORE = 0.7


def solve_design(request: Request, decomposer: TreeDiffusionDecomposer) -> Result:
    """The first stage is complete, so the time budget limits only the stages that shorten it."""
    options = request.options
    measurement = measure_picture(request.picture, options.to_measure_options())
    stages: list[Stage] = []

    def is_stopped() -> bool:
        return request.stopped() or request.get_elapsed_seconds() > options.seconds

    def create_result(stage: Stage) -> Result:
        scene = map_nodes(stage.scene, _restore_triangle)
        program = Program.from_scene(_limit_primitives(scene, options.max_primitives))
        verification = verify_scene(program.scene, measurement)
        is_rough = bool(stage.reason) or measurement.kind == "photograph"
        is_poor = is_rough or (
            not verification.solved and verification.score < _MIN_ACCEPTABLE_SCORE
        )
        return Result(
            input=request.name,
            program=program,
            kind="photograph" if is_rough else measurement.kind,
            score=verification.score,
            solved=verification.solved and not is_poor,
            poor=is_poor,
            max_error=verification.max_error * program.scene.width / measurement.size[0],
            missing=verification.missing,
            hole_count=verification.hole_count,
            found_hole_count=verification.found_hole_count,
            notes=tuple(filter(None, (*measurement.notes, stage.reason))),
            nodes=decomposer.node_count,
            renders=decomposer.render_count,
            seconds=request.get_elapsed_seconds(),
            measurement=measurement,
            stages=tuple(stages),
        )

    start = request.start.scene if request.start else None
    for stage in _iter_stages(measurement, decomposer, start, is_stopped):
        stages.append(stage)
        if request.improved:
            request.improved(create_result(stage))
    result = create_result(stages[-1])
    if result.solved or result.poor:
        return result
    # Accuracy comes before length: a later stage must not lose what an earlier one had.
    earlier_stages = {stage.scene: stage for stage in reversed(stages[:-1])}
    earlier_stages.pop(stages[-1].scene, None)
    earlier_results = map(create_result, earlier_stages.values())
    return next((earlier for earlier in earlier_results if earlier.solved), result)


def _iter_stages(
    measurement: Measurement,
    decomposer: TreeDiffusionDecomposer,
    start: Scene | None,
    stopped: Callable[[], bool],
) -> Iterator[Stage]:
    if measurement.kind == "solid":
        from treediff.fitting.structure import fit_part

        return fit_part(measurement, decompose=decomposer, start=start, stopped=stopped)
    if measurement.kind == "sketch":
        from treediff.fitting.sketch.fitting import fit_sketch

        return fit_sketch(measurement, decompose=decomposer, start=start, stopped=stopped)
    from treediff.fitting.artwork.fitting import fit_artwork

    return fit_artwork(measurement, decompose=decomposer, stopped=stopped)


def _restore_triangle(shape: Shape) -> Shape:
    """A path with a level side is one number shorter, but a triangle is easier to recognize."""
    if isinstance(shape, Path) and shape.closed and len(shape.segments) == 2:
        edges = shape.get_outline().edges
        if len(edges) == 3 and all(isinstance(edge, Line) for edge in edges):
            first, second = shape.segments
            return Triangle(shape.x, shape.y, first.x, first.y, second.x, second.y)
    return shape


def _limit_primitives(scene: Scene, max_primitives: int | None) -> Scene:
    """Delete the smallest primitives until at most `max_primitives` are left."""
    while max_primitives and count_primitives(scene) > max_primitives:
        areas = {
            path: abs(compute_signed_area(shape.get_outline()))
            for path, shape in iter_node_paths(scene)
            if isinstance(shape, Primitive)
        }
        scene = replace_node(scene, min(areas, key=areas.__getitem__), None)
    return scene
