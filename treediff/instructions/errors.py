"""The errors of instructions and step programs."""

from treediff.errors import TreediffError


class InstructionError(TreediffError):
    """An instruction that is impossible, or that names something absent from the drawing."""


class StepError(InstructionError):
    """A step program that is malformed, whatever the drawing."""
