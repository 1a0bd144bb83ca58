"""From an instruction to a result: sample step programs, run each, and vote on their results."""

import itertools
import re
from collections import Counter
from collections.abc import Hashable
from typing import cast

from treediff.errors import TreediffError
from treediff.instructions.biases import compute_biases
from treediff.instructions.errors import InstructionError, StepError
from treediff.instructions.examples import Neighborhood, list_examples, split_clauses
from treediff.instructions.interpreter import ExecutedStep, run_steps
from treediff.instructions.mentions import Mentions, find_mentions
from treediff.instructions.prompt import format_prefix, format_prompt
from treediff.instructions.registry import get_module, get_modules
from treediff.instructions.steps import Step, parse_steps
from treediff.instructions.values import Answer, Design, Picture
from treediff.language_models.endpoint import Endpoint
from treediff.language_models.files import ModelError
from treediff.language_models.loading import load_language_model
from treediff.languages.design.printer import format_design

SAMPLE_COUNT = 24
NEAREST_EXAMPLE_COUNT = 4
MAX_INSTRUCTION_LENGTH = 300  # characters
_MIN_VALID_FRACTION = 0.25  # of the samples: the winner needs this many, however many abstain
_REFUSAL = "refusal"


def _sample_programs(model_name: str, instruction: str, design: Design) -> Counter[str]:
    model = load_language_model(model_name)
    examples = list_examples()
    neighborhood = Neighborhood(instruction, examples)
    nearest = {text: examples[text] for text in neighborhood.find_nearest(NEAREST_EXAMPLE_COUNT)}
    prompt = format_prompt(instruction, nearest, str(design))
    if isinstance(model, Endpoint):
        request = "Reply with only the steps for the last instruction.\n"
        replies = model.sample_replies(format_prefix(), request + prompt, SAMPLE_COUNT)
        return Counter(
            re.sub(r"```.*|^(Steps: *)?(drawing)?\.?", "", reply, flags=re.M) for reply in replies
        )
    from treediff.instructions.decoding import format_grammar, sample_programs

    mentions = find_mentions(instruction)
    grammar = format_grammar(get_modules().values(), mentions)
    biases = compute_biases(neighborhood.get_symbol_evidence(), mentions, design)
    return sample_programs(model, format_prefix(), prompt, grammar, biases, SAMPLE_COUNT)


def _check_steps(steps: list[Step], mentions: Mentions, output_type: type) -> None:
    """Raise StepError if `steps` cannot be what the instruction means."""
    if any(step.module == "REFUSE" for step in steps):
        return
    if get_module(steps[-1].module).output_type is not output_type:
        is_question = output_type is Answer
        raise StepError(
            "this is not a question: use edit" if is_question else "this is not an edit: use ask"
        )
    for selection, edit in itertools.pairwise(steps):
        color = selection.arguments.get("color")
        if color and selection.module == "SELECT" and edit.arguments.get("color") == color:
            raise StepError(f"the steps would change {color} to {color}")
    values = (value for step in steps for value in step.arguments.values())
    literals = {value.replace(" ", "") for value in values if isinstance(value, str)}
    numbers = [number for number, unit in mentions.quantities if unit]
    if numbers and not any(re.search(r"\d", literal) for literal in literals):
        raise StepError(f"the steps make no use of the number {numbers[0]}")
    for color in mentions.colors:
        if not any(color in literal for literal in literals):
            raise StepError(f"the steps make no use of the color {color}")


def vote_on_programs(
    programs: Counter[str], source: Design | Picture, instruction: str, output_type: type
) -> list[ExecutedStep]:
    """The most frequent of the programs whose common result has the majority.

    Programs that fail on this drawing vote to refuse. Malformed ones abstain.
    """
    mentions = find_mentions(instruction)
    votes: Counter[Hashable] = Counter()
    outcomes: dict[Hashable, list[ExecutedStep] | TreediffError] = {}
    malformations = []
    for text, count in programs.most_common():
        outcome: list[ExecutedStep] | TreediffError
        if not text.strip():
            continue
        try:
            steps = parse_steps(text)
            _check_steps(steps, mentions, output_type)
            outcome = run_steps(source, steps)
            result = outcome[-1].output
            key = format_design(result.scene) if isinstance(result, Design) else str(result)
        except StepError as error:
            malformations.append(str(error))
            continue
        except ModelError:
            raise
        except TreediffError as error:
            key, outcome = _REFUSAL, error
        votes[key] += count
        outcomes.setdefault(key, outcome)
    winner, count = next(iter(votes.most_common(1)), (None, 0))
    if count < _MIN_VALID_FRACTION * programs.total() or not count:
        reason = f": {malformations[0]}" if malformations else ""
        raise InstructionError(f"the instruction was not understood{reason}")
    if isinstance(outcome := outcomes.get(winner, []), TreediffError):
        raise outcome
    if count <= votes.total() / 2:
        readings = [o for o in outcomes.values() if isinstance(o, list)][:2]
        texts = " or ".join("; ".join(str(e.step) for e in reading) for reading in readings)
        raise InstructionError(f"the instruction is ambiguous; it may mean {texts or 'anything'}")
    return outcome


def _follow_clauses(design: Design, clauses: list[str], model_name: str) -> list[Step]:
    """A small model confuses the objects of several clauses, so each has its own vote."""
    steps: list[Step] = []
    for clause in clauses:
        programs = _sample_programs(model_name, clause, design)
        trace = vote_on_programs(programs, design, clause, Design)
        if steps and trace[0].step.module != "SELECT":
            steps.append(Step(None, "SELECT", {}))  # the previous selection must not carry over
        for entry in trace:
            literals = {k: v for k, v in entry.step.arguments.items() if isinstance(v, str)}
            steps.append(Step(None, entry.step.module, dict(literals)))
        design = cast(Design, trace[-1].output)
    return steps


def follow_instruction(
    source: Design | Picture, instruction: str, output_type: type, model_name: str
) -> list[ExecutedStep]:
    """`output_type` is Design for an edit, and Answer for a question."""
    instruction = " ".join(instruction.encode(errors="replace").decode().split())
    if not 1 <= len(instruction) <= MAX_INSTRUCTION_LENGTH:
        limit = f"1 to {MAX_INSTRUCTION_LENGTH} characters"
        raise InstructionError(f"an instruction must have {limit}, got {len(instruction)}")
    design = source.design if isinstance(source, Picture) else source
    if not design.shapes:
        raise InstructionError("the drawing has no shapes")
    clauses = split_clauses(instruction, list_examples())
    if output_type is Design and len(clauses) > 1:
        return run_steps(source, _follow_clauses(design, clauses, model_name))
    programs = _sample_programs(model_name, instruction, design)
    return vote_on_programs(programs, source, instruction, output_type)
