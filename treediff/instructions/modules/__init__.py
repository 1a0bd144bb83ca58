"""The built-in modules. Importing this package registers them."""

from treediff.instructions.modules import control, editing, patterns, questions, selecting

__all__ = ["control", "editing", "patterns", "questions", "selecting"]
