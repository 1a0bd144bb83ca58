"""The part of the CSG objective that solid pictures and sketches share."""

from abc import ABC, abstractmethod

from treediff.jit.types import Array
from treediff.languages.csg.primitives import LeafCodec
from treediff.languages.csg.rasterizer import compute_losses, render_bitmap
from treediff.languages.problem import Evaluation
from treediff.rendering.bitmap import Bitmap
from treediff.rendering.bitmap_loss import BitmapLoss, compute_loss
from treediff.syntax.tables import ProgramArray

EDGE_PIXELS_PER_EDIT = 120  # two-sided edge pixels that one primitive typically explains


def count_leaves(program: ProgramArray) -> int:
    return (len(program) + 1) // 2


class CsgObjective(ABC):
    min_acceptable_score: float
    loss: BitmapLoss  # what refinement minimizes
    heuristic_loss: BitmapLoss  # what the beam is ranked by
    primitive_penalty: float  # in the units of `loss`
    heuristic_per_primitive = 0.3  # so that search does not approximate one shape with several
    heuristic_per_cost = 0.0

    def __init__(self, codec: LeafCodec, side: int) -> None:
        self.codec, self.side = codec, side

    @abstractmethod
    def score_bitmap(self, bitmap: Bitmap) -> tuple[float, bool, bool]:
        """Return the `score`, `solved` and `match` fields of an `Evaluation`."""

    def compute_errors(self, programs: ProgramArray) -> Array:
        return compute_losses(self.codec, self.loss, programs)

    def compute_error(self, program: ProgramArray) -> float:
        return compute_loss(self.loss, render_bitmap(self.codec, program, self.side))

    def evaluate_program(self, program: ProgramArray) -> Evaluation:
        bitmap, size = render_bitmap(self.codec, program, self.side), count_leaves(program)
        cost = compute_loss(self.loss, bitmap) + self.primitive_penalty * size
        heuristic = compute_loss(self.heuristic_loss, bitmap) + self.heuristic_per_cost * cost
        heuristic += self.heuristic_per_primitive * size
        state_key = hash(bitmap.tobytes()), size
        return Evaluation(cost, heuristic, *self.score_bitmap(bitmap), state_key)
