"""The example pictures, which are rendered from programs."""

import tomllib
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files

from treediff.export.png import encode_image, encode_png
from treediff.program import parse, render


@dataclass(frozen=True)
class Example:
    dsl: str
    program: str
    languages: list[str]  # those that can match the picture
    size: int | None = None  # px; by default the program's own
    sketch: int | None = None  # the seed of a simulated hand drawing

    @property
    def input(self) -> str:
        return "auto" if self.sketch is None else "sketch"

    @cached_property
    def png(self) -> bytes:
        program = parse(self.program, self.dsl)
        if self.dsl == "design":  # in millimeters it has a dpi tag, as a scan does
            return encode_png(program, self.size)
        is_sketch = self.sketch is not None
        return encode_image(render(program, size=self.size, sketch=is_sketch, seed=self.sketch))


def load_examples(language_names: list[str]) -> dict[str, Example]:
    """The examples that any of `language_names` can match."""
    tables = tomllib.loads(files(__package__).joinpath("examples.toml").read_text("utf-8"))
    examples = {name: Example(**table) for name, table in tables.items()}
    return {
        name: example
        for name, example in examples.items()
        if set(example.languages) & set(language_names)
    }
