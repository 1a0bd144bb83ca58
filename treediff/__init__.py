"""Turn a picture, scan or sketch into a short, editable graphics program."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from treediff.classification.api import Classifier as Classifier
    from treediff.classification.api import classify as classify
    from treediff.errors import TreediffError as TreediffError
    from treediff.export import save as save
    from treediff.export.loading import load as load
    from treediff.instructions.api import ask as ask
    from treediff.instructions.api import edit as edit
    from treediff.program import Program as Program
    from treediff.program import edit_path as edit_path
    from treediff.program import mutate as mutate
    from treediff.program import parse as parse
    from treediff.program import render as render
    from treediff.program import sample as sample
    from treediff.result import Result as Result
    from treediff.solver import Solver as Solver
    from treediff.solver import solve as solve
    from treediff.solving.options import Options as Options

_NAMES_BY_MODULE = {
    "classification.api": ["Classifier", "classify"],
    "errors": ["TreediffError"],
    "export": ["save"],
    "export.loading": ["load"],
    "instructions.api": ["ask", "edit"],
    "program": ["Program", "edit_path", "mutate", "parse", "render", "sample"],
    "result": ["Result"],
    "solver": ["Solver", "solve"],
    "solving.options": ["Options"],
}
_MODULE_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = sorted(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    """Names load on first use, so that `treediff --help` imports no numerical library."""
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'treediff' has no attribute {name!r}")
    return getattr(import_module(f"treediff.{_MODULE_BY_NAME[name]}"), name)
