"""Reading classes and their examples, and writing sentences for classes that have none."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

from treediff.errors import TreediffError
from treediff.language_models.loading import load_language_model

Classes = dict[str, tuple[str, ...]]
ClassesSource = str | os.PathLike[str] | Mapping[str, Sequence[str]]

MAX_CLASS_COUNT = 1000
MAX_SENTENCE_COUNT = 100
_MAX_FILE_BYTES = 10_000_000
_MAX_ATTRIBUTES = 4
_MAX_LISTED_NAMES = 20
_MAX_TOKENS = 24
_PREFIX = """\
Classes: sparrow, heron, owl
Visual attributes that tell them apart: beak, legs, neck, eyes
The beak of a heron: It is long, straight and pointed.
The eyes of an owl: They are large, round and face forward.

Classes: guitar, violin, drum
Visual attributes that tell them apart: body shape, neck, surface
The body shape of a drum: It is a short cylinder with a flat top.
The neck of a guitar: It is long and crossed by frets.
"""


class ClassesError(TreediffError):
    """Classes, examples or a saved classifier that cannot be used."""


def _read_toml(path: Path) -> dict[str, object]:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise ClassesError(f"{path} is over the limit of {_MAX_FILE_BYTES:,} bytes")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ClassesError(f"cannot read {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise ClassesError(f"{path} is not valid TOML: {error}") from None


def load_classes(source: ClassesSource) -> Classes:
    """`source` maps each class to a list of sentences, or is a TOML file that does."""
    table = source if isinstance(source, Mapping) else _read_toml(Path(source))
    if not 2 <= len(table) <= MAX_CLASS_COUNT:
        raise ClassesError(f"there must be 2 to {MAX_CLASS_COUNT} classes, got {len(table)}")
    classes = {}
    for name, sentences in table.items():
        if not isinstance(name, str) or not name.strip():
            raise ClassesError(f"a class must have a name, got {name!r}")
        if not isinstance(sentences, list | tuple) or not all(
            isinstance(s, str) for s in sentences
        ):
            raise ClassesError(f"class {name!r} must be a list of sentences, got {sentences!r:.60}")
        if len(sentences) > MAX_SENTENCE_COUNT:
            raise ClassesError(f"class {name!r} must have at most {MAX_SENTENCE_COUNT} sentences")
        classes[name] = tuple(sentence for sentence in sentences if sentence.strip())
    return classes


def list_examples(directory: str | os.PathLike[str]) -> dict[str, list[Path]]:
    """The files in each subdirectory, by its name. Hidden files are skipped."""
    if not Path(directory).is_dir():
        raise ClassesError(f"examples must be a directory, got {os.fspath(directory)!r}")
    examples: dict[str, list[Path]] = {}
    for path in sorted(Path(directory).glob("[!.]*/[!.]*")):
        if path.is_file() and path.name.lower() not in ("thumbs.db", "desktop.ini"):
            examples.setdefault(path.parent.name, []).append(path)
    return examples


def add_article(name: str) -> str:
    return f"{'an' if name[0].lower() in 'aeiou' else 'a'} {name}"


def write_sentences(classes: Classes, model_name: str) -> Classes:
    """Fill each empty class: first the attributes that tell all apart, then the class's values."""
    if not (empty_names := [name for name, sentences in classes.items() if not sentences]):
        return classes
    model = load_language_model(model_name)
    names = ", ".join(list(dict.fromkeys([*empty_names, *classes]))[:_MAX_LISTED_NAMES])
    question = f"\nClasses: {names}\nVisual attributes that tell them apart:"
    (line,) = model.complete_lines(_PREFIX, "", [question], _MAX_TOKENS)
    attributes = [word for word in dict.fromkeys(a.strip(" .") for a in line.split(",")) if word]
    attributes = attributes[:_MAX_ATTRIBUTES] or ["shape"]
    context, completed = f"{question} {', '.join(attributes)}\n", dict(classes)
    for name in empty_names:
        prompts = [f"The {attribute} of {add_article(name)}:" for attribute in attributes]
        lines = model.complete_lines(_PREFIX, context, prompts, _MAX_TOKENS)
        completed[name] = tuple(dict.fromkeys(filter(None, lines)))
    return completed
