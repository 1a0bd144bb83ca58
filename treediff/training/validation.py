"""The solve rate during training, on targets from a random stream that training never uses."""

import math

from PIL import Image

from treediff.jit.random import create_rng
from treediff.models.policy import Policy
from treediff.search.config import SearchConfig
from treediff.search.driver import Search
from treediff.training.examples import HELD_OUT_STREAM
from treediff.training.recipe import Recipe

_SAMPLE_COUNT, _GUTTER_PIXELS, _MAX_PRIMITIVES = 8, 4, 8

ValidationSample = tuple[Image.Image, str]
"""A target beside the image of its answer, and the answer's text."""


def validate_policy(
    policy: Policy, recipe: Recipe
) -> tuple[dict[str, float], list[ValidationSample]]:
    """Search with the network alone. The targets are the same for every run and seed."""
    language, evaluations, samples = policy.featurizer.language, [], []
    generator = language.example_generator
    config = SearchConfig(
        seconds=math.inf,
        nodes=recipe.check.nodes,
        refine=False,
        max_primitives=language.max_primitives,
    )
    for index in range(recipe.check.pictures):
        rng = create_rng(HELD_OUT_STREAM, index)
        target = generator.generate_target(rng, min(recipe.data.primitives, _MAX_PRIMITIVES))
        is_sketch = index < recipe.data.sketches * recipe.check.pictures
        pixels, kind = generator.render_target(target, rng if is_sketch else None)
        answer = Search(language, language.create_problem(pixels, kind), policy, config, rng).run()
        evaluations.append(answer.evaluation)
        if index < _SAMPLE_COUNT:
            side = len(pixels)
            image = Image.new("RGB", (2 * side + _GUTTER_PIXELS, side), "gray")
            image.paste(Image.fromarray(pixels if language.colored else 255 - pixels))
            image.paste(language.render_image(answer.program, side), (side + _GUTTER_PIXELS, 0))
            samples.append((image, language.format_program(answer.program)))
    metrics = {
        "solved": sum(evaluation.solved for evaluation in evaluations) / len(evaluations),
        "score": sum(evaluation.score for evaluation in evaluations) / len(evaluations),
    }
    return metrics, samples
