"""Finding a language by name or by path."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treediff.errors import UsageError
from treediff.languages.protocols import Language
from treediff.resources import GRAMMARS

if TYPE_CHECKING:
    from treediff.languages.array_language import ArrayLanguage

ARRAY_LANGUAGES = ("csg2d", "csg2d-fine", "rainbow", "tinysvg")
BUNDLED_LANGUAGES = ("design", *ARRAY_LANGUAGES)
ENTRY_POINTS = "treediff.languages"

Dsl = str | os.PathLike[str] | Language
"""A language's name, the path of its module, or the language itself."""


def load_array_language(dsl: Dsl) -> "ArrayLanguage":
    """Load a language that tree diffusion can search and train on."""
    from treediff.languages.array_language import ArrayLanguage

    if not isinstance(language := load_language(dsl), ArrayLanguage):
        raise UsageError(
            f"{language.name} has no tree diffusion model: choose from "
            f"{', '.join(ARRAY_LANGUAGES)}, or give the path of a language's .py file"
        )
    return language


def load_language(dsl: Dsl) -> Language[Any]:
    if isinstance(dsl, Language):
        return dsl
    name = os.fspath(dsl)
    if name.endswith((".py", ".lark")):
        return _load_language_file(Path(name).resolve().with_suffix(".py"))
    return load_named_language(name.lower())


@cache
def load_named_language(name: str) -> Language[Any]:
    """Load a bundled or installed language. A `name` is never run as a path."""
    if name == "design":
        from treediff.languages.design.language import DesignLanguage

        return DesignLanguage(name, GRAMMARS / "design.lark")
    if name in ("csg2d", "csg2d-fine"):
        from treediff.languages.csg.language import CsgLanguage

        return CsgLanguage(name)
    if name in ("rainbow", "tinysvg"):
        from treediff.languages.layout.language import LayoutLanguage

        return LayoutLanguage(name)
    from importlib.metadata import entry_points

    from treediff.languages.custom import CustomLanguage

    installed = {entry.name.lower(): entry for entry in entry_points(group=ENTRY_POINTS)}
    if name not in installed:
        raise UsageError(
            f"there is no language {name}: choose from "
            f"{', '.join([*BUNDLED_LANGUAGES, *installed])}, or give the path of its .py file"
        )
    return CustomLanguage(name, installed[name].load(), identifier=name)


@cache
def _load_language_file(path: Path) -> "ArrayLanguage":
    from treediff.languages.custom import load_custom_language

    return load_custom_language(path)
