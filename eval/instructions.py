"""Measure how many of the instructions in a TOML file are carried out exactly.

python eval/instructions.py [FILE] [--model NAME]
"""

import argparse
import tomllib
from collections import Counter
from pathlib import Path

from treediff.instructions.api import ask, edit
from treediff.instructions.errors import InstructionError


def run_case(scene: str, case: dict[str, str], model: str | None) -> str:
    """Returns "correct", "refused" or "wrong"."""
    steps = case.get("steps")
    function = ask if steps and ("count()" in steps or "measure(" in steps) else edit
    try:
        result = str(function(scene, case["text"], model=model))
    except InstructionError:
        return "refused" if steps else "correct"
    return "correct" if steps and result == str(function(scene, steps=steps)) else "wrong"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).with_suffix(".toml"))
    parser.add_argument("--model")
    arguments = parser.parse_args()
    table, outcomes = tomllib.loads(arguments.file.read_text()), Counter[str]()
    for case in table["cases"]:
        outcome = run_case(table["scenes"][case["scene"]], case, arguments.model)
        outcomes[outcome] += 1
        print(f"{outcome:8}{case['text']}", flush=True)
    print(dict(outcomes))
