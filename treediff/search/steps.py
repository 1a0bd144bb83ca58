"""The programs that a search visits, each linked to its parent."""

from dataclasses import dataclass

from treediff.languages.problem import Evaluation
from treediff.syntax.tables import ProgramArray

START, EDIT, REFINE, SIMPLIFY = "start", "edit", "refine", "simplify"


@dataclass(eq=False, slots=True)
class Step:
    kind: str
    program: ProgramArray
    evaluation: Evaluation
    parent: "Step | None" = None
    position: int | None = None  # of an edit: the node of the parent's program that it replaced
    cell: int | None = None  # of an edit: the grid cell that it pointed at, in row-major order
    value: float | None = None  # the remaining edits, if the value network was evaluated
    renders: int = 1
    is_final: bool = False  # an initializer declared it the result

    def get_trace(self) -> list["Step"]:
        """Return every step from the start to this one."""
        steps = [self]
        while steps[-1].parent:
            steps.append(steps[-1].parent)
        return steps[::-1]
