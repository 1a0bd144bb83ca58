"""Problem sets that are generated from a seed."""

import numpy as np

from treediff.errors import UsageError
from treediff.jit.random import create_rng
from treediff.languages.array_language import ArrayLanguage
from treediff.syntax.sampling import check_size_range
from treediff.syntax.tables import START, ProgramArray
from treediff.training.examples import HELD_OUT_STREAM


def sample_test_programs(
    language: ArrayLanguage,
    *,
    count: int,
    primitives: int,
    hardest: float,
    seed: int = 0,
    flat: bool = False,
) -> list[ProgramArray]:
    """As in the paper, keep the `hardest` fraction: those whose images LZ4 compresses least.

    `flat` reads each program as the paper's released code does.
    """
    import lz4.block

    check_size_range(language.tables, START, primitives, primitives)
    rng, programs, sizes = create_rng(HELD_OUT_STREAM, seed, primitives), [], []
    for _ in range(round(count / hardest)):
        program = language.sample_program(rng, primitives, primitives)
        program = language.flatten_program(program) if flat else program
        pixels = np.asarray(language.render_image(program))
        if pixels.min() < pixels.max():
            programs.append(program)
            sizes.append(len(lz4.block.compress(pixels.tobytes())))
    if not programs:
        raise UsageError(f"every sampled program of {language.name} is blank")
    return [programs[index] for index in sorted(np.argsort(sizes, kind="stable")[-count:])]
