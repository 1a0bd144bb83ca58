"""Solving a picture by tree diffusion in one of the array languages."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image

from treediff import pictures
from treediff.errors import UsageError
from treediff.export.subjects import FramedProgram, Framing, create_page_scene
from treediff.languages.array_language import ArrayLanguage
from treediff.pictures.raster import convert_to_rgba
from treediff.program import Program, create_user_rng
from treediff.result import Result
from treediff.search.config import SearchConfig
from treediff.search.driver import Search
from treediff.search.proposer import Proposer
from treediff.search.steps import Step
from treediff.solving.options import Options
from treediff.solving.request import Request
from treediff.verification.record import Verification
from treediff.verification.scenes import verify_scene

_MIN_CLARITY = 0.5  # a picture of less clarity is a photograph, and not a drawing
_CANVAS_TOLERANCE = 1.5  # canvas pixels: these languages cannot place an edge more finely


def search_program(
    request: Request, language: ArrayLanguage, load_proposer: Callable[[str], Proposer]
) -> Result:
    """`load_proposer` takes the kind of the cleaned picture."""
    options = request.options
    _reject_scale_options(options, language)
    measurement, canvas = _measure_picture(request.picture, language, options)
    pixels_per_unit = canvas.frame[2] / language.side * measurement.size[0] / canvas.size[0]
    tolerance = max(measurement.tolerance, _CANVAS_TOLERANCE * pixels_per_unit)
    measurement = replace(measurement, tolerance=tolerance)
    problem = language.create_problem(canvas.pixels, canvas.kind)

    @cache
    def verify_step(step: Step) -> Verification:
        framing = Framing(*canvas.size, *canvas.frame)
        scene = create_page_scene(FramedProgram(Program(language, step.program), framing))
        return verify_scene(scene, measurement)

    start_size = request.start.primitives if request.start else 0
    config = SearchConfig(
        seconds=options.seconds,
        nodes=options.nodes or math.inf,
        goal=options.goal,
        refine=options.refine,
        max_primitives=max(options.max_primitives or language.max_primitives, start_size),
        beam=options.beam,
        accept=lambda step: verify_step(step).solved,
    )
    proposer = load_proposer(canvas.kind) if options.network else None
    start = request.start.rows if request.start else None
    search = Search(language, problem, proposer, config, create_user_rng(options.seed), start)

    def create_result(step: Step, *, is_final: bool) -> Result:
        is_photograph, score = canvas.clarity < _MIN_CLARITY, step.evaluation.score
        is_poor = is_photograph or score < problem.objective.min_acceptable_score
        result = Result(
            input=request.name,
            program=Program(language, step.program),
            kind="photograph" if is_photograph else measurement.kind,
            score=score,
            solved=False,
            poor=is_poor,
            max_error=None,
            notes=measurement.notes,
            nodes=search.nodes,
            renders=search.renders,
            seconds=request.get_elapsed_seconds(),
            measurement=measurement,
            canvas=canvas,
            trace=step.get_trace(),
        )
        if not (is_final or step.evaluation.solved):
            return result
        verification = verify_step(step)
        return replace(
            result,
            solved=step.evaluation.solved and verification.solved and not is_poor,
            max_error=verification.max_error,
            missing=verification.missing,
            hole_count=verification.hole_count,
            found_hole_count=verification.found_hole_count,
        )

    def report_step(step: Step) -> None:
        if request.improved:
            request.improved(create_result(step, is_final=False))

    return create_result(search.run(request.stopped, report_step), is_final=True)


def _reject_scale_options(options: Options, language: ArrayLanguage) -> None:
    for name in ("width", "height", "dpi", "sheet"):
        if (value := getattr(options, name)) is not None:
            raise UsageError(
                f"{name} {value} needs the design language: {language.name} has no unit"
            )


def _measure_picture(
    picture: pictures.Picture, language: ArrayLanguage, options: Options
) -> tuple[pictures.Measurement, pictures.Drawing]:
    """The picture at full resolution, and on the language's canvas."""
    if not language.colored:
        crop = options.crop and language.crops
        measurement = pictures.measure_ink(picture, kind=options.input, ink=options.ink, crop=crop)
        return measurement, pictures.create_drawing(measurement, crop=crop)
    image = Image.new("RGBA", picture.size, "white")  # the color languages paint on white
    image.alpha_composite(Image.fromarray(convert_to_rgba(picture.pixels)))
    measurement = pictures.Measurement(
        kind="artwork", size=picture.size, rgba=np.asarray(image), is_digital=True
    )
    return measurement, pictures.create_color_canvas(picture, language.side)
