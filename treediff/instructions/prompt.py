"""The prompt: a fixed prefix of examples, the drawing's shapes, and the nearest other examples."""

from collections.abc import Mapping

from treediff.instructions.examples import read_example_tables

STEPS_LABEL = "Steps: drawing."


def _format_examples(examples: Mapping[str, str]) -> str:
    return "".join(f"\nInstruction: {t}\n{STEPS_LABEL}{steps}\n" for t, steps in examples.items())


def format_prefix() -> str:
    examples = _format_examples(read_example_tables()["fixed"])
    return f"Translate each instruction about a drawing into steps.\n{examples}"


def format_prompt(instruction: str, examples: Mapping[str, str], shape_summary: str) -> str:
    """The text after the prefix. Next to the instruction, a small model would copy the summary."""
    query = _format_examples({instruction: ""}).removesuffix("\n")
    return f"\nThe last drawing shows: {shape_summary}\n{_format_examples(examples)}{query}"
