"""Where the grammars, checkpoints and recipes that ship with the package are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds these folders inside the package, and a checkout beside it.
_ROOT = _PACKAGE if (_PACKAGE / "grammars").is_dir() else _PACKAGE.parent

GRAMMARS = _ROOT / "grammars"
CHECKPOINTS = _ROOT / "checkpoints"
RECIPES = _ROOT / "train"
