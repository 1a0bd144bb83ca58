"""Logit biases from the nearest examples and the drawing, which keep a small model on topic."""

from treediff.instructions.mentions import Mentions
from treediff.instructions.registry import get_modules
from treediff.instructions.values import Design

EVIDENCE_WEIGHT = 4.0  # nats added to the logit of a symbol that the examples imply
_VALUE_MARGIN = 0.1  # by which a parameter's evidence may exceed that of its likeliest value


def compute_biases(
    evidence: dict[str, float], mentions: Mentions, design: Design
) -> dict[str, float]:
    """`evidence` is from 0 to 1 for each symbol of the examples' steps."""
    evidence = dict(evidence)
    for module in get_modules().values():
        for name, values in module.parameters.items():
            symbol = f"{module.name.lower()}.{name}="
            if symbol in evidence and not callable(values):
                best_value = max(evidence.get(value, 0) for value in values)
                evidence[symbol] = min(evidence[symbol], best_value + _VALUE_MARGIN)
    if not any(shape.is_cutter for shape in design.shapes):
        evidence["select.role="] -= 0.5  # most roles are kinds of hole
    # A color that is not the new one must select.
    is_painting = max(evidence[name] for name in ("recolor", "set_background", "add"))
    evidence["select.color="] = 1 - 2 * is_painting if len(mentions.colors) == 1 else 1
    return {symbol: EVIDENCE_WEIGHT * value for symbol, value in evidence.items()}
