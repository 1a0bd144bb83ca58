"""The `design` language, whose programs are scenes."""

from treediff.geometry import Scene, count_primitives
from treediff.languages.design.parser import parse_design
from treediff.languages.design.printer import format_design
from treediff.languages.protocols import Language


class DesignLanguage(Language[Scene]):
    def parse_program(self, text: str) -> Scene:
        return parse_design(text)

    def format_program(self, program: Scene) -> str:
        return format_design(program)

    def count_primitives(self, program: Scene) -> int:
        return count_primitives(program)

    def lower_program(self, program: Scene) -> Scene:
        return program
